import numpy as np
import pytest
from msgspec.structs import replace

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.data.grouping import compute_track_groups
from mgc_jax.data.path_hints import get_subdirectory
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import extract_features
from mgc_jax.features.perceptual_hash import compute_perceptual_hash, is_near_duplicate
from tests.support.track_tables import create_track


def create_tracks(*paths, **fields):
    """Return tracks at `paths` under `jazz`, and then three unrelated ones."""
    full_paths = [f"jazz/{path}" for path in [*paths, "x.mp3", "y.mp3", "z.mp3"]]
    return [
        replace(
            create_track(index, "jazz"),
            path=path,
            subdirectory=get_subdirectory(path, "Jazz"),
            **(fields if index < len(paths) else {}),
        )
        for index, path in enumerate(full_paths)
    ]


@pytest.mark.parametrize(
    "paths",
    [
        ("song.flac", "song.mp3"),
        ("song3_part0.flac", "song3_part3.flac"),
        ("So What (Part 1).mp3", "So What (Part 2).mp3"),
        ("song.00003.4.wav", "song.00003.5.wav"),
        ("a1seg1.wav", "a1seg2.wav"),
    ],
)
def test_parts_of_one_song_are_one_recording(paths):
    assert compute_track_groups(create_tracks(*paths)).recording_ids.tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    "paths",
    [
        ("Ada/First/a.mp3", "Ada/Second/b.mp3"),
        ("Ada/a.mp3", "The ADA/b.mp3"),
        ("ada_1.wav", "ada_2.wav"),
    ],
)
def test_directory_or_series_counts_as_artist(paths):
    groups = compute_track_groups(create_tracks(*paths))
    assert groups.group_ids.tolist() == [0, 0, 1, 2, 3]
    assert groups.recording_ids.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "paths",
    [
        ("jazz.00001.wav", "jazz.00002.wav"),
        ("1.mp3", "2.mp3"),
        ("track_01.mp3", "track_02.mp3"),
        ("song3_part0.flac", "song4_part0.flac"),
        ("Various Artists/First/a.mp3", "Various Artists/Second/b.mp3"),
    ],
)
def test_unrelated_paths_stay_apart(paths):
    assert compute_track_groups(create_tracks(*paths)).group_ids.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("paths", "expected_ids"),
    [
        (["wav/a.wav", "wav/b.wav", "wav/c.wav"], [0, 1, 2]),
        (["wav/A/a.wav", "wav/A/b.wav", "wav/B/c.wav", "wav/C/d.wav"], [0, 0, 1, 2]),
        (["blues.00001.wav", "blues.00002.wav", "blues.00003.wav"], [0, 1, 2]),
    ],
)
def test_guess_is_dropped_if_it_leaves_too_few_groups(paths, expected_ids):
    assert compute_track_groups(create_tracks(*paths)[:-3]).group_ids.tolist() == expected_ids


@pytest.mark.parametrize(
    ("title", "album", "is_same"),
    [
        ("So What", "Kind of Blue", True),
        ("So What", "", False),
        ("Track 1", "Unknown Album", False),
    ],
)
def test_equal_title_and_album_are_one_recording(title, album, is_same):
    tracks = create_tracks("a.mp3", "b.mp3", title=title, album=album)
    first_id, second_id, *_ = compute_track_groups(tracks).recording_ids
    assert (first_id == second_id) == is_same


def test_groups_link_artists_through_duplicates():
    tracks = [
        create_track(0, "a", "Ada"),
        create_track(1, "a", "Ada"),
        create_track(2, "a", "Bo", audio_id=1),
    ]
    groups = compute_track_groups(tracks)
    assert groups.recording_ids.tolist() == [0, 1, 1]
    assert groups.group_ids.tolist() == [0, 0, 0]


@pytest.mark.parametrize("sweep_rate", [0, 1], ids=["drones", "sweeps"])
def test_simple_tones_are_not_grouped_as_duplicates(sweep_rate):
    time, features, tracks = np.arange(3 * 22_050) / 22_050, FeatureConfig(), []
    for index in range(8):
        frequencies_hz = (300 + 5 * index) * (1 + time * sweep_rate)
        source = ArraySource(np.sin(2 * np.pi * frequencies_hz * time), 22_050)
        perceptual_hash = compute_perceptual_hash(
            extract_features(source, features).frames, features
        )
        tracks.append(replace(create_track(index, "a"), perceptual_hash=perceptual_hash))
    hashes = np.array([int(track.perceptual_hash, 16) for track in tracks], np.uint64)
    assert np.triu(is_near_duplicate(hashes[:, None], hashes, 0), 1).any(), "no hashes are close"

    assert compute_track_groups(tracks).group_ids.tolist() == list(range(8))
