"""A crash-isolated process pool, in which a crash or a hang fails only one file.

In the standard library's pools, one dead worker fails every pending task, or hangs the pool if its
result was partly sent. Here each worker has its own socket, and a thread that waits on it.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

from loky import cpu_count  # Unlike Python's, it respects a container's CPU quota.

from mgc_jax.audio.errors import DecodeFailure
from mgc_jax.storage.paths import PathLike

HEARTBEAT_TIMEOUT_SECONDS = 30.0  # A file may take any time while its heartbeats continue.
_PREFETCH_PER_WORKER = 4
_MAX_ATTEMPTS = 2  # One crash may have an external cause.
_WORKER_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # Otherwise glibc unmaps each block of samples, and maps the memory again for the next.
    **dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**25)),
}
# It imports the commonest task's module while it waits for its first task.
_WORKER_PROGRAM = "import mgc_jax.features.extraction, mgc_jax.audio.worker as w; w.run_worker({})"
_CONNECTION_ERRORS = OSError, EOFError, pickle.UnpicklingError


class _Worker:
    """A new interpreter, so callers need no `__main__` guard. Ctrl-C reaches only its parent."""

    def __init__(self) -> None:
        self._socket, child_socket = socket.socketpair()
        python_path = {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with child_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER_PROGRAM.format(child_socket.fileno())],
                env=os.environ | _WORKER_ENVIRONMENT | python_path,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[child_socket.fileno()],
                process_group=0,
            )
        self._messages, self._has_started = self._socket.makefile("rb"), False

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run_task[T](self, function: Callable[[Path], T], path: Path) -> T | DecodeFailure:
        """Return `function(path)` or, if the worker dies or times out, the failure."""
        try:
            if not self._has_started:
                self._has_started = pickle.load(self._messages) is None
            self._socket.settimeout(HEARTBEAT_TIMEOUT_SECONDS)
            self._socket.sendall(pickle.dumps((function, path)))
            while (reply := pickle.load(self._messages)) is None:  # A heartbeat.
                pass
        except _CONNECTION_ERRORS as error:
            self.close()
            return self._classify_failure(error)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._messages.close()
        self._socket.close()

    def _classify_failure(self, error: Exception) -> DecodeFailure:
        if not self._has_started:
            raise ChildProcessError("A decoding process could not start.") from error
        if isinstance(error, TimeoutError):
            detail = f"the decoder timed out after {HEARTBEAT_TIMEOUT_SECONDS:g} s"
            return DecodeFailure.from_io_error(detail)
        if self._process.returncode == -signal.SIGKILL:
            return DecodeFailure.from_io_error("the decoder was killed, perhaps out of memory")
        return DecodeFailure.from_decoder_error("it crashes the decoder")


_idle_workers: list[_Worker] = []  # They outlive a call, so that the next one starts sooner.
os.register_at_fork(after_in_child=_idle_workers.clear)


@atexit.register
def close_idle_workers() -> None:
    while _idle_workers:
        _idle_workers.pop().close()


def prestart_workers(file_count: int) -> None:
    """Start the workers for `file_count` files, so that their imports overlap the caller's."""
    missing_count = min(cpu_count(), file_count) - len(_idle_workers)
    _idle_workers.extend([_Worker() for _ in range(missing_count)])


def map_files[T](
    function: Callable[[Path], T], paths: Sequence[PathLike]
) -> Generator[T | DecodeFailure]:
    """Yield the picklable `function` of each of `paths` in order, with a bounded prefetch."""
    busy_workers: set[_Worker] = set()
    is_canceled = False

    def process_file(path: Path, attempt: int = 1) -> T | DecodeFailure:
        worker = _acquire_worker()
        busy_workers.add(worker)
        try:
            if is_canceled:
                return DecodeFailure.from_io_error("canceled")
            result = worker.run_task(function, path)
        finally:
            busy_workers.remove(worker)
            if is_alive := worker.is_alive():
                _idle_workers.append(worker)
        if is_alive or is_canceled or attempt == _MAX_ATTEMPTS:
            return result
        return process_file(path, attempt + 1)

    worker_count = cpu_count()
    executor = ThreadPoolExecutor(worker_count)
    futures = (executor.submit(process_file, Path(path).absolute()) for path in paths)
    try:
        pending = deque(islice(futures, _PREFETCH_PER_WORKER * worker_count))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(futures, 1))
    finally:
        is_canceled = True
        executor.shutdown(wait=False, cancel_futures=True)
        for worker in list(busy_workers):
            worker.kill()


def _acquire_worker() -> _Worker:
    with suppress(IndexError):
        while not (worker := _idle_workers.pop()).is_alive():
            worker.close()
        return worker
    return _Worker()
