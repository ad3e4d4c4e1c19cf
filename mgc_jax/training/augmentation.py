"""Augmentation of log-mel segments, on the device and inside the compiled step.

There is no random gain, as models normalize a segment's level.
"""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

_EQ_COSINE_COUNT = 4  # The cosines that make up an equalizer's curve.
_MASK_COUNT = 2  # Along each axis.
_KNEE_MEL, _KNEE_HZ, _MELS_PER_NEPER = 15, 1000, 27 / math.log(6.4)  # Slaney's mel scale.


def augment_batch(
    config: ConfigDict, segments: jax.Array, targets: jax.Array, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Augment segments in dB, `[batch, frames, bands]`, and their targets, `[batch, genres]`."""
    amounts, segments = config.augment, segments.astype(jnp.float32)
    transforms: dict[Callable[..., jax.Array], float] = {
        warp_time: amounts.time_warp,
        partial(warp_mels, top_hz=config.features.max_frequency): amounts.mel_warp,
        equalize: amounts.eq,
        mask_frames: amounts.time_mask,
        mask_bands: amounts.band_mask,
    }
    mixup_key, *keys = jax.random.split(key, 1 + len(transforms))
    for (transform, amount), transform_key in zip(transforms.items(), keys, strict=True):
        segments = transform(segments, transform_key, amount) if amount else segments
    if amounts.mixup:
        weights = jax.random.uniform(mixup_key, (len(segments),)) ** (1 / amounts.mixup) / 2
        segments, targets = mix_pairs(segments, weights), mix_pairs(targets, weights)
    return segments, targets


def warp_time(x: jax.Array, key: jax.Array, limit: float) -> jax.Array:
    """Resample each segment in time by a factor within `exp(±limit)`, wrapping at its end."""
    count, frames, _ = x.shape
    positions = jnp.arange(frames) * jnp.exp(_sample_symmetric(key, limit, count, 1))
    index, fraction = jnp.divmod(positions[..., None], 1)
    before, after = (jnp.take_along_axis(x, (index.astype(int) + n) % frames, 1) for n in (0, 1))
    return before + fraction * (after - before)


def warp_mels(x: jax.Array, key: jax.Array, limit: float, top_hz: float) -> jax.Array:
    """Shift each segment's pitch within `exp(±limit)`. Mels are linear, then logarithmic."""
    count, _, bands = x.shape
    ratio = top_hz / _KNEE_HZ
    top = _KNEE_MEL * min(ratio, 1) + _MELS_PER_NEPER * math.log(max(ratio, 1))
    indices = np.arange(bands)
    bands_per_neper = np.minimum(indices + 1, _MELS_PER_NEPER * (bands + 1) / top)
    positions = jnp.clip(
        indices + bands_per_neper * _sample_symmetric(key, limit, count, 1), 0, bands - 1
    )
    return x @ jnp.maximum(0, 1 - jnp.abs(positions[:, None] - indices[:, None]))


def equalize(x: jax.Array, key: jax.Array, max_gain_db: float) -> jax.Array:
    """Add a sum of cosines over the bands, of which the lowest may reach `max_gain_db`."""
    count, _, bands = x.shape
    order = np.arange(1, _EQ_COSINE_COUNT + 1)[:, None]
    cosines = np.cos(order * np.linspace(0, np.pi, bands)) / np.sqrt(order)
    return x + _sample_symmetric(key, max_gain_db, count, 1, _EQ_COSINE_COUNT) @ cosines


def mask_frames(x: jax.Array, key: jax.Array, limit: float) -> jax.Array:
    mask = _sample_spans(key, limit, len(x), x.shape[1])
    return jnp.where(mask[:, :, None], x.mean(axis=1, keepdims=True), x)


def mask_bands(x: jax.Array, key: jax.Array, limit: float) -> jax.Array:
    """Replace some bands by their means over time, which removes detail but keeps the level."""
    mask = _sample_spans(key, limit, len(x), x.shape[2])
    return jnp.where(mask[:, None], x.mean(axis=1, keepdims=True), x)


def mix_pairs(x: jax.Array, weights: jax.Array) -> jax.Array:
    """Mix each row with its neighbor, which is on the same device (Zhang et al. 2018)."""
    neighbors = x.reshape(-1, 2, *x.shape[1:])[:, ::-1].reshape(x.shape)
    return x + jnp.expand_dims(weights, range(1, x.ndim)) * (neighbors - x)


def _sample_spans(key: jax.Array, limit: float, count: int, size: int) -> jax.Array:
    """Return a mask `[count, size]` of a few spans, each up to `limit` of the axis."""
    centers, widths = jax.random.uniform(key, (2, count, _MASK_COUNT, 1))
    return (jnp.abs(np.linspace(0, 1, size) - centers) < widths * limit / 2).any(axis=1)


def _sample_symmetric(key: jax.Array, limit: float, *shape: int) -> jax.Array:
    return jax.random.uniform(key, shape, minval=-limit, maxval=limit)
