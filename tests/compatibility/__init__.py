"""Files that earlier versions wrote must open, and the keys on disk must not change."""
