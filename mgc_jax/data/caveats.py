"""Data leakage and other limits that a reader must know before trusting a score."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.records import SPLIT_NAMES, StoredTrack
from mgc_jax.data.splits import Split, find_excluded_duplicates


class CaveatCode(StrEnum):
    """The values are stored in metrics.json. Programs use these, and never a caveat's text."""

    SUBSAMPLED = "subsampled"
    EXCERPTS = "excerpts"
    SEGMENT_LEAKAGE = "segment_leakage"
    REFIT = "refit"
    SHARED_ARTISTS = "shared_artists"
    UNKNOWN_ARTISTS = "unknown_artists"
    DUPLICATES_EXCLUDED = "duplicates_excluded"
    NO_MUSIC = "no_music"
    NEAR_DUPLICATES = "near_duplicates"
    PRETRAINED_ON_VALIDATION = "pretrained_on_validation"
    PRETRAINED_ON_TEST = "pretrained_on_test"
    GENRES_EXCLUDED = "genres_excluded"
    CONFLICTING_LABELS = "conflicting_labels"  # The only one that names files.
    SEEN_TRACKS_EXCLUDED = "seen_tracks_excluded"


class Caveat(NamedTuple):
    code: CaveatCode
    text: str


_SEGMENT_LEAKAGE = Caveat(
    CaveatCode.SEGMENT_LEAKAGE,
    "Songs leak into the test set: the segment protocol trains and tests on segments of the same "
    "tracks, so these scores overstate the accuracy on new music.",
)
_REFIT = Caveat(
    CaveatCode.REFIT,
    "The model is refitted on the validation tracks too. Their scores are from before the refit.",
)
_COUNT_TEMPLATES = {
    CaveatCode.SHARED_ARTISTS: "{count} of {total} test tracks share an artist with training.",
    CaveatCode.UNKNOWN_ARTISTS: (
        "{count} of {total} test tracks have no known artist, and may share one with training."
    ),
    CaveatCode.DUPLICATES_EXCLUDED: (
        "{count} tracks were excluded, as they duplicate held-out tracks. See skipped.csv."
    ),
    CaveatCode.NEAR_DUPLICATES: (
        "{count} of {total} test tracks are near-duplicates of training tracks, which inflates the "
        "scores. A new run would exclude those from training."
    ),
    CaveatCode.PRETRAINED_ON_VALIDATION: (
        "The --init model had seen {count} validation tracks, so validation scores and confidence "
        "may be too high."
    ),
    CaveatCode.PRETRAINED_ON_TEST: (
        "{count} test tracks were excluded, as the --init model had seen them."
    ),
}
_EXCLUDED_GENRE_TEMPLATES = {
    "official": "Genres absent from training were excluded: {}.",
    "artist": (
        "Genres with music by fewer than three artists were excluded, as each split needs one: {}. "
        "split.protocol=track would keep them, but inflates the scores."
    ),
    "track": "Genres with fewer than three recordings of music were excluded: {}.",
    "segment": "Genres with fewer than three segments of music were excluded: {}.",
}


def list_caveats(dataset: Dataset, splits: Sequence[Split], *, has_refit: bool) -> list[Caveat]:
    """Return the caveats of one split, or of all the folds of one."""
    first_split = splits[0]
    caveats = list_sampling_caveats(dataset)
    if get_leakage_warning(first_split.protocol):
        caveats.append(_SEGMENT_LEAKAGE)
    if has_refit:
        caveats.append(_REFIT)
    counts = sum((_count_leakage(dataset, split, has_refit) for split in splits), Counter())
    test_count = sum(len(split.get_track_indices("test")) for split in splits)
    caveats += [
        Caveat(code, template.format(count=counts[code], total=test_count))
        for code, template in _COUNT_TEMPLATES.items()
        if counts[code]
    ]
    used_indices = set(first_split.get_track_indices(*SPLIT_NAMES).tolist())
    unused_tracks = [
        track for index, track in enumerate(dataset.tracks) if index not in used_indices
    ]
    caveats += list_non_music_caveats(unused_tracks)
    if excluded := sorted({track.genre for track in dataset.tracks} - set(first_split.genres)):
        text = _EXCLUDED_GENRE_TEMPLATES[first_split.protocol].format(", ".join(excluded))
        caveats.append(Caveat(CaveatCode.GENRES_EXCLUDED, text))
    return caveats + _list_label_conflicts(dataset, first_split)


def list_non_music_caveats(excluded_tracks: Sequence[StoredTrack]) -> list[Caveat]:
    count = sum(not track.has_music for track in excluded_tracks)
    text = f"Tracks excluded for having no music: {count}."
    return [Caveat(CaveatCode.NO_MUSIC, text)] if count else []


def list_sampling_caveats(dataset: Dataset) -> list[Caveat]:
    """Return the caveats for `corpus.max_tracks` and `corpus.max_seconds`."""
    manifest, caveats = dataset.manifest, []
    if manifest.sampled_from:
        text = f"This is a sample of the corpus's {manifest.sampled_from} tracks."
        caveats.append(Caveat(CaveatCode.SUBSAMPLED, text))
    if manifest.max_seconds:
        text = (
            f"At most {manifest.max_seconds:g} s of each track were used, from its middle; "
            "`predict` uses all of a file."
        )
        caveats.append(Caveat(CaveatCode.EXCERPTS, text))
    return caveats


def get_leakage_warning(protocol: str) -> str | None:
    """Return the warning that every output of a run with `protocol` must carry, if any."""
    return _SEGMENT_LEAKAGE.text if protocol == "segment" else None


def _count_leakage(dataset: Dataset, split: Split, has_refit: bool) -> Counter[CaveatCode]:
    groups, test, fitted = (
        dataset.groups,
        split.get_track_indices("test"),
        split.get_fitted_indices(has_refit),
    )
    pretraining = set(split.pretraining_tracks)
    unused_pretraining = pretraining.difference(split.get_track_indices(*SPLIT_NAMES).tolist())
    counts = {
        CaveatCode.SHARED_ARTISTS: int(groups.find_shared_artists(test, fitted).sum()),
        CaveatCode.UNKNOWN_ARTISTS: sum(not groups.artist_keys[index] for index in test.tolist()),
        CaveatCode.PRETRAINED_ON_VALIDATION: len(
            pretraining.intersection(split.get_track_indices("validation").tolist())
        ),
        CaveatCode.PRETRAINED_ON_TEST: sum(
            dataset.tracks[index].split_name == "test" and dataset.tracks[index].has_music
            for index in unused_pretraining
        ),
    }
    if split.protocol == "official":
        counts[CaveatCode.DUPLICATES_EXCLUDED] = len(find_excluded_duplicates(dataset, split))
        # A split that an earlier release stored can still have these.
        is_duplicate = np.isin(groups.recording_ids[test], groups.recording_ids[fitted])
        counts[CaveatCode.NEAR_DUPLICATES] = int(is_duplicate.sum())
    return Counter(counts)


def _list_label_conflicts(dataset: Dataset, split: Split) -> list[Caveat]:
    tracks_by_audio = defaultdict(list)
    for index in split.get_track_indices(*SPLIT_NAMES):
        tracks_by_audio[dataset.tracks[index].audio_hash].append(dataset.tracks[index])
    caveats = []
    for duplicates in tracks_by_audio.values():
        if len({track.genre for track in duplicates}) > 1:
            paths = ", ".join(dataset.redact_path(track.path) for track in duplicates)
            text = f"The same audio has two genres: {paths}."
            caveats.append(Caveat(CaveatCode.CONFLICTING_LABELS, text))
    return caveats
