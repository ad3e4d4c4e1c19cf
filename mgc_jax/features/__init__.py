"""From samples to frames of features, and from frames to segments. No module imports JAX."""
