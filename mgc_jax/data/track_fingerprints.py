"""How a model recognizes the tracks that it was trained on, without storing their names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from mgc_jax.data.records import StoredTrack
from mgc_jax.features.perceptual_hash import (
    DURATION_TOLERANCE_SECONDS,
    find_near_duplicates,
    is_near_duplicate,
)
from mgc_jax.utils.graph import group_by_shared_keys
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.text import normalize_genre

# The columns of a fingerprint, as a model file stores them.
_AUDIO_HASH, _NAME_HASH, _MILLISECONDS, _PERCEPTUAL_HASH, _STREAM_HASH, _IS_EXCERPT = range(6)


def compute_track_fingerprints(tracks: Sequence[StoredTrack], max_seconds: float) -> np.ndarray:
    """Return uint64 `[tracks, 6]`, for `tracks` that were prepared with `corpus.max_seconds`."""

    def compute_fingerprint(track: StoredTrack) -> tuple[int, ...]:
        name_hash = hash_json([normalize_genre(track.genre), PurePosixPath(track.path).stem])
        return (
            int(track.audio_hash, 16),
            int(name_hash, 16),
            round(1000 * track.seconds),
            int(track.perceptual_hash, 16),
            int(track.stream_hash, 16),
            0 < max_seconds < track.seconds + DURATION_TOLERANCE_SECONDS,
        )

    return np.array(list(map(compute_fingerprint, tracks)), np.uint64)


def match_fingerprints(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return which `queries` are a recording of `references`, in any encoding, under any name."""
    combined = np.concatenate([queries, references])
    exact_hashes = [filter(None, row) for row in combined[:, [_AUDIO_HASH, _STREAM_HASH]].tolist()]
    near_duplicates = find_near_duplicates(
        combined[:, _PERCEPTUAL_HASH], combined[:, _MILLISECONDS] / 1000
    )
    recording_ids = group_by_shared_keys(exact_hashes, near_duplicates)
    indices_by_name = defaultdict(list)
    for index, name_hash in enumerate(references[:, _NAME_HASH].tolist()):
        indices_by_name[name_hash].append(index)
    matches_by_name = [
        _matches_same_name(query, references[indices_by_name[int(query[_NAME_HASH])]])
        for query in queries
    ]
    return np.isin(recording_ids[: len(queries)], recording_ids[len(queries) :]) | matches_by_name


def _matches_same_name(query: np.ndarray, candidates: np.ndarray) -> bool:
    """Given equal names, a similar hash suffices. Different excerpts match without one."""
    differences = (candidates[:, _MILLISECONDS].astype(int) - int(query[_MILLISECONDS])) / 1000
    has_excerpt = (candidates[:, _IS_EXCERPT] | query[_IS_EXCERPT]).astype(bool)
    is_similar = is_near_duplicate(
        candidates[:, _PERCEPTUAL_HASH], query[_PERCEPTUAL_HASH], differences
    )
    return bool(np.any(is_similar | (has_excerpt & (differences != 0))))
