"""Exit statuses and error messages."""

import errno
import re

import pytest

from mgc_jax import api
from mgc_jax.errors import Terminated, TrainingError, UserError
from tests.support.files import create_empty_files, read_all_files

MAX_MESSAGE_LENGTH = 300


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("trian", "trian"),
        ("train", "--config"),
        ("train --config cnn --dat x", "--dat"),
        ("train --config cnn_ti", "cnn_ti.*cnn_te"),
        ("train --config blank.py", r"blank\.py.*get_config"),
        ("train --config cnn --config.train.epoch=2", r"train\.epoch\b.*train\.epochs"),
        ("train --config cnn --config.train.epochs 2", r"--config\.train\.epochs=VALUE"),
        ("train --config cnn --config.train.batch_size=0", r"train\.batch_size.*not 0"),
        ("train --config cnn_te --config.model.heads=7", "heads.* 7"),
        ("train --config cnn_te --config.model.channels=(0,)", "at least 1.*0"),
        ("train --config cnn_te --config.model.depth=-1", "depth.*-1"),
        ("train --config cnn_te --config.model.dropout=1.5", r"dropout.*1\.5"),
        ("train --config svc --data nowhere", "nowhere"),
        ("train --config svc --data empty", "empty.*no audio"),
        ("train --config svc --data one", r"genre.*\(dub\)"),
        ("train --config svc --data one/dub", "one/dub.*genre"),
        ("train --config svc --data fma", r"fma\b.*fma_small"),
        ("train --config svc --init nowhere", "nowhere"),
        ("train --config svc --workdir s3://bucket/run", "s3://bucket/run"),
        ("prepare --config svc -- --region=x", "--runner"),
        ("bench --config svc", "classical"),
        ("compare --config cnn svc", "svc.*--config"),
        ("compare --config svc --config svc split.seed=1", r"split\.seed"),
        ("compare --config svc --vary segment_seconds", "segment_seconds"),
        ("compare --config svc --seeds 0", "--seeds.*0"),
        ("compare --config svc --seeds 1000000", "--seeds.*1,000"),
        ("compare --config svc --workdir one", "one.*--workdir"),
        ("evaluate nowhere", "nowhere"),
        ("evaluate empty", "empty"),
        ("evaluate empty --config.seed=1", "seed"),
        ("predict song.mp3 --threshold 60", "threshold.*60"),
        ("predict song.mp3 --window 10", "window.*timeline"),
        ("predict song.mp3 --embeddings", "--format"),
        ("predict song.mp3 --config.seed=1", "predict.*seed"),
        ("predict empty --model empty", "empty.*no audio"),
        ("export empty --output model", "empty"),
        ("cache clear all", "all.*datasets"),
    ],
)
def test_usage_error_prints_one_line_and_exits_with_status_2(
    command, pattern, tmp_path, monkeypatch, run_cli
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    create_empty_files(tmp_path, "blank.py", "one/dub/1.flac", "one/dub/2.flac")
    files_before = read_all_files(tmp_path)

    result = run_cli(*command.split())

    assert result.status == 2, result.stderr
    assert result.stdout == ""
    *_, message = lines = result.stderr.replace(str(tmp_path), "").splitlines()
    assert [line for line in lines if line.startswith("mgc: ")] == [message]
    assert len(lines) <= 2  # One progress message may precede it.
    assert len(message) <= MAX_MESSAGE_LENGTH
    assert re.search(pattern, message)
    assert not (tmp_path / "runs").exists()
    assert read_all_files(tmp_path) == files_before


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (UserError("message"), 2),
        (PermissionError(errno.EACCES, "message"), 2),
        (TrainingError("message"), 1),
        (OSError(errno.ENOSPC, "message"), 1),
        (MemoryError(), 1),
        (KeyboardInterrupt(), 130),
        (Terminated(), 143),
    ],
    ids=repr,
)
def test_main_maps_exception_to_exit_status(error, status, monkeypatch, run_cli):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(api, "export", raise_error)
    result = run_cli("export", "run", "--output", "model")
    assert result.status == status
    assert re.fullmatch(f"mgc: .*{re.escape(str(error))}\n", result.stderr)
