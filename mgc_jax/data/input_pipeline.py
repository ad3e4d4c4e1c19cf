"""Loading a split's frames for training: resident on the devices, or streamed from the shards.

Both loaders take the same windows, so no result depends on which is used.
"""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh
from loky import cpu_count
from ml_collections import ConfigDict

from mgc_jax.config import get_segment_shape
from mgc_jax.data.blocks import Batches, Block, Loader, ResidentLoader, pad_steps
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.sampling import Examples, create_examples, select_training_variants
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.data.splits import Split
from mgc_jax.distributed import platform, sharding

MAX_BLOCK_BYTES = 2**25  # Of streamed segments, on each host.
_MAX_LOCAL_THREADS = 16
_REMOTE_THREADS = 64  # They mostly wait for the network.


class TrainingData(NamedTuple):
    """The training and validation examples, whose windows index into what `loader` reads."""

    loader: Loader
    train: Examples
    validation: Examples
    refit_mask: np.ndarray  # The validation examples that a refit also trains on.


def should_stream(config: ConfigDict, dataset: Dataset, split: Split) -> bool:
    """Resolve `train.feed`. `auto` streams frames that would take too much memory."""
    if config.train.feed != "auto":
        return config.train.feed == "streamed"
    selected_mask = select_training_variants(dataset, split, config.augment.waveform)
    total_bytes = (
        int(dataset.variant_frame_counts[selected_mask].sum()) * dataset.features.frame_bytes
    )
    return total_bytes > platform.get_max_resident_bytes()


def load_training_data(
    config: ConfigDict, dataset: Dataset, split: Split, mesh: Mesh, *, streamed: bool
) -> TrainingData:
    segment_frames, augmentations = get_segment_shape(config)[0], config.augment.waveform
    loader: Loader
    if streamed:
        loader = StreamingLoader(dataset, segment_frames, mesh)
        offsets = loader.reader.record_offsets
    else:
        frames, offsets = ShardReader(dataset).load_tracks(
            select_training_variants(dataset, split, augmentations)
        )
        loader = ResidentLoader(frames, mesh)
    train, validation = create_examples(dataset, split, segment_frames, augmentations, offsets)
    refit_mask = ~np.isin(split.segments["validation"][:, 0], split.refit_excluded_tracks)
    return TrainingData(loader, train, validation, refit_mask)


class StreamingLoader:
    """Reads segments from the shards. Each host reads only those for its own devices."""

    def __init__(self, dataset: Dataset, segment_frames: int, mesh: Mesh):
        self.reader, self._segment_frames, self._mesh = ShardReader(dataset), segment_frames, mesh
        self._segment_bytes = segment_frames * dataset.features.frame_bytes

    def get_max_block_steps(self, batch_size: int) -> float:
        local_batch_size = len(sharding.get_local_batch_indices(self._mesh, batch_size))
        return max(1, MAX_BLOCK_BYTES // (local_batch_size * self._segment_bytes))

    def iter_blocks(self, batches: Batches, block_steps: int) -> Generator[Block]:
        local_indices = sharding.get_local_batch_indices(self._mesh, batches.labels.shape[1])
        windows = batches.windows[:, local_indices]
        with closing(
            prefetch_segments(self.reader, windows, self._segment_frames, block_steps)
        ) as blocks:
            for index, segments in enumerate(blocks):
                labels = pad_steps(batches.labels[index * block_steps :], block_steps)
                yield Block(
                    sharding.shard_local_batches(pad_steps(segments, block_steps), self._mesh),
                    None,
                    sharding.replicate(labels, self._mesh),
                )


def prefetch_segments(
    reader: ShardReader, windows: np.ndarray, segment_frames: int, block_steps: int
) -> Generator[np.ndarray]:
    """Yield the segments of `windows`, `[steps, batch, 3]`, which Grain prefetches in threads.

    Each item is `[block_steps, batch, segment_frames, features]`. The last may have fewer steps.
    """
    if not len(windows):
        return
    import grain

    thread_count = _REMOTE_THREADS if reader.is_remote else min(cpu_count(), _MAX_LOCAL_THREADS)
    options = grain.ReadOptions(thread_count, prefetch_buffer_size=max(block_steps, thread_count))
    read_batch = partial(reader.read_segments, segment_frames=segment_frames)
    steps = grain.MapDataset.source(windows).map(read_batch)
    with closing(iter(steps.to_iter_dataset(options).batch(block_steps))) as blocks:
        yield from blocks
