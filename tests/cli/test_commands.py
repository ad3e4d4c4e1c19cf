from pathlib import Path

import pytest

from tests.support.configs import TINY_CONFIG
from tests.support.files import read_csv

pytestmark = pytest.mark.slow


def test_prepare_prints_only_dataset_path(corpus, shared_cache, run_cli):
    result = run_cli("prepare", "--config", TINY_CONFIG, "--data", corpus)
    [path] = map(Path, result.stdout.splitlines())
    assert path.is_relative_to(shared_cache)
    assert (path / "dataset.json").is_file()
    assert "techno" in result.stderr


def test_evaluate_prints_scores(trained_run, tmp_path, run_cli):
    result = run_cli("evaluate", trained_run.path, "--workdir", tmp_path)
    scores = trained_run.metrics["test"]["track"]
    [row] = (line.split() for line in result.stdout.splitlines() if line.startswith("test tracks"))
    assert row[2:4] == [str(scores["count"]), f"{scores['accuracy']:.1%}"]
    assert (tmp_path / "report.html").is_file()


def test_predict_prints_table(trained_run, corpus, run_cli):
    expected = read_csv(trained_run.predictions_table_file)[0]
    result = run_cli("predict", path := corpus / expected["path"], "--model", trained_run.path)
    assert result.status == 0, result.stderr
    _, row, *_, last_line = result.stdout.splitlines()
    assert row.split()[:2] == [expected["predicted"], f"{float(expected['confidence']):.0%}"]
    assert row.endswith(str(path))
    assert "ambient, dub, techno" in last_line


def test_export_prints_output_path(trained_run, tmp_path, run_cli):
    result = run_cli("export", trained_run.path, "--output", path := tmp_path / "model")
    assert result.stdout == f"{path}\n"
    assert path.is_file()
