"""Resuming after a signal, a crash or a full disk. `MGC_TEST_KILLS` sets the random kills."""

import errno
import os
import random
import re
import signal
import subprocess
import sys

import pytest

import mgc_jax
from mgc_jax.data import input_pipeline
from mgc_jax.experiments.run_writer import RunWriter
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.training import checkpointing, step_dispatch
from tests.support.configs import TINY_CONFIG
from tests.support.files import REPOSITORY_ROOT
from tests.support.runs import assert_same_run
from tests.support.training_loop import (
    MINIMAL_CONFIG,
    format_override_flags,
    list_checkpoint_names,
    raise_signal_at_checkpoint,
)

pytestmark = pytest.mark.slow

KILL_COUNT = int(os.environ.get("MGC_TEST_KILLS", 1))
# Runs `mgc`, and sends itself SIGKILL just before the Nth audit event that matches a pattern.
KILLED_PROGRAM = """
import os, re, signal, sys
from mgc_jax.cli import run_program

pattern, remaining_count = re.compile(sys.argv.pop(1)), int(sys.argv.pop(1))

def count_event(event, args):
    global remaining_count
    if event.startswith(("open", "os.", "shutil.")) and pattern.search(f"{event} {args}"):
        remaining_count -= 1
        if not remaining_count:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count_event)
run_program()
"""


@pytest.fixture(scope="module")
def uninterrupted_run(corpus, tmp_path_factory):
    return mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path_factory.mktemp("uninterrupted"))


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path / "Music [FLAC]")  # The name is also a glob pattern.


@pytest.fixture
def arguments(corpus, run):
    return "--config", MINIMAL_CONFIG, "--data", corpus, "--workdir", run.path


def train_until_killed(event_pattern, event_count, *arguments):
    flag = "--config.train.checkpoint_minutes=1e-9"
    result = subprocess.run(
        [sys.executable, "-c", KILLED_PROGRAM, event_pattern, str(event_count), *arguments, flag],
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == -signal.SIGKILL, result.stderr


def test_resume_after_interrupt_matches_uninterrupted_run(
    trained_run, corpus, run, run_cli, monkeypatch
):
    arguments = "--config", TINY_CONFIG, "--data", corpus, "--workdir", run.path
    with monkeypatch.context() as patch:
        patch.setattr(step_dispatch, "DYNAMIC_DISPATCH_SECONDS", 0)
        raise_signal_at_checkpoint(patch, "1+3", signal.SIGINT)
        assert run_cli(*arguments).status == 128 + signal.SIGINT
    assert list_checkpoint_names(run) == ["1", "1+4"]

    stderr = run_cli(*arguments).stderr

    assert re.search(r"Resuming\D+1\D+4 steps", stderr)
    assert re.search(r"epoch 3/6  loss [\d.]+  accuracy .* \d+ segments/s  [\d:]+ left", stderr)
    assert_same_run(run, trained_run)


def test_streamed_resume_after_sigterm_matches_uninterrupted_run(
    uninterrupted_run, run, arguments, run_cli, monkeypatch
):
    monkeypatch.setattr(step_dispatch, "DYNAMIC_DISPATCH_SECONDS", 0)
    monkeypatch.setattr(input_pipeline, "MAX_BLOCK_BYTES", 100_000)  # Three steps.
    raise_signal_at_checkpoint(monkeypatch, "1+3", signal.SIGTERM)
    assert run_cli(*arguments, "--config.train.feed=streamed").status == 128 + signal.SIGTERM
    assert list_checkpoint_names(run) == ["1", "1+4"]
    assert run_cli(*arguments, "--config.train.feed=streamed").status == 0
    assert_same_run(run, uninterrupted_run)


def test_extended_run_matches_uninterrupted_run(uninterrupted_run, corpus, run):
    mgc_jax.train(MINIMAL_CONFIG, corpus, run, overrides={"train.epochs": 1})
    assert_same_run(mgc_jax.train(MINIMAL_CONFIG, corpus, run), uninterrupted_run)


def test_resume_rewrites_files_derived_from_last_checkpoint(
    uninterrupted_run, corpus, run, monkeypatch
):
    write_progress = RunWriter.write_progress

    def interrupt_last_epoch(writer, history, best_model):
        if len(history.rows) == 3:
            raise KeyboardInterrupt
        write_progress(writer, history, best_model)

    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "write_progress", interrupt_last_epoch)
        with pytest.raises(KeyboardInterrupt):
            mgc_jax.train(MINIMAL_CONFIG, corpus, run)
    assert_same_run(mgc_jax.train(MINIMAL_CONFIG, corpus, run), uninterrupted_run)


def test_resume_from_corrupt_checkpoint_matches_uninterrupted_run(
    trained_run, trained_run_copy, corpus, run_cli
):
    run = RunDirectory(trained_run_copy)
    run.metrics_file.unlink()
    (run.checkpoint_directory / "6/history/metadata").write_text("")
    result = run_cli("--config", TINY_CONFIG, "--data", corpus, "--workdir", run.path)
    assert re.search(r"Resuming\D+5\.", result.stderr)
    assert_same_run(run, trained_run)


def test_resume_after_full_disk_matches_uninterrupted_run(
    uninterrupted_run, run, arguments, run_cli, monkeypatch
):
    save_checkpoint = checkpointing.save_checkpoint

    def fail_third_save(directory, checkpoint):
        if checkpoint.name == "3":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        save_checkpoint(directory, checkpoint)

    with monkeypatch.context() as patch:
        patch.setattr(checkpointing, "save_checkpoint", fail_third_save)
        assert run_cli(*arguments).status == 1
    assert list_checkpoint_names(run) == ["1", "2"]
    assert run_cli(*arguments).status == 0
    assert_same_run(run, uninterrupted_run)


def test_resume_after_sigkill_in_save_matches_uninterrupted_run(
    uninterrupted_run, corpus, run, arguments
):
    train_until_killed(r"os\.rename .*/checkpoints/1-tmp'", 1, *arguments)
    assert list_checkpoint_names(run)[-2:] == ["0+8", "1-tmp"]
    assert_same_run(mgc_jax.train(MINIMAL_CONFIG, corpus, run), uninterrupted_run)
    assert list_checkpoint_names(run) == list_checkpoint_names(uninterrupted_run)


def test_resume_after_random_sigkills_matches_uninterrupted_run(corpus, run, arguments, tmp_path):
    overrides = {"train.epochs": 3 * KILL_COUNT, "train.patience": 1000}
    rng = random.Random(0)
    for _ in range(KILL_COUNT):
        event_count = rng.randint(1, 400)
        train_until_killed("FLAC", event_count, *arguments, *format_override_flags(overrides))
    expected = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path / "expected", overrides=overrides)
    assert_same_run(mgc_jax.train(MINIMAL_CONFIG, corpus, run, overrides=overrides), expected)
