"""The epoch loop, which every host runs.

On an accelerator the host runs ahead: it enqueues the next epoch before it reads the metrics of
the last, so the device stays busy while callbacks log and save.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import jax
from jax.experimental.multihost_utils import broadcast_one_to_all
from jax.sharding import Mesh
from ml_collections import ConfigDict

from mgc_jax.data.blocks import Batches
from mgc_jax.data.input_pipeline import TrainingData
from mgc_jax.distributed import multihost, sharding
from mgc_jax.errors import TrainingError
from mgc_jax.models.functional import FunctionalModel
from mgc_jax.runs.history import History
from mgc_jax.training.batch_norm import BatchNormEstimator
from mgc_jax.training.checkpointing import Checkpoint, EpochProgress
from mgc_jax.training.preemption import defer_stop_signals
from mgc_jax.training.schedule import Schedule
from mgc_jax.training.step_dispatch import StepDispatcher
from mgc_jax.training.train_state import TrainState
from mgc_jax.training.train_step import MetricSums
from mgc_jax.training.validation import ValidationSums, Validator, summarize_validation

# Called with each checkpoint, and whether training is about to stop for a signal.
type Callback = Callable[[Checkpoint, bool], None]

# Enough for the steps and the validation of a short epoch. With at most this many, the history lags
# by at most one epoch.
_MAX_PENDING_DISPATCHES = 2


class Phase(NamedTuple):
    """Consecutive epochs on one set of training tracks: the first cycle, or the refit."""

    epoch_steps: int
    sample_balanced_batches: Callable[[int], Batches]  # Takes a number of steps.


type PhaseCallback = Callable[[TrainState, Phase], TrainState]


class _Steps(NamedTuple):
    """The result of a dispatch of training steps."""

    step_count: int
    sums: MetricSums


class _EpochEnd(NamedTuple):
    """The result of the dispatches that end an epoch."""

    learning_rate: float
    validation_sums: list[ValidationSums] | None


class Trainer:
    """Trains `model` on `data`.

    Args:
        on_phase_start: called on every host before each phase, and returns the state to train from.
    """

    def __init__(
        self,
        model: FunctionalModel,
        config: ConfigDict,
        mesh: Mesh,
        data: TrainingData,
        on_phase_start: PhaseCallback | None = None,
    ):
        self._model, self._config, self._mesh, self._data = model, config, mesh, data
        self._on_phase_start = on_phase_start
        loader, train, validation, _ = data
        self.epoch_steps = math.ceil(len(train.labels) / config.train.batch_size)
        self.schedule = Schedule(config.train)
        self._dispatcher = StepDispatcher(model, config, mesh, loader, self.epoch_steps)
        self.is_asynchronous = self._dispatcher.is_asynchronous
        self._batch_norm = BatchNormEstimator(model, config.seed, mesh, loader)
        self._validator = Validator(
            model, config, mesh, loader, validation.windows[0], validation.labels
        )

    def train(self, start: Checkpoint, callbacks: Sequence[Callback] = ()) -> Checkpoint:
        """Train from the primary host's `start` to the last epoch, and return its checkpoint.

        Raises:
            KeyboardInterrupt, Terminated: if any host gets a signal, once `callbacks` have run.
        """
        with defer_stop_signals() as signals:
            checkpoint = self.prepare_start(start)
            with closing(self.iter_checkpoints(checkpoint)) as checkpoints:
                for checkpoint in checkpoints:
                    stop_error = signals.gather_stop_error()
                    for callback in callbacks:
                        callback(checkpoint, stop_error is not None)
                    if stop_error:
                        multihost.barrier("saved")  # No host may exit before the primary has saved.
                        raise stop_error
        return checkpoint

    def prepare_start(self, start: Checkpoint) -> Checkpoint:
        """Put the primary host's `start` on every device, and compile, so that no epoch does."""
        rows, progress = multihost.broadcast("start", [start.history.rows, start.progress])
        state = sharding.replicate(broadcast_one_to_all(start.state), self._mesh)
        batches = self._sample_batches(1, self.epoch_steps)
        self._dispatcher.compile(state, batches)
        self._validator.compile(state.variables)
        jax.block_until_ready(self._batch_norm.recompute_batch_stats(state, batches))
        return Checkpoint(state, replace(start.history, rows=rows), EpochProgress(*progress))

    def iter_checkpoints(self, start: Checkpoint) -> Generator[Checkpoint]:
        """Train from `start`, which is on the devices, and yield a checkpoint for each dispatch."""
        state, _, progress = start
        max_pending = _MAX_PENDING_DISPATCHES if self.is_asynchronous else 0
        epoch_segments = self.epoch_steps * self._config.train.batch_size
        with closing(_ResultQueue(start, self.epoch_steps, epoch_segments)) as queue:
            for epoch in count(len(start.history.rows) + 1):
                starts_phase = self.schedule.starts_phase(epoch) and not progress.steps
                on_phase_start = self._on_phase_start if starts_phase else None
                if on_phase_start or not self.schedule.can_dispatch_ahead(epoch, queue.history):
                    yield from queue.drain(0)
                if epoch > self.schedule.get_last_epoch(queue.history):
                    return
                if on_phase_start:
                    sample_batches = partial(self._sample_batches, epoch, balance=True)
                    state = on_phase_start(state, Phase(self.epoch_steps, sample_batches))
                    queue.restart_clock()
                with closing(
                    self._dispatch_epoch(epoch, state, queue.history, progress)
                ) as results:
                    for state, result in results:
                        queue.push(state, result)
                        yield from queue.drain(max_pending)
                progress = EpochProgress()

    def _dispatch_epoch(
        self, epoch: int, state: TrainState, history: History, progress: EpochProgress
    ) -> Generator[tuple[TrainState, _Steps | _EpochEnd]]:
        """Dispatch what `progress` leaves of `epoch`. The results may not be ready yet."""
        batches = self._sample_batches(epoch, self.epoch_steps)
        lr_multipliers = self.schedule.compute_lr_multipliers(epoch, history, self.epoch_steps)
        dispatches = self._dispatcher.dispatch_steps(
            state,
            MetricSums(progress.loss, progress.accuracy),
            batches.slice_steps(progress.steps),
            lr_multipliers[progress.steps :],
        )
        with closing(dispatches):
            for step_count, state, sums in dispatches:
                yield state, _Steps(step_count, sums)

        is_validated = not self.schedule.is_refit(epoch)
        if is_validated or epoch == self._config.train.epochs:
            state = self._batch_norm.recompute_batch_stats(state, batches)
        block_sums = self._validator.dispatch_validation(state.variables) if is_validated else None
        learning_rate = float(lr_multipliers[-1]) * self._config.train.learning_rate
        yield state, _EpochEnd(learning_rate, block_sums)

    def _sample_batches(self, epoch: int, step_count: int, *, balance: bool = False) -> Batches:
        config, examples = self._config, self._data.train
        if self.schedule.is_refit(epoch):
            examples = examples.concatenate(self._data.validation, self._data.refit_mask)
        return examples.sample_epoch(
            (step_count, config.train.batch_size),
            config.seed,
            epoch,
            balance=balance or config.train.balance,
            crop=config.augment.crop,
        )


