"""PCRNN: a CNN and a bidirectional GRU process the spectrogram in parallel.

Ghosh et al. 2023, "A Study on Music Genre Classification using Machine Learning".
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import Dense, Gru, PooledConvs, max_pool, run_bidirectional
from mgc_jax.models.model import Model


class Pcrnn(Model):
    """A dense head on the concatenated outputs of the two branches.

    Args:
        channels: the output channels of each convolution.
        kernel: the length of each convolution, in frames.
        pools: the side of the square max-pool after each convolution.
        recurrent_pool: the `(frames, bands)` of the max-pool before the GRU.
        width: the hidden size of each direction of the GRU.
    """

    display_name = "PCRNN"

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        kernel: int,
        pools: Sequence[int],
        recurrent_pool: tuple[int, int],
        width: int,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        if len(channels) != len(pools) or min(pools, default=0) < 1:
            raise ValueError(
                f"pools must have a size of at least 1 for each of channels {channels}, not {pools}"
            )
        (frames, bands), stride = input_shape, math.prod(pools)
        min_frames = stride + (kernel - 1) * sum(math.prod(pools[:n]) for n in range(len(pools)))
        if frames < min_frames or bands < stride:
            raise ValueError(
                f"PCRNN needs {min_frames} frames of {stride} bands, not {frames} of {bands}: "
                "raise segment_seconds or features.bands, or lower model.pools"
            )
        self.recurrent_pool = recurrent_pool[0], recurrent_pool[1]
        self.convs = PooledConvs([1, *channels], (kernel, 1), pools, dtype=dtype, rngs=rngs)
        self.forwards = Gru(bands // recurrent_pool[1], width, dtype=dtype, rngs=rngs)
        self.backwards = Gru(bands // recurrent_pool[1], width, dtype=dtype, rngs=rngs)
        output_area = (1 + (frames - min_frames) // stride) * (bands // stride)
        self.head = Dense(
            output_area * channels[-1] + 2 * width, num_classes, dtype=dtype, rngs=rngs
        )

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        image = segments[..., None]
        x = self.convs(image)
        steps = max_pool(image, self.recurrent_pool)[..., 0]
        last_outputs = run_bidirectional(self.forwards, self.backwards, steps)
        return jnp.concatenate([x.reshape(len(x), -1), *last_outputs], axis=1)
