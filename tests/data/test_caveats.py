import dataclasses
from itertools import product

import numpy as np
from msgspec.structs import replace

from mgc_jax.data.caveats import CaveatCode, list_caveats
from mgc_jax.data.protocols import create_split
from mgc_jax.data.records import SPLIT_NAMES
from tests.support.track_tables import (
    DATASET_WITH_ARTISTS,
    DATASET_WITHOUT_ARTISTS,
    SEGMENT_FRAMES,
    create_dataset,
    create_near_duplicate,
    create_track,
)


def get_caveat_texts(dataset, *, has_refit=False, **options):
    """Return the text of each caveat by its code."""
    split = create_split(dataset, SEGMENT_FRAMES, **options)
    return dict(list_caveats(dataset, [split], has_refit=has_refit))


def create_official_tracks():
    return [create_track(n, "ab"[n % 2], f"artist {n}", SPLIT_NAMES[n % 3]) for n in range(12)]


def test_artist_protocol_has_no_caveats():
    assert get_caveat_texts(DATASET_WITH_ARTISTS) == {}


def test_track_protocol_reports_shared_artists():
    texts = get_caveat_texts(DATASET_WITH_ARTISTS, protocol="track")
    assert list(texts) == [CaveatCode.SHARED_ARTISTS]


def test_segment_protocol_reports_leakage_first():
    texts = get_caveat_texts(DATASET_WITH_ARTISTS, protocol="segment")
    assert list(texts) == [CaveatCode.SEGMENT_LEAKAGE, CaveatCode.SHARED_ARTISTS]


def test_caveats_count_unknown_artists():
    assert "40 of 40" in get_caveat_texts(DATASET_WITHOUT_ARTISTS)[CaveatCode.UNKNOWN_ARTISTS]


def test_caveats_name_excluded_genres():
    genres = ["dub"] * 3 + ["ska"] * 3 + ["polka"] * 2
    dataset = create_dataset(create_track(n, genre) for n, genre in enumerate(genres))
    assert get_caveat_texts(dataset)[CaveatCode.GENRES_EXCLUDED].endswith(": polka.")


def test_caveat_names_remedy_for_genre_with_two_artists():
    tracks = [create_track(200 + n, "polka", f"band {n % 2}") for n in range(12)]
    text = get_caveat_texts(create_dataset(DATASET_WITH_ARTISTS.tracks + tracks))["genres_excluded"]
    assert "three artists" in text
    assert "split.protocol=track" in text


def test_caveats_count_tracks_without_music():
    noise = replace(create_track(200, "a"), non_music_intervals=((0, 1290),))
    texts = get_caveat_texts(create_dataset([*DATASET_WITH_ARTISTS.tracks, noise]))
    assert list(texts) == [CaveatCode.NO_MUSIC]


def test_caveats_count_duplicates_excluded_from_training():
    duplicate = create_track(12, "a", "artist 12", "test", audio_id=0)
    texts = get_caveat_texts(create_dataset([*create_official_tracks(), duplicate]))
    assert list(texts) == [CaveatCode.DUPLICATES_EXCLUDED]
    assert texts[CaveatCode.DUPLICATES_EXCLUDED].startswith("1 ")


def test_caveats_name_duplicates_with_conflicting_labels():
    duplicate = create_track(12, "b", split_name="train", audio_id=0)
    texts = get_caveat_texts(create_dataset([*create_official_tracks(), duplicate]))
    assert texts[CaveatCode.CONFLICTING_LABELS].endswith(": a/0, b/12.")


def test_caveats_count_near_duplicates_in_stored_split():
    rng = np.random.default_rng(0)
    tracks = [replace(track, split_name="train") for track in DATASET_WITHOUT_ARTISTS.tracks[:20]]
    tracks += [
        create_near_duplicate(tracks[0], 20, rng, "test"),
        replace(create_near_duplicate(tracks[1], 21, rng, "test"), seconds=31.0),  # Too long.
        create_track(22, "a", split_name="validation"),
    ]
    unrelated = [
        replace(create_track(n, track.genre), split_name=track.split_name)
        for n, track in enumerate(tracks)
    ]
    leaky_split = create_split(create_dataset(unrelated), SEGMENT_FRAMES)
    texts = dict(list_caveats(create_dataset(tracks), [leaky_split], has_refit=False))
    assert "1 of 2" in texts[CaveatCode.NEAR_DUPLICATES]


def test_refit_adds_no_test_artist():
    artists = {"train": "A", "validation": "B", "test": "B"}
    dataset = create_dataset(
        create_track(index, genre, artists[split_name], split_name)
        for index, (genre, split_name) in enumerate(product("ab", SPLIT_NAMES))
    )
    split = create_split(dataset, SEGMENT_FRAMES)
    assert split.refit_excluded_tracks == [1, 4]
    assert list(dict(list_caveats(dataset, [split], has_refit=True))) == [CaveatCode.REFIT]

    stored_split = dataclasses.replace(split, refit_excluded_tracks=[])  # As earlier releases made.
    texts = dict(list_caveats(dataset, [stored_split], has_refit=True))
    assert "2 of 2" in texts[CaveatCode.SHARED_ARTISTS]


def test_caveats_state_corpus_limits():
    dataset = create_dataset(DATASET_WITH_ARTISTS.tracks, max_seconds=1.5, sampled_from=480)
    texts = get_caveat_texts(dataset)
    assert list(texts) == [CaveatCode.SUBSAMPLED, CaveatCode.EXCERPTS]
    assert "480 tracks" in texts[CaveatCode.SUBSAMPLED]
    assert "1.5 s" in texts[CaveatCode.EXCERPTS]
