"""Stored outputs resume, which requires every stored hash and fingerprint to be reproduced."""

import os
import shutil
from pathlib import Path

import pytest

import mgc_jax
from tests.compatibility.archives import (
    COMPARISON_CONFIGS,
    SCAN_ARGUMENTS,
    list_workflow_archives,
    read_json,
    read_json_lines,
)
from tests.support.files import read_csv

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("archive_name", list_workflow_archives())]

AUDIO_PATH = "music/dub/dub-0-00-0.flac"
CUSTOM_MODEL_ARGUMENTS = "--model", "custom", "--config", "custom_model.py"


@pytest.fixture
def resume_scan(writable_archive, run_cli):
    """Return a function that repeats the command that wrote the stored scan `output`."""

    def run_scan(output):
        result = run_cli("predict", "music", *SCAN_ARGUMENTS[output], "--output", output)
        assert result.status == 0, result.stderr

    return run_scan


def read_scan_records(output):
    """Return one record per file, without the timeline rows of a CSV."""
    if output.endswith(".jsonl"):
        return read_json_lines(output)
    return [row for row in read_csv(output) if not row.get("start")]


def read_histories(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("history.csv")}


def get_accuracies(rows):
    return {row["model"]: (row["validation"]["accuracy"], row["test"]["accuracy"]) for row in rows}


@pytest.mark.parametrize("output", SCAN_ARGUMENTS)
def test_resume_scan_skips_finished_files(resume_scan, output):
    """A stamp hashes the absolute path, so a file that was predicted again would get a new one."""
    stored_content = Path(output).read_bytes()
    resume_scan(output)
    assert Path(output).read_bytes() == stored_content


@pytest.mark.parametrize("output", SCAN_ARGUMENTS)
def test_resume_scan_appends_new_file(resume_scan, output):
    stored_records = read_scan_records(output)
    shutil.copyfile(AUDIO_PATH, "music/copy.flac")
    resume_scan(output)

    *records, new_record = read_scan_records(output)
    assert records == stored_records
    assert new_record["path"] == "music/copy.flac"
    (expected,) = (record for record in stored_records if record["path"] == AUDIO_PATH)
    assert new_record.keys() == expected.keys()
    assert new_record["model"] == expected["model"]
    assert new_record["genre"] == expected["genre"]
    assert float(new_record["confidence"]) == pytest.approx(float(expected["confidence"]), abs=1e-3)


def test_resume_scan_predicts_modified_file_again(resume_scan):
    stored_records = read_scan_records("scans/plain.csv")
    os.utime(AUDIO_PATH)
    resume_scan("scans/plain.csv")
    records = read_scan_records("scans/plain.csv")
    assert [record["path"] for record in records if record not in stored_records] == [AUDIO_PATH]


def test_predict_with_stored_model_reproduces_embeddings(shared_archive):
    expected = {line["path"]: line["embedding"] for line in read_json_lines("scans/detailed.jsonl")}
    (prediction,) = mgc_jax.load("parent.safetensors").predict(AUDIO_PATH, embeddings=True)
    assert list(prediction.embedding) == pytest.approx(expected[AUDIO_PATH], abs=2e-3)


@pytest.mark.parametrize(
    ("run_name", "config", "init"),
    [("fine_tuned", "tiny.py", "parent.safetensors"), ("custom", "custom_model.py", None)],
    ids=["fine_tuned", "custom_model"],
)
def test_resume_run_appends_epoch(writable_archive, run_name, config, init):
    (stored_row,) = read_csv(f"{run_name}/history.csv")
    run = mgc_jax.train(config, "music", run_name, overrides={"train.epochs": 2}, init=init)
    assert run.metrics["epochs"] == 2
    # The row has wall-clock times, so an epoch that was trained again would differ.
    first_row = read_csv(f"{run_name}/history.csv")[0]
    assert {key: first_row[key] for key in stored_row} == stored_row


def test_resume_fine_tuned_run_rejects_different_parent(writable_archive, run_cli):
    arguments = "--config", "tiny.py", "--data", "music", "--workdir", "fine_tuned"
    other_parent = mgc_jax.export("fine_tuned", "other.safetensors")
    result = run_cli("train", *arguments, "--config.train.epochs=2", "--init", other_parent)
    assert result.status == 2


def test_predict_with_custom_model_reproduces_predictions(shared_archive, run_cli, tmp_path):
    expected = read_csv("custom/predictions.csv")
    paths, output = [f"music/{row['path']}" for row in expected], tmp_path / "scan.csv"
    result = run_cli("predict", *paths, *CUSTOM_MODEL_ARGUMENTS, "--output", output)
    assert result.status == 0, result.stderr

    rows = read_csv(output)
    assert [row["genre"] for row in rows] == [row["predicted"] for row in expected]
    assert [float(row["confidence"]) for row in rows] == pytest.approx(
        [float(row["confidence"]) for row in expected], abs=1e-3
    )


def test_predict_with_unchanged_custom_model_does_not_warn(shared_archive, run_cli):
    result = run_cli("predict", AUDIO_PATH, *CUSTOM_MODEL_ARGUMENTS)
    assert result.status == 0, result.stderr
    assert result.stderr == ""


def test_predict_with_edited_custom_model_warns(writable_archive, run_cli):
    with Path("custom_model.py").open("a") as file:
        file.write("\nUNUSED = 1\n")
    result = run_cli("predict", AUDIO_PATH, *CUSTOM_MODEL_ARGUMENTS)
    assert result.status == 0, result.stderr
    assert result.stderr != ""


def test_compare_reuses_stored_runs(writable_archive):
    stored_directories = set(Path("comparison/runs").iterdir())
    stored_histories = read_histories("comparison/runs")
    stored_accuracies = get_accuracies(read_json("comparison/comparison.json")["rows"])

    comparison = mgc_jax.compare(COMPARISON_CONFIGS, "music", "comparison")

    assert set(Path("comparison/runs").iterdir()) == stored_directories
    assert read_histories("comparison/runs") == stored_histories
    assert get_accuracies(comparison.rows) == stored_accuracies
