"""What a model class declares about itself, and finding a built-in class by its stored name."""

import pkgutil
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from flax import nnx

from mgc_jax.errors import UserError
from mgc_jax.features.frontend import FrontEnd, get_frontend, get_frontend_name
from mgc_jax.models.classical import Classical

_BUILTIN_PREFIX = "mgc_jax.models."


class FitMethod(Enum):
    GRADIENT = auto()
    ESTIMATOR = auto()  # In one pass on the host, as by scikit-learn.


@dataclass(frozen=True)
class ModelSpec:
    """The optional parts of the contract in `mgc_jax.models`, as `architecture` implements them."""

    architecture: type
    frontend: FrontEnd
    fit_method: FitMethod
    has_static_shapes: bool  # Otherwise fitting determines the lengths of its arrays.
    has_closed_form_head: bool
    has_embeddings: bool

    @property
    def is_builtin(self) -> bool:
        return self.architecture.__module__.startswith(_BUILTIN_PREFIX)


def get_model_spec(architecture: type) -> ModelSpec:
    def has_methods(*names: str) -> bool:
        return all(hasattr(architecture, name) for name in names)

    is_classical = issubclass(architecture, Classical)
    return ModelSpec(
        architecture,
        frontend=get_frontend(get_frontend_name(architecture)),
        fit_method=FitMethod.ESTIMATOR if is_classical else FitMethod.GRADIENT,
        has_static_shapes=not is_classical,
        has_closed_form_head=has_methods("describe", "solve"),
        has_embeddings=has_methods("embed", "classify"),
    )


def resolve_builtin_architecture(qualified_name: str) -> type:
    """Return the model class of this package with `qualified_name`. Nothing else is imported."""
    architecture = None
    if qualified_name.startswith(_BUILTIN_PREFIX):
        with suppress(ImportError, AttributeError, ValueError):
            architecture = pkgutil.resolve_name(qualified_name)
    if not (isinstance(architecture, type) and issubclass(architecture, nnx.Module)):
        raise UserError(
            f"The model's architecture, {qualified_name}, is not part of mgc_jax. Supply the "
            "class: add --config with its config, or in Python pass architecture=."
        )
    return architecture


def get_display_name(architecture: type) -> str:
    """Return the class's own `display_name`, such as "CNN-TE", or else its name."""
    return vars(architecture).get("display_name", architecture.__name__)
