import numpy as np

from mgc_jax.data.protocols import create_split
from mgc_jax.data.records import SPLIT_NAMES, SkippedFile
from mgc_jax.data.splits import Split, list_excluded_tracks
from tests.support.track_tables import (
    DATASET_WITH_ARTISTS,
    SEGMENT_FRAMES,
    create_dataset,
    create_track,
)


def test_split_round_trips_through_file(tmp_path):
    split = create_split(DATASET_WITH_ARTISTS, SEGMENT_FRAMES, pretraining_tracks=[3, 5])
    split.write(tmp_path / "split.npz")
    np.testing.assert_equal(vars(Split.read(tmp_path / "split.npz")), vars(split))


def test_excluded_tracks_include_rare_genres():
    dataset = create_dataset(create_track(n, genre) for n, genre in enumerate("aaabbbcc"))
    excluded = list_excluded_tracks(dataset, create_split(dataset, SEGMENT_FRAMES))
    assert [file.path for file in excluded] == ["c/6", "c/7"]


def test_excluded_tracks_include_those_outside_official_split():
    tracks = [create_track(n, "ab"[n % 2], split_name=SPLIT_NAMES[n % 3]) for n in range(12)]
    dataset = create_dataset([*tracks, create_track(12, "a")])
    excluded = list_excluded_tracks(dataset, create_split(dataset, SEGMENT_FRAMES))
    assert excluded == [SkippedFile("a/12", "not in the official split")]


def test_excluded_duplicate_names_its_held_out_original():
    tracks = [create_track(n, "ab"[n % 2], split_name=SPLIT_NAMES[n % 3]) for n in range(12)]
    dataset = create_dataset([*tracks, create_track(12, "a", split_name="train", audio_id=2)])
    [excluded] = list_excluded_tracks(dataset, create_split(dataset, SEGMENT_FRAMES))
    assert excluded.path == "a/12"
    assert excluded.reason.endswith(" a/2")
