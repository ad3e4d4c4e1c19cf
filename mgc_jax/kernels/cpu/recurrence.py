"""Recurrent layers with as few kernel invocations per time step as possible."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from mgc_jax.kernels.cells import LSTM, Carry, Cell
from mgc_jax.kernels.cpu.matmul import linear
from mgc_jax.kernels.params import RecurrentParams


def recurrent(
    cell: Cell, inputs: Sequence[jax.Array], layers: Sequence[RecurrentParams], dtype: DTypeLike
) -> list[jax.Array]:
    return [_run_layer(cell, x, params, dtype) for x, params in zip(inputs, layers, strict=True)]


def _run_layer(cell: Cell, x: jax.Array, params: RecurrentParams, dtype: DTypeLike) -> jax.Array:
    # The backward pass recomputes the gates: storing each takes a kernel, and those dominate.
    @partial(jax.checkpoint, prevent_cse=False, policy=jax.checkpoint_policies.dots_saveable)
    def step(carry: Carry, input_projection: jax.Array) -> tuple[Carry, None]:
        hidden_gates = cell.split_gates(carry[0] @ params.hidden_kernel)
        gates = cell.compute_gates(cell.split_gates(input_projection), hidden_gates)
        if cell is LSTM:  # XLA would fuse these three into one loop that it cannot vectorize.
            gates = *jax.lax.optimization_barrier(gates[:3]), gates[3]
        return cell.update(carry, gates), None

    projections = linear(x.swapaxes(0, 1), params.input_projection, dtype).astype(jnp.float32)
    carry, _ = jax.lax.scan(step, cell.create_carry(len(x), len(params.hidden_kernel)), projections)
    return carry[0].astype(x.dtype)
