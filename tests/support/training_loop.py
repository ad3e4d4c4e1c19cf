"""Building the training loop's inputs, and controlling it from a test."""

import signal
from pathlib import Path

import numpy as np

from mgc_jax.models.functional import Variables
from mgc_jax.runs.history import History
from mgc_jax.training import trainer
from mgc_jax.training.checkpointing import Checkpoint, EpochProgress
from mgc_jax.training.reporter import Reporter
from mgc_jax.training.train_state import TrainState

MINIMAL_CONFIG = str(Path(__file__).with_name("minimal_cnn.py"))


def create_history(validation_losses):
    return History([{"validation_loss": loss} for loss in validation_losses])


def create_checkpoint(validation_losses, steps=0, size=3):
    """Return a checkpoint of a few arrays, whose values depend on its epochs and `steps`."""
    step = 100 * len(validation_losses) + steps
    kernel = np.arange(size, dtype=np.float32) + step
    variables = Variables({"kernel": kernel}, {"mean": -kernel})
    state = TrainState(variables, {"momentum": 2 * kernel}, np.array(step, np.int32))
    progress = EpochProgress(steps, loss=0.5 * steps, accuracy=0.25 * steps, seconds=2.0 * steps)
    return Checkpoint(state, create_history(validation_losses), progress)


def list_checkpoint_names(run):
    return sorted(path.name for path in run.checkpoint_directory.iterdir())


def format_override_flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


def stub_validation_losses(monkeypatch, losses):
    """Replace each epoch's validation loss with the next of `losses`."""
    remaining_losses, summarize = iter(losses), trainer.summarize_validation
    monkeypatch.setattr(
        trainer,
        "summarize_validation",
        lambda sums: summarize(sums) | {"validation_loss": next(remaining_losses)},
    )


def raise_signal_at_checkpoint(monkeypatch, name, signal_number):
    """Raise a signal whenever the mid-epoch checkpoint `name`, such as `1+3`, is reported."""

    def report_steps(_, checkpoint, *args):
        if checkpoint.name == name:
            signal.raise_signal(signal_number)

    monkeypatch.setattr(Reporter, "report_steps", report_steps)
