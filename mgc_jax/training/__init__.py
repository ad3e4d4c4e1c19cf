"""From a split to trained variables. Of a run's files, this writes only checkpoints and logs."""
