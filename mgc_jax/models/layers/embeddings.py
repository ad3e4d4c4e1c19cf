"""Patch embedding, positional encodings and pooling, for tokens `[batch, count, width]`."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.layers.linear import Dense


class PatchEmbedding(nnx.Module):
    """Projects each complete `side` × `side` patch of `[batch, frames, bands]` to a token."""

    def __init__(self, side: int, width: int, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.side = side
        self.project = Dense(side * side, width, dtype=dtype, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        side = self.side
        rows, columns = x.shape[1] // side, x.shape[2] // side
        x = x[:, : rows * side, : columns * side].reshape(len(x), rows, side, columns, side)
        return self.project(x.swapaxes(2, 3).reshape(len(x), rows * columns, -1))


def sinusoidal_positions(count: int, width: int) -> np.ndarray:
    """Return `[count, width]`: sines in even columns, cosines in odd (Vaswani et al. 2017)."""
    column = np.arange(width)
    angles = np.arange(count)[:, None] / 10_000 ** (column // 2 * 2 / width)
    return np.where(column % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


class LearnedPositions(nnx.Module):
    """Adds a learned vector of `width` features to each of `count` tokens."""

    def __init__(self, count: int, width: int, *, rngs: nnx.Rngs):
        self.table = nnx.Param(nnx.initializers.normal(0.02)(rngs.params(), (count, width)))

    def __call__(self, tokens: jax.Array) -> jax.Array:
        return tokens + self.table[...].astype(tokens.dtype)


class AttentionPool(nnx.Module):
    """Averages tokens to `[batch, width]` by a softmax of learned scores (Hassani et al. 2021)."""

    def __init__(self, width: int, *, dtype: DTypeLike, rngs: nnx.Rngs):
        self.score = Dense(width, 1, dtype=dtype, rngs=rngs)

    def __call__(self, tokens: jax.Array) -> jax.Array:
        weights = nnx.softmax(self.score(tokens).astype(jnp.float32), axis=1)
        return (weights * tokens).sum(axis=1).astype(tokens.dtype)
