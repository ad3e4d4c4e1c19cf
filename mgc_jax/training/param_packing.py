"""Packing a model's small parameters into one vector while the training loop runs.

An accelerator launches a kernel to update each array, and most arrays are biases and scales, whose
update takes less time than the launch. Packing changes no result as long as the optimizer treats
every element alike, as AdamW does.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from mgc_jax.models.functional import FlatArrays, FunctionalModel
from mgc_jax.training.train_state import TrainState

_MAX_PACKED_SIZE = 1024
_PACKED_NAME = "/packed"  # No parameter's name starts with a slash.


def pack_params(model: FunctionalModel, params: FlatArrays) -> FlatArrays:
    """Replace the small arrays of `params`, which are named and shaped like the model's."""
    shapes = _get_small_shapes(model)
    if not shapes:
        return params
    vector = jnp.concatenate([params[name].ravel() for name in shapes])
    return {name: params[name] for name in params if name not in shapes} | {_PACKED_NAME: vector}


def unpack_params(model: FunctionalModel, params: FlatArrays) -> FlatArrays:
    """Invert `pack_params`. If `params` is not packed, return it."""
    if _PACKED_NAME not in params:
        return params
    shapes, unpacked = _get_small_shapes(model), dict(params)
    parts = jax.lax.split(unpacked.pop(_PACKED_NAME), list(map(math.prod, shapes.values())))
    for (name, shape), part in zip(shapes.items(), parts, strict=True):
        unpacked[name] = part.reshape(shape)
    return unpacked


def _get_small_shapes(model: FunctionalModel) -> dict[str, tuple[int, ...]]:
    return {
        name: array.shape
        for name, array in model.abstract_variables.params.items()
        if array.size <= _MAX_PACKED_SIZE and array.dtype == jnp.float32
    }


def map_params(function: Callable[[FlatArrays], FlatArrays], state: TrainState) -> TrainState:
    """Apply `function` to the parameters, and to each of the optimizer's moments of them."""
    params = state.variables.params

    def is_params(node: Any) -> bool:
        return isinstance(node, dict) and node.keys() == params.keys()

    opt_state = jax.tree.map(
        lambda node: function(node) if is_params(node) else node, state.opt_state, is_leaf=is_params
    )
    return TrainState(state.variables._replace(params=function(params)), opt_state, state.step)