class _ResultQueue:
    """Turns the results of enqueued dispatches into checkpoints, in order.

    A thread waits for each result, so its time is that of the device even if the caller is busy.
    """

    def __init__(self, start: Checkpoint, epoch_steps: int, epoch_segments: int):
        _, self.history, self._progress = start
        self._epoch_steps, self._epoch_segments = epoch_steps, epoch_segments
        self._pending: deque[tuple[TrainState, Future[tuple[Any, float]]]] = deque()
        self._executor = ThreadPoolExecutor(1)
        self.restart_clock()

    def restart_clock(self) -> None:
        self._last_time = time.perf_counter()

    def push(self, state: TrainState, result: _Steps | _EpochEnd) -> None:
        future = self._executor.submit(lambda: (jax.device_get(result), time.perf_counter()))
        self._pending.append((state, future))

    def drain(self, max_pending: int) -> Iterator[Checkpoint]:
        """Wait for the oldest results until at most `max_pending` are left."""
        while len(self._pending) > max_pending:
            state, future = self._pending.popleft()
            result, end_time = future.result()
            seconds = self._progress.seconds + end_time - self._last_time
            self._last_time = end_time
            if isinstance(result, _Steps):
                loss, accuracy = map(float, result.sums)
                self._check_finite(loss)
                steps = self._progress.steps + int(result.step_count)
                self._progress = EpochProgress(steps, loss, accuracy, seconds)
            else:
                rows = [*self.history.rows, self._create_row(result, seconds)]
                self.history, self._progress = replace(self.history, rows=rows), EpochProgress()
            yield Checkpoint(state, self.history, self._progress)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _create_row(self, result: _EpochEnd, seconds: float) -> dict[str, float]:
        row = {
            "epoch": len(self.history.rows) + 1,
            "train_loss": self._progress.loss / self._epoch_steps,
            "train_accuracy": self._progress.accuracy / self._epoch_steps,
            "segments_per_s": round(self._epoch_segments / self._progress.seconds, 1),
            "learning_rate": float(result.learning_rate),
        }
        if result.validation_sums:
            row |= summarize_validation(result.validation_sums)
            self._check_finite(row["validation_loss"])
        return row | {"seconds": round(seconds, 3)}

    def _check_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise TrainingError(
                f"The loss is not finite in epoch {len(self.history.rows) + 1}, so training has "
                "stopped; any earlier epochs are kept. Try a lower --config.train.learning_rate, "
                "as a new run."
            )
