"""From a corpus's audio to a dataset of shards, on this machine or on Apache Beam."""
