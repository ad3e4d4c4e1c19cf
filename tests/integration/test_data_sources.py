"""Sources and corpus settings, from the command line to a run's files."""

import shutil

import pytest

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.config import load_config
from mgc_jax.data.caveats import CaveatCode
from mgc_jax.data.protocols import create_splits
from mgc_jax.data.records import SPLIT_NAMES
from mgc_jax.data.splits import Split
from tests.support.configs import TINY_CONFIG
from tests.support.corpora import write_tagged_files
from tests.support.files import read_csv
from tests.support.signals import generate_noise


def write_library(root, genres):
    """Write two 2 s tracks by a different artist for each of `genres`, in artist directories."""
    tags_by_path = {
        f"Band {index}/Album/{index}-{number}.flac": {"artist": f"Band {index}", "genre": genre}
        for index, genre in enumerate(genres)
        for number in (1, 2)
    }
    return write_tagged_files(root, tags_by_path, seconds=2)


def test_prepare_command_prints_summary(corpus_copy, run_cli):
    (corpus_copy / "dub").rename(corpus_copy / "[red]")  # It must not be read as Rich markup.
    shutil.copy(min(corpus_copy.glob("techno/*")), corpus_copy / "ambient/copy.flac")
    (corpus_copy / "techno/empty.mp3").touch()

    stderr = run_cli("prepare", "--config", TINY_CONFIG, "--data", corpus_copy).stderr

    lines = [" ".join(line.split()) for line in stderr.splitlines()]
    assert "genre train validation test all" in lines
    assert "[red] 10 (0.01 h) 2 (0.00 h) 4 (0.00 h) 16 (0.01 h)" in lines
    assert lines[-2].endswith("49 (0.04 h)")
    assert lines[-1] == "Duplicates: 1. Without a genre: 0. Skipped: 1."
    assert "ambient/copy.flac, techno/" in stderr


def test_prepare_command_accepts_unsplittable_corpus(tmp_path, run_cli):
    library = write_library(tmp_path, ["Jazz", "Ska"])
    result = run_cli("prepare", "--config", TINY_CONFIG, "--data", library)
    assert result.status == 0, result.stderr
    assert "split.protocol=track" in result.stderr


@pytest.mark.slow
def test_split_file_of_run_is_manifest_of_same_split(trained_run, corpus_copy):
    rows = read_csv(manifest := shutil.copy(trained_run.path / "split.csv", corpus_copy))

    dataset = mgc_jax.prepare(TINY_CONFIG, manifest)
    [split] = create_splits(load_config(TINY_CONFIG), dataset)

    assert split.protocol == "official"
    for name in SPLIT_NAMES:
        paths = [dataset.tracks[index].path for index in split.get_track_indices(name)]
        assert paths == [row["path"] for row in rows if row["split"] == name]
    assert split.fingerprint == Split.read(trained_run.path / "split.npz").fingerprint


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """It has genres to merge, a rare genre, unlabeled tracks, and a genre with no usable track."""
    genres = ["Jazz", "Ska"] * 4 + ["Alternative Rock", "Alt. Rock"] * 2 + ["Polka", "", ""]
    root = write_library(tmp_path_factory.mktemp("library"), genres)
    write_audio(root / "Band 0/short.flac", generate_noise(0.2), artist="Band 0", genre="Jingle")
    return root


@pytest.fixture(scope="module")
def library_run(library, tmp_path_factory):
    overrides = {
        "corpus.merge_genres": [["Rock", "alt. rock", "Alternative Rock"]],
        "corpus.max_tracks": 21,
        "corpus.max_seconds": 1.5,
        "train.epochs": 1,
    }
    return mgc_jax.train(TINY_CONFIG, library, tmp_path_factory.mktemp("run"), overrides=overrides)


@pytest.mark.slow
def test_library_run_uses_merged_genres_without_rare_ones(library_run):
    assert mgc_jax.load(library_run).genres == ["Jazz", "Rock", "Ska"]


@pytest.mark.slow
def test_library_run_reports_limits_and_rare_genres(library_run):
    expected = [CaveatCode.SUBSAMPLED, CaveatCode.EXCERPTS, CaveatCode.GENRES_EXCLUDED]
    assert library_run.metrics["caveat_codes"] == expected


@pytest.mark.slow
def test_library_run_lists_unlabeled_tracks(library_run):
    rows = read_csv(library_run.path / "skipped.csv")
    assert [row["path"] for row in rows if row["reason"] == "has no genre"] == [
        f"Band {index}/Album/{index}-{number}.flac" for index in (13, 14) for number in (1, 2)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [{}, {"corpus.max_seconds": 0}], ids=["excerpts", "complete"])
def test_evaluate_scores_unseen_tracks_of_merged_genres(library_run, library, overrides):
    seen_count = sum(row["split"] != "test" for row in read_csv(library_run.path / "split.csv"))
    metrics = mgc_jax.evaluate(library_run, library, overrides=overrides)
    assert metrics["test"]["track"]["count"] == 24 - seen_count
