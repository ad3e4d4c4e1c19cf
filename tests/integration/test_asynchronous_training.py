"""The epoch loop of accelerators, which the `gpu` backend also takes on a CPU."""

import json
import logging
import re
import signal
import threading
from collections import Counter
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import mgc_jax
from mgc_jax.distributed import platform
from mgc_jax.errors import Terminated
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.training import checkpoint_writer, checkpointing
from mgc_jax.training.reporter import Reporter
from mgc_jax.training.step_dispatch import StepDispatcher
from mgc_jax.training.validation import Validator
from tests.support.files import read_csv
from tests.support.runs import assert_same_run, read_losses
from tests.support.training_loop import (
    MINIMAL_CONFIG,
    list_checkpoint_names,
    raise_signal_at_checkpoint,
    stub_validation_losses,
)

pytestmark = pytest.mark.slow

# No other module has this model, so none has compiled its programs.
OVERRIDES = {"train.backend": "gpu", "model.head_width": 6}


@pytest.fixture(scope="module", autouse=True)
def one_dispatch_per_epoch():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(platform.MAX_STATIC_DISPATCH_SEGMENTS, "cpu", 8192)
        yield


@pytest.fixture(scope="module", autouse=True)
def traced(one_dispatch_per_epoch, corpus, tmp_path_factory):
    """This module's first run, the order of its calls, and how often each program compiled."""
    calls, messages, workdir = [], [], tmp_path_factory.mktemp("run")
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    with pytest.MonkeyPatch.context() as patch, jax.log_compiles():
        record_calls(patch, calls, StepDispatcher, "dispatch_steps")
        record_calls(patch, calls, Validator, "dispatch_validation")
        record_calls(patch, calls, Reporter, "report_epoch")
        patch.setattr(logging.getLogger("jax"), "handlers", [handler])
        run = mgc_jax.train(MINIMAL_CONFIG, corpus, workdir, overrides=OVERRIDES)
    programs = re.findall(r"Finished XLA compilation of jit\((\w+)\)", "\n".join(messages))
    return SimpleNamespace(run=run, calls=calls, compile_counts=Counter(programs))


def record_calls(monkeypatch, calls, owner, method_name):
    method = getattr(owner, method_name)

    def record_call(*args):
        calls.append(method_name)
        return method(*args)

    monkeypatch.setattr(owner, method_name, record_call)


def assert_losses_close(run, expected_run):
    actual, expected = np.double(read_losses(run)), np.double(read_losses(expected_run))
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_losses_match_cpu_backend(traced, corpus, tmp_path):
    overrides = OVERRIDES | {"train.backend": "cpu"}
    expected = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path, overrides=overrides)
    assert_losses_close(traced.run, expected)


def test_next_epoch_is_dispatched_before_previous_is_reported(traced):
    epoch, report = ["dispatch_steps", "dispatch_validation"], ["report_epoch"]
    assert traced.calls == epoch + 2 * (epoch + report) + report


@pytest.mark.parametrize(
    "program", ["run_static_loop", "average_batch_stats", "sum_block_metrics", "compute_outputs"]
)
def test_program_compiles_once(traced, program):
    assert traced.compile_counts[program] == 1


def test_streamed_resume_after_sigterm_matches_uninterrupted_run(
    traced, corpus, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        raise_signal_at_checkpoint(patch, "0+8", signal.SIGTERM)
        with pytest.raises(Terminated):
            mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path, overrides=OVERRIDES)
    assert list_checkpoint_names(RunDirectory(tmp_path)) == ["1"]
    overrides = OVERRIDES | {"train.feed": "streamed"}
    resumed = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path, overrides=overrides)
    assert_losses_close(resumed, traced.run)


def test_blocked_save_does_not_block_training(traced, corpus, tmp_path, monkeypatch):
    has_trained, save_checkpoint = threading.Event(), checkpointing.save_checkpoint

    def save_after_training(*args):
        assert has_trained.wait(timeout=60)
        save_checkpoint(*args)

    def report_epoch(_, history, last_epoch):
        if len(history.rows) == last_epoch:
            has_trained.set()

    monkeypatch.setattr(checkpoint_writer, "MIN_ASYNCHRONOUS_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpointing, "save_checkpoint", save_after_training)
    monkeypatch.setattr(Reporter, "report_epoch", report_epoch)
    run = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path, overrides=OVERRIDES)
    assert_same_run(run, traced.run)
    assert {"3", str(run.metrics["best_epoch"])} <= set(list_checkpoint_names(run))


def test_schedule_waits_for_pending_validation(corpus, tmp_path, monkeypatch):
    stub_validation_losses(monkeypatch, [3.0, 2.0, 2.5, 2.5, 1.0, 4.0, 4.0, 4.0])
    record_calls(monkeypatch, calls := [], StepDispatcher, "dispatch_steps")
    overrides = OVERRIDES | {"train.epochs": 20, "train.patience": 3, "train.plateau": 2}

    run = mgc_jax.train(MINIMAL_CONFIG, corpus, tmp_path, overrides=overrides)

    learning_rates = [float(row["learning_rate"]) for row in read_csv(run.history_file)]
    assert learning_rates == pytest.approx([1e-3] * 4 + [5e-4] * 3 + [2.5e-4])
    assert len(calls) == 8
    assert run.metrics["best_epoch"] == 5
    assert len(json.loads((run.checkpoint_directory / "5/history/metadata").read_text())) == 5
