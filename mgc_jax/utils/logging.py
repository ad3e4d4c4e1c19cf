"""The package's logger and progress bars, which share one console on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

from mgc_jax.utils.text import escape_control_characters


def create_console(file: TextIO | None = None) -> Console:
    """Return a console on `file`, by default standard error, that interprets no markup or emoji."""
    return Console(
        file=file, stderr=True, markup=False, emoji=False, highlight=False, force_jupyter=False
    )


_console = create_console()


class _ConsoleHandler(logging.Handler):
    """Prints above any progress bar. Unlike `RichHandler`, it neither wraps nor pads a line."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        _console.print(escape_control_characters(prefix + record.getMessage()), soft_wrap=True)


logger = logging.getLogger("mgc_jax")
logger.setLevel(logger.level or logging.INFO)
if not logger.handlers:  # An application that has installed a handler keeps control.
    logger.addHandler(_ConsoleHandler())
    logger.propagate = False  # Dependencies install a root handler, which would repeat each line.


@contextmanager
def suppress_logging() -> Iterator[None]:
    """Hide all messages below `ERROR`, and all progress bars, within the body."""
    previous_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


def create_progress_bar(*, visible: bool = True, counts_bytes: bool = False) -> Progress:
    """Return a transient progress bar. It is shown only on a terminal, and at level `INFO`."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        DownloadColumn() if counts_bytes else MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=_console,
        transient=True,
        redirect_stdout=False,
        disable=not (visible and _console.is_terminal and logger.isEnabledFor(logging.INFO)),
    )
