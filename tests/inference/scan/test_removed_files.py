"""Which entries a resumed scan keeps for files that are no longer at their paths."""

import json
import os
import shutil
from pathlib import Path

import pytest

from mgc_jax.inference.prediction import Prediction
from mgc_jax.inference.scan.output_file import FileId, open_resumable_output
from tests.support.scans import create_scan_format

FILES = "music/a/1.wav", "music/a/2.wav", "music/drive/3.wav", "other/4.wav", "other/5.wav"


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Scan `FILES`. Return a function that scans again, and returns the output's paths."""
    monkeypatch.chdir(tmp_path)
    scan_format, output_path = create_scan_format("jsonl"), tmp_path / "scan.jsonl"

    def run_scan(directory):
        file_ids = {str(p): FileId.from_path(str(p)) for p in Path(directory).rglob("*.wav")}
        roots = [Path(directory).absolute()]
        with open_resumable_output(output_path, scan_format, file_ids, roots) as (file, statuses):
            for path in file_ids.keys() - statuses:
                entry = Prediction(path, "silent"), str(file_ids[path])
                file.write(scan_format.format_prediction(*entry))
        return {json.loads(line)["path"] for line in output_path.read_text().splitlines()}

    for size, path in enumerate(map(Path, FILES)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(size))
    run_scan(".")
    return run_scan


@pytest.mark.parametrize("old_path", ["music/a/1.wav", "music/drive/3.wav", "other/4.wav"])
def test_scan_drops_old_path_of_renamed_file(scan, old_path):
    Path(old_path).rename("music/new.wav")
    assert scan("music") == set(FILES) - {old_path} | {"music/new.wav"}


def test_scan_drops_old_paths_of_renamed_directory(scan):
    Path("music/a").rename("music/b")
    assert scan("music") == {path.replace("/a/", "/b/") for path in FILES}


def test_scan_from_other_working_directory_drops_deleted_file(scan):
    Path(FILES[0]).unlink()
    os.chdir("music")
    assert scan(".") == set(FILES[1:])


def test_scan_keeps_deleted_file_outside_its_directories(scan):
    Path("other/4.wav").unlink()
    assert scan("music") == set(FILES)


@pytest.mark.parametrize("has_mount_point", [True, False])
def test_scan_keeps_files_of_unmounted_drive(scan, has_mount_point):
    shutil.rmtree("music/drive")
    if has_mount_point:
        Path("music/drive").mkdir()
    assert scan("music") == set(FILES)
