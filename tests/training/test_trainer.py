import signal

import jax
import numpy as np
import pytest

from mgc_jax.config import load_config
from mgc_jax.data.protocols import create_splits
from mgc_jax.errors import Terminated, TrainingError
from mgc_jax.experiments.datasets import prepare_training_dataset
from mgc_jax.training import step_dispatch
from mgc_jax.training.checkpointing import Checkpoint
from mgc_jax.training.gradient_fitter import create_trainer
from mgc_jax.training.train_state import create_model, create_train_state
from tests.support.training_loop import MINIMAL_CONFIG, create_history, stub_validation_losses

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def train(corpus):
    """A function that trains the minimal config in memory, and returns the last checkpoint."""
    base_config = load_config(MINIMAL_CONFIG, {"train.epochs": 2})
    dataset = prepare_training_dataset(base_config, corpus)
    [split] = create_splits(base_config, dataset)
    model = create_model(base_config, len(split.genres))
    initial = Checkpoint(create_train_state(model, base_config), create_history([]))

    def run_trainer(overrides=None, start=initial, callbacks=()):
        config = load_config(base_config, overrides)
        trainer = create_trainer(model, config, dataset, split, streamed=False)
        return trainer.train(start, callbacks)

    return run_trainer


@pytest.fixture(autouse=True)
def single_step_dispatches(monkeypatch):
    monkeypatch.setattr(step_dispatch, "DYNAMIC_DISPATCH_SECONDS", 0)


def get_column(checkpoint, name):
    return [row[name] for row in checkpoint.history.rows]


@pytest.mark.parametrize(("signal_name", "stop_name"), [("0+3", "0+4"), ("0+8", "1"), ("1", "1+1")])
def test_resume_after_signal_matches_uninterrupted_training(train, signal_name, stop_name):
    stop_checkpoints = []

    def raise_signal(checkpoint, is_stopping):
        if checkpoint.name == signal_name:
            signal.raise_signal(signal.SIGTERM)
        if is_stopping:
            stop_checkpoints.append(checkpoint)

    with pytest.raises(Terminated):
        train(callbacks=[raise_signal])
    [stopped] = stop_checkpoints
    assert stopped.name == stop_name

    resumed, expected = train(start=stopped), train()
    jax.tree.map(np.testing.assert_array_equal, resumed.state, expected.state)
    assert get_column(resumed, "train_loss") == get_column(expected, "train_loss")


def test_signal_during_compilation_stops_after_first_step(train, monkeypatch):
    monkeypatch.setattr(
        step_dispatch.StepDispatcher, "compile", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    calls = []
    with pytest.raises(Terminated):
        train(callbacks=[lambda checkpoint, stopping: calls.append((checkpoint.name, stopping))])
    assert calls == [("0+1", True)]


def test_plateau_reduces_learning_rate_across_resume(train, monkeypatch):
    stub_validation_losses(monkeypatch, [1.0, 2.0, 2.0, 2.0] * 2)
    overrides = {"train.epochs": 4, "train.plateau": 2}
    reduced = train(overrides, start=train(overrides | {"train.epochs": 2}))
    constant = train(overrides | {"train.plateau": 0})

    assert get_column(reduced, "learning_rate") == pytest.approx([1e-3, 1e-3, 1e-3, 5e-4])
    losses, constant_losses = get_column(reduced, "train_loss"), get_column(constant, "train_loss")
    assert losses[:3] == constant_losses[:3]
    assert losses[3] != constant_losses[3]


def test_non_finite_validation_loss_raises(train, monkeypatch):
    stub_validation_losses(monkeypatch, [1.0, np.nan])
    with pytest.raises(TrainingError, match="epoch 2"):
        train()
