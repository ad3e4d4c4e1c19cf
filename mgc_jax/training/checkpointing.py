"""Orbax checkpoints, written and read by one host, so that they restore on any devices.

A checkpoint's directory is named after the finished epochs and any steps of the next: `7`, `7+120`.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from mgc_jax.models.functional import Variables
from mgc_jax.runs.history import History
from mgc_jax.storage.atomic import write_json
from mgc_jax.storage.migrations import may_lack_progress_file
from mgc_jax.storage.transfer import remove_tree
from mgc_jax.training.orbax_logging import filter_orbax_output
from mgc_jax.training.train_state import TrainState
from mgc_jax.utils.logging import logger

filter_orbax_output()

_NAME_PATTERN = re.compile(r"(\d+)(?:\+(\d+))?")
_HISTORY_FILE, _PROGRESS_FILE = "history/metadata", "progress.json"


class CorruptCheckpointError(Exception):
    """A checkpoint is incomplete, altered, or of another model."""


class EpochProgress(NamedTuple):
    """The finished part of the current epoch. `loss` and `accuracy` are sums over its steps."""

    steps: int = 0
    loss: float = 0.0
    accuracy: float = 0.0
    seconds: float = 0.0


class Checkpoint(NamedTuple):
    """All that training needs in order to resume."""

    state: TrainState
    history: History
    progress: EpochProgress = EpochProgress()

    @property
    def name(self) -> str:
        return f"{len(self.history.rows)}+{self.progress.steps}".removesuffix("+0")

    @property
    def is_initial(self) -> bool:
        return not self.history.rows and not self.progress.steps

    @property
    def is_best(self) -> bool:
        """Whether this is the end of the best epoch so far."""
        return self.name == str(self.history.best_epoch)

    @property
    def required_names(self) -> set[str]:
        """The checkpoints that resuming from this one reads: itself and its best epoch's."""
        return {self.name, str(self.history.best_epoch)}


class RestoredCheckpoint(NamedTuple):
    checkpoint: Checkpoint
    best_variables: Variables | None = None


# The stored schema. These field names are keys on disk, and their order is that of the checksum.
_PROGRESS_KEYS = "steps", "loss", "accuracy", "seconds"


class _StoredVariables(NamedTuple):
    parameters: Any
    statistics: Any


class _StoredState(NamedTuple):
    weights: _StoredVariables
    optimiser: Any
    step: Any


def _to_stored(state: TrainState) -> _StoredState:
    weights = _StoredVariables(state.variables.params, state.variables.batch_stats)
    return _StoredState(weights, state.opt_state, state.step)


def _from_stored(stored: _StoredState) -> TrainState:
    variables = Variables(params=stored.weights.parameters, batch_stats=stored.weights.statistics)
    return TrainState(variables=variables, opt_state=stored.optimiser, step=stored.step)


def save_checkpoint(directory: Path, checkpoint: Checkpoint) -> None:
    """Atomically write `checkpoint`, which is in the host's memory, under `directory`."""
    path, temporary_path = directory / checkpoint.name, directory / f"{checkpoint.name}-tmp"
    with closing(_create_checkpointer()) as checkpointer:
        checkpointer.save(temporary_path / "state", _to_stored(checkpoint.state), force=True)
    write_json(temporary_path / _HISTORY_FILE, checkpoint.history.rows)
    progress = dict(zip(_PROGRESS_KEYS, checkpoint.progress, strict=True))
    checksum = _compute_checksum(checkpoint)
    write_json(temporary_path / _PROGRESS_FILE, progress | {"checksum": checksum})
    for entry in temporary_path.rglob("*"):  # Make it durable before older ones are removed.
        descriptor = os.open(entry, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    remove_tree(path)  # Any corrupt checkpoint of this name.
    temporary_path.rename(path)


def prune_checkpoints(directory: Path, retained_names: Collection[str]) -> None:
    """Remove all other checkpoints, including any that a killed process left incomplete."""
    for path in directory.glob("[0-9]*"):
        if path.name not in retained_names:
            shutil.rmtree(path)


def restore_latest(directory: Path, template: Checkpoint) -> RestoredCheckpoint | None:
    """Return the latest intact checkpoint under `directory` that has the shapes of `template`."""
    matches = filter(None, (_NAME_PATTERN.fullmatch(path.name) for path in directory.glob("*")))
    for match in sorted(matches, key=lambda match: list(map(int, match.groups("0"))), reverse=True):
        try:
            latest = _restore_checkpoint(directory / match[0], template)
            if not latest.history.rows:
                return RestoredCheckpoint(latest)
            best = _restore_checkpoint(directory / str(latest.history.best_epoch), template)
            return RestoredCheckpoint(latest, best.state.variables)
        except CorruptCheckpointError as error:
            logger.warning(f"Checkpoint {match[0]} is corrupt, and is skipped: {error}")
    return None


def _restore_checkpoint(path: Path, template: Checkpoint) -> Checkpoint:
    state = _restore_state(path / "state", template.state)
    try:
        history = History(json.loads((path / _HISTORY_FILE).read_bytes()), template.history.best_by)
        if may_lack_progress_file(path.name) and not (path / _PROGRESS_FILE).exists():
            return Checkpoint(state, history)
        stored = json.loads((path / _PROGRESS_FILE).read_bytes())
        progress = EpochProgress(*(stored[key] for key in _PROGRESS_KEYS))
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise CorruptCheckpointError(f"{path} has invalid metadata ({error!r}).") from error
    checkpoint = Checkpoint(state, history, progress)
    checksum = _compute_checksum(checkpoint)
    if stored.get("checksum") not in (None, checksum):
        raise CorruptCheckpointError(
            f"{path} has the checksum {checksum}, expected {stored['checksum']}."
        )
    return checkpoint


def _restore_state(path: Path, template: TrainState) -> TrainState:
    target = _to_stored(template)
    args = ocp.args.PyTreeRestore(target, ocp.checkpoint_utils.construct_restore_args(target))
    with closing(_create_checkpointer()) as checkpointer:
        try:
            stored = checkpointer.restore(path, args=args)
        except Exception as error:  # Orbax and TensorStore raise many types, and bare Exceptions.
            raise CorruptCheckpointError(
                f"{path} cannot be read ({type(error).__name__})."
            ) from error
    for (key, expected), actual in zip(
        jax.tree.leaves_with_path(target), jax.tree.leaves(stored), strict=True
    ):
        if np.shape(actual) != np.shape(expected):
            raise CorruptCheckpointError(
                f"{path} has {jax.tree_util.keystr(key)} of shape {np.shape(actual)}, expected "
                f"{np.shape(expected)}."
            )
    return _from_stored(stored)


def _compute_checksum(checkpoint: Checkpoint) -> str:
    digest = hashlib.sha256(json.dumps([checkpoint.history.rows, checkpoint.progress]).encode())
    for array in jax.tree.leaves(_to_stored(checkpoint.state)):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _create_checkpointer() -> ocp.Checkpointer:
    # The OCDBT layout finds its parts with a glob, which fails if the path has brackets.
    options = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=options)
