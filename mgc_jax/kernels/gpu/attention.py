"""Attention that stores its scores in the compute dtype, and copies little between layouts."""

import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from mgc_jax.kernels.dropout import apply_keep_mask, create_keep_mask
from mgc_jax.kernels.gpu.matmul import linear
from mgc_jax.kernels.params import AffineParams

# Up to this many values in the queries, one product for queries, keys and values is worth splitting
# its result. Beyond it, that copy and its gradient's take longer than the launches that they save.
MAX_FUSED_PROJECTION_SIZE = 2**22

_BIT_VALUES = (1 << np.arange(8, dtype=np.uint8))[:, None]

type _Arrays = tuple[jax.Array, ...]  # Queries, keys and values: [batch, tokens, heads, head_size].
type _Residuals = tuple[_Arrays, jax.Array, jax.Array, jax.Array | None]


def self_attention(
    x: jax.Array,
    projections: Sequence[AffineParams],
    *,
    head_count: int,
    dropout_rate: float,
    key: jax.Array | None,
    dtype: DTypeLike,
) -> jax.Array:
    batch, token_count, _ = x.shape
    query_params, key_params, value_params = projections
    # The keys' bias shifts all scores of a query alike, so its gradient is zero.
    key_params = key_params._replace(bias=jax.lax.stop_gradient(key_params.bias))
    qkv = _project(x, (query_params, key_params, value_params), head_count, dtype)
    keep_mask = create_keep_mask((batch, head_count, token_count, token_count), dropout_rate, key)
    y = _attend(qkv, None if keep_mask is None else _pack_bits(keep_mask), dropout_rate)
    return jax.lax.optimization_barrier(y.reshape(batch, token_count, -1))


def _project(
    x: jax.Array, projections: Sequence[AffineParams], head_count: int, dtype: DTypeLike
) -> _Arrays:
    if x[..., 0].size * len(projections[0].bias) <= MAX_FUSED_PROJECTION_SIZE:
        fused = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=-1), *projections)
        return jnp.unstack(linear(x, fused, dtype).reshape(*x.shape[:2], 3, head_count, -1), axis=2)
    # The barriers have the products of both passes write this layout, with no transpose after.
    outputs = (jax.lax.optimization_barrier(linear(x, params, dtype)) for params in projections)
    return tuple(y.reshape(*x.shape[:2], head_count, -1) for y in outputs)


def _pack_bits(mask: jax.Array) -> jax.Array:
    """Pack up to 8 rows into a row of bytes. Storing them keeps the RNG out of the softmax."""
    *batch_shape, row_count, column_count = mask.shape
    bits = mask.reshape(*batch_shape, -1, math.gcd(row_count, 8), column_count)
    packed = jnp.where(bits, _BIT_VALUES[: bits.shape[-2]], 0).sum(-2, np.uint8, keepdims=True)
    return jax.lax.optimization_barrier(packed)


@partial(jax.custom_vjp, nondiff_argnums=[2])
def _attend(qkv: _Arrays, packed_mask: jax.Array | None, dropout_rate: float) -> jax.Array:
    return _attend_fwd(qkv, packed_mask, dropout_rate)[0]


def _compute_weights(
    scores: jax.Array, packed_mask: jax.Array | None, dropout_rate: float, head_size: int
) -> jax.Array:
    if packed_mask is None:
        return jax.nn.softmax(scores.astype(jnp.float32) * head_size**-0.5).astype(scores.dtype)
    grouped = scores.reshape(*packed_mask.shape[:3], -1, scores.shape[-1])
    weights = jax.nn.softmax(grouped.astype(jnp.float32) * head_size**-0.5)
    keep_mask = (packed_mask & _BIT_VALUES[: grouped.shape[-2]]) != 0
    weights = apply_keep_mask(weights, keep_mask, dropout_rate)
    return weights.astype(scores.dtype).reshape(scores.shape)


def _apply_attention_weights(subscripts: str, weights: jax.Array, x: jax.Array) -> jax.Array:
    """Keep `weights` on the left. Autodiff's order would transpose each gradient separately."""
    return jnp.einsum(subscripts, weights, x).swapaxes(1, 2)


def _attend_fwd(
    qkv: _Arrays, packed_mask: jax.Array | None, dropout_rate: float
) -> tuple[jax.Array, _Residuals]:
    queries, keys, values = qkv
    scores = jnp.einsum("bqhd,bkhd->bhqk", queries, keys)
    weights = _compute_weights(scores, packed_mask, dropout_rate, queries.shape[-1])
    return _apply_attention_weights("bhqk,bkhd->bhqd", weights, values), (
        qkv,
        scores,
        weights,
        packed_mask,
    )


def _attend_bwd(dropout_rate: float, residuals: _Residuals, dy: jax.Array) -> tuple[_Arrays, None]:
    (queries, keys, values), scores, weights, packed_mask = residuals
    # The softmax is recomputed. Without the barrier, XLA would store its float32 result instead.
    scores = jax.lax.optimization_barrier(scores)
    _, transpose = jax.vjp(
        lambda scores: _compute_weights(scores, packed_mask, dropout_rate, queries.shape[-1]),
        scores,
    )
    (d_scores,) = transpose(jnp.einsum("bqhd,bkhd->bhqk", dy, values))
    d_queries = _apply_attention_weights("bhqk,bkhd->bhqd", d_scores, keys)
    d_keys = _apply_attention_weights("bhqk,bqhd->bhkd", d_scores, queries)
    d_values = _apply_attention_weights("bhqk,bqhd->bhkd", weights, dy)
    return (d_queries, d_keys, d_values), None


_attend.defvjp(_attend_fwd, _attend_bwd)
