"""Limiting a corpus to `corpus.max_tracks`."""

from collections.abc import Sequence

import numpy as np

from mgc_jax.data.records import Track
from mgc_jax.utils.graph import factorize
from mgc_jax.utils.hashing import hash_json


def subsample_tracks(tracks: Sequence[Track], max_tracks: int) -> list[Track]:
    """Return a deterministic sample, stratified by genre and official split. 0 means all.

    The sample for a higher `max_tracks` contains the sample for a lower one.
    """
    if not 0 < max_tracks < len(tracks):
        return list(tracks)
    strata = factorize((track.genre, track.part) for track in tracks)
    sort_keys = np.array([int(hash_json(track.path), 16) for track in tracks], np.uint64)
    order, stratum_sizes = np.lexsort((sort_keys, strata)), np.bincount(strata)
    ranks = np.argsort(order) - (np.cumsum(stratum_sizes) - stratum_sizes)[strata]
    indices = np.lexsort((sort_keys, (ranks + 0.5) / stratum_sizes[strata]))[:max_tracks]
    return [tracks[index] for index in np.sort(indices).tolist()]
