import json
import re
import shutil
from dataclasses import replace

import pytest
import soundfile

import mgc_jax
from mgc_jax.data.synthetic.corpus import write_corpus
from tests.support.files import read_all_files, read_csv
from tests.support.html_page import HtmlPage

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def encoded_corpus(corpus, tmp_path_factory):
    """`corpus` in a lossy format, under the same names."""
    directory = tmp_path_factory.mktemp("encoded")
    for path in corpus.glob("*/*"):
        (directory / path.parent.name).mkdir(exist_ok=True)
        encoded_path = directory / path.relative_to(corpus).with_suffix(".ogg")
        soundfile.write(encoded_path, *soundfile.read(path))
    return directory


@pytest.fixture
def run_without_dataset(trained_run_copy, corpus_copy, tmp_path):
    """A run on `corpus_copy` whose dataset has been cleared from the cache."""
    path = trained_run_copy / "config.json"
    record = json.loads(path.read_text())
    record["data"] |= {"dataset": str(tmp_path / "cleared"), "source": str(corpus_copy)}
    path.write_text(json.dumps(record))
    return trained_run_copy


def get_caveat(metrics, code):
    return metrics["caveats"][metrics["caveat_codes"].index(code)]


def count_test_tracks(metrics):
    return metrics["test"]["track"]["count"]


def test_evaluate_reproduces_results_of_run(trained_run, tmp_path):
    files_before = read_all_files(trained_run.path)
    metrics = mgc_jax.evaluate(trained_run, workdir=tmp_path)
    expected = trained_run.metrics
    del expected["epochs"], expected["best_epoch"]
    assert metrics == expected
    assert json.loads((tmp_path / "metrics.json").read_text()) == expected
    assert read_csv(tmp_path / "predictions.csv") == read_csv(trained_run.predictions_table_file)
    assert read_all_files(trained_run.path) == files_before


def test_evaluate_rejects_non_empty_workdir(trained_run_copy):
    files_before = read_all_files(trained_run_copy)
    with pytest.raises(mgc_jax.UserError, match="--workdir"):
        mgc_jax.evaluate(trained_run_copy, workdir=trained_run_copy)
    assert read_all_files(trained_run_copy) == files_before


def test_evaluate_requires_data_for_model_file(trained_run):
    with pytest.raises(mgc_jax.UserError, match="--data"):
        mgc_jax.evaluate(trained_run.model_file)


def test_evaluate_prepares_cleared_dataset_again(run_without_dataset, trained_run):
    assert mgc_jax.evaluate(run_without_dataset)["test"] == trained_run.metrics["test"]


def test_evaluate_rejects_changed_source(run_without_dataset, corpus_copy):
    min(corpus_copy.glob("dub/*")).unlink()
    with pytest.raises(mgc_jax.UserError, match=f"{re.escape(str(corpus_copy))}.*changed"):
        mgc_jax.evaluate(run_without_dataset)


def test_evaluate_excludes_seen_tracks_under_any_name_or_format(trained_run, corpus_copy):
    rows = read_csv(trained_run.split_table_file)
    renamed, encoded, *_ = seen = [corpus_copy / r["path"] for r in rows if r["split"] != "test"]
    renamed.rename(renamed.with_stem("renamed"))
    soundfile.write(encoded.with_suffix(".ogg"), *soundfile.read(encoded))
    encoded.unlink()

    metrics = mgc_jax.evaluate(trained_run.model_file, corpus_copy)

    assert metrics["test"] == trained_run.metrics["test"]
    assert str(len(seen)) in get_caveat(metrics, "seen_tracks_excluded")


def test_evaluate_excludes_most_renamed_lossy_copies(trained_run, encoded_corpus, tmp_path):
    directory = shutil.copytree(encoded_corpus, tmp_path / "music")
    for index, path in enumerate(sorted(directory.glob("*/*"))):
        path.rename(path.with_stem(str(index)))
    metrics = mgc_jax.evaluate(trained_run, directory)
    missed_count = count_test_tracks(metrics) - count_test_tracks(trained_run.metrics)
    assert 0 <= missed_count <= 12  # Of 36. Some have an uninformative perceptual hash.


@pytest.mark.parametrize("column_count", [6, 4], ids=["current_format", "format_1"])
def test_evaluate_excludes_lossy_excerpts(
    trained_run, classifier, encoded_corpus, tmp_path, column_count
):
    fingerprints = classifier.model_file.training_fingerprints[:, :column_count]
    replace(classifier.model_file, training_fingerprints=fingerprints).write(tmp_path / "model")
    overrides = {"corpus.max_seconds": 1.5}
    metrics = mgc_jax.evaluate(tmp_path / "model", encoded_corpus, overrides=overrides)
    assert count_test_tracks(metrics) == count_test_tracks(trained_run.metrics)


def test_evaluate_includes_new_track_with_seen_name_and_duration(trained_run, tmp_path):
    write_corpus(tmp_path, style_count=2, artist_count=4, seconds=3, seed=1)
    for path in list(tmp_path.glob("*/*")):
        path.rename(path.with_name(path.name.replace("-1-", "-0-", 1)))
    assert count_test_tracks(mgc_jax.evaluate(trained_run, tmp_path)) == 16


def test_evaluate_matches_genres_by_normalized_name(trained_run, tmp_path):
    write_corpus(tmp_path, style_count=4, artist_count=1, seconds=2, seed=1)
    shutil.rmtree(tmp_path / "ambient")
    (tmp_path / "techno").rename(tmp_path / "Techno")
    metrics = mgc_jax.evaluate(trained_run, tmp_path)
    counts = {genre: row["count"] for genre, row in metrics["test"]["track"]["per_genre"].items()}
    assert counts == {"ambient": 0, "dub": 2, "techno": 2}
    assert "thrash" in get_caveat(metrics, "genres_excluded")


def test_evaluate_on_new_music_writes_report(trained_run, tmp_path):
    write_corpus(tmp_path / "music", style_count=1, artist_count=1, seconds=2, seed=5)
    mgc_jax.evaluate(trained_run, tmp_path / "music", tmp_path / "scores")
    assert "unseen protocol" in HtmlPage((tmp_path / "scores/report.html").read_text()).text
