"""A track's frames: in memory or, for a long track, on disk, so that memory use is bounded."""

import os
import uuid
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from mgc_jax.storage.atomic import atomic_write

MAX_IN_MEMORY_FRAMES = 2**14  # Six minutes, and 4 MB, with the default features.


class DiskFrames:
    """A read-only `[frames, feature_dim]` array in a file. It supports slices of rows."""

    def __init__(self, path: Path, shape: tuple[int, int], dtype: np.dtype):
        self._path, self.shape, self.dtype = path, shape, dtype
        self._descriptor: int | None = None

    def open_and_unlink(self) -> None:
        """Call once, in the reading process. The file then lives as long as this object."""
        self._descriptor = os.open(self._path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._path.unlink()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        row_bytes = self.dtype.itemsize * self.shape[1]
        size, offset = max(0, stop - start) * row_bytes, start * row_bytes
        if self._descriptor is None:  # In the process that wrote it.
            content = np.fromfile(self._path, np.uint8, size, offset=offset).tobytes()
        else:
            content = os.pread(self._descriptor, size, offset)
        return np.frombuffer(content, self.dtype).reshape(-1, self.shape[1])


type Frames = np.ndarray | DiskFrames


def concatenate_chunks(
    chunks: Iterable[np.ndarray], dtype: np.dtype, spill_directory: Path | None
) -> Frames:
    """Join `chunks` as `dtype`. Many frames go to a file in `spill_directory`, if it is given."""
    remaining_chunks = (chunk.astype(dtype) for chunk in chunks)
    buffered_chunks, frame_count = [], 0
    for chunk in remaining_chunks:
        buffered_chunks.append(chunk)
        frame_count += len(chunk)
        if spill_directory and frame_count > MAX_IN_MEMORY_FRAMES:
            path = spill_directory / uuid.uuid4().hex
            with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
                file.writelines(map(np.ndarray.tobytes, chain(buffered_chunks, remaining_chunks)))
            return DiskFrames(path, (path.stat().st_size // chunk[0].nbytes, chunk.shape[1]), dtype)
    return np.concatenate(buffered_chunks)


def iter_chunks(
    frames: Frames, chunk_frames: int = MAX_IN_MEMORY_FRAMES
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the start index and the content of each consecutive chunk of `chunk_frames` frames."""
    for start in range(0, len(frames), chunk_frames):
        yield start, frames[start : start + chunk_frames]
