"""Audio fingerprints that are robust to re-encoding, gain, padding and trimming.

A *landmark* is a 64-bit locality-sensitive hash of the spectrogram around a strong onset, with the
onset's time. Two tracks overlap if several of their landmarks are similar, all at one time offset.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frame_buffer import Frames, iter_chunks

LANDMARK_DTYPE = np.dtype([("hash", "<u8"), ("seconds", "<f4")])

_BAND_FRACTION = 0.6  # Encoders and resamplers remove the higher bands.
_DYNAMIC_RANGE_DB = 40  # Below a frame's peak. Anything quieter is the encoder's noise.
_ONSET_SECONDS = 0.1
_MIN_ONSET_DB = 0.5
_SPACING_SECONDS = 0.3  # A landmark's onset is the strongest within this time on each side.
_CELL_SECONDS, _CELL_COUNT = 0.2, 8  # The hashed patch is a sequence of mean spectra.
_MAX_LANDMARKS = 2048  # About 25 minutes.

_MAX_HAMMING_DISTANCE = 9
_OFFSET_TOLERANCE_SECONDS = 0.07
_MIN_MATCH_COUNT = 3
_MIN_MATCH_FRACTION = 0.15  # Of the landmarks in the overlap.
_ROTATION_BITS = 4
_NEIGHBOR_COUNT = 4


def extract_landmarks(frames: Frames, config: FeatureConfig) -> np.ndarray:
    """Return a track's landmarks in time order, as an array of `LANDMARK_DTYPE`."""
    frame_rate, chunks = config.sample_rate / config.hop, []
    for start, chunk in iter_chunks(frames):
        log_mel = config.frontend.to_log_mel(chunk, config)
        indices, hashes = _hash_onsets(_pool_bands(log_mel), frame_rate)
        chunks.append(np.rec.fromarrays([hashes, (start + indices) / frame_rate], LANDMARK_DTYPE))
    return np.concatenate(chunks)[:_MAX_LANDMARKS]


def find_overlapping_tracks(track_landmarks: Sequence[np.ndarray]) -> np.ndarray:
    """Return the index pairs, `[count, 2]`, of tracks that share audio, in near-linear time."""
    hashes = np.concatenate([np.zeros(0, np.uint64), *(track["hash"] for track in track_landmarks)])
    owners = np.repeat(np.arange(len(track_landmarks)), list(map(len, track_landmarks)))
    candidates = np.sort(owners[_find_similar_hashes(hashes)], axis=1)
    candidates = np.unique(candidates[candidates[:, 0] != candidates[:, 1]], axis=0)
    is_match = [_is_overlapping(track_landmarks[a], track_landmarks[b]) for a, b in candidates]
    return candidates[np.array(is_match, bool)]


def _pool_bands(log_mel: np.ndarray) -> np.ndarray:
    """Return the lower bands as float32, with neighbors averaged down to about 40 bands."""
    pool_size = max(1, log_mel.shape[1] // 64)
    band_count = round(_BAND_FRACTION * log_mel.shape[1] / pool_size) * pool_size
    bands = log_mel[:, :band_count].astype(np.float32)
    return np.mean([bands[:, start::pool_size] for start in range(pool_size)], axis=0)


def _hash_onsets(log_mel: np.ndarray, frame_rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the frame index and the hash of each landmark."""
    width, spacing, cell_frames = (
        max(1, round(seconds * frame_rate))
        for seconds in (_ONSET_SECONDS, _SPACING_SECONDS, _CELL_SECONDS)
    )
    radius = cell_frames * _CELL_COUNT // 2
    if len(log_mel) <= 2 * radius:
        return np.zeros(0, int), np.zeros(0, np.uint64)
    x = np.maximum(log_mel, log_mel.max(axis=1, keepdims=True) - _DYNAMIC_RANGE_DB)
    sums = np.cumsum(x - x.mean(), axis=0)
    rises = sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
    strengths = np.pad(np.maximum(rises, 0).mean(axis=1) / width, width)
    local_peaks = sliding_window_view(np.pad(strengths, spacing), 2 * spacing + 1).max(axis=1)
    is_onset = (strengths == local_peaks) & (strengths > _MIN_ONSET_DB)
    indices = radius + np.flatnonzero(is_onset[radius:-radius])
    patches = np.diff(sums[indices[:, None] + np.arange(-radius, radius + 1, cell_frames)], axis=1)
    # What is constant over time or smooth over frequency is common to a style, and is removed.
    patches -= patches.mean(axis=1, keepdims=True)
    details = patches[:, :, 2:] - patches[:, :, :-2]
    # Not `@`, whose threads would keep spinning on the cores that the decoders need.
    bits = np.einsum("lcb,cbh->lh", details, _create_hyperplanes(details.shape[2])) > 0
    return indices, np.ascontiguousarray(np.packbits(bits, axis=1)).view("<u8")[:, 0]


@cache
def _create_hyperplanes(band_count: int) -> np.ndarray:
    """Unlike `default_rng`, `RandomState` gives the same values in every NumPy release."""
    return np.random.RandomState(0).standard_normal((_CELL_COUNT, band_count, 64)).astype("f4")


def _find_similar_hashes(hashes: np.ndarray) -> np.ndarray:
    """Return most of the close index pairs: neighbors in the sorted order of some bit rotation."""
    pairs = []
    for shift in map(np.uint64, range(1, 64, _ROTATION_BITS)):
        rotated = (hashes << shift) | (hashes >> (np.uint64(64) - shift))
        order = np.argsort(rotated)
        rotated = rotated[order]
        for gap in range(1, _NEIGHBOR_COUNT + 1):
            distances = np.bitwise_count(rotated[:-gap] ^ rotated[gap:])
            positions = np.flatnonzero(distances <= _MAX_HAMMING_DISTANCE)
            pairs.append(np.column_stack([order[positions], order[positions + gap]]))
    return np.concatenate(pairs)


def _is_overlapping(landmarks: np.ndarray, others: np.ndarray) -> bool:
    distances = np.bitwise_count(landmarks["hash"][:, None] ^ others["hash"])
    indices, other_indices = np.nonzero(distances <= _MAX_HAMMING_DISTANCE)
    if len(indices) < _MIN_MATCH_COUNT:
        return False
    times, other_times = landmarks["seconds"], others["seconds"]
    offsets = np.sort(times[indices] - other_times[other_indices])
    counts = np.searchsorted(offsets, offsets + _OFFSET_TOLERANCE_SECONDS) - np.arange(len(offsets))
    shifted_times = times - offsets[counts.argmax()]
    overlap_count = np.count_nonzero(
        (other_times[0] <= shifted_times) & (shifted_times <= other_times[-1])
    )
    return bool(counts.max() >= max(_MIN_MATCH_COUNT, _MIN_MATCH_FRACTION * overlap_count))
