"""Limits on a model's size, which are checked before any of its arrays is allocated.

They are far above real use, and `docs/usage.md` lists them.
"""

import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from mgc_jax.config.limits import check_limit
from mgc_jax.errors import UserError
from mgc_jax.models.registry import FitMethod, ModelSpec

MAX_PARAMETER_COUNT = 500_000_000
MAX_ACTIVATION_VALUES = 2**28  # In one array, per segment.
# Above every built-in config's. Checking activations takes a trace, which would delay `predict`.
MAX_UNTRACED_SEGMENT_VALUES = 2**17
_BYTES_PER_PARAMETER = 32  # Its value, gradient and two Adam moments, before and after a step.
_MAX_OPTION_VALUE, _MAX_OPTION_LENGTH = 65_536, 32
# Tracing a network takes time in proportion to its layers, and to the area of a window.
_MAX_NETWORK_OPTIONS = {
    "depth": 128,
    "depths": 64,
    "kernel": 31,
    "pools": 32,
    "recurrent_pool": 32,
    "size": 1024,
}


def check_options(spec: ModelSpec, options: Mapping[str, Any]) -> None:
    """Check the integers and list lengths in a built-in class's `model` section."""
    if not spec.is_builtin:
        return
    limits = _MAX_NETWORK_OPTIONS if spec.fit_method == FitMethod.GRADIENT else {}
    for name, option in options.items():
        values = option if isinstance(option, list | tuple) else [option]
        check_limit(f"The length of model.{name}", len(values), _MAX_OPTION_LENGTH)
        for value in values:
            if isinstance(value, int):
                check_limit(f"model.{name}", value, limits.get(name, _MAX_OPTION_VALUE))


def check_training_memory(description: str, parameter_count: int, activation_values: int) -> None:
    """Raise `UserError` if the host lacks the memory. XLA can hang when an allocation fails."""
    byte_count = _BYTES_PER_PARAMETER * parameter_count
    if jax.default_backend() == "cpu":
        byte_count += 4 * activation_values
    try:
        np.empty(byte_count, np.uint8)  # This reserves address space, and touches no page.
    except MemoryError as error:
        raise UserError(
            f"{description} needs about {byte_count / 1e9:,.1f} GB of memory, which is more than "
            "this process can allocate."
        ) from error


def count_max_array_values(jaxpr: Any) -> int:
    """Return the size of the largest array that `jaxpr` computes."""
    from jax.extend.core import subjaxprs  # Importing it would delay `predict`.

    outputs = (output.aval for equation in jaxpr.eqns for output in equation.outvars)
    sizes = [math.prod(getattr(output, "shape", ())) for output in outputs]
    return max([0, *sizes, *map(count_max_array_values, subjaxprs(jaxpr))])
