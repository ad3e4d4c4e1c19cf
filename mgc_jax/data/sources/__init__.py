"""From the value of `--data` to a list of tracks. Each kind of source has a module here."""
