from collections import Counter

import pytest

from mgc_jax.data.preparation.subsampling import subsample_tracks
from mgc_jax.data.records import Track

TRACKS = [Track(str(n), "ab"[n % 4 == 0], part="test" if n < 80 else "train") for n in range(400)]


def test_subsample_tracks_stratifies_by_genre_and_split():
    counts = Counter((track.genre, track.part) for track in subsample_tracks(TRACKS, 40))
    assert counts == {("a", "train"): 24, ("b", "train"): 8, ("a", "test"): 6, ("b", "test"): 2}


def test_larger_sample_contains_smaller_sample():
    assert set(subsample_tracks(TRACKS, 40)) < set(subsample_tracks(TRACKS, 100))


@pytest.mark.parametrize("max_tracks", [0, 400, 401])
def test_subsample_tracks_keeps_all_within_limit(max_tracks):
    assert subsample_tracks(TRACKS, max_tracks) == TRACKS
