"""Files, local or on `gs://`: paths, atomic writes, locks, the cache and stored formats."""
