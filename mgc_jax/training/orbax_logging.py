"""Filtering Orbax's output, so that a failed save is reported once, by its exception."""

import logging
import sys
from typing import Any

_REDUNDANT_MESSAGES = (
    "Skipping merge of OCDBT",  # At each save, as that layout is off.
    "_SignalingThread.run() raised an exception",  # The save raises it again.
)


def filter_orbax_output() -> None:
    """Drop redundant log records, and the tracebacks of the writes that a failed save abandons.

    TensorStore reports each such write to an event loop that Orbax has already closed.
    """
    previous_hook = sys.unraisablehook

    def report_unraisable(event: Any) -> None:
        if event.object is not None or str(event.exc_value) != "Event loop is closed":
            previous_hook(event)

    sys.unraisablehook = report_unraisable
    logging.getLogger("absl").addFilter(
        lambda record: not any(text in str(record.msg) for text in _REDUNDANT_MESSAGES)
    )
