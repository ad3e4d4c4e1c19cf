"""Reading ArrayRecord files, on the local disk or in a bucket.

A corrupt file raises `RuntimeError`, and one that cannot be accessed raises `OSError`. ArrayRecord
raises `RuntimeError` for both, so a file is read again by other means to tell them apart.
"""

import resource
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from itertools import accumulate, groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from array_record.python.array_record_module import ArrayRecordReader

from mgc_jax.storage.errors import BucketError
from mgc_jax.storage.paths import is_remote
from mgc_jax.storage.transfer import copy_file

_MAX_CONCURRENT_DOWNLOADS = 8
_MAX_PREFETCH_BYTES = 2**30  # Of downloads that wait in temporary files.
_DESCRIPTOR_LIMIT = 2**14  # The soft limit is raised to this, or to the hard limit.
_DESCRIPTORS_PER_CONNECTION = 5  # Each takes three, which leaves two fifths for other uses.


class RecordFile:
    """An open file. One in a bucket is downloaded whole, and is deleted with this object."""

    def __init__(self, path: Path):
        self._path = path
        if is_remote(path):
            with TemporaryDirectory() as directory:
                copy_file(path, local_path := Path(directory, path.name))
                self._reader = _open_reader(local_path)
        else:
            with self._detect_access_error():
                self._reader = _open_reader(path)

    def read_records(self, indices: range) -> list[bytes]:
        with self._detect_access_error():
            return _read_records(self._reader, indices)

    @contextmanager
    def _detect_access_error(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            if not is_remote(self._path):
                with self._path.open("rb") as file:
                    while file.read(2**20):
                        pass
            raise


class ShardedRecords:
    """The records of `paths`, numbered consecutively. No requested range may span two files."""

    def __init__(self, paths: Sequence[Path], record_counts: Sequence[int], total_bytes: int):
        self._paths, self._offsets = paths, [0, *accumulate(record_counts)]
        self._is_remote, self._total_bytes = is_remote(paths[0]), total_bytes
        self._readers: list[Any] = [None] * len(paths)
        self._open_locks = [threading.Lock() for _ in paths]
        # A remote file keeps one connection open for each read that has ever run concurrently.
        connection_count = _reserve_connections() // len(paths) if self._is_remote else 0
        self._read_guards = [
            threading.Semaphore(max(1, connection_count)) if self._is_remote else nullcontext()
            for _ in paths
        ]
        self._error_lock = threading.Lock()
        self._error: Exception | None = None

    def read_range(self, indices: range) -> list[bytes]:
        """Return the records at `indices`, with one request each. Threads can call it at once."""
        file_index, indices = self._locate_range(indices)
        try:
            with self._read_guards[file_index]:
                return _read_records(self._get_reader(file_index), indices)
        except RuntimeError as error:
            with self._error_lock:  # Other threads reuse the result, as it costs a download.
                self._error = self._error or _find_cause(error, self._paths[file_index], indices)
            raise self._error from error

    def iter_ranges(self, ranges: Iterable[range]) -> Iterator[list[bytes]]:
        """Yield the records of ascending `ranges`. Remote files are prefetched whole."""
        if not self._is_remote:
            yield from map(self.read_range, ranges)
            return

        def download_file(job: tuple[int, list[range]]) -> Iterator[list[bytes]]:
            return map(RecordFile(self._paths[job[0]]).read_records, job[1])

        groups = groupby(map(self._locate_range, ranges), itemgetter(0))
        jobs = ((file_index, [indices for _, indices in group]) for file_index, group in groups)
        file_count = _MAX_PREFETCH_BYTES * len(self._paths) // max(1, self._total_bytes)
        thread_count = max(1, min(file_count, _MAX_CONCURRENT_DOWNLOADS))
        with ThreadPoolExecutor(thread_count) as executor:
            for results in executor.map(download_file, jobs, buffersize=thread_count):
                yield from results

    def _locate_range(self, indices: range) -> tuple[int, range]:
        """Return the index of the file that holds `indices`, and their range within it."""
        file_index = bisect_right(self._offsets, indices.start) - 1
        offset = self._offsets[file_index]
        return file_index, range(indices.start - offset, indices.stop - offset)

    def _get_reader(self, file_index: int) -> Any:
        with self._open_locks[file_index]:
            if self._readers[file_index] is None:
                self._readers[file_index] = _open_reader(self._paths[file_index])
            return self._readers[file_index]


def _open_reader(path: Path) -> Any:
    reader = ArrayRecordReader(str(path), "readahead_buffer_size:0", file_reader_buffer_size=2**15)
    if not reader.ok():
        reader.close()  # Raises the error.
    return reader


def _read_records(reader: Any, indices: range) -> list[bytes]:
    return [reader.read([index])[0] for index in indices]


def _find_cause(error: RuntimeError, path: Path, indices: range) -> Exception:
    """Return the exception to raise for the `error` that ArrayRecord reported at `indices`."""
    try:
        RecordFile(path).read_records(indices)
    except (OSError, RuntimeError) as cause:
        return cause
    if is_remote(path):
        return BucketError.from_cause(str(path), error)
    return OSError(f"{path} is intact, but a read failed ({error}).")


def _reserve_connections() -> int:
    """Raise the process's descriptor limit, and return how many connections fit within it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft_limit = max(soft_limit, min(hard_limit, _DESCRIPTOR_LIMIT))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    return soft_limit // _DESCRIPTORS_PER_CONNECTION
