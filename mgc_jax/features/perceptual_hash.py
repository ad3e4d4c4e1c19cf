"""A 64-bit hash of a log-mel's coarse shape, which is robust to re-encoding and gain."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frame_buffer import Frames, iter_chunks
from mgc_jax.utils.graph import find_connected_components

_DCT_TERMS = 8  # On each axis.
_DYNAMIC_RANGE_DB = 40  # Anything quieter is the encoder's noise.
# GTZAN's repeated recordings mostly differ in up to 5 bits, and its other pairs in 10 or more.
_MAX_HAMMING_DISTANCE = 6
DURATION_TOLERANCE_SECONDS = 0.25  # Encoders add padding.
# Candidate pairs agree on all the bits of at least one of these masks.
_BUCKET_MASKS = [0xFFFF << 16 * n for n in range(4)] + [
    0x1111_1111_1111_1111 << n for n in range(4)
]
_NEIGHBOR_COUNT = 64
# Of a hash's eight rows. Drones and test tones have a few, and 95% of GTZAN has at least this many.
_MIN_DISTINCT_ROWS = 6
_MAX_CLUSTER_SIZE = 4  # More similar tracks than this share a style, such as loops at one tempo.


def compute_perceptual_hash(frames: Frames, config: FeatureConfig) -> str:
    """Return the signs of the lowest terms of the log-mel's 2-D DCT, as 16 hexadecimal digits."""
    bands = (config.bands + 1) // 2  # Encoders remove the upper ones.

    def iter_lower_bands() -> Iterator[tuple[int, np.ndarray]]:
        for start, chunk in iter_chunks(frames):
            yield start, config.frontend.to_log_mel(chunk, config)[:, :bands]

    peak_db = max(chunk.astype(np.float32).max() for _, chunk in iter_lower_bands())
    time_terms = np.zeros((_DCT_TERMS, bands))
    for start, chunk in iter_lower_bands():
        basis = _create_dct_basis(start + np.arange(len(chunk)), len(frames))
        # Not `@`, whose threads would keep spinning on the cores that the decoders need.
        time_terms += np.einsum("it,tb->ib", basis, np.maximum(chunk, peak_db - _DYNAMIC_RANGE_DB))
    terms = np.einsum("ib,jb->ij", time_terms, _create_dct_basis(np.arange(bands), bands))
    return np.packbits(terms > 0).tobytes().hex()


def is_near_duplicate(hashes: Any, other_hashes: Any, duration_differences: Any) -> Any:
    """Compare uint64 hashes elementwise, given the tracks' differences in seconds."""
    is_close = np.bitwise_count(hashes ^ other_hashes) <= _MAX_HAMMING_DISTANCE
    return is_close & (np.abs(duration_differences) < DURATION_TOLERANCE_SECONDS)


def find_near_duplicates(hashes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the index pairs, `[count, 2]`, whose uint64 `hashes` and durations match."""
    rows = np.ascontiguousarray(hashes).view(np.uint8).reshape(-1, _DCT_TERMS)
    distinct_row_counts = 1 + np.count_nonzero(np.diff(np.sort(np.minimum(rows, ~rows))), axis=1)
    informative_indices = np.flatnonzero(distinct_row_counts >= _MIN_DISTINCT_ROWS)
    pairs = informative_indices[
        _find_close_pairs(hashes[informative_indices], seconds[informative_indices])
    ]
    cluster_ids = find_connected_components(len(hashes), pairs)
    return pairs[np.bincount(cluster_ids)[cluster_ids[pairs[:, 0]]] <= _MAX_CLUSTER_SIZE]


def _find_close_pairs(hashes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Compare only the neighbors in each sorted bucket, which takes near-linear time."""
    pairs, duration_order = [], np.lexsort((hashes, seconds))
    for mask in map(np.uint64, _BUCKET_MASKS):
        order = duration_order[np.argsort(hashes[duration_order] & mask, kind="stable")]
        sorted_hashes = hashes[order]
        for gap in range(1, _NEIGHBOR_COUNT):
            distances = np.bitwise_count(sorted_hashes[:-gap] ^ sorted_hashes[gap:])
            positions = np.flatnonzero(distances <= _MAX_HAMMING_DISTANCE)
            left, right = order[positions], order[positions + gap]
            is_match = is_near_duplicate(
                hashes[left], hashes[right], seconds[left] - seconds[right]
            )
            is_match &= (hashes[left] ^ hashes[right]) & mask == 0
            pairs.append(np.stack([left[is_match], right[is_match]], axis=1))
    return np.unique(np.sort(np.concatenate(pairs)), axis=0)


def _create_dct_basis(positions: np.ndarray, length: int) -> np.ndarray:
    """Return the DCT-II terms after the constant one, `[terms, positions]`."""
    return np.cos(np.pi / length * np.outer(np.arange(_DCT_TERMS) + 1, positions + 0.5))
