"""Writing TensorBoard events in the calling thread."""

import socket
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter


class EventFile:
    """A TensorBoard log. Unlike `SummaryWriter`, it has no thread that a full disk would kill."""

    def __init__(self, directory: Path):
        directory.mkdir(parents=True, exist_ok=True)
        name = f"events.out.tfevents.{time.time():.6f}.{socket.gethostname()}"
        self._writer = RecordWriter(str(directory / name))
        self._write_event(file_version="brain.Event:2")

    def write_summaries(self, summaries: Iterable[Any], step: int = 0) -> None:
        for value in summaries:
            self._write_event(summary=value, step=step)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write_event(self, **fields: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
