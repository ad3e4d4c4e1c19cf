"""Resumable batch prediction: `mgc predict` and `mgc_jax.scan`."""
