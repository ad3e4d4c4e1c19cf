"""Counting the arithmetic in a model's definition: its matrix products and convolutions."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, jaxprs_in_params

from mgc_jax.kernels import KernelBackend
from mgc_jax.models.functional import FlatArrays, FunctionalModel, Variables


def count_flops(model: FunctionalModel, batch_size: int) -> tuple[int, int]:
    """Return the FLOPs per segment in training and in inference. A multiply-add counts as two."""
    model = model.with_backend(KernelBackend.REFERENCE)
    segments = jax.ShapeDtypeStruct((batch_size, *model.segment_shape), jnp.float32)

    def sum_training_logits(
        params: FlatArrays, batch_stats: FlatArrays, segments: jax.Array
    ) -> jax.Array:
        return model.apply(Variables(params, batch_stats), segments, jax.random.key(0))[0].sum()

    def compute_logits(
        params: FlatArrays, batch_stats: FlatArrays, segments: jax.Array
    ) -> jax.Array:
        return model.apply(Variables(params, batch_stats), segments)[0]

    def count_per_segment(function: Callable[..., Any]) -> int:
        return (
            _count_jaxpr(jax.make_jaxpr(function)(*model.abstract_variables, segments).jaxpr)
            // batch_size
        )

    return count_per_segment(jax.grad(sum_training_logits)), count_per_segment(compute_logits)


def _count_jaxpr(jaxpr: Jaxpr) -> int:
    """XLA's own cost analysis counts a loop's body once, whatever its trip count."""
    return sum(map(_count_equation, jaxpr.eqns))


def _count_equation(equation: Any) -> int:
    params = equation.params
    match equation.primitive.name:
        case "dot_general":
            (contracted_axes, _), _ = params["dimension_numbers"]
            term_count = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted_axes)
            return 2 * equation.outvars[0].aval.size * term_count
        case "conv_general_dilated":
            kernel = equation.invars[1].aval
            term_count = kernel.size // kernel.shape[params["dimension_numbers"].rhs_spec[0]]
            flops = 2 * equation.outvars[0].aval.size * term_count
            return flops // math.prod(params["lhs_dilation"])
        case name:
            trip_count = params["length"] if name == "scan" else 1
            return trip_count * sum(map(_count_jaxpr, jaxprs_in_params(params)))
