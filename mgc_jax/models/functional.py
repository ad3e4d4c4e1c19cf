"""A Flax model as pure functions of named arrays, which is how it is trained and stored."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from mgc_jax.config.limits import check_limit
from mgc_jax.errors import UserError
from mgc_jax.kernels import resolve_backend, use_backend
from mgc_jax.models import limits
from mgc_jax.models.registry import get_model_spec

FlatArrays = dict[str, jax.Array]  # By path, such as `blocks/0/conv/kernel`.


class Variables(NamedTuple):
    params: FlatArrays
    batch_stats: FlatArrays  # Every array that has no gradient.

    @property
    def parameter_count(self) -> int:
        return sum(array.size for array in self.params.values())


class ModelOutputs(NamedTuple):
    logits: Any  # [batch, num_classes]
    embeddings: Any = None  # [batch, embedding_size], if they were requested.


class FunctionalModel:
    """An architecture at a given size, split from its variables once.

    Its methods take segments of raw frames, `[batch, *segment_shape]`, and apply the front end's
    normalization. Instances for a built-in class are equal if their arguments are, and then share
    compiled programs.

    Args:
        model_config: the config's `model` section, with the class under `architecture`.
        segment_shape: `(frames, feature_dim)`.
        precision: `float32` or `bfloat16`.
        backend: a kernel backend's name, or `auto`.
    """

    def __init__(
        self,
        model_config: Mapping[str, Any],
        num_classes: int,
        segment_shape: tuple[int, int],
        precision: str,
        backend: str = "auto",
    ):
        self._options = dict(model_config)
        self.spec = get_model_spec(self._options.pop("architecture"))
        limits.check_options(self.spec, self._options)
        self.num_classes, self.segment_shape = num_classes, segment_shape
        self.precision, self.backend = precision, resolve_backend(backend)
        # A user's class may be patched or reloaded between runs, so it equals no other model.
        identity = self.spec.architecture if self.spec.is_builtin else object()
        self._definition = identity, repr(self._options), num_classes, segment_shape, precision
        self._normalize = self.spec.frontend.normalize
        model_input = jax.eval_shape(self._normalize, self._create_abstract_batch(1))
        self._input_shape = model_input.shape[1:]
        try:
            abstract_module = nnx.eval_shape(lambda: self._create_module(jax.random.key(0)))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise UserError(f"The config's model section cannot be built: {error}.") from error
        if nnx.state(abstract_module, nnx.RngState):
            raise UserError(
                f"{self.spec.architecture.__name__} holds RNG state. Build such layers without "
                "rngs=, and call them with the model's key: "
                "dropout(x, deterministic=key is None, rngs=key)."
            )
        self._graph, state = nnx.split(abstract_module)
        self._paths = {_format_path(path): path for path, _ in nnx.to_flat_state(state)}
        self.abstract_variables = _get_variables(abstract_module)
        self.parameter_count = self.abstract_variables.parameter_count
        check_limit(
            f"The parameter count of {self._describe()}",
            self.parameter_count,
            limits.MAX_PARAMETER_COUNT,
        )
        self.has_batch_stats = bool(nnx.state(abstract_module, nnx.BatchStat))
        if math.prod(segment_shape) > limits.MAX_UNTRACED_SEGMENT_VALUES:
            self._check_program(1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionalModel) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def with_backend(self, backend: str) -> Self:
        model = copy.copy(self)
        model.backend = resolve_backend(backend)
        return model

    def init(self, key: jax.Array) -> Variables:
        return _get_variables(self._create_module(key))

    def apply(
        self, variables: Variables, segments: jax.Array, key: jax.Array | None = None
    ) -> tuple[jax.Array, FlatArrays]:
        """Return float32 logits and the updated `batch_stats`. A `key` selects training mode."""
        with self._bind(variables) as module:
            logits = module(self._normalize(segments), key)
        return logits.astype(jnp.float32), _get_variables(module).batch_stats

    def apply_with_embeddings(self, variables: Variables, segments: jax.Array) -> ModelOutputs:
        """Return float32 logits and flattened embeddings, in inference mode."""
        if not self.spec.has_embeddings:
            raise UserError(
                f"{self.spec.architecture.__name__} gives no embeddings. It needs the methods "
                "embed(segments, key) and classify(embeddings)."
            )
        with self._bind(variables) as module:
            embeddings = module.embed(self._normalize(segments), None)
            outputs = module.classify(embeddings), embeddings.reshape(len(segments), -1)
        return ModelOutputs(*(output.astype(jnp.float32) for output in outputs))

    def compute_batch_stats(
        self, variables: Variables, segments: jax.Array, key: jax.Array
    ) -> FlatArrays:
        """Return the batch-norm statistics of `segments` alone, with no running average."""
        with self._bind(variables) as module:
            for _, submodule in nnx.iter_modules(module):
                if isinstance(submodule, nnx.BatchNorm):
                    submodule.momentum = 0.0
            module(self._normalize(segments), key)
        return _flatten_state(nnx.state(module, nnx.BatchStat))

    def extract_fixed_features(self, variables: Variables, segments: jax.Array) -> jax.Array:
        """Return the inputs of the closed-form head, `[batch, features]`."""
        with self._bind(variables) as module:
            return module.describe(self._normalize(segments))

    def fit_closed_form_head(
        self, variables: Variables, fixed_features: np.ndarray, labels: np.ndarray
    ) -> Variables:
        """Return `variables` with the closed-form head fitted on the host."""
        with self._bind(jax.tree.map(jnp.asarray, variables)) as module:
            module.solve(fixed_features, labels)
        return variables._replace(batch_stats=_get_variables(module).batch_stats)

    def fit_estimator(
        self, batches: Iterator[np.ndarray], labels: np.ndarray, seed: int
    ) -> Variables:
        """Return the variables of a classical model that is fitted to `batches` of segments."""
        module = self._create_module(jax.random.key(seed))
        module.fit(np.concatenate(list(map(jax.jit(self._normalize), batches))), labels, seed)
        return _get_variables(module)

    def compute_embedding_size(self) -> int:
        batch = self._create_abstract_batch(1)
        outputs = jax.eval_shape(self.apply_with_embeddings, self.abstract_variables, batch)
        return outputs.embeddings.shape[1]

    def validate(self, batch_size: int) -> None:
        """Raise `UserError`, before any work is done, if the model cannot train at `batch_size`."""
        activation_values = self._check_program(batch_size)
        description = f"Training {self._describe()} with train.batch_size={batch_size}"
        limits.check_training_memory(description, self.parameter_count, activation_values)

    def accepts_variables(self, variables: Variables) -> bool:
        """Return whether `variables` have this model's names and shapes."""
        expected = self.abstract_variables
        if self.spec.has_static_shapes:
            return jax.tree.map(np.shape, variables) == jax.tree.map(np.shape, expected)
        if list(map(set, variables)) != list(map(set, expected)):
            return False
        try:
            return self._trace(variables, 1).out_avals[0].shape == (1, self.num_classes)
        except (IndexError, TypeError, ValueError):
            return False

    def _check_program(self, batch_size: int) -> int:
        """Trace the model, check its output and activations, and return the largest one's size."""
        try:
            program = self._trace(self.abstract_variables, batch_size)
        except OverflowError as error:  # Dropout counts an array's values in 32 bits.
            raise UserError(
                f"At a batch size of {batch_size}, {self._describe()} has an activation over "
                f"the limit of {2**31 - 1:,} values per batch."
            ) from error
        except (ArithmeticError, TypeError, ValueError) as error:
            raise UserError(f"The config's model cannot run: {error}.") from error
        shape, expected_shape = program.out_avals[0].shape, (batch_size, self.num_classes)
        if shape != expected_shape:
            raise UserError(
                "The model must return logits of [batch, num_classes], "
                f"{expected_shape}, not {shape}."
            )
        activation_values = limits.count_max_array_values(program.jaxpr)
        check_limit(
            f"The values per segment in the largest activation of {self._describe()}",
            activation_values // batch_size,
            limits.MAX_ACTIVATION_VALUES,
        )
        return activation_values

    def _get_key(self) -> tuple[Any, ...]:
        return *self._definition, self.backend

    def _create_module(self, key: jax.Array) -> Any:
        arguments = {"dtype": jnp.dtype(self.precision), "rngs": nnx.Rngs(key)}
        with jax.enable_x64(False):  # Variables are float32, whatever the caller has enabled.
            return self.spec.architecture(
                self.num_classes, self._input_shape, **arguments, **self._options
            )

    def _create_abstract_batch(self, batch_size: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((batch_size, *self.segment_shape), jnp.float32)

    def _describe(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self._options.items())
        name = self.spec.architecture.__name__
        return f"{name}({options}) on segments of shape {self.segment_shape}"

    def _trace(self, variables: Variables, batch_size: int) -> Any:
        """Return the closed jaxpr of `apply` in training mode."""
        batch = self._create_abstract_batch(batch_size)
        return jax.make_jaxpr(self.apply)(variables, batch, jax.random.key(0))

    @contextmanager
    def _bind(self, variables: Variables) -> Iterator[Any]:
        """Yield the Flax module that holds `variables`, with this model's backend in effect."""
        arrays = variables.params | variables.batch_stats
        flat_state = {self._paths[name]: array for name, array in arrays.items()}
        with use_backend(self.backend):
            yield nnx.merge(self._graph, nnx.traversals.unflatten_mapping(flat_state))


def _format_path(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _flatten_state(state: nnx.State) -> FlatArrays:
    return {_format_path(path): leaf.get_value() for path, leaf in nnx.to_flat_state(state)}


def _get_variables(module: nnx.Module) -> Variables:
    return Variables(*map(_flatten_state, nnx.state(module, nnx.Param, ...)))
