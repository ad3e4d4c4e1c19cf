"""3×3 convolution with a fraction of the multiplications.

Lavin and Gray 2016, "Fast Algorithms for Convolutional Neural Networks". A patch d of the input
and the kernel g give a tile of the output:

    y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A

Summed over input channels, the products are matrix products, and so are both gradients. In
float32, 36 products give a 4×4 tile. That magnifies rounding too much for bfloat16, where 16 give
a 2×2 tile. The transforms are in float32 either way.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from mgc_jax.kernels.cpu.matmul import contract
from mgc_jax.kernels.cpu.tiling import Tiles
from mgc_jax.kernels.windows import pad_images


class _Transforms(NamedTuple):
    bt: np.ndarray
    g: np.ndarray
    at: np.ndarray


_F2X2 = _Transforms(
    np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
    np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
    np.array([[1, 1, 1, 0], [0, 1, -1, -1]]),
)
_F4X4 = _Transforms(
    np.array(
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ]
    ),
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
    np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]),
)


def _get_transforms(dtype: DTypeLike) -> _Transforms:
    return _F4X4 if dtype == jnp.float32 else _F2X2


def _get_tile_side(dtype: DTypeLike) -> int:
    return len(_get_transforms(dtype).at)


def transform_kernel(kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    """Return G g Gᵀ in float32, `[products, in_features, out_features]`."""
    g = _get_transforms(dtype).g
    transform = np.kron(g, g).astype(np.float32)
    return jnp.matmul(transform, kernel.reshape(9, -1)).reshape(-1, *kernel.shape[2:])


@jax.custom_vjp
def convolve(x: jax.Array, kernel: jax.Array) -> Tiles:
    """Convolve with zero padding. The result is float32, and is padded to whole tiles.

    Args:
        x: `[batch, height, width, in_features]`, in the dtype to multiply in.
        kernel: from `transform_kernel`.
    """
    return _convolve(x, kernel, lambda arrays: arrays)


def _convolve(x: jax.Array, kernel: jax.Array, materialize: Callable[[Any], Any]) -> Tiles:
    at, patches = _get_transforms(x.dtype).at, _transform_input(x)
    products = contract(_to_matrices(patches), kernel, (2, 1)).reshape(*patches.shape[:-1], -1)
    columns = _combine_linear(at, [products[:, j] for j in range(len(products))])
    columns = materialize(columns) if len(at) > 2 else columns  # Small tiles take one pass.
    return materialize(
        [list(row) for row in zip(*(_combine_linear(at, list(c)) for c in columns), strict=True)]
    )


def _convolve_fwd(x: jax.Array, kernel: jax.Array) -> tuple[Tiles, tuple[jax.Array, jax.Array]]:
    """Materialize the result. XLA would otherwise recompute it for each of its consumers."""
    return _convolve(x, kernel, jax.lax.optimization_barrier), (x, kernel)


def _convolve_bwd(residuals: tuple[jax.Array, jax.Array], dy: Tiles) -> tuple[jax.Array, jax.Array]:
    # Written out because autodiff turns each slice into a full-size pad and add.
    x, kernel = residuals
    bt, _, at = _get_transforms(x.dtype)
    products = _to_matrices(_transform_tiles(at.T, jax.lax.optimization_barrier(dy), x.dtype))
    patches = contract(products, kernel, (2, 2)).reshape(len(bt), len(bt), *dy[0][0].shape[:3], -1)
    dx = _overlap_add(bt, _overlap_add(bt, patches, axis=2), axis=3)
    dx = dx.reshape(len(x), dx.shape[1] * len(at), -1, x.shape[-1])[:, : x.shape[1], : x.shape[2]]
    d_kernel = contract(_to_matrices(_transform_input(x)), products, (1, 1))
    return jax.lax.optimization_barrier(dx).astype(x.dtype), d_kernel


convolve.defvjp(_convolve_fwd, _convolve_bwd)


def _transform_input(x: jax.Array) -> jax.Array:
    """Return Bᵀ d B for every patch, `[side, side, batch, tile_rows, tile_columns, channels]`."""
    (batch, height, width, channels), dtype = x.shape, x.dtype
    bt, side = _get_transforms(dtype).bt, _get_tile_side(dtype)
    tile_rows, tile_columns = -(-height // side), -(-width // side)
    padding = (1, side * (tile_rows + 1) - height - 1), (1, side * (tile_columns + 1) - width - 1)
    x = jax.lax.optimization_barrier(pad_images(x, padding))
    x = x.reshape(batch, tile_rows + 1, side, tile_columns + 1, side, channels)
    positions = [divmod(position, side) for position in range(side + 2)]
    patches = [
        [
            x[:, a : a + tile_rows, i, b : b + tile_columns, j].astype(jnp.float32)
            for b, j in positions
        ]
        for a, i in positions
    ]
    return _transform_tiles(bt, patches, dtype)


def _transform_tiles(matrix: np.ndarray, tiles: Tiles, dtype: DTypeLike) -> jax.Array:
    """Return `matrix @ tile @ matrix.T` for every tile, with positions on the first two axes."""
    rows = [_combine_linear(matrix, row) for row in tiles]
    if dtype == jnp.float32:  # Two passes. XLA would not vectorize such a stack in bfloat16.
        return jnp.stack(_combine_linear(matrix, list(map(jnp.stack, rows))))
    columns = [_combine_linear(matrix, list(column)) for column in zip(*rows, strict=True)]
    positions = jnp.stack(
        [position.astype(dtype) for row in zip(*columns, strict=True) for position in row]
    )
    return positions.reshape(len(matrix), len(matrix), *positions.shape[1:])


def _to_matrices(patches: jax.Array) -> jax.Array:
    """Return `[products, tiles, channels]`. With more axes, XLA copies a product's operands."""
    return patches.reshape(len(patches) ** 2, -1, patches.shape[-1])


def _combine_linear(matrix: np.ndarray, parts: list[jax.Array]) -> list[jax.Array]:
    """Return `matrix @ parts` as sums of scaled arrays, skipping the zeros of `matrix`."""
    return [
        reduce(jnp.add, [float(weight) * p for weight, p in zip(row, parts, strict=True) if weight])
        for row in matrix
    ]


def _overlap_add(bt: np.ndarray, patches: jax.Array, axis: int) -> jax.Array:
    """Transpose one pass of `_transform_input`; `axis` of `patches[0]` counts the tiles."""

    def shift(part: jax.Array, offset: int) -> jax.Array:
        padding = [(offset, -offset, 0) if a == axis else (0, 0, 0) for a in range(part.ndim)]
        return jax.lax.pad(part, jnp.zeros((), part.dtype), padding)

    before, first, *middle, last, after = _combine_linear(bt.T, list(patches))
    return jnp.stack([first + shift(after, 1), *middle, last + shift(before, -1)], axis + 1)
