import csv
import shutil
import zipfile
from collections import Counter
from itertools import cycle
from pathlib import Path

import pytest

from mgc_jax import UserError
from mgc_jax.audio.encoding import write_audio
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.data.sources.resolve import read_corpus
from tests.support.corpora import SMALL_FEATURES
from tests.support.files import read_csv
from tests.support.signals import generate_noise

SPLIT_NAMES = ["training", "training", "validation", "test"]
GENRES = ["Hip-Hop", "Old-Time / Historic"]
# The subset, genre and split, by track ID.
SMALL_ROWS = {333 * n: ("small", GENRES[n % 2], SPLIT_NAMES[n // 2 % 4]) for n in range(1, 25)}
OTHER_ROWS = {9001: ("medium", "Rock", "test"), 9002: ("large", "", "test"), 9003: ("", "", "test")}


def format_clip_path(track_id):
    return f"{track_id // 1000:03}/{track_id:06}.mp3"


def write_track_table(directory, rows):
    """Write tracks.csv with three header rows, multiline cells and one very long cell."""
    directory.mkdir()
    with (directory / "tracks.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["", "album", "artist", "artist", "set", "set", "track", "track"])
        writer.writerow(["", "id", "bio", "id", "split", "subset", "genre_top", "title"])
        writer.writerow(["track_id", *[""] * 7])
        for track_id, (subset, genre, split_name) in rows.items():
            biography = '<p>"Émile",\n2, 3</p>' * (10_000 if track_id == 999 else 1)
            artist_id, title = 1000 + track_id, 'A, "B"\nand C, D, E'
            writer.writerow([track_id, 7, biography, artist_id, split_name, subset, genre, title])


@pytest.fixture(scope="module")
def fma_directory(tmp_path_factory):
    """`fma_small` and `fma_metadata`, both extracted and as published in `zips`. Read-only."""
    root = tmp_path_factory.mktemp("fma")
    for track_id in SMALL_ROWS:
        write_audio(root / "fma_small" / format_clip_path(track_id), generate_noise(seed=track_id))
    (root / "fma_small" / format_clip_path(333)).write_bytes(b"ID3\4\0\0\0\0\0\0")
    write_audio(root / "fma_small" / format_clip_path(666), generate_noise(0.3))
    (root / "fma_small/checksums").touch()
    write_track_table(root / "fma_metadata", SMALL_ROWS | OTHER_ROWS)
    (root / "zips").mkdir()
    for name in "fma_small", "fma_metadata":
        with zipfile.ZipFile(root / f"zips/{name}.zip", "w", zipfile.ZIP_BZIP2) as archive:
            for path in (root / name).rglob("*"):
                archive.write(path, path.relative_to(root))
    return root


@pytest.fixture
def fma_copy(fma_directory, tmp_path):
    return shutil.copytree(fma_directory, tmp_path / "fma")


def assert_is_fma_small(dataset):
    split_sizes = Counter(track.split_name for track in dataset.tracks)
    assert split_sizes == {"train": 10, "validation": 6, "test": 6}
    assert [Path(file.path).stem for file in dataset.manifest.skipped] == ["000333", "000666"]
    first_track = dataset.tracks[0]
    assert first_track.path.endswith("000/000999.mp3")
    assert first_track.genre == "Old-Time / Historic"
    assert first_track.artist == "FMA artist 1999"


@pytest.mark.parametrize("source", [".", "fma_small", "zips/fma_small.zip"])
def test_local_copy_is_detected(fma_directory, source, capsys):
    assert_is_fma_small(prepare_dataset(fma_directory / source, SMALL_FEATURES))
    assert "24 of its 24 tracks" in capsys.readouterr().err


def test_download_is_prepared_and_cited(fma_directory, file_server, monkeypatch, capsys):
    shutil.copytree(fma_directory / "zips", file_server.directory, dirs_exist_ok=True)
    file_server.patch_recipe_checksums("fma_small", monkeypatch)
    assert_is_fma_small(prepare_dataset("fma_small", SMALL_FEATURES))
    assert "Defferrard" in capsys.readouterr().err


def test_directory_name_selects_subset(fma_copy):
    (fma_copy / "fma_small").rename(fma_copy / "fma_large")
    corpus = read_corpus(fma_copy)
    assert len(corpus.tracks) == 25
    assert corpus.unlabeled == ["fma_large/009/009002.mp3"]


def test_files_select_subset_of_renamed_directory(fma_copy):
    (fma_copy / "fma_small").rename(fma_copy / "audio")
    assert len(read_corpus(fma_copy).tracks) == 24


def test_partial_extraction_is_rejected(fma_copy):
    for name in "006", "007":
        shutil.rmtree(fma_copy / "fma_small" / name)
    with pytest.raises(UserError, match="6 of the 24 files"):
        prepare_dataset(fma_copy, SMALL_FEATURES)


def test_truncated_track_table_is_rejected(fma_copy):
    table_path = fma_copy / "fma_metadata/tracks.csv"
    table_path.write_bytes(table_path.read_bytes()[:-20])
    with pytest.raises(UserError, match=r"tracks\.csv is truncated"):
        read_corpus(fma_copy)


def test_missing_track_table_is_rejected(fma_copy):
    (fma_copy / "fma_metadata/tracks.csv").unlink()
    with pytest.raises(UserError, match=r"https://.*/fma_metadata\.zip"):
        read_corpus(fma_copy)


@pytest.mark.realdata
def test_real_clips_are_prepared_with_published_labels(real_data, tmp_path):
    rows = {
        int(row["track_id"]): (row["subset"], row["genre_top"], row["split"])
        for row in read_csv(real_data / "fma_sample/small_flat.csv")[::200]
    }
    corrupt_ids = [99134, 108925, 133297]
    rows |= dict.fromkeys(corrupt_ids, ("small", "Rock", "training"))
    clips = sorted((real_data / "fma_sample/fma_small").glob("*/*"))[:6]
    for track_id, clip in zip(rows, cycle(clips)):
        path = tmp_path / "fma_small" / format_clip_path(track_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(clip.read_bytes()[: 400 if track_id in corrupt_ids else None])
    write_track_table(tmp_path / "fma_metadata", rows)

    dataset = prepare_dataset(tmp_path, SMALL_FEATURES)

    assert [int(Path(file.path).stem) for file in dataset.manifest.skipped] == corrupt_ids
    for track in dataset.tracks:
        assert track.genre == rows[int(Path(track.path).stem)][1]
        assert track.seconds == pytest.approx(30, abs=0.1)
