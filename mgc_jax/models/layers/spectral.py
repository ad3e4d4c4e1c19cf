"""Filters in the power domain, on normalized log-mels `[batch, frames, bands]`."""

import jax
import jax.numpy as jnp

from mgc_jax.features.frontends.log_mel import LOG_POWER_PER_UNIT

_SPREAD_GAIN = 0.16  # -8 dB.
_DECAY_BINS = 2  # The spread decays by a factor of e over this many bands or frames.


def apply_masking_spread(log_mels: jax.Array) -> jax.Array:
    """Spread power into neighboring bands and frames, as auditory masking does.

    Lossy codecs discard masked components, and a model would treat the spectral holes as texture.
    """
    power = jnp.exp(log_mels * LOG_POWER_PER_UNIT)
    time_spread, band_spread = map(_create_spreading_matrix, log_mels.shape[1:])
    return (
        jnp.log(power + _SPREAD_GAIN * (time_spread.T @ power @ band_spread)) / LOG_POWER_PER_UNIT
    )


def halve_bands(log_mels: jax.Array) -> jax.Array:
    """Approximate the output of half as many mel filters, `[batch, frames, bands // 2]`."""
    bands = log_mels.shape[-1]
    distances = jnp.abs(jnp.arange(bands)[:, None] - (2 * jnp.arange(bands // 2) + 0.5))
    filterbank = jnp.maximum(0, 2 - distances) / 4
    return jnp.log(jnp.exp(log_mels * LOG_POWER_PER_UNIT) @ filterbank) / LOG_POWER_PER_UNIT


def _create_spreading_matrix(size: int) -> jax.Array:
    """Return `[size, size]` weights that decay exponentially. Each column sums to 1."""
    distances = jnp.abs(jnp.arange(size)[:, None] - jnp.arange(size))
    weights = jnp.where(distances < 10 * _DECAY_BINS, jnp.exp(-distances / _DECAY_BINS), 0)
    return weights / weights.sum(axis=0)
