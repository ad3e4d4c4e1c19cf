"""Convolutional layers, over images `[batch, height, width, channels]`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.kernels import ops
from mgc_jax.kernels.params import AffineParams, ConvBlockParams, Moments, Size
from mgc_jax.models.layers.linear import kernel_init
from mgc_jax.models.layers.normalization import batch_norm


class Conv(nnx.Module):
    """A convolution from `inputs` to `outputs` channels, with a kernel of `size`.

    Args:
        padded: whether to pad each side of the image with half a kernel of zeros.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: Size,
        *,
        stride: int = 1,
        padded: bool = True,
        bias: bool = True,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        self.stride, self.dtype = stride, dtype
        rows, columns = (side // 2 * padded for side in size)
        self.padding = (rows, rows), (columns, columns)
        self.kernel = nnx.Param(kernel_init(rngs.params(), (*size, inputs, outputs)))
        self.bias = nnx.Param(jnp.zeros(outputs)) if bias else None

    def __call__(self, x: jax.Array, pool: Size = (1, 1)) -> jax.Array:
        """Convolve `x`, then max-pool it with windows of `pool`."""
        return ops.conv2d_max_pool(
            x,
            self.kernel[...],
            None if self.bias is None else self.bias[...],
            stride=self.stride,
            padding=self.padding,
            pool_size=(pool[0], pool[1]),
            dtype=self.dtype,
        )


class PooledConvs(nnx.List):
    """Unpadded convolutions through the channel counts `widths`, each with a max-pool and a ReLU.

    Args:
        pools: the side of each convolution's square pool.
    """

    def __init__(
        self,
        widths: Sequence[int],
        size: Size,
        pools: Sequence[int],
        *,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        super().__init__(
            Conv(in_features, out_features, size, padded=False, dtype=dtype, rngs=rngs)
            for in_features, out_features in pairwise(widths)
        )
        self.pool_sizes, self.dtype = tuple((side, side) for side in pools), dtype

    def __call__(self, images: jax.Array) -> jax.Array:
        layers = [AffineParams(conv.kernel[...], conv.bias[...]) for conv in self]
        return ops.conv_pool_relu_stack(images, layers, self.pool_sizes, self.dtype)


class ConvBlock(nnx.Module):
    """A 3×3 convolution, batch norm, a ReLU and a 2×2 max-pool.

    Maps `[batch, height, width, inputs]` to `[batch, height // 2, width // 2, outputs]`. With
    `norm=False`, the convolution has a bias instead of batch norm.
    """

    def __init__(
        self, inputs: int, outputs: int, *, norm: bool = True, dtype: DTypeLike, rngs: nnx.Rngs
    ):
        self.dtype = dtype
        # Flax types these modules' parameters as optional. Which ones exist follows from `norm`.
        self.conv: Any = nnx.Conv(
            inputs, outputs, (3, 3), use_bias=not norm, kernel_init=kernel_init, rngs=rngs
        )
        self.norm: Any = batch_norm(outputs, dtype=dtype, rngs=rngs) if norm else None

    def __call__(self, x: jax.Array, *, training: bool) -> jax.Array:
        return _apply_blocks([self], x, training)

    def get_params(self) -> ConvBlockParams:
        kernel, norm = self.conv.kernel[...], self.norm
        if norm is None:
            return ConvBlockParams(kernel, jnp.ones(kernel.shape[-1]), self.conv.bias[...], None, 0)
        running_moments = Moments(norm.mean[...], norm.var[...])
        return ConvBlockParams(
            kernel, norm.scale[...], norm.bias[...], running_moments, norm.epsilon
        )

    def update_running_moments(self, batch_moments: Moments) -> None:
        norm = self.norm
        for running, batch in zip((norm.mean, norm.var), batch_moments, strict=True):
            running[...] += (1 - norm.momentum) * (jax.lax.stop_gradient(batch) - running[...])


class ConvStack(nnx.List):
    """A `ConvBlock` for each of `channels`, from `[batch, frames, bands]` to `[batch, *shape]`."""

    def __init__(
        self,
        channels: Sequence[int],
        input_shape: tuple[int, int],
        *,
        norm: bool = True,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        if min(channels, default=0) < 1:
            raise ValueError(f"channels must be one or more widths of at least 1, not {channels}")
        super().__init__(
            ConvBlock(in_features, out_features, norm=norm, dtype=dtype, rngs=rngs)
            for in_features, out_features in pairwise([1, *channels])
        )
        self.shape = *(side >> len(channels) for side in input_shape), channels[-1]
        if 0 in self.shape:
            raise ValueError(
                f"channels {channels} need an input of at least {2 ** len(channels)} on each "
                f"axis, not {input_shape}"
            )

    def __call__(self, segments: jax.Array, key: jax.Array | None) -> jax.Array:
        return _apply_blocks(list(self), segments[..., None], training=key is not None)


def _apply_blocks(blocks: Sequence[ConvBlock], x: jax.Array, training: bool) -> jax.Array:
    y, block_moments = ops.conv_bn_relu_pool_stack(
        x, [block.get_params() for block in blocks], training=training, dtype=blocks[0].dtype
    )
    for block, moments in zip(blocks, block_moments, strict=True):
        if training and moments:
            block.update_running_moments(moments)
    return y
