import shutil
from collections import Counter
from pathlib import Path

import pytest
import soundfile

from mgc_jax.data.artists import parse_artist_keys
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.data.records import Corpus, Track
from mgc_jax.data.sources.recipes import detect_known_corpus
from mgc_jax.data.sources.resolve import read_corpus
from tests.support.corpora import SMALL_FEATURES
from tests.support.files import create_empty_files
from tests.support.signals import generate_noise

GENRES = "blues classical country disco hiphop jazz metal pop reggae rock"
TRACKS = [
    Track(f"{genre}/{genre}.{index:05}.au", genre)
    for genre in GENRES.split()
    for index in range(100)
]
SPLIT_SIZES = {"train": 443, "validation": 197, "test": 290, "": 70}  # Kereliuk et al. 2015.


def detect_gtzan(tracks):
    return detect_known_corpus(Corpus("copy", Path(), tracks), Path())


def count_split_sizes(corpus):
    return Counter(track.part for track in corpus.tracks)


def create_empty_copy(root, directory, suffix):
    """Create the 1,000 files, and an AppleDouble file in each genre, as published copies have."""
    paths = [Path(directory, track.path).with_suffix(suffix) for track in TRACKS]
    hidden_paths = [path.with_name(f"._{path.name}") for path in paths[::100]]
    return create_empty_files(root, *paths, *hidden_paths)


@pytest.fixture(scope="module")
def artists():
    return {Path(track.path).stem: track.artist for track in detect_gtzan(TRACKS).tracks}


def test_complete_copy_has_fault_filtered_split():
    assert count_split_sizes(detect_gtzan(TRACKS)) == SPLIT_SIZES


def test_copy_without_corrupt_clip_keeps_split():
    tracks = [track for track in TRACKS if track.path != "jazz/jazz.00054.au"]
    assert count_split_sizes(detect_gtzan(tracks)) == SPLIT_SIZES | {"train": 442}


@pytest.mark.parametrize(
    "tracks", [TRACKS[:300], [*TRACKS, Track("pop/other.mp3", "pop")]], ids=["subset", "superset"]
)
def test_other_selection_has_artists_without_split(tracks):
    corpus = detect_gtzan(tracks)
    assert corpus.tracks[0].artist == "GTZAN artist 1"
    assert count_split_sizes(corpus) == {"": len(tracks)}


def test_other_file_names_are_not_detected():
    assert detect_gtzan([Track("pop/pop.1.mp3", "pop"), Track("ska/ska.00001.wav", "ska")]) is None


def test_artist_spans_genres(artists):
    assert artists["metal.00058"] == artists["rock.00016"]
    assert artists["rock.00015"] != artists["rock.00016"]


def test_collaboration_credits_both_artists(artists):
    expected = parse_artist_keys(f"{artists['reggae.00000']}; {artists['hiphop.00039']}")
    assert len(expected) == 2
    assert parse_artist_keys(artists["reggae.00087"]) == expected


def test_unidentified_clip_has_no_artist(artists):
    assert artists["jazz.00054"] == ""


def test_download_has_official_split(file_server, tmp_path, monkeypatch):
    root = create_empty_files(create_empty_copy(tmp_path / "copy", "genres", ".wav"), "._genres")
    shutil.make_archive(file_server.directory / "genres", "gztar", root)
    file_server.patch_recipe_checksums("gtzan", monkeypatch)
    assert count_split_sizes(read_corpus("gtzan")) == SPLIT_SIZES


def test_kaggle_archive_has_official_split(tmp_path):
    root = create_empty_copy(tmp_path / "copy", "Data/genres_original", ".wav")
    create_empty_files(root, "Data/images_original/jazz/jazz00001.png", "Data/features_30_sec.csv")
    archive = shutil.make_archive(tmp_path / "archive", "zip", root)
    assert count_split_sizes(read_corpus(archive)) == SPLIT_SIZES


def test_au_directory_has_official_split(tmp_path):
    corpus = read_corpus(create_empty_copy(tmp_path, "genres", ".au"))
    assert count_split_sizes(corpus) == SPLIT_SIZES


@pytest.mark.parametrize("suffix", [".au", ".wav"])
def test_prepare_skips_corrupt_clip(tmp_path, suffix):
    for seed, track in enumerate(TRACKS[550:560] + TRACKS[600:605]):
        (path := (tmp_path / track.path).with_suffix(suffix)).parent.mkdir(exist_ok=True)
        soundfile.write(path, generate_noise(seed=seed)[:8000], 8000)
    (tmp_path / f"jazz/jazz.00054{suffix}").write_bytes(bytes(range(1, 200)) * 40)

    dataset = prepare_dataset(tmp_path, SMALL_FEATURES)

    assert [track.seconds for track in dataset.tracks] == [1.0] * 14
    assert [file.path for file in dataset.manifest.skipped] == [f"jazz/jazz.00054{suffix}"]
