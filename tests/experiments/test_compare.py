import json
import re

import numpy as np
import pytest

import mgc_jax
from mgc_jax.data.track_fingerprints import compute_track_fingerprints
from mgc_jax.experiments.comparison_files import claim_directory, write_comparison
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.metadata import RunMetadata
from tests.support.configs import SMALL_OVERRIDES, TINY_CONFIG
from tests.support.evaluations import create_comparison
from tests.support.files import read_all_files, read_csv

STUMP_LABEL = "random_forest model.trees=1 model.depth=1"


@pytest.fixture(scope="module")
def comparison(corpus, tmp_path_factory):
    """Two seeds of two classical models and a network, and of a network that diverges."""
    configs = [
        ("random_forest", {"model.trees": 1, "model.depth": 1}),
        (TINY_CONFIG, {"train.learning_rate": 1e30}),
        TINY_CONFIG,
        "svc",
    ]
    workdir = tmp_path_factory.mktemp("comparison")
    overrides = SMALL_OVERRIDES | {"train.epochs": 2}
    return mgc_jax.compare(configs, corpus, workdir, seeds=2, overrides=overrides)


def list_runs(comparison, row):
    return list(map(RunDirectory, sorted((comparison.path / row["folder"]).iterdir())))


@pytest.mark.slow
def test_compare_trains_each_seed_with_common_overrides(comparison):
    for row in comparison.rows:
        configs = [RunMetadata.read(run).config for run in list_runs(comparison, row)]
        assert [config["seed"] for config in configs] == [0, 1]
        assert [config["train"]["epochs"] for config in configs] == [2, 2]


@pytest.mark.slow
def test_compare_uses_one_split_for_all_runs(comparison):
    runs = [run for row in comparison.rows for run in list_runs(comparison, row)]
    assert len({run.split_table_file.read_text() for run in runs}) == 1


@pytest.mark.slow
def test_compare_reports_scores_and_costs_of_runs(comparison):
    for row in comparison.rows:
        runs = list_runs(comparison, row)
        histories = [read_csv(run.history_file) for run in runs]
        seconds = [sum(float(epoch["seconds"]) for epoch in history) for history in histories]
        assert row["test"]["each"] == [run.metrics["test"]["track"]["accuracy"] for run in runs]
        assert row["parameters"] == round(np.mean([run.metrics["parameters"] for run in runs]))
        assert row["epochs"] == np.mean(list(map(len, histories)))
        assert row["training_seconds"] == pytest.approx(np.mean(seconds), abs=1e-3)
        assert 0.005 < row["latency_ms"] < 1000  # A value in seconds would be below this range.


@pytest.mark.slow
def test_compare_excludes_diverged_config(comparison):
    assert {row["model"] for row in comparison.rows} == {STUMP_LABEL, "tiny", "svc"}
    assert "tiny train.learning_rate=1e+30" in comparison.caveats[-1]


@pytest.mark.slow
def test_compared_model_stores_fingerprints_of_its_own_features(comparison, corpus):
    [row] = (row for row in comparison.rows if row["model"] == "svc")
    stored = ModelFile.read(list_runs(comparison, row)[0].model_file).training_fingerprints
    tracks = mgc_jax.prepare("svc", corpus, overrides=SMALL_OVERRIDES).tracks
    assert len(stored) == 36
    assert set(map(tuple, stored)) < set(map(tuple, compute_track_fingerprints(tracks, 0)))


@pytest.mark.slow
def test_compare_command_trains_only_new_variants(corpus, tmp_path, run_cli):
    flags = [f"--config.{key}={value}" for key, value in SMALL_OVERRIDES.items()]
    flags += ["--config.split.folds=2", "--data", corpus, "--workdir", tmp_path]
    command = "compare", *flags, "--config", "logistic", "--vary", "model.cost", 1
    assert run_cli(*command).status == 0
    files_before = read_all_files(tmp_path / "runs")

    result = run_cli(*command, 0.001)

    assert result.status == 0, result.stderr
    assert "logistic model.cost=0.001" in result.stdout
    assert len(list(tmp_path.glob("runs/*/seed-0/fold-*"))) == 4
    assert files_before.items() <= read_all_files(tmp_path / "runs").items()
    rows = json.loads((tmp_path / "comparison.json").read_text())["rows"]
    assert [len(row["test"]["each"]) for row in rows] == [2, 2]


@pytest.mark.parametrize("seed_count", [0, 1.5])
def test_compare_rejects_invalid_seed_count(tmp_path, seed_count):
    with pytest.raises(mgc_jax.UserError, match=f"--seeds.*{seed_count}"):
        mgc_jax.compare(["svc"], workdir=tmp_path, seeds=seed_count)


def test_compare_validates_variants_before_writing(tmp_path):
    with pytest.raises(mgc_jax.UserError, match=r"^pcrnn segment_seconds=3: "):
        mgc_jax.compare(["pcrnn"], workdir=tmp_path / "new", vary={"segment_seconds": [3]})
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("file_name", ["notes.txt", "comparison.json"])
def test_claim_directory_rejects_unrelated_content(tmp_path, file_name):
    (tmp_path / file_name).write_text("[]")
    with pytest.raises(mgc_jax.UserError, match=f"{re.escape(str(tmp_path))}.*--workdir"):
        claim_directory(tmp_path)
    assert read_all_files(tmp_path) == {tmp_path / file_name: b"[]"}


def test_write_comparison_gives_same_scores_in_every_format(tmp_path):
    write_comparison(create_comparison(tmp_path, {STUMP_LABEL: [(0, 3), (0, 6), (0, 9)]}))
    [csv_row] = read_csv(tmp_path / "comparison.csv")
    [json_row] = json.loads((tmp_path / "comparison.json").read_text())["rows"]
    assert csv_row["model"] == json_row["model"] == STUMP_LABEL
    assert float(csv_row["test_accuracy"]) == json_row["test"]["accuracy"] == pytest.approx(0.8)
    assert float(csv_row["test_sd"]) == json_row["test"]["sd"] == pytest.approx(0.1)
    for name in "comparison.md", "comparison.html":
        text = (tmp_path / name).read_text()
        assert STUMP_LABEL in text
        assert "80.0 ± 10.0" in text
