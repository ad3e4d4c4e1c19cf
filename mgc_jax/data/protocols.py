"""The split protocols: official, by artist, by track and by segment, with optional folds."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from mgc_jax.config import get_segment_shape
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.grouping import count_groups_by_class
from mgc_jax.data.records import SPLIT_NAMES
from mgc_jax.data.splits import Split
from mgc_jax.data.stratification import assign_groups_stratified
from mgc_jax.errors import UserError
from mgc_jax.utils.graph import factorize

# An assignment is an index into SPLIT_NAMES, or _EXCLUDED.
_TRAIN, _VALIDATION, _TEST = range(3)
_EXCLUDED = -1


class _Items(NamedTuple):
    """The tracks or segments to assign, as arrays of `[items]`, and the seed to do it with."""

    labels: np.ndarray
    group_ids: np.ndarray
    is_pretraining: np.ndarray
    has_music: np.ndarray
    seed: int

    def assign_bins(
        self, indices: np.ndarray, fractions: Sequence[float], pinned_groups: Collection[int] = ()
    ) -> np.ndarray:
        labels, group_ids = self.labels[indices], self.group_ids[indices]
        return assign_groups_stratified(labels, group_ids, fractions, self.seed, pinned_groups)

    def find_splittable_indices(self) -> np.ndarray:
        """Return the indices of the items with music whose class has a group for each split."""
        indices = np.flatnonzero(self.has_music)
        labels = self.labels[indices]
        group_counts = count_groups_by_class(labels, self.group_ids[indices])
        return indices[group_counts[labels] >= len(SPLIT_NAMES)]

    def select_items(self, indices: np.ndarray) -> "_Items":
        return _Items(
            self.labels[indices],
            self.group_ids[indices],
            self.is_pretraining[indices],
            self.has_music[indices],
            self.seed,
        )


def create_splits(
    config: ConfigDict, dataset: Dataset, pretraining_tracks: Sequence[int] = ()
) -> list[Split]:
    """Return the split of each of the config's folds. See `create_split`."""
    segment_frames, _ = get_segment_shape(config)
    splits = [
        create_split(
            dataset,
            segment_frames,
            **config.split,
            fold=fold,
            pretraining_tracks=pretraining_tracks,
        )
        for fold in range(config.split.folds)
    ]
    if any(split.genres != splits[0].genres for split in splits):
        raise _create_insufficient_data_error(splits[0].protocol, len(splits))
    return splits


def create_split(
    dataset: Dataset,
    segment_frames: int,
    *,
    protocol: str = "auto",
    seed: int = 0,
    test_fraction: float = 0.2,
    validation_fraction: float = 0.15,
    folds: int = 1,
    fold: int = 0,
    pretraining_tracks: Sequence[int] = (),
) -> Split:
    """Split `dataset`. The keywords up to `folds` are the config's `split` section.

    Args:
        fold: which of the `folds` is the test set, from 0.
        pretraining_tracks: the indices of tracks that must not be in the test set.

    Raises:
        UserError: if a split would be empty, or training would have fewer than two genres.
    """
    tracks = dataset.tracks
    protocol = _resolve_protocol(protocol, dataset, folds)
    test_fraction = test_fraction if folds == 1 else 1 / folds
    fractions = [1 - validation_fraction - test_fraction, validation_fraction, test_fraction]
    segments = dataset.list_music_segments(segment_frames)
    segment_tracks = segments[:, 0]
    is_pretraining = np.isin(np.arange(len(tracks)), pretraining_tracks)
    labels = factorize(track.genre for track in tracks)
    has_music = np.bincount(segment_tracks, minlength=len(tracks)) > 0
    group_ids = dataset.groups.recording_ids if protocol == "track" else dataset.groups.group_ids
    items = _Items(labels, group_ids, is_pretraining, has_music, seed)

    def assign_items(items: _Items) -> np.ndarray:
        if folds == 1:
            return _assign_holdout(items, fractions)
        return _assign_fold(items, fractions, folds, fold)

    if protocol == "official":
        assignments = _assign_official(dataset, items, fractions)[segment_tracks]
        assignments[is_pretraining[segment_tracks] & (assignments == _TEST)] = _EXCLUDED
    elif protocol == "segment":
        segment_items = items.select_items(segment_tracks)._replace(
            group_ids=np.arange(len(segments))
        )
        assignments = assign_items(segment_items)
    else:
        assignments = assign_items(items)[segment_tracks]

    has_trained_genre = np.isin(labels, labels[segment_tracks[assignments == _TRAIN]])
    assignments[~has_trained_genre[segment_tracks]] = _EXCLUDED
    genres = sorted({track.genre for track in compress(tracks, has_trained_genre.tolist())})
    split_segments = {name: segments[assignments == i] for i, name in enumerate(SPLIT_NAMES)}
    if len(genres) < 2:
        _check_has_music(dataset)
        raise _create_insufficient_data_error(protocol)
    if all(map(len, split_segments.values())):
        return _exclude_test_artists_from_refit(
            dataset, Split(protocol, genres, split_segments, pretraining_tracks)
        )
    if pretraining_tracks:
        raise UserError(
            "The --init model has seen too much of this music: the test set needs tracks that are "
            "new to it, by other artists. Add some, or train without --init."
        )
    raise _create_insufficient_data_error(protocol, folds)


