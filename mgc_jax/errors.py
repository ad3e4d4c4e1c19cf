"""The exceptions that the command line reports in one message, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Invalid input or usage (exit status 2). The message names the cause and the fix."""


class TrainingError(Exception):
    """Training cannot continue (exit status 1)."""


class Terminated(KeyboardInterrupt):
    """The process received SIGTERM, as on preemption. It is handled like Ctrl-C."""


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Prepend `prefix` to the message of any `UserError` or `TrainingError` from the body."""
    try:
        yield
    except (UserError, TrainingError) as error:
        raise type(error)(f"{prefix}: {error}") from error
