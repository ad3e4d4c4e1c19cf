"""Saving checkpoints in the background: after each epoch, and every `train.checkpoint_minutes`."""

import errno
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import jax

from mgc_jax.errors import TrainingError
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.training import checkpointing
from mgc_jax.training.checkpointing import Checkpoint

# Between the starts of two saves on an accelerator. A save competes for Python's interpreter lock
# with the thread that feeds the device.
MIN_ASYNCHRONOUS_INTERVAL_SECONDS = 10.0


class CheckpointWriter:
    """Retains the last two checkpoints that it saved, each with that of its best epoch.

    Args:
        interval_minutes: between saves within an epoch, or 0 for none.
        on_saved: called in the background with each saved checkpoint, in the host's memory.
        is_asynchronous: whether training continues past a save that is still running. Of the epochs
            that finish meanwhile, only the best and the latest are saved. A CPU shares its cores
            with the save, so it waits instead.
    """

    def __init__(
        self,
        run: RunDirectory,
        start: Checkpoint,
        interval_minutes: float,
        on_saved: Callable[[Checkpoint], None],
        *,
        is_asynchronous: bool,
    ):
        self._run, self._on_saved, self._is_asynchronous = run, on_saved, is_asynchronous
        self._retained_names = start.required_names
        self._interval_seconds = 60 * interval_minutes or math.inf
        self._last_queue_time = self._last_start_time = time.monotonic()
        self._executor = ThreadPoolExecutor(1)
        self._running: Future[object] | None = None
        self._queue: list[Checkpoint] = []

    def maybe_save(self, checkpoint: Checkpoint, is_stopping: bool) -> None:
        """Save `checkpoint` if it ends an epoch or is due, or at once if `is_stopping`.

        Raises:
            TrainingError: if an earlier save has failed.
        """
        now = time.monotonic()
        is_due = now - self._last_queue_time >= self._interval_seconds
        should_save = is_stopping or is_due or not checkpoint.progress.steps
        if should_save and checkpoint.name not in self._retained_names:
            best = [queued for queued in self._queue if queued.name in checkpoint.required_names]
            self._queue, self._last_queue_time = [*best, checkpoint], now
        is_idle = not self._running or self._running.done()
        if is_idle:
            self._wait_for_save()
        if is_stopping:
            self._flush_queue()
        elif self._queue and (not self._is_asynchronous or (is_idle and self._may_start(now))):
            self._start_save()

    def close(self) -> None:
        with self._executor:
            self._flush_queue()

    def _may_start(self, now: float) -> bool:
        min_interval = min(self._interval_seconds, MIN_ASYNCHRONOUS_INTERVAL_SECONDS)
        return now - self._last_start_time >= min_interval

    def _flush_queue(self) -> None:
        self._start_save()
        self._wait_for_save()

    def _start_save(self) -> None:
        checkpoints, self._queue = self._queue, []
        self._wait_for_save()
        self._last_start_time = time.monotonic()
        self._running = self._executor.submit(lambda: list(map(self._save, checkpoints)))

    def _wait_for_save(self) -> None:
        running, self._running = self._running, None
        if running and (error := running.exception()):
            self._queue.clear()  # They may require the checkpoint that was not saved.
            raise error

    def _save(self, checkpoint: Checkpoint) -> None:
        directory = self._run.checkpoint_directory
        checkpoint = checkpoint._replace(state=jax.device_get(checkpoint.state))
        try:
            checkpointing.save_checkpoint(directory, checkpoint)
            retained_names = self._retained_names | checkpoint.required_names
            checkpointing.prune_checkpoints(directory, retained_names)
            self._retained_names = checkpoint.required_names
            self._on_saved(checkpoint)
        except TrainingError:
            raise
        except Exception as error:  # TensorStore reports a full disk as a ValueError.
            cause = "the disk is full" if os.strerror(errno.ENOSPC) in str(error) else error
            raise TrainingError(
                f"Could not save into {self._run.location}: {cause}. What was saved before is "
                "intact, and the same command resumes from it."
            ) from error
