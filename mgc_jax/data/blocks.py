"""Batches as compiled programs take them: a block of consecutive steps at a time."""

import math
from collections.abc import Generator
from typing import Any, NamedTuple, Protocol, Self

import jax
import numpy as np
from jax.sharding import Mesh

from mgc_jax.distributed.sharding import constrain_to_batch_sharding, replicate
from mgc_jax.features.segments import gather_segments


class Batches(NamedTuple):
    """The examples of consecutive steps, as indices on the host."""

    windows: np.ndarray  # [steps, batch, 3]. See `features.segments`.
    labels: np.ndarray  # [steps, batch]

    def slice_steps(self, start: int, stop: int | None = None) -> Self:
        return type(self)(self.windows[start:stop], self.labels[start:stop])


class Block(NamedTuple):
    """The examples of consecutive steps, on the devices."""

    # All resident frames, [frames, features]. If `windows` is None, the block's own segments,
    # [steps, batch, segment_frames, features].
    frames: Any
    windows: Any
    labels: Any

    def gather_batch(self, step: jax.Array, segment_frames: int) -> tuple[jax.Array, jax.Array]:
        """Return the segments and labels of `step`. Each device gathers its own shard."""
        labels = constrain_to_batch_sharding(self.labels[step])
        if self.windows is None:
            return self.frames[step], labels
        windows = constrain_to_batch_sharding(self.windows[step])
        return gather_segments(self.frames, windows, segment_frames), labels


class Loader(Protocol):
    """Puts batches on the devices."""

    def get_max_block_steps(self, batch_size: int) -> float:
        """Return the most steps that a block should have, to bound its memory."""

    def iter_blocks(self, batches: Batches, block_steps: int) -> Generator[Block]:
        """Yield `batches` in blocks of `block_steps`. The last is padded by repeating its steps."""


class ResidentLoader:
    """Keeps all `frames` on every device, so that a block is only indices."""

    def __init__(self, frames: np.ndarray, mesh: Mesh):
        self._frames, self._mesh = replicate(frames, mesh), mesh

    def get_max_block_steps(self, batch_size: int) -> float:
        return math.inf

    def iter_blocks(self, batches: Batches, block_steps: int) -> Generator[Block]:
        for start in range(0, len(batches.labels), block_steps):
            indices = [pad_steps(array[start:], block_steps) for array in batches]
            yield Block(self._frames, *replicate(indices, self._mesh))


def load_block(loader: Loader, batches: Batches) -> Block:
    """Return all of `batches` as one block."""
    [block] = loader.iter_blocks(batches, len(batches.labels))
    return block


def pad_steps(array: np.ndarray, step_count: int) -> np.ndarray:
    """Return the first `step_count` rows of `array`, repeated if it has fewer."""
    array = array[:step_count]
    return array if len(array) == step_count else np.resize(array, (step_count, *array.shape[1:]))


def balance_block_steps(step_count: int, max_block_steps: float) -> int:
    """Return the block size that covers `step_count` in the fewest blocks, with least padding."""
    return math.ceil(step_count / max(1, math.ceil(step_count / max_block_steps)))
