import re
import shutil
import signal

import numpy as np
import pytest

import mgc_jax
from mgc_jax.data.caveats import get_leakage_warning
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.training.reporter import Reporter
from tests.support.configs import SMALL_OVERRIDES
from tests.support.files import read_all_files, read_csv
from tests.support.training_loop import MINIMAL_CONFIG, format_override_flags

pytestmark = pytest.mark.slow

OVERRIDES = {"split.folds": 3, "train.epochs": 2}


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("folds")
    return mgc_jax.train(MINIMAL_CONFIG, corpus, workdir, overrides=OVERRIDES)


@pytest.fixture
def run_copy(run, tmp_path):
    return RunDirectory(shutil.copytree(run.path, tmp_path / "run"))


def test_each_track_is_tested_once(run):
    rows, split_rows = read_csv(run.predictions_table_file), read_csv(run.split_table_file)
    expected = {(row["path"], row["fold"]) for row in split_rows if row["split"] == "test"}
    assert {(row["path"], row["fold"]) for row in rows} == expected
    assert len({row["path"] for row in rows}) == len(rows) == 48


def test_each_fold_splits_by_artist(run):
    rows = read_csv(run.split_table_file)
    assert len({(row["artist"], row["fold"], row["split"]) for row in rows}) == 3 * 24


def test_metrics_pool_folds(run):
    rows, scores = read_csv(run.predictions_table_file), run.metrics["test"]["track"]
    folds = [fold.metrics["test"]["track"] for fold in run.list_folds(3)]
    assert scores["accuracy"] == np.mean([row["genre"] == row["predicted"] for row in rows])
    assert scores["confusion"] == np.sum([fold["confusion"] for fold in folds], axis=0).tolist()
    assert scores["fold_accuracy"]["sd"] == np.std([fold["accuracy"] for fold in folds], ddof=1)


def test_report_plots_each_fold(run):
    learning_curve_count, roc_curve_count = 2 * 2 * 3, 2 * 3
    assert run.report_file.read_text().count("<polyline") == learning_curve_count + roc_curve_count


def test_resume_continues_interrupted_fold(run, corpus, tmp_path, monkeypatch, run_cli):
    resumed = RunDirectory(tmp_path)
    arguments = "--config", MINIMAL_CONFIG, "--data", corpus, "--workdir", tmp_path
    arguments += tuple(format_override_flags(OVERRIDES))

    def interrupt_second_fold(*_):
        if resumed.get_fold(2).config_file.exists():
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "report_epoch", interrupt_second_fold)
        assert run_cli(*arguments).status == 128 + signal.SIGINT
    first_fold_files = read_all_files(resumed.get_fold(1).path)

    result = run_cli(*arguments)

    assert re.findall(r"^epoch (\d)/2", result.stderr, re.MULTILINE) == ["2", "1", "2"]
    assert read_all_files(resumed.get_fold(1).path) == first_fold_files
    assert resumed.metrics == run.metrics
    assert f"± {run.metrics['test']['track']['fold_accuracy']['sd']:.1%}" in result.stdout


def test_train_rejects_fold_as_workdir(run_copy, corpus):
    with pytest.raises(mgc_jax.UserError, match=r"fold-1 .*\(.*fold"):
        mgc_jax.train(MINIMAL_CONFIG, corpus, run_copy.get_fold(1), overrides=OVERRIDES)


def test_extending_without_checkpoints_keeps_results(run_copy, corpus):
    shutil.rmtree(run_copy.get_fold(3).checkpoint_directory)
    original_files = read_all_files(run_copy.path)
    with pytest.raises(mgc_jax.UserError, match=r"fold-3 .*checkpoints"):
        mgc_jax.train(MINIMAL_CONFIG, corpus, run_copy, overrides=OVERRIDES | {"train.epochs": 3})
    assert read_all_files(run_copy.path) == original_files


def test_evaluate_reproduces_pooled_metrics(run):
    assert mgc_jax.evaluate(run) == run.metrics


def test_evaluate_reproduces_fold_metrics(run):
    assert mgc_jax.evaluate(run.get_fold(2))["test"] == run.get_fold(2).metrics["test"]


def test_export_requires_single_fold(run, tmp_path, run_cli):
    result = run_cli("export", run.path, "--output", tmp_path / "pooled")
    assert result.status == 2
    assert str(run.get_fold(1).path) in result.stderr
    assert run_cli("export", run.get_fold(2).path, "--output", tmp_path / "fold").status == 0


def test_load_requires_single_fold(run):
    with pytest.raises(mgc_jax.UserError, match="fold-1"):
        mgc_jax.load(run)


def test_segment_protocol_adds_leakage_warning_to_all_outputs(corpus, tmp_path, run_cli):
    warning = get_leakage_warning("segment")
    flags = format_override_flags(SMALL_OVERRIDES | {"split.protocol": "segment", "split.folds": 2})
    arguments = "--config", "logistic", "--data", corpus, "--workdir", tmp_path, *flags
    assert warning in run_cli("compare", *arguments).stdout
    [fold] = tmp_path.glob("runs/*/seed-0/fold-1")
    assert warning in run_cli("evaluate", fold.parent).stdout
    result = run_cli("predict", next(corpus.glob("dub/*")), "--model", fold)
    assert re.search("Warning: .*leak", result.stderr)
    assert run_cli("export", fold, "--output", tmp_path / "exported").status == 0

    files = read_all_files(tmp_path)
    names = {path.name for path, content in files.items() if warning.encode() not in content}
    array_files = {"model.safetensors", "answers.npz", "split.npz", "fold-1.npz", "fold-2.npz"}
    assert names == {".lock", "skipped.csv", *array_files}
