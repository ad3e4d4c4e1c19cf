from collections import Counter
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from msgspec.structs import replace

from mgc_jax import UserError
from mgc_jax.data import protocols
from mgc_jax.data.records import SPLIT_NAMES
from tests.support.track_tables import (
    DATASET_WITH_ARTISTS,
    DATASET_WITHOUT_ARTISTS,
    SEGMENT_FRAMES,
    create_dataset,
    create_near_duplicate,
    create_track,
    get_field_values,
)

create_split = partial(protocols.create_split, segment_frames=SEGMENT_FRAMES)
OFFICIAL_TRACKS = [create_track(n, "ab"[n % 2], split_name=SPLIT_NAMES[n % 3]) for n in range(12)]
TRAIN_ONLY_DATASET = create_dataset(
    replace(track, split_name="train") for track in DATASET_WITH_ARTISTS.tracks
)


def assert_splits_disjoint(dataset, split, field):
    values = [set(get_field_values(dataset, split, name, field)) - {""} for name in SPLIT_NAMES]
    for left, right in combinations(values, 2):
        assert left & right == set()


def assert_pairs_share_split(split):
    """Track `n` and track `200 + n` form a pair."""
    for split_name in SPLIT_NAMES:
        assert set(Counter(split.get_track_indices(split_name) % 200).values()) == {2}


@pytest.mark.parametrize("seed", range(20))
def test_artist_protocol_separates_artists_and_duplicates(seed):
    rng = np.random.default_rng(seed)
    dataset = create_dataset(
        create_track(
            n, "abc"[n % 3], f"a{rng.integers(90)}" if n % 5 else "", audio_id=rng.integers(900)
        )
        for n in range(120)
    )
    split = create_split(dataset, seed=seed)
    assert split.protocol == "artist"
    assert sum(len(split.get_track_indices(name)) for name in SPLIT_NAMES) == 120
    assert_splits_disjoint(dataset, split, "artist")
    assert_splits_disjoint(dataset, split, "audio_hash")


def test_artist_protocol_groups_by_album_artist():
    dataset = create_dataset(
        replace(track, artist=f"guest {index}", album_artist=track.artist)
        for index, track in enumerate(DATASET_WITH_ARTISTS.tracks)
    )
    assert_splits_disjoint(dataset, create_split(dataset), "album_artist")


@pytest.mark.parametrize("seed", range(10))
def test_artist_protocol_trains_on_dominant_artist(seed):
    artists = ["big"] * 100 + ["small", "tiny"] * 2
    tracks = [create_track(n, "a", artist) for n, artist in enumerate(artists)]
    dataset = create_dataset(tracks + [create_track(n, "b", f"other {n}") for n in range(200, 220)])
    assert "big" in get_field_values(dataset, create_split(dataset, seed=seed), "train", "artist")


def test_track_protocol_stratifies_by_genre():
    split = create_split(DATASET_WITHOUT_ARTISTS, test_fraction=0.3)
    assert split.protocol == "track"
    for split_name, count in zip(SPLIT_NAMES, (55, 15, 30), strict=True):
        genres = get_field_values(DATASET_WITHOUT_ARTISTS, split, split_name, "genre")
        assert Counter(genres) == {"a": count, "b": count}


def test_segment_protocol_follows_fractions():
    split = create_split(DATASET_WITH_ARTISTS, protocol="segment")
    assert [len(split.segments[name]) for name in SPLIT_NAMES] == [1300, 300, 400]


def test_split_is_determined_by_seed():
    first, repeated, other = (
        create_split(DATASET_WITH_ARTISTS, seed=seed).get_track_indices("test").tolist()
        for seed in (1, 1, 2)
    )
    assert first == repeated
    assert first != other


def test_split_keeps_formats_of_one_track_together():
    tracks = DATASET_WITHOUT_ARTISTS.tracks
    mp3_tracks = [
        replace(create_track(200 + index, track.genre), path=f"{track.path}.mp3")
        for index, track in enumerate(tracks)
    ]
    assert_pairs_share_split(create_split(create_dataset(tracks + mp3_tracks)))


def test_split_keeps_near_duplicates_together():
    tracks, rng = DATASET_WITHOUT_ARTISTS.tracks, np.random.default_rng(0)
    duplicates = [create_near_duplicate(track, 200 + n, rng) for n, track in enumerate(tracks)]
    assert_pairs_share_split(create_split(create_dataset(tracks + duplicates)))


def test_split_excludes_genres_with_fewer_than_three_tracks():
    dataset = create_dataset(create_track(n, genre) for n, genre in enumerate("aaabbbcc"))
    split = create_split(dataset)
    assert split.genres == ["a", "b"]
    for split_name in SPLIT_NAMES:
        assert get_field_values(dataset, split, split_name, "genre") == ["a", "b"]


