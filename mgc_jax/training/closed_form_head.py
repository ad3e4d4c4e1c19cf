"""Fitting the closed-form head of a model that is otherwise trained by gradient descent."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from mgc_jax.data.blocks import Block, Loader
from mgc_jax.distributed import multihost, sharding
from mgc_jax.models.functional import FunctionalModel, Variables
from mgc_jax.training.augmentation import equalize
from mgc_jax.training.train_state import RngStream, TrainState, create_key_data
from mgc_jax.training.trainer import Phase
from mgc_jax.utils.logging import logger

_PASS_COUNT = 5  # Over the training segments, each with different EQ.
_MAX_SEGMENTS = 2**15
_BLOCK_SEGMENTS = 256


class ClosedFormHeadFitter:
    def __init__(self, model: FunctionalModel, config: ConfigDict, mesh: Mesh, loader: Loader):
        self._model, self._config, self._mesh, self._loader = model, config, mesh, loader
        self._extract_features = sharding.create_program(
            extract_block_features, mesh, model, config.augment.eq
        )

    def fit_head(self, state: TrainState, phase: Phase) -> TrainState:
        """Return `state` with the head fitted to class-balanced batches of `phase`."""
        logger.info("Fitting the model's closed-form head.")
        batch_size = self._config.train.batch_size
        block_steps = math.ceil(_BLOCK_SEGMENTS / batch_size)
        step_count = min(_PASS_COUNT * phase.epoch_steps, _MAX_SEGMENTS / batch_size)
        batches = phase.sample_balanced_batches(math.ceil(step_count / block_steps) * block_steps)
        features: list[np.ndarray] = []
        for index, block in enumerate(self._loader.iter_blocks(batches, block_steps)):
            key_data = create_key_data(self._config.seed, RngStream.CLOSED_FORM + index)
            multihost.barrier("closed_form")
            with jax.set_mesh(self._mesh):
                features.extend(
                    np.asarray(self._extract_features(state.variables, block, key_data))
                )
        variables = self._model.fit_closed_form_head(
            jax.device_get(state.variables), np.concatenate(features), batches.labels.ravel()
        )
        return state._replace(variables=sharding.replicate(variables, self._mesh))


def extract_block_features(
    model: FunctionalModel,
    max_gain_db: float,
    variables: Variables,
    block: Block,
    key_data: jax.Array,
) -> jax.Array:
    """Return `[steps, batch, features]`. As `mgc_jax.models` promises, only EQ augments them."""

    def extract_batch(step: jax.Array) -> jax.Array:
        segments, _ = block.gather_batch(step, model.segment_shape[0])
        key = jax.random.fold_in(jax.random.wrap_key_data(key_data), step)
        return model.extract_fixed_features(variables, equalize(segments, key, max_gain_db))

    return jax.lax.map(extract_batch, jnp.arange(len(block.labels)))
