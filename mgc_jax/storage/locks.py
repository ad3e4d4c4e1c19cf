"""Mutual exclusion between processes. A killed process never leaves a lock held."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mgc_jax.errors import TrainingError
from mgc_jax.storage.errors import BucketError
from mgc_jax.storage.paths import is_remote
from mgc_jax.utils.logging import logger

LEASE_RENEWAL_SECONDS = 5.0
_MAX_MISSED_RENEWALS = 6  # After which a lease has expired.
_LOCK_FILE = ".lock"
_MISSING_GENERATION = 0  # In a precondition, it requires that the object does not exist.


@contextmanager
def lock_directory(directory: Path, busy_error: Exception) -> Iterator[Callable[[], None]]:
    """Lock `directory` without waiting, or raise `busy_error`.

    Yields:
        A function that raises `TrainingError` if the lock has been lost, as a bucket's can be.
    """
    if is_remote(directory):
        lease = _Lease(directory / _LOCK_FILE)
        with lease.hold(busy_error):
            yield lease.check_held
        return

    def raise_busy_error() -> None:
        raise busy_error

    with _hold_file_lock(directory / _LOCK_FILE, raise_busy_error):
        yield lambda: None


@contextmanager
def wait_for_lock(path: Path, wait_message: str) -> Iterator[None]:
    """Hold the local lock file `path`, logging `wait_message` if another process has it."""
    with _hold_file_lock(path, lambda: logger.info(wait_message)):
        yield


@contextmanager
def _hold_file_lock(path: Path, on_busy: Callable[[], None]) -> Iterator[None]:
    from filelock import FileLock, Timeout  # Slow to import, and `predict` does not need it.

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_busy()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class _Lease:
    """A lock in a bucket: an object that its holder creates and keeps rewriting.

    Each write is conditional on the object's generation, so only one of two racing writers wins.
    """

    def __init__(self, path: Any):
        self._path, self._holder_id = path, uuid.uuid4().hex

    @contextmanager
    def hold(self, busy_error: Exception) -> Iterator[None]:
        if not (self._try_acquire(_MISSING_GENERATION) or self._take_over_if_expired()):
            raise busy_error
        released = threading.Event()
        renewal_thread = threading.Thread(target=self._renew_until, args=[released], daemon=True)
        renewal_thread.start()
        try:
            yield
        finally:
            released.set()
            renewal_thread.join()
            with suppress(BucketError):  # The lease then expires, and the body's error is kept.
                if self._is_held():
                    self._path.unlink(missing_ok=True)

    def check_held(self) -> None:
        if not self._is_held():
            raise TrainingError(f"Another process has taken over the lock on {self._path.parent}.")

    def _try_acquire(self, generation: int) -> bool:
        try:
            self._write_token(generation)
        except FileExistsError:  # Also if the write succeeded, and was retried after a lost reply.
            return self._is_held()
        return True

    def _take_over_if_expired(self) -> bool:
        logger.info(f"Checking that no other process is using {self._path.parent}.")
        initial_generation = self._get_generation()
        for _ in range(_MAX_MISSED_RENEWALS):
            time.sleep(LEASE_RENEWAL_SECONDS)
            if (generation := self._get_generation()) == _MISSING_GENERATION:
                break
            if generation != initial_generation:
                return False
        return self._try_acquire(generation)

    def _renew_until(self, released: threading.Event) -> None:
        while not released.wait(LEASE_RENEWAL_SECONDS):
            with suppress(OSError):  # The next renewal may work, and `check_held` detects a loss.
                generation = self._get_generation()
                if self._is_held():
                    self._write_token(generation)

    def _is_held(self) -> bool:
        try:
            return self._path.read_text().startswith(self._holder_id)
        except FileNotFoundError:
            return False

    def _get_generation(self) -> int:
        try:
            return int(self._path.fs.info(self._path.path)["generation"])
        except FileNotFoundError:
            return _MISSING_GENERATION

    def _write_token(self, generation: int) -> None:
        """Raise `FileExistsError` unless the object has `generation`."""
        token = f"{self._holder_id} {time.time()}"  # Earlier releases detect a renewal by content.
        self._path.fs.pipe_file(self._path.path, token.encode(), if_generation_match=generation)
