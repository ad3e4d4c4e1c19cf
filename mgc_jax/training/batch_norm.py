"""Recomputing batch-norm statistics with the parameters fixed.

Running averages lag the parameters, and at high learning rates they describe them badly.
"""

import math

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from mgc_jax.data.blocks import Batches, Block, Loader, load_block
from mgc_jax.distributed import multihost, sharding
from mgc_jax.models.functional import FlatArrays, FunctionalModel, Variables
from mgc_jax.training.train_state import RngStream, TrainState, create_key_data

_SEGMENT_COUNT = 512


class BatchNormEstimator:
    """Averages the statistics of an epoch's first few batches, in one dispatch."""

    def __init__(self, model: FunctionalModel, seed: int, mesh: Mesh, loader: Loader):
        self._model, self._mesh, self._loader = model, mesh, loader
        self._key_data = sharding.replicate(create_key_data(seed, RngStream.BATCH_NORM), mesh)
        self._average_batch_stats = sharding.create_program(average_batch_stats, mesh, model)

    def recompute_batch_stats(self, state: TrainState, batches: Batches) -> TrainState:
        if not self._model.has_batch_stats:
            return state
        step_count = math.ceil(_SEGMENT_COUNT / batches.labels.shape[1])
        block = load_block(self._loader, batches.slice_steps(0, step_count))
        multihost.barrier("batch_norm")
        with jax.set_mesh(self._mesh):
            batch_stats = self._average_batch_stats(state.variables, block, self._key_data)
        batch_stats = state.variables.batch_stats | batch_stats
        return state._replace(variables=state.variables._replace(batch_stats=batch_stats))


def average_batch_stats(
    model: FunctionalModel, variables: Variables, block: Block, key_data: jax.Array
) -> FlatArrays:
    def compute_batch_stats(step: jax.Array) -> FlatArrays:
        segments, _ = block.gather_batch(step, model.segment_shape[0])
        return model.compute_batch_stats(variables, segments, jax.random.wrap_key_data(key_data))

    per_batch = jax.lax.map(compute_batch_stats, jnp.arange(len(block.labels)))
    return jax.tree.map(lambda statistic: statistic.mean(axis=0), per_batch)
