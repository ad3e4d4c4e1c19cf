"""The run directory: its paths, its metadata, its history and its synchronization with a bucket."""
