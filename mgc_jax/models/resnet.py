"""ResNet, with basic blocks.

He et al. 2016, "Deep Residual Learning for Image Recognition", as a comparison in Chen et al. 2024.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers import Conv, Dense, batch_norm, overlapping_max_pool
from mgc_jax.models.model import Model

_INPUT_CHANNELS = 3  # Chen et al.'s parameter counts are those of a network for RGB images.


class ConvNorm(nnx.Module):
    """A padded square convolution with no bias, and batch norm."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        kernel_size: int,
        stride: int,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        size = kernel_size, kernel_size
        self.conv = Conv(
            in_features, out_features, size, stride=stride, bias=False, dtype=dtype, rngs=rngs
        )
        self.norm = batch_norm(out_features, dtype=dtype, rngs=rngs)

    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        return self.norm(self.conv(x), use_running_average=not training)


class Block(nnx.Module):
    """Two 3×3 convolutions and a shortcut, which is a projection if `stride` is above 1."""

    def __init__(
        self, in_features: int, out_features: int, stride: int, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        self.first = ConvNorm(in_features, out_features, 3, stride, dtype, rngs)
        self.second = ConvNorm(out_features, out_features, 3, 1, dtype, rngs)
        self.shortcut = (
            ConvNorm(in_features, out_features, 1, stride, dtype, rngs) if stride > 1 else None
        )

    def __call__(self, x: jax.Array, training: bool) -> jax.Array:
        y = self.second(nnx.relu(self.first(x, training)), training)
        return nnx.relu(y + (self.shortcut(x, training) if self.shortcut else x))


class ResNet(Model):
    """A 7×7 stem, stages of residual blocks, global average pooling, and a dense head.

    Args:
        channels: the output channels of each stage. Each stage after the first has a stride of 2.
        depths: the number of blocks in each stage.
    """

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int, int],
        *,
        channels: Sequence[int],
        depths: Sequence[int],
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        if len(channels) != len(depths) or min(depths, default=0) < 1:
            raise ValueError(
                f"depths must be at least 1 for each of channels {channels}, not {depths}"
            )
        width = channels[0]
        self.stem = ConvNorm(_INPUT_CHANNELS, width, 7, 2, dtype, rngs)
        self.blocks = nnx.List[Block]()
        for stage, (out_features, depth) in enumerate(zip(channels, depths, strict=True)):
            for stride in [2 if stage else 1] + [1] * (depth - 1):
                self.blocks.append(Block(width, out_features, stride, dtype, rngs))
                width = out_features
        self.head = Dense(width, num_classes, dtype=dtype, rngs=rngs)

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        images = jnp.repeat(segments[..., None], _INPUT_CHANNELS, axis=-1)
        x = nnx.relu(overlapping_max_pool(self.stem(images, key is not None)))
        for block in self.blocks:
            x = block(x, key is not None)
        return x.mean(axis=(1, 2))
