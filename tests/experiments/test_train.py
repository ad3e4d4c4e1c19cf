import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

import mgc_jax
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.storage.locks import lock_directory
from tests.support.configs import TINY_CONFIG
from tests.support.files import read_all_files, read_csv
from tests.support.training_loop import (
    MINIMAL_CONFIG,
    list_checkpoint_names,
    stub_validation_losses,
)

pytestmark = pytest.mark.slow


def test_train_learns_corpus(trained_run):
    metrics = trained_run.metrics
    assert metrics["genres"] == ["ambient", "dub", "techno"]
    assert metrics["test"]["track"]["accuracy"] > 0.7


def test_train_metrics_match_predictions(trained_run):
    rows, scores = read_csv(trained_run.predictions_table_file), trained_run.metrics["test"]
    accuracy = np.mean([row["genre"] == row["predicted"] for row in rows])
    lower_bound, upper_bound = scores["track"]["accuracy_ci"]
    assert scores["track"]["accuracy"] == accuracy
    assert lower_bound < accuracy <= upper_bound
    assert scores["track"]["count"] == len(rows)
    assert scores["segment"]["count"] == 4 * len(rows)


def test_train_predicts_each_test_track(trained_run):
    split_rows = read_csv(trained_run.split_table_file)
    paths = [row["path"] for row in read_csv(trained_run.predictions_table_file)]
    assert paths == [row["path"] for row in split_rows if row["split"] == "test"]


def test_train_splits_by_artist(trained_run):
    rows = read_csv(trained_run.split_table_file)
    assert trained_run.metrics["protocol"] == "artist"
    assert len({(row["artist"], row["split"]) for row in rows}) == 24
    assert read_csv(trained_run.skipped_table_file) == []


def test_train_records_config_and_environment(trained_run):
    record = json.loads(trained_run.config_file.read_text())
    assert record["train"]["batch_size"] == 16
    assert record["device_count"] == 1
    assert {"jax", "flax"} <= record["versions"].keys()


def test_train_writes_tensorboard_events(trained_run):
    [events_file] = trained_run.tensorboard_directory.glob("events.*")
    assert b"validation_loss" in events_file.read_bytes()


def test_early_stopping_keeps_best_model(corpus, tmp_path, monkeypatch):
    stub_validation_losses(monkeypatch, [3.0, 1.0, 2.0, 1.0, 3.0, 1.0])
    overrides = {"train.epochs": 9, "train.patience": 2}
    run = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path / "stopped", overrides=overrides)
    expected = mgc_jax.train(
        MINIMAL_CONFIG, corpus, tmp_path / "two", overrides={"train.epochs": 2}
    )

    assert run.metrics["epochs"] == 4
    assert run.metrics["best_epoch"] == 2
    assert list_checkpoint_names(run) == ["2", "3", "4"]
    np.testing.assert_equal(load_file(run.model_file), load_file(expected.model_file))


def test_train_leaves_finished_run_unchanged(trained_run_copy, corpus_copy, run_cli):
    original_files = read_all_files(trained_run_copy)
    result = run_cli("--config", TINY_CONFIG, "--data", corpus_copy, "--workdir", trained_run_copy)
    assert result.status == 0, result.stderr
    assert "finished" in result.stderr
    assert "test tracks" in result.stdout
    assert read_all_files(trained_run_copy) == original_files


def test_train_rejects_other_data_without_changes(trained_run_copy, corpus, corpus_copy):
    original_files = read_all_files(trained_run_copy)
    next(corpus_copy.glob("dub/*")).unlink()
    with pytest.raises(mgc_jax.UserError, match=f"data.*{corpus}"):
        mgc_jax.train(TINY_CONFIG, corpus_copy, trained_run_copy)
    assert read_all_files(trained_run_copy) == original_files


def test_train_rejects_non_run_directory(corpus, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(mgc_jax.UserError, match="--workdir"):
        mgc_jax.train(TINY_CONFIG, corpus, tmp_path)
    assert read_all_files(tmp_path) == {tmp_path / "notes.txt": b""}


def test_train_rejects_locked_directory(corpus, tmp_path):
    with lock_directory(tmp_path, AssertionError()), pytest.raises(mgc_jax.UserError) as raised:
        mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path)
    assert raised.value.args == RunDirectory(tmp_path).create_busy_error().args


def truncate_files(directory):
    for path in read_all_files(directory):
        path.write_bytes(b"")


@pytest.mark.parametrize("corrupt", [shutil.rmtree, truncate_files])
def test_train_without_usable_checkpoint_keeps_results(trained_run_copy, corpus, corrupt):
    corrupt(RunDirectory(trained_run_copy).checkpoint_directory)
    original_files = read_all_files(trained_run_copy)
    with pytest.raises(mgc_jax.UserError, match=f"{trained_run_copy} .*checkpoints"):
        mgc_jax.train(TINY_CONFIG, corpus, trained_run_copy, overrides={"train.epochs": 9})
    assert read_all_files(trained_run_copy) == original_files


def test_train_fails_on_non_finite_loss(corpus, tmp_path, run_cli):
    arguments = "--config", MINIMAL_CONFIG, "--data", corpus, "--workdir", tmp_path
    result = run_cli(*arguments, "--config.train.learning_rate=1e30")
    assert result.status == 1, result.stderr
    assert "train.learning_rate" in result.stderr
    assert not RunDirectory(tmp_path).metrics_file.exists()
