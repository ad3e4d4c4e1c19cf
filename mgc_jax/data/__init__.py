"""From a corpus to batches: listing tracks, storing their frames, splitting and sampling them."""
