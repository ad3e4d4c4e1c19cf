"""Reporting training: a progress bar within an epoch, then a log line and TensorBoard events."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

from rich.progress import Progress
from tensorboardX import summary

from mgc_jax.runs.history import History
from mgc_jax.training.checkpointing import Checkpoint
from mgc_jax.training.event_file import EventFile
from mgc_jax.utils.logging import create_progress_bar, logger


class Reporter:
    def __init__(self, bar: Progress, events: EventFile):
        self._bar, self._events = bar, events
        self._task = bar.add_task("Compiling", total=None)

    def report_steps(self, checkpoint: Checkpoint, epoch_steps: int, batch_size: int) -> None:
        steps, loss, accuracy, seconds = checkpoint.progress
        text = (
            f"epoch {len(checkpoint.history.rows) + 1}  loss {loss / steps:.3f}  "
            f"accuracy {accuracy / steps:.1%}  {steps * batch_size / seconds:.0f} segments/s"
        )
        if steps <= self._bar.tasks[0].completed:
            self._bar.reset(self._task)
        self._bar.update(self._task, description=text, completed=steps, total=epoch_steps)

    def report_epoch(self, history: History, last_epoch: int) -> None:
        row, epoch = history.rows[-1], len(history.rows)
        remaining = timedelta(seconds=round((last_epoch - epoch) * row["seconds"]))
        validation = "refit"
        if "validation_loss" in row:
            validation = f"validation {row['validation_loss']:.3f} {row['validation_accuracy']:.1%}"
            validation += "*" if epoch == history.best_epoch else " "
        logger.info(
            f"epoch {epoch}/{last_epoch}  "
            f"loss {row['train_loss']:.3f}  accuracy {row['train_accuracy']:.1%}  {validation}  "
            f"{row['segments_per_s']:.0f} segments/s  {remaining} left"
        )
        scalars = (summary.scalar(name, value) for name, value in row.items() if name != "epoch")
        self._events.write_summaries(scalars, epoch)


@contextmanager
def open_reporter(log_directory: Path, leakage_warning: str | None = None) -> Iterator[Reporter]:
    """Yield a reporter whose TensorBoard events, with any warning, go to `log_directory`."""
    with create_progress_bar() as bar, closing(EventFile(log_directory)) as events:
        if leakage_warning:
            events.write_summaries([summary.text("caveat", leakage_warning)])
        yield Reporter(bar, events)
