"""Reading a dataset's frames: whole tracks, or only the records that some segments cover."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.shards import (
    RECORD_FRAMES,
    count_records,
    decode_frames,
    open_shards,
    report_corruption,
)
from mgc_jax.features.segments import unpack_windows
from mgc_jax.storage.paths import is_remote


class ShardReader:
    """Reads the frames of `dataset`.

    From a bucket, `read_segments` makes one request per record. The other methods download whole
    shards concurrently, each once if the tracks are in ascending order.

    Attributes:
        record_offsets: the index of the first record of each `[variants, tracks]`.
    """

    def __init__(self, dataset: Dataset):
        self._dataset, self.is_remote = dataset, is_remote(dataset)
        self._record_counts = count_records(dataset.variant_frame_counts)
        self.record_offsets = _compute_offsets(self._record_counts.T).T
        with report_corruption(dataset.path):
            self._records = open_shards(dataset.path, dataset.features)

    def iter_tracks(self, track_indices: Iterable[int], variant: int = 0) -> Iterator[np.ndarray]:
        """Yield the frames of each track, `[frames, feature_dim]`."""
        return self._iter_frames(self._get_track_range(variant, index) for index in track_indices)

    def load_tracks(self, selected_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Concatenate the selected `[variants, tracks]`. Return the frames, and each one's row."""
        lengths, features = (
            self._dataset.variant_frame_counts * selected_mask,
            self._dataset.features,
        )
        frame_offsets = _compute_offsets(lengths)
        frames = np.empty((lengths.sum(), features.feature_dim), features.dtype)
        keys = [(variant, index) for index, variant in np.argwhere(selected_mask.T)]  # As stored.
        tracks = self._iter_frames(self._get_track_range(*key) for key in keys)
        for key, track_frames in zip(keys, tracks, strict=True):
            frames[frame_offsets[key] :][: len(track_frames)] = track_frames
        return frames, frame_offsets

    def read_segments(self, windows: np.ndarray, segment_frames: int) -> np.ndarray:
        """Return what `gather_segments` would, for `windows` whose offsets are `record_offsets`."""
        records = map(self._records.read_range, _list_segment_ranges(windows, segment_frames))
        return self._decode_segments(records, windows, segment_frames)

    def iter_segment_batches(
        self, windows: np.ndarray, segment_frames: int, batch_size: int
    ) -> Iterator[np.ndarray]:
        """Yield the result of `read_segments` in batches, for `windows` in the tracks' order."""
        records = self._records.iter_ranges(_list_segment_ranges(windows, segment_frames))
        for start in range(0, len(windows), batch_size):
            batch_records = islice(records, batch_size)
            batch_windows = windows[start : start + batch_size]
            yield self._decode_segments(batch_records, batch_windows, segment_frames)

    def _get_track_range(self, variant: int, index: int) -> range:
        offset = self.record_offsets[variant, index]
        return range(offset, offset + self._record_counts[variant, index])

    def _iter_frames(self, ranges: Iterable[range]) -> Iterator[np.ndarray]:
        with report_corruption(self._dataset.path):
            for records in self._records.iter_ranges(ranges):
                yield decode_frames(records, self._dataset.features)

    def _decode_segments(
        self, segment_records: Iterator[list[bytes]], windows: np.ndarray, segment_frames: int
    ) -> np.ndarray:
        features, starts = self._dataset.features, unpack_windows(windows)[2].tolist()
        segments = np.empty((len(windows), segment_frames, features.feature_dim), features.dtype)
        with report_corruption(self._dataset.path):
            for segment, records, start in zip(segments, segment_records, starts, strict=True):
                frames = decode_frames(records, features)[start % RECORD_FRAMES :][:segment_frames]
                is_complete = len(frames) == segment_frames
                segment[:] = frames if is_complete else np.resize(frames, segment.shape)
        return segments


def _list_segment_ranges(windows: np.ndarray, segment_frames: int) -> list[range]:
    """Return the indices of the records that each window covers."""
    offsets, lengths, starts = unpack_windows(windows)
    stops = np.minimum(starts + segment_frames, lengths)
    first_indices, stop_indices = offsets + starts // RECORD_FRAMES, offsets + count_records(stops)
    return list(map(range, first_indices.tolist(), stop_indices.tolist()))


def _compute_offsets(sizes: np.ndarray) -> np.ndarray:
    """Return the exclusive cumulative sum of `sizes` in row-major order, in the same shape."""
    return sizes.cumsum().reshape(sizes.shape) - sizes
