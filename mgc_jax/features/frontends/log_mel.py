"""The log-mel front end.

Its frames equal `librosa.power_to_db(librosa.feature.melspectrogram(...), top_db=None).T`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.filterbanks import compute_mel_db, load_mel_filterbank
from mgc_jax.features.frontend import FrontEnd
from mgc_jax.features.stft import iter_power_spectra

if TYPE_CHECKING:
    import jax

_DYNAMIC_RANGE_DB = 60.0  # Below a segment's mean power, which is about 20 dB under its peak.
_UNIT_DB = 20.0
_LOG_POWER_PER_DB = math.log(10) / 10
LOG_POWER_PER_UNIT = (
    _LOG_POWER_PER_DB * _UNIT_DB
)  # From normalized values to the natural log of power.


class LogMelFrontEnd(FrontEnd):
    dtype = np.dtype(np.float16)
    is_spectrogram = True
    version = "1"

    def get_feature_dim(self, config: FeatureConfig) -> int:
        return config.bands

    def extract(self, blocks: Iterable[np.ndarray], config: FeatureConfig) -> Iterator[np.ndarray]:
        return (compute_mel_db(power, config) for _, power in iter_power_spectra(blocks, config))

    def normalize(self, segments: jax.Array) -> jax.Array:
        """Center each segment on zero, in units of 20 dB.

        Gain shifts every value equally, except those at the fixed floor of `compute_mel_db`. A
        higher floor, relative to the segment's own power, removes that exception.
        """
        import jax.numpy as jnp

        x = segments.astype(jnp.float32)
        power = jnp.exp(x * _LOG_POWER_PER_DB).mean(axis=(1, 2), keepdims=True)
        x = jnp.maximum(x, jnp.log(power) / _LOG_POWER_PER_DB - _DYNAMIC_RANGE_DB)
        return (x - x.mean(axis=(1, 2), keepdims=True)) / _UNIT_DB

    def to_log_mel(self, frames: np.ndarray, config: FeatureConfig) -> np.ndarray:
        return frames

    def compute_levels(self, frames: np.ndarray) -> np.ndarray:
        return frames.astype(np.float32).max(axis=1)

    def populate_cache(self, config: FeatureConfig) -> None:
        load_mel_filterbank(config)


FRONTEND = LogMelFrontEnd()
