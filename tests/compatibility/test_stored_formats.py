"""Runs, datasets and model files of every released format open, score and resume."""

from pathlib import Path

import pytest

import mgc_jax
from tests.compatibility.archives import (
    CROSS_VALIDATION_OVERRIDES,
    list_format_archives,
    predict_dub_probabilities,
    read_json,
)
from tests.support.configs import TINY_CONFIG
from tests.support.files import read_csv

pytestmark = pytest.mark.slow


def parametrize_formats(min_format=1):
    return pytest.mark.parametrize("archive_name", list_format_archives(min_format))


@parametrize_formats()
def test_load_stored_model_reproduces_predictions(shared_archive):
    rows = read_csv("run/predictions.csv")
    classifier = mgc_jax.load("run/model.safetensors")
    predictions = classifier.predict(f"music/{row['path']}" for row in rows)
    assert [prediction.genre for prediction in predictions] == [row["predicted"] for row in rows]
    assert [prediction.confidence for prediction in predictions] == pytest.approx(
        [float(row["confidence"]) for row in rows], abs=1e-3
    )


@parametrize_formats(min_format=3)
def test_load_stored_architectures_reproduces_probabilities(shared_archive):
    for name, expected in read_json("models/answers.json").items():
        probabilities = predict_dub_probabilities(f"models/{name}")
        assert probabilities == pytest.approx(expected, abs=2e-3), name


@pytest.mark.parametrize("data", [None, "dataset", "music"])
@parametrize_formats()
def test_evaluate_stored_run_reproduces_confusion_matrix(shared_archive, data):
    expected = read_json("run/metrics.json")["test"]["track"]["confusion"]
    assert mgc_jax.evaluate("run", data)["test"]["track"]["confusion"] == expected


@parametrize_formats(min_format=3)
def test_evaluate_stored_folds_reproduces_confusion_matrix(shared_archive):
    expected = read_json("folds/metrics.json")["test"]["segment"]["confusion"]
    assert mgc_jax.evaluate("folds")["test"]["segment"]["confusion"] == expected


@parametrize_formats(min_format=5)
def test_evaluate_stored_refitted_run_reproduces_confidence(shared_archive):
    expected, metrics = read_json("refitted/metrics.json"), mgc_jax.evaluate("refitted")
    for split_name in "validation", "test":
        assert metrics[split_name]["track"]["mean_confidence"] == pytest.approx(
            expected[split_name]["track"]["mean_confidence"], abs=2e-3
        )


@parametrize_formats()
def test_resume_stored_run_appends_epoch(writable_archive):
    stored_history = read_csv("run/history.csv")
    run = mgc_jax.train(TINY_CONFIG, "dataset", "run", overrides={"train.epochs": 3})
    assert run.metrics["epochs"] == 3
    # The rows have wall-clock times, so an epoch that was trained again would differ.
    history = [{key: row[key] for key in stored_history[0]} for row in read_csv("run/history.csv")]
    assert history[:2] == stored_history


@parametrize_formats()
def test_resume_stored_run_accepts_dataset_prepared_from_audio(writable_archive):
    """The run has finished, so this checks the data fingerprint without training."""
    expected = read_json("run/metrics.json")["test"]
    run = mgc_jax.train(TINY_CONFIG, "music", "run", overrides={"train.epochs": 2})
    assert run.metrics["test"] == expected


@parametrize_formats(min_format=3)
def test_resume_stored_folds_pools_stored_predictions(writable_archive):
    expected = read_json("folds/metrics.json")["test"]["segment"]["confusion"]
    Path("folds/metrics.json").unlink()
    run = mgc_jax.train("svc", "descriptors", "folds", overrides=CROSS_VALIDATION_OVERRIDES)
    assert run.metrics["test"]["segment"]["confusion"] == expected


@parametrize_formats()
def test_export_stored_run_includes_metrics(shared_archive, tmp_path):
    expected = read_json("run/metrics.json")
    scores = mgc_jax.load(mgc_jax.export("run", tmp_path / "exported")).description.scores
    assert {key: scores[key] for key in expected} == expected


# The training-track fingerprints, which decide the split, gained columns in format 2.
@pytest.mark.parametrize("archive_name", ["format-1", list_format_archives()[-1]])
def test_init_from_stored_model_keeps_split(shared_archive, tmp_path):
    model_path = mgc_jax.export("run", tmp_path / "exported")
    overrides = {"train.epochs": 1}
    mgc_jax.train(TINY_CONFIG, "music", tmp_path / "child", overrides=overrides, init=model_path)
    assert read_csv(tmp_path / "child" / "split.csv") == read_csv("run/split.csv")