@pytest.mark.parametrize(
    ("dataset", "options", "pattern"),
    [
        (create_dataset(DATASET_WITHOUT_ARTISTS.tracks[:5]), {}, "3 different tracks"),
        (
            create_dataset(create_track(n, "ab"[n % 2], "ab"[n % 2]) for n in range(20)),
            {},
            r"3 different artists.*split\.protocol=track",
        ),
        (DATASET_WITHOUT_ARTISTS, {"protocol": "artist"}, r"artists.*split\.protocol=auto"),
        (DATASET_WITHOUT_ARTISTS, {"protocol": "official"}, r"official.*split\.protocol=auto"),
        (TRAIN_ONLY_DATASET, {"protocol": "official", "folds": 3}, r"split\.folds is 3"),
        (DATASET_WITH_ARTISTS, {"folds": 500, "fold": 499}, r"500 folds.*split\.folds"),
        (DATASET_WITH_ARTISTS, {"pretraining_tracks": range(200)}, "--init"),
    ],
    ids=["tracks", "artists", "no-artists", "no-official", "official-folds", "folds", "init"],
)
def test_create_split_rejects_impossible_split(dataset, options, pattern):
    with pytest.raises(UserError, match=pattern):
        create_split(dataset, **options)


def test_official_protocol_follows_given_split():
    split = create_split(create_dataset([*OFFICIAL_TRACKS, create_track(12, "a")]))
    assert split.protocol == "official"
    indices = [split.get_track_indices(name).tolist() for name in SPLIT_NAMES]
    assert indices == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]


def test_official_protocol_excludes_training_duplicate_of_test_track():
    duplicate = create_track(12, "b", split_name="test", audio_id=0)
    split = create_split(create_dataset([*OFFICIAL_TRACKS, duplicate]))
    assert split.get_track_indices("train").tolist() == [3, 6, 9]
    assert split.get_track_indices("test").tolist() == [2, 5, 8, 11, 12]


def test_official_protocol_takes_missing_validation_from_training_by_artist():
    dataset = create_dataset(
        replace(track, split_name="train" if index < 160 else "test")
        for index, track in enumerate(DATASET_WITH_ARTISTS.tracks)
    )
    split = create_split(dataset)
    assert split.get_track_indices("test").tolist() == list(range(160, 200))
    train_artists, validation_artists = (
        set(get_field_values(dataset, split, name, "artist")) for name in ("train", "validation")
    )
    assert len(validation_artists) == 8  # 0.15 / 0.8 of each genre's 20, rounded.
    assert train_artists & validation_artists == set()


@pytest.mark.parametrize("protocol", ["artist", "track", "segment"])
@pytest.mark.parametrize(("seed", "new_count"), list(enumerate([1, 2, 5, 15, 30, 60])))
def test_test_set_excludes_pretraining_tracks(seed, new_count, protocol):
    order = np.random.default_rng(seed).permutation(200).tolist()
    pretraining_tracks = [index for index in order[new_count:] if index % 40]  # Artist 0 is new.
    split = create_split(
        DATASET_WITH_ARTISTS, protocol=protocol, seed=seed, pretraining_tracks=pretraining_tracks
    )
    assert set(split.get_track_indices("test")) & set(pretraining_tracks) == set()
    assert len(split.get_track_indices(*SPLIT_NAMES)) == 200


def create_folds(protocol, folds, **options):
    return [
        create_split(DATASET_WITH_ARTISTS, protocol=protocol, folds=folds, fold=fold, **options)
        for fold in range(folds)
    ]


@pytest.mark.parametrize("protocol", ["artist", "track", "segment"])
@pytest.mark.parametrize("folds", [2, 5])
def test_folds_partition_segments_evenly(protocol, folds):
    test_sets = [split.segments["test"].tolist() for split in create_folds(protocol, folds)]
    expected = [[track, n * SEGMENT_FRAMES] for track in range(200) for n in range(10)]
    assert sorted(segment for test_set in test_sets for segment in test_set) == expected
    assert list(map(len, test_sets)) == [2000 // folds] * folds


@pytest.mark.parametrize("protocol", ["artist", "track", "segment"])
@pytest.mark.parametrize("folds", [2, 5])
def test_folds_have_every_genre_in_every_split(protocol, folds):
    for split in create_folds(protocol, folds):
        for name in SPLIT_NAMES:
            assert set(get_field_values(DATASET_WITH_ARTISTS, split, name, "genre")) == {"a", "b"}


@pytest.mark.parametrize(("protocol", "field"), [("artist", "artist"), ("track", "path")])
@pytest.mark.parametrize("folds", [2, 5])
def test_folds_keep_groups_together(protocol, field, folds):
    for split in create_folds(protocol, folds):
        assert_splits_disjoint(DATASET_WITH_ARTISTS, split, field)


def test_folds_never_test_artist_of_pretraining_track():
    tested_artists = {
        artist
        for split in create_folds("artist", 3, pretraining_tracks=[0])
        for artist in get_field_values(DATASET_WITH_ARTISTS, split, "test", "artist")
    }
    assert tested_artists == {f"artist {n}" for n in range(1, 40)}


def test_auto_protocol_ignores_official_split_with_folds():
    assert create_split(TRAIN_ONLY_DATASET, folds=3).protocol == "artist"