def _exclude_test_artists_from_refit(dataset: Dataset, split: Split) -> Split:
    """The artist protocol shares no artist, and the other generated ones allow any."""
    if split.protocol != "official":
        return split
    indices = split.get_track_indices("validation")
    is_shared = dataset.groups.find_shared_artists(indices, split.get_track_indices("test"))
    return replace(split, refit_excluded_tracks=indices[is_shared].tolist())


def _check_has_music(dataset: Dataset) -> None:
    paths = [track.path for track in dataset.tracks if not track.has_music]
    if 2 * len(paths) > len(dataset.tracks):
        raise UserError(
            f"{len(paths)} of the {len(dataset.tracks)} tracks have no music, such as {paths[0]}. "
            "Silence, noise, steady tones and speech are not trained on."
        )


def _resolve_protocol(protocol: str, dataset: Dataset, folds: int) -> str:
    if protocol == "official" and folds > 1:
        raise UserError(
            f"An official split has no folds, and split.folds is {folds}. "
            "Use --config.split.protocol=auto."
        )
    is_available = {
        "official": folds == 1 and any(track.split_name for track in dataset.tracks),
        "artist": any(dataset.groups.artist_keys),
        "track": True,
        "segment": True,
    }
    if protocol == "auto":
        return next(name for name in is_available if is_available[name])
    if not is_available[protocol]:
        cause = "has no official split" if protocol == "official" else "names no artists"
        raise UserError(f"This data {cause}. Use --config.split.protocol=auto.")
    return protocol


def _assign_holdout(items: _Items, fractions: list[float]) -> np.ndarray:
    """Assign the splittable items, with no pretraining item in the test set."""
    indices = items.find_splittable_indices()
    assignments = np.full(len(items.labels), _EXCLUDED)
    assignments[indices] = items.assign_bins(indices, fractions)
    if items.is_pretraining[assignments == _TEST].any():
        pinned_groups = set(items.group_ids[items.is_pretraining].tolist())
        assignments[indices] = items.assign_bins(indices, fractions, pinned_groups)
        # With too few new items for both, test takes them, and validation takes pretraining items.
        if _TEST not in assignments:
            assignments[assignments == _VALIDATION] = _TEST
            train_indices = np.flatnonzero(assignments == _TRAIN)
            assignments[train_indices] = items.assign_bins(train_indices, fractions[:_TEST])
    return assignments


def _assign_fold(items: _Items, fractions: list[float], folds: int, fold: int) -> np.ndarray:
    """Test on `fold`. The folds partition the groups that have no pretraining item."""
    indices = items.find_splittable_indices()
    pretraining_groups = items.group_ids[items.is_pretraining]
    testable_indices = indices[~np.isin(items.group_ids[indices], pretraining_groups)]
    test_indices = testable_indices[
        items.assign_bins(testable_indices, [1 / folds] * folds) == fold
    ]
    other_indices = np.setdiff1d(indices, test_indices)
    assignments = np.full(len(items.labels), _EXCLUDED)
    assignments[test_indices] = _TEST
    assignments[other_indices] = items.assign_bins(other_indices, fractions[:_TEST])
    return assignments


def _assign_official(dataset: Dataset, items: _Items, fractions: list[float]) -> np.ndarray:
    """Follow the given split. A split that it lacks is taken from training, by artist.

    A recording stays only in the last split that has it, so the test set never changes.
    """
    names = [track.split_name for track in dataset.tracks]
    assignments = np.array([SPLIT_NAMES.index(name) if name else _EXCLUDED for name in names])
    assignments[~items.has_music] = _EXCLUDED
    recording_ids, last_splits = dataset.groups.recording_ids, np.full(len(names), _EXCLUDED)
    np.maximum.at(last_splits, recording_ids, assignments)
    assignments[assignments < last_splits[recording_ids]] = _EXCLUDED
    if missing_splits := [index for index in (_VALIDATION, _TEST) if index not in assignments]:
        train_indices, targets = np.flatnonzero(assignments == _TRAIN), [_TRAIN, *missing_splits]
        bins = items.assign_bins(train_indices, [fractions[target] for target in targets])
        assignments[train_indices] = np.array(targets)[bins]
    return assignments


def _create_insufficient_data_error(protocol: str, folds: int = 1) -> UserError:
    if folds > 1:
        return UserError(f"Too few {protocol}s for {folds} folds. Lower split.folds, or add music.")
    if protocol == "official":
        return UserError(
            "Too few tracks in the given split: it needs two genres in its training set, and "
            "validation and test tracks of those genres (or three artists each, to take them from)."
        )
    requirement = f"Too little data: training needs two genres with {len(SPLIT_NAMES)} different"
    if protocol != "artist":
        return UserError(
            f"{requirement} tracks each, for training, validation and test. Add tracks."
        )
    return UserError(
        f"{requirement} artists each, so that training, validation and test share no artist. Check "
        "that the genres are not artists, and then add music, or allow shared artists (which "
        "inflates the scores) with --config.split.protocol=track."
    )
