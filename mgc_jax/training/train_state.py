"""What a config starts training with: its model, optimizer, state and PRNG keys."""

from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict, FrozenConfigDict

from mgc_jax.config import get_feature_config, get_segment_shape
from mgc_jax.distributed.platform import get_default_precision
from mgc_jax.models.functional import FunctionalModel, Variables


class TrainState(NamedTuple):
    """`checkpointing` maps these fields to their stored keys."""

    variables: Variables
    opt_state: Any
    step: jax.Array


class RngStream(IntEnum):
    INIT = 0
    TRAIN = 1
    BATCH_NORM = 2
    CLOSED_FORM = 3  # Takes one stream for each block, counting up from here.


def resolve_precision(config: ConfigDict, device: Any = None) -> str:
    """Return `train.precision`, with `auto` resolved for `device`, by default the first."""
    if config.train.precision != "auto":
        return config.train.precision
    if not get_feature_config(config).frontend.is_spectrogram:
        return "float32"
    return get_default_precision(device or jax.devices()[0])


def create_model(
    config: ConfigDict, num_classes: int, precision: str | None = None
) -> FunctionalModel:
    """Return the model that `config` trains. `precision` overrides the config's."""
    precision = precision or resolve_precision(config)
    return FunctionalModel(
        config.model, num_classes, get_segment_shape(config), precision, config.train.backend
    )


def freeze_step_config(config: ConfigDict) -> FrozenConfigDict:
    """Return the settings that are compiled into the training step, as a hashable config."""
    train = {key: config.train[key] for key in ("learning_rate", "weight_decay", "label_smoothing")}
    return FrozenConfigDict(
        {"train": train, "augment": config.augment, "features": config.features}
    )


def create_key_data(seed: int, stream: int) -> np.ndarray:
    """Return a key's raw data. It is an argument of programs, so a new seed compiles nothing."""
    return np.asarray(jax.random.fold_in(jax.random.PRNGKey(seed), int(stream)))


def create_optimizer(train_config: ConfigDict) -> optax.GradientTransformation:
    """The schedule scales its updates from outside, so it adds nothing to the stored state."""
    return optax.adamw(train_config.learning_rate, weight_decay=train_config.weight_decay)


@partial(jax.jit, static_argnums=[0, 1])
def initialize_state(
    model: FunctionalModel, config: FrozenConfigDict, key_data: jax.Array
) -> TrainState:
    variables = model.init(jax.random.wrap_key_data(key_data))
    opt_state = create_optimizer(config.train).init(variables.params)
    return TrainState(variables, opt_state, jnp.int32(0))


def create_train_state(model: FunctionalModel, config: ConfigDict) -> TrainState:
    """Return the initial state for `config.seed`, in this host's memory."""
    key_data = create_key_data(config.seed, RngStream.INIT)
    return jax.device_get(initialize_state(model, freeze_step_config(config), key_data))
