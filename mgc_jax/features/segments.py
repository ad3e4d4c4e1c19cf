"""Dividing tracks into the fixed-length segments that a model takes.

A *segment* is a row `(track index, start frame)`. A *window* locates a segment for a loader: it is
a row `(offset, length, start)`, of the track's position in the loader's storage, the track's frame
count, and the segment's start frame within the track.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_MIN_TAIL_FRACTION = 0.9
_SILENCE_RANGE_DB = 60


def compute_segments(lengths: np.ndarray, segment_frames: int) -> np.ndarray:
    """Return the consecutive segments, `[count, 2]`, of tracks that have `lengths` frames.

    A tail of at least 90% of a segment counts, and starts early enough to be complete. Every track
    has at least one segment.
    """
    has_tail = lengths % segment_frames >= _MIN_TAIL_FRACTION * segment_frames
    counts = np.maximum(1, lengths // segment_frames + has_tail)
    tracks = np.repeat(np.arange(len(lengths)), counts)
    positions = np.arange(len(tracks)) - (np.cumsum(counts) - counts)[tracks]
    max_starts = np.maximum(lengths - segment_frames, 0)[tracks]
    return np.stack([tracks, np.minimum(positions * segment_frames, max_starts)], axis=1)


def find_segment_runs(
    segments: np.ndarray, lengths: np.ndarray, segment_frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each of the sorted `segments`, the first and last start of its gapless run.

    A run that reaches its track's last segment has the track's length as its last start.
    """
    tracks, starts = segments.T
    is_first = np.append(True, (np.diff(tracks) != 0) | (np.diff(starts) > segment_frames))
    run_indices = np.cumsum(is_first) - 1
    last_starts = starts[np.append(is_first[1:], True)][run_indices]
    reaches_end = lengths[tracks] - last_starts < (1 + _MIN_TAIL_FRACTION) * segment_frames
    return starts[is_first][run_indices], np.where(reaches_end, lengths[tracks], last_starts)


def pack_windows(offsets: ArrayLike, lengths: ArrayLike, starts: ArrayLike) -> np.ndarray:
    """Return int32 windows, `[..., 3]`, from their broadcast fields."""
    return np.stack(np.broadcast_arrays(offsets, lengths, starts), axis=-1).astype(np.int32)


def unpack_windows(windows: Any) -> tuple[Any, Any, Any]:
    """Return the offsets, lengths and starts of NumPy or JAX `windows`."""
    return windows[..., 0], windows[..., 1], windows[..., 2]


def gather_segments(frames: Any, windows: Any, segment_frames: int) -> Any:
    """Return `[count, segment_frames, feature_dim]`, tiling any track shorter than a segment.

    Args:
        frames: concatenated tracks, `[frames, feature_dim]`, in NumPy or JAX.
        windows: `[count, 3]`, whose offsets are rows of `frames`.
    """
    offsets, lengths, starts = unpack_windows(windows[:, None])
    return frames[offsets + (starts + np.arange(segment_frames)) % lengths]


def compute_non_silent_mask(segment_levels_db: np.ndarray) -> np.ndarray:
    """Return which of a track's segments are within 60 dB of its loudest."""
    return segment_levels_db > segment_levels_db.max(initial=-np.inf) - _SILENCE_RANGE_DB
