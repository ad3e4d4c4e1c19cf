"""Scans through `mgc_jax.scan` and `mgc predict`."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import mgc_jax
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import FailureCode
from mgc_jax.inference.calibration import Calibration
from mgc_jax.inference.classifier import Classifier
from tests.support.files import create_empty_files, read_all_files, read_csv
from tests.support.scans import SPECIAL_FILE_NAMES
from tests.support.signals import generate_noise, synthesize_music

OUTPUT_NAMES = "scan.csv", "scan.jsonl"


@pytest.fixture(autouse=True)
def audio_directory(tmp_path, monkeypatch):
    """Work in a directory with two seconds of audio under each special name, and a broken file."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(SPECIAL_FILE_NAMES):
        write_audio(Path("audio.wav"), synthesize_music(2, seed))
        Path("audio.wav").rename(name)
    return create_empty_files(tmp_path, "broken.mp3")


@pytest.fixture
def list_predicted_files(classifier, monkeypatch):
    """Return a function that scans, and returns the files that were passed to the classifier."""
    iter_predictions, predicted_files = Classifier.iter_predictions, []

    def record_files(self, sources, options):
        predicted_files[:] = sources
        return iter_predictions(self, sources, options)

    def run_scan(paths, output, model=classifier):
        mgc_jax.scan(paths, output, model=model)
        return list(predicted_files)

    monkeypatch.setattr(Classifier, "iter_predictions", record_files)
    return run_scan


def read_json_lines(path):
    return list(map(json.loads, Path(path).read_text().splitlines()))


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"format": "xml"}, "format.*xml"),
        ({"output": "scan.xlsx"}, "--output.*xlsx"),
        ({"embeddings": True}, "--format"),
        ({"output": "=1+1.wav", "format": "csv"}, r"--output.*=1\+1\.wav"),
        ({"output": "broken.mp3", "format": "csv"}, r"--output.*broken\.mp3"),
        ({"output": "input.csv"}, r"input\.csv.*--output"),
        ({"output": "."}, "--output"),
    ],
)
def test_scan_rejects_invalid_arguments_before_loading_model(audio_directory, arguments, pattern):
    files_before = read_all_files(create_empty_files(audio_directory, "input.csv"))
    with pytest.raises(mgc_jax.UserError, match=pattern):
        mgc_jax.scan([".", "input.csv"], model="missing-model", **arguments)
    assert read_all_files(audio_directory) == files_before


@pytest.mark.slow
def test_scan_returns_summary(classifier):
    summary = mgc_jax.scan(Path(), "scan.csv", model=classifier)
    assert summary.status_counts == {"ok": 3, "error": 1}
    assert summary.resumed_count == 0
    assert summary.first_error.path == "broken.mp3"
    assert summary.first_error.failure_code == FailureCode.UNDECODABLE


@pytest.mark.slow
def test_scan_summary_counts_resumed_files(classifier):
    mgc_jax.scan(["broken.mp3", SPECIAL_FILE_NAMES[0]], "scan.csv", model=classifier)
    summary = mgc_jax.scan(".", "scan.csv", model=classifier)
    assert summary.status_counts == {"ok": 3, "error": 1}
    assert summary.resumed_count == 2
    assert summary.first_error is None


@pytest.mark.slow
def test_scan_without_output_only_prints(classifier, audio_directory, capsys):
    files_before = read_all_files(audio_directory)
    mgc_jax.scan([".", "missing.mp3"], model=classifier, format="jsonl")
    stdout, stderr = capsys.readouterr()
    lines = list(map(json.loads, stdout.splitlines()))
    assert [line["status"] for line in lines] == ["ok", "ok", "error", "ok", "error"]
    assert "No such file" in lines[-1]["reason"]
    assert "2 of 5" in stderr
    assert read_all_files(audio_directory) == files_before


@pytest.mark.slow
def test_scan_formats_match_predict(classifier, mixed_genre_file):
    options = {"timeline": True, "window": 3, "embeddings": True}
    [expected] = classifier.predict(mixed_genre_file, **options)
    for output in OUTPUT_NAMES:
        mgc_jax.scan(mixed_genre_file, output, model=classifier, **options)

    [line], (*span_rows, file_row) = read_json_lines("scan.jsonl"), read_csv("scan.csv")

    assert line["probabilities"] == expected.probabilities
    assert line["timeline"] == list(map(vars, expected.timeline))
    np.testing.assert_allclose(line["embedding"], expected.embedding, rtol=1e-5)
    assert float(file_row["confidence"]) == expected.confidence
    assert [(float(row["end"]), row["genre"] or None) for row in span_rows] == [
        (span.end, span.genre) for span in expected.timeline
    ]
    assert [float(file_row[f"e_{index}"]) for index in range(16)] == line["embedding"]


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUT_NAMES)
def test_scan_resumes_truncated_output(list_predicted_files, audio_directory, output):
    assert len(list_predicted_files(".", output)) == 4
    complete_content = Path(output).read_bytes()
    Path(output).write_bytes(complete_content[:-30])
    assert list_predicted_files(".", output) == SPECIAL_FILE_NAMES[2:]
    assert list_predicted_files(audio_directory, output) == []
    assert Path(output).read_bytes() == complete_content


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUT_NAMES)
def test_api_and_command_resume_each_other(trained_run, classifier, run_cli, output):
    """The API takes integers where the command parses floats."""
    options = {"threshold": 0, "timeline": True, "window": 3, "embeddings": True}
    flags = "--threshold", 0, "--timeline", "--window", 3, "--embeddings", "--output", output
    mgc_jax.scan(SPECIAL_FILE_NAMES[0], output, model=classifier, **options)
    api_content = Path(output).read_bytes()

    result = run_cli("predict", *SPECIAL_FILE_NAMES, "--model", trained_run.path, *flags)
    assert result.status == 0, result.stderr
    assert "1 of the 3" in result.stderr
    command_content = Path(output).read_bytes()
    assert command_content.startswith(api_content)

    assert mgc_jax.scan(".", output, model=classifier, **options).resumed_count == 3
    assert Path(output).read_bytes().startswith(command_content)


