"""The files and keys of a run directory."""

import numpy as np
import pytest

import mgc_jax
from tests.compatibility.archives import read_json
from tests.compatibility.written_keys.keys import (
    BATCH_STAT_NAMES,
    CLASSICAL_OVERRIDES,
    CONFIG_KEYS,
    CONFIG_SECTION_KEYS,
    PARAMETER_NAMES,
    parse_keys,
    read_header,
)

pytestmark = pytest.mark.slow

RUN_CONFIG_KEYS = CONFIG_KEYS | parse_keys(
    "format own_code init data precision device device_count process_count versions"
)
METRICS_KEYS = parse_keys("data protocol caveats caveat_codes genres parameters validation test")
SEGMENT_SCORE_KEYS = parse_keys(
    "count accuracy accuracy_ci top5_accuracy top5_accuracy_ci balanced_accuracy "
    "balanced_accuracy_ci macro_precision macro_precision_ci macro_recall macro_recall_ci macro_f1 "
    "macro_f1_ci macro_auc majority_baseline per_genre confusion"
)
TRACK_SCORE_KEYS = SEGMENT_SCORE_KEYS | {"mean_confidence", "calibration_error"}
HISTORY_HEADER = (
    "epoch,train_loss,train_accuracy,validation_loss,validation_accuracy,segments_per_s,seconds,"
    "learning_rate,validation_balanced_accuracy"
)


def list_visible_names(directory):
    return {path.name for path in directory.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def checkpoint_directory(run_directory):
    return run_directory / "checkpoints" / "1"


@pytest.fixture(scope="module")
def folds_directory(small_corpus, tmp_path_factory):
    """A cross-validated run under the `segment` protocol, which adds `fold` and `caveat` keys."""
    overrides = CLASSICAL_OVERRIDES | {"split.folds": 2, "split.protocol": "segment"}
    directory = tmp_path_factory.mktemp("folds")
    return mgc_jax.train("svc", small_corpus, directory, overrides=overrides).path


def test_run_directory_file_names(run_directory):
    assert list_visible_names(run_directory) == parse_keys(
        "answers.npz checkpoints config.json history.csv metrics.json model.safetensors "
        "predictions.csv report.html skipped.csv split.csv split.npz tensorboard"
    )


def test_folds_directory_file_names(folds_directory):
    assert list_visible_names(folds_directory) == parse_keys(
        "answers.npz config.json fold-1 fold-2 history.csv metrics.json predictions.csv "
        "report.html skipped.csv split.csv splits"
    )
    assert list_visible_names(folds_directory / "splits") == {"fold-1.npz", "fold-2.npz"}


def test_config_json_format(run_directory):
    assert read_json(run_directory / "config.json")["format"] == 6


def test_config_json_keys(run_directory):
    record = read_json(run_directory / "config.json")
    assert record.keys() == RUN_CONFIG_KEYS
    assert {section: set(record[section]) for section in CONFIG_SECTION_KEYS} == CONFIG_SECTION_KEYS
    assert record["data"].keys() == {"source", "dataset", "fingerprint"}
    assert record["versions"].keys() >= {"mgc_jax", "jax", "flax"}


def test_config_json_keys_with_folds(folds_directory):
    assert read_json(folds_directory / "config.json").keys() == RUN_CONFIG_KEYS | {"caveat"}
    fold_record = read_json(folds_directory / "fold-1" / "config.json")
    assert fold_record.keys() == RUN_CONFIG_KEYS | {"caveat", "fold"}


def test_metrics_json_keys(run_directory):
    metrics = read_json(run_directory / "metrics.json")
    assert metrics.keys() == METRICS_KEYS | {"epochs", "best_epoch"}


def test_metrics_json_keys_with_folds(folds_directory):
    assert read_json(folds_directory / "metrics.json").keys() == METRICS_KEYS | {"folds"}


@pytest.mark.parametrize("split_name", ["validation", "test"])
def test_metrics_json_score_keys(run_directory, split_name):
    scores_by_level = read_json(run_directory / "metrics.json")[split_name]
    assert scores_by_level.keys() == {"track", "segment"}
    assert scores_by_level["track"].keys() == TRACK_SCORE_KEYS
    assert scores_by_level["segment"].keys() == SEGMENT_SCORE_KEYS
    for scores in scores_by_level.values():
        assert scores["per_genre"]["dub"].keys() == parse_keys("count precision recall f1 auc roc")


def test_metrics_json_score_keys_with_folds(folds_directory):
    scores = read_json(folds_directory / "metrics.json")["test"]["track"]
    assert scores.keys() == TRACK_SCORE_KEYS | {"fold_accuracy"}
    assert scores["fold_accuracy"].keys() == {"each", "mean", "sd", "ci"}


def test_split_npz_keys(run_directory):
    with np.load(run_directory / "split.npz") as arrays:
        assert set(arrays) == parse_keys(
            "protocol genres inherited refit_excluded train validation test"
        )


def test_answers_npz_keys(run_directory):
    with np.load(run_directory / "answers.npz") as arrays:
        assert set(arrays) == parse_keys(
            "validation/tracks validation/truth validation/by_track validation/counts "
            "validation/by_segment test/tracks test/truth test/by_track test/counts test/by_segment"
        )


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("history.csv", HISTORY_HEADER),
        ("predictions.csv", "path,genre,predicted,confidence"),
        ("skipped.csv", "path,reason"),
        ("split.csv", "path,genre,artist,split"),
    ],
    ids=["history", "predictions", "skipped", "split"],
)
def test_run_csv_header(run_directory, file_name, expected):
    assert read_header(run_directory / file_name) == expected


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("history.csv", f"{HISTORY_HEADER},fold,caveat"),
        ("predictions.csv", "path,genre,predicted,confidence,fold,caveat"),
        ("skipped.csv", "path,reason,caveat"),
        ("split.csv", "path,genre,artist,split,fold,caveat"),
    ],
    ids=["history", "predictions", "skipped", "split"],
)
def test_run_csv_header_with_folds(folds_directory, file_name, expected):
    assert read_header(folds_directory / file_name) == expected


def test_checkpoint_file_names(checkpoint_directory):
    assert list_visible_names(checkpoint_directory) == {"state", "history", "progress.json"}


def test_checkpoint_state_keys(checkpoint_directory):
    """Orbax writes each array as a Zarr directory that is named by its key."""
    state_directory = checkpoint_directory / "state"
    keys = {
        path.parent.relative_to(state_directory).as_posix()
        for path in state_directory.rglob(".zarray")
    }
    assert keys == {
        "step",
        "optimiser.0.count",
        *(f"optimiser.0.mu.{name}" for name in PARAMETER_NAMES),
        *(f"optimiser.0.nu.{name}" for name in PARAMETER_NAMES),
        *(f"weights.parameters.{name}" for name in PARAMETER_NAMES),
        *(f"weights.statistics.{name}" for name in BATCH_STAT_NAMES),
    }


def test_checkpoint_progress_keys(checkpoint_directory):
    progress = read_json(checkpoint_directory / "progress.json")
    assert list(progress) == ["steps", "loss", "accuracy", "seconds", "checksum"]


def test_checkpoint_history_keys(checkpoint_directory):
    rows = read_json(checkpoint_directory / "history" / "metadata")
    assert rows[0].keys() == set(HISTORY_HEADER.split(","))
