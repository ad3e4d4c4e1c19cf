"""The spectral descriptors of Ghosh et al. 2023, as librosa computes them, all from one STFT."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.filterbanks import (
    TUNING_BIN_EDGES,
    compute_mel_db,
    load_chroma_filterbanks,
    load_mel_filterbank,
)
from mgc_jax.features.frontend import FrontEnd
from mgc_jax.features.stft import iter_power_spectra

if TYPE_CHECKING:
    import jax

# The columns of a frame. The level is that of its strongest mel band, in dB.
LEVEL, ZERO_CROSSING_RATE, CENTROID, BANDWIDTH, ROLLOFF = range(5)
MFCCS, CHROMA = slice(5, 25), slice(25, 37)

# librosa estimates the tuning and the MFCCs' floor over a whole recording. To bound memory, they
# are estimated here over this many frames: 95 s with the default features.
_CONTEXT_FRAMES = 2**12
_DYNAMIC_RANGE_DB = 80
_ROLLOFF_FRACTION = 0.85
_PITCH_RANGE_HZ = 150, 4000
_MIN_PEAK_FRACTION = 0.1
_ZERO_THRESHOLD, _TINY = 1e-10, np.finfo(np.float32).tiny


class _Chunk(NamedTuple):
    """The results for consecutive frames that need no wider context."""

    scalars: np.ndarray  # The columns from ZERO_CROSSING_RATE to ROLLOFF.
    mel_db: np.ndarray
    power: np.ndarray
    peaks: np.ndarray


class DescriptorFrontEnd(FrontEnd):
    version = "1"

    def get_feature_dim(self, config: FeatureConfig) -> int:
        return CHROMA.stop

    def extract(self, blocks: Iterable[np.ndarray], config: FeatureConfig) -> Iterator[np.ndarray]:
        frequencies_hz = np.fft.rfftfreq(config.fft_size, 1 / config.sample_rate).astype(np.float32)
        chunks, frame_count = [], 0
        for windows, power in iter_power_spectra(blocks, config):
            spectral_shape = _compute_spectral_shape(np.sqrt(power), frequencies_hz)
            scalars = np.column_stack([_compute_zero_crossing_rate(windows), *spectral_shape])
            peaks = _find_spectral_peaks(power, frequencies_hz)
            chunks.append(_Chunk(scalars, compute_mel_db(power, config), power.copy(), peaks))
            frame_count += len(windows)
            if frame_count >= _CONTEXT_FRAMES:
                yield _combine_chunks(chunks, config)
                chunks, frame_count = [], 0
        if chunks:
            yield _combine_chunks(chunks, config)

    def normalize(self, segments: jax.Array) -> jax.Array:
        """Summarize each segment. Gain shifts only the first MFCC, so its peak is subtracted."""
        import jax.numpy as jnp

        segments = jnp.asarray(segments)
        peak = segments[..., MFCCS.start].max(axis=1, keepdims=True)
        return summarize_descriptors(segments.at[..., MFCCS.start].subtract(peak))

    def to_log_mel(self, frames: np.ndarray, config: FeatureConfig) -> np.ndarray:
        return np.einsum("tc,bc->tb", frames[:, MFCCS], _create_dct_basis(config.bands))

    def compute_levels(self, frames: np.ndarray) -> np.ndarray:
        return frames[:, LEVEL]

    def populate_cache(self, config: FeatureConfig) -> None:
        load_mel_filterbank(config)
        load_chroma_filterbanks(config)


FRONTEND = DescriptorFrontEnd()


def summarize_descriptors(segments: jax.Array) -> jax.Array:
    """Map `[batch, frames, 37]` to `[batch, 50]`: 25 means, and then 25 variances.

    Each 25 are of the zero-crossing rate, centroid, bandwidth, rolloff, 20 MFCCs and all chroma.
    """
    import jax.numpy as jnp

    columns, chroma = segments[..., ZERO_CROSSING_RATE : MFCCS.stop], segments[..., CHROMA]
    means = columns.mean(axis=1), chroma.mean(axis=(1, 2))
    return jnp.column_stack([*means, columns.var(axis=1), chroma.var(axis=(1, 2))])


def _combine_chunks(chunks: list[_Chunk], config: FeatureConfig) -> np.ndarray:
    scalars, mel_chunks, power_chunks, peaks = zip(*chunks, strict=True)
    mel_db = np.concatenate(mel_chunks)
    mfccs = np.maximum(mel_db, mel_db.max() - _DYNAMIC_RANGE_DB) @ _create_dct_basis(config.bands)
    filterbank = load_chroma_filterbanks(config)[_estimate_tuning_bin(np.concatenate(peaks))]
    chroma = np.concatenate([power @ filterbank for power in power_chunks])
    chroma /= np.maximum(chroma.max(axis=1, keepdims=True), _TINY)
    columns = mel_db.max(axis=1), np.concatenate(scalars), mfccs, chroma
    return np.column_stack(columns).astype(np.float32)


def _compute_zero_crossing_rate(windows: np.ndarray) -> np.ndarray:
    is_negative = windows < -_ZERO_THRESHOLD
    return np.count_nonzero(is_negative[:, 1:] != is_negative[:, :-1], axis=1) / windows.shape[1]


def _compute_spectral_shape(
    magnitude: np.ndarray, frequencies_hz: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return each frame's centroid, bandwidth and rolloff, in Hz."""
    cumulative = magnitude.cumsum(axis=1)
    total = np.maximum(cumulative[:, -1], _TINY)
    centroid = magnitude @ frequencies_hz / total
    variance = np.vecdot(magnitude, np.square(frequencies_hz - centroid[:, None])) / total
    rolloff_bins = np.argmax(cumulative >= _ROLLOFF_FRACTION * cumulative[:, -1:], axis=1)
    return centroid, np.sqrt(variance), frequencies_hz[rolloff_bins]


def _find_spectral_peaks(power: np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
    """Return the frequency and power of each strong peak, by parabolic interpolation."""
    low, high = np.searchsorted(frequencies_hz[:-1], _PITCH_RANGE_HZ)
    left, center, right = (power[:, low + shift : high + shift] for shift in (-1, 0, 1))
    is_strong = center > _MIN_PEAK_FRACTION * power.max(axis=1, keepdims=True)
    indices = np.nonzero(is_strong & (center > left) & (center >= right))
    left, center, right = left[indices], center[indices], right[indices]
    slope = (right - left) / 2
    shift = slope / np.maximum(2 * center - left - right, np.abs(slope) + _TINY)
    peaks_hz = (low + indices[1] + shift) * frequencies_hz[1]
    return np.column_stack([peaks_hz, center + slope * shift / 2])


def _estimate_tuning_bin(peaks: np.ndarray) -> int:
    """Return the bin of `TUNING_BIN_EDGES` that holds most of the stronger half of `peaks`."""
    if not len(peaks):
        return len(TUNING_BIN_EDGES) // 2
    pitches_hz = peaks[peaks[:, 1] >= np.median(peaks[:, 1]), 0]
    deviations = (12 * np.log2(pitches_hz / 440) + 0.5) % 1 - 0.5
    return int(np.histogram(deviations, TUNING_BIN_EDGES)[0].argmax())


def _create_dct_basis(bands: int) -> np.ndarray:
    """Return the first terms of the orthonormal DCT-II, `[bands, mfccs]`."""
    orders = np.arange(MFCCS.stop - MFCCS.start)
    cosines = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, orders))
    return (cosines * np.sqrt(np.where(orders, 2, 1) / bands)).astype(np.float32)