@pytest.mark.slow
def test_scan_repeats_only_changed_and_unreadable_files(list_predicted_files):
    changed, deleted, unchanged = SPECIAL_FILE_NAMES
    paths = ["broken.mp3", changed, deleted, unchanged, "late.wav"]
    list_predicted_files(paths, "scan.jsonl")
    write_audio(Path("late.wav").absolute(), generate_noise(2))
    write_audio(Path(changed).absolute(), generate_noise(5))
    Path(deleted).unlink()

    assert list_predicted_files(paths, "scan.jsonl") == [changed, "late.wav"]

    assert [(line["path"], line["seconds"]) for line in read_json_lines("scan.jsonl")] == [
        ("broken.mp3", 0),
        (deleted, 2),
        (unchanged, 2),
        (changed, 5),
        ("late.wav", 2),
    ]


@pytest.mark.slow
def test_scan_identifies_files_by_absolute_path(list_predicted_files, tmp_path):
    def scan_from(directory, *paths):
        os.chdir(tmp_path / directory)
        return list_predicted_files(paths, tmp_path / "scan.csv")

    write_audio(tmp_path / "a/01.wav", generate_noise(1))
    write_audio(tmp_path / "b/01.wav", generate_noise(2))
    assert scan_from("a", ".", "01.wav") == ["01.wav"]
    assert scan_from("b", ".") == ["01.wav"]
    assert scan_from(".", "a", "b") == []
    (tmp_path / "a").rename(tmp_path / "moved")
    assert scan_from("moved", ".") == []
    assert [row["seconds"] for row in read_csv(tmp_path / "scan.csv")] == ["1.0", "2.0"]


@pytest.mark.slow
@pytest.mark.parametrize("output", OUTPUT_NAMES)
@pytest.mark.parametrize("changed", ["model", "threshold", "timeline", "format"])
def test_scan_rejects_output_of_other_settings(classifier, audio_directory, output, changed):
    mgc_jax.scan(SPECIAL_FILE_NAMES[0], output, model=classifier)
    other_model = Classifier(classifier.model_file.with_metadata(calibration=Calibration(2.0)))
    changes = {"model": other_model, "threshold": 0.5, "timeline": True, "format": "table"}
    files_before = read_all_files(audio_directory)
    with pytest.raises(mgc_jax.UserError, match=f"{output}.*--output"):
        mgc_jax.scan(".", output, **{"model": classifier} | {changed: changes[changed]})
    assert read_all_files(audio_directory) == files_before


@pytest.mark.slow
def test_scan_resumes_with_export_of_same_model(list_predicted_files, trained_run):
    list_predicted_files(SPECIAL_FILE_NAMES, "scan.csv", trained_run)
    exported_path = mgc_jax.export(trained_run, "exported.safetensors")
    assert list_predicted_files(".", "scan.csv", exported_path) == ["broken.mp3"]


@pytest.mark.slow
def test_scan_escapes_control_characters_in_csv_on_terminal(classifier, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    mgc_jax.scan(".", model=classifier, format="csv")
    stdout = capsys.readouterr().out
    assert r"\x1b[2J" in stdout
    assert "\x1b" not in stdout


@pytest.mark.slow
def test_scan_leaves_no_output_if_every_file_fails(classifier):
    with pytest.raises(mgc_jax.UserError, match=r"missing\.mp3"):
        mgc_jax.scan("missing.mp3", "scan.csv", model=classifier)
    assert not Path("scan.csv").exists()


@pytest.mark.slow
def test_scan_fails_over_error_limit_but_keeps_output(classifier):
    paths = [*SPECIAL_FILE_NAMES, *(f"missing/{index}.mp3" for index in range(11))]
    assert mgc_jax.scan(paths[:-1], "scan.csv", model=classifier).status_counts["error"] == 10
    with pytest.raises(mgc_jax.UserError, match="11 of 14"):
        mgc_jax.scan(paths, "scan.csv", model=classifier)
    assert len(read_csv("scan.csv")) == 14


@pytest.mark.slow
def test_scan_drops_old_path_of_renamed_file(list_predicted_files):
    list_predicted_files(".", "scan.csv")
    Path("=1+1.wav").rename("renamed.wav")
    assert list_predicted_files(".", "scan.csv") == ["renamed.wav"]
    assert len(read_csv("scan.csv")) == 4
