"""Running a command in a subprocess, and measuring its time and memory."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

MGC_COMMAND = sys.executable, "-m", "mgc_jax.main"
_POLL_INTERVAL_SECONDS = 0.1


class ResourceUsage(NamedTuple):
    seconds: float
    peak_memory_mb: float  # The resident memory of the process and all its descendants.

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s {self.peak_memory_mb:6.0f} MB"


def measure_command(command: Sequence[str]) -> ResourceUsage:
    """Run `command` without its standard output, and raise `CalledProcessError` if it fails."""
    start_time, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.NoSuchProcess):
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(node.memory_info().rss for node in process_tree))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(_POLL_INTERVAL_SECONDS):
                raise subprocess.CalledProcessError(status, command)
            return ResourceUsage(time.perf_counter() - start_time, peak_bytes / 1e6)
