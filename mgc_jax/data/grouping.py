"""The groups of tracks that a split must keep together, to prevent data leakage."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from mgc_jax.data.artists import parse_artist_keys
from mgc_jax.data.path_hints import get_series_key, list_directory_keys, list_recording_keys
from mgc_jax.data.records import SPLIT_NAMES, StoredTrack
from mgc_jax.features.perceptual_hash import find_near_duplicates
from mgc_jax.utils.graph import (
    connect_equal_ids,
    factorize,
    find_connected_components,
    group_by_shared_keys,
)

type ArtistKeys = frozenset[Hashable]


class TrackGroups(NamedTuple):
    """Each field has an entry for each track.

    Attributes:
        recording_ids: shared by copies, excerpts and parts of one recording.
        artist_keys: from the tags or a manifest, or implied by the path. Empty if there are none.
        group_ids: shared by tracks that a recording or an artist connects, even through others.
    """

    recording_ids: np.ndarray
    artist_keys: list[ArtistKeys]
    group_ids: np.ndarray

    def find_shared_artists(self, indices: np.ndarray, other_indices: np.ndarray) -> np.ndarray:
        """Return which of the tracks at `indices` have an artist of those at `other_indices`."""
        other_keys = set().union(*{self.artist_keys[index] for index in other_indices.tolist()})
        return np.array(
            [not other_keys.isdisjoint(self.artist_keys[index]) for index in indices.tolist()], bool
        )


def compute_track_groups(tracks: Sequence[StoredTrack]) -> TrackGroups:
    """Group `tracks` by their audio, their tags and their paths.

    A directory below the genre, and a series of numbered files, each count as an artist. But these
    are guesses, so a genre does without one that would leave it too few groups to split.
    """
    recording_ids = _compute_recording_ids(tracks)
    labels = factorize(track.genre for track in tracks)
    parse_credits = cache(lambda credits: frozenset(parse_artist_keys(credits)))
    groups = _connect_artists(recording_ids, [parse_credits(track.credits) for track in tracks])
    directory_keys = [list_directory_keys(track) for track in tracks]
    guesses = [
        *([keys[level] if keys else None for keys in directory_keys] for level in (0, -1)),
        _list_series_keys(tracks, groups, labels),
    ]
    for keys in guesses:
        if any(keys):
            candidate = _add_keys(groups, keys)
            is_rejected = count_groups_by_class(labels, candidate.group_ids) < len(SPLIT_NAMES)
            accepted_keys = [
                None if is_rejected[label] else key for key, label in zip(keys, labels, strict=True)
            ]
            groups = _add_keys(groups, accepted_keys) if is_rejected.any() else candidate
    return groups


def count_groups_by_class(labels: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    """Return the number of distinct `group_ids` among the items of each class."""
    class_count = labels.max(initial=0) + 1
    cells, _ = np.unique(group_ids * class_count + labels, return_counts=True)
    return np.bincount(cells % class_count, minlength=class_count)


def _compute_recording_ids(tracks: Sequence[StoredTrack]) -> np.ndarray:
    hashes = np.array([int(track.perceptual_hash, 16) for track in tracks], np.uint64)
    near_duplicates = find_near_duplicates(hashes, np.array([track.seconds for track in tracks]))
    keys = [
        (
            track.audio_hash,
            *([track.overlap_id] if track.overlap_id else ()),
            *list_recording_keys(track),
        )
        for track in tracks
    ]
    return group_by_shared_keys(keys, near_duplicates)


def _list_series_keys(
    tracks: Sequence[StoredTrack], groups: TrackGroups, labels: np.ndarray
) -> list[Hashable]:
    """A series that holds most of its genre is only that genre's numbering."""
    pairs = zip(tracks, groups.artist_keys, strict=True)
    keys = [None if artist_keys else get_series_key(track) for track, artist_keys in pairs]
    series_sizes, genre_sizes = Counter(keys), np.bincount(labels)[labels].tolist()
    return [
        key if 1 < series_sizes[key] <= genre_size / 2 else None
        for key, genre_size in zip(keys, genre_sizes, strict=True)
    ]


def _add_keys(groups: TrackGroups, keys: Sequence[Hashable]) -> TrackGroups:
    pairs = zip(groups.artist_keys, keys, strict=True)
    artist_keys = [known_keys | {key} if key else known_keys for known_keys, key in pairs]
    return _connect_artists(groups.recording_ids, artist_keys)


def _connect_artists(recording_ids: np.ndarray, artist_keys: list[ArtistKeys]) -> TrackGroups:
    distinct_keys, key_indices = list(dict.fromkeys(artist_keys)), factorize(artist_keys)
    has_artist = np.array(list(map(bool, distinct_keys)), bool)[key_indices]
    singleton_ids = len(distinct_keys) + np.arange(len(artist_keys))
    artist_ids = np.where(
        has_artist, group_by_shared_keys(distinct_keys)[key_indices], singleton_ids
    )
    edges = np.concatenate([connect_equal_ids(recording_ids), connect_equal_ids(artist_ids)])
    return TrackGroups(
        recording_ids, artist_keys, find_connected_components(len(artist_keys), edges)
    )
