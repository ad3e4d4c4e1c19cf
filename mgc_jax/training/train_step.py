"""The training step, and the loop over a block of steps, as pure functions."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from mgc_jax.data.blocks import Block
from mgc_jax.models.functional import FlatArrays, FunctionalModel, Variables
from mgc_jax.training.augmentation import augment_batch
from mgc_jax.training.losses import compute_accuracy, compute_losses
from mgc_jax.training.param_packing import map_params, pack_params, unpack_params
from mgc_jax.training.train_state import TrainState, create_optimizer

_AUGMENTATION_STREAM = 2**31 - 1  # Folded into a step's key. No model splits a key this far.


class MetricSums(NamedTuple):
    """Sums over steps of each batch's mean."""

    loss: Any = 0.0
    accuracy: Any = 0.0


class StepInputs(NamedTuple):
    """What the steps of one dispatch read."""

    block: Block
    lr_multipliers: Any  # [steps], of `train.learning_rate`.
    key_data: Any
    start: Any  # The steps of `block` from `start` and before `stop` are taken.
    stop: Any


type Carry = tuple[TrainState, MetricSums]


def train_step(
    model: FunctionalModel,
    config: ConfigDict,
    state: TrainState,
    batch: tuple[jax.Array, jax.Array],
    key: jax.Array,
    lr_multiplier: jax.Array,
) -> tuple[TrainState, MetricSums]:
    """Augment one `batch` of segments and labels, and apply its gradient.

    The parameters in `state` may be packed. Returns the new state and the batch's metrics.
    """
    segments, labels = batch
    targets = jax.nn.one_hot(labels, model.num_classes)
    augmentation_key = jax.random.fold_in(key, _AUGMENTATION_STREAM)
    segments, targets = augment_batch(config, segments, targets, augmentation_key)

    def compute_loss(params: FlatArrays) -> tuple[jax.Array, tuple[jax.Array, FlatArrays]]:
        variables = state.variables._replace(params=unpack_params(model, params))
        logits, batch_stats = model.apply(variables, segments, key)
        losses = compute_losses(logits, targets, config.train.label_smoothing)
        return losses.mean(), (logits, batch_stats)

    params = state.variables.params
    (loss, (logits, batch_stats)), grads = jax.value_and_grad(compute_loss, has_aux=True)(params)
    updates, opt_state = create_optimizer(config.train).update(grads, state.opt_state, params)
    params = optax.apply_updates(params, optax.tree.scale(lr_multiplier, updates))
    new_state = TrainState(Variables(params, batch_stats), opt_state, state.step + 1)
    return new_state, MetricSums(loss, compute_accuracy(logits, labels))


def run_step(
    model: FunctionalModel, config: ConfigDict, inputs: StepInputs, index: jax.Array, carry: Carry
) -> Carry:
    """Take step `index` of the block. Its randomness depends only on the seed and `state.step`."""
    state, sums = carry
    batch = inputs.block.gather_batch(index, model.segment_shape[0])
    key = jax.random.fold_in(jax.random.wrap_key_data(inputs.key_data), state.step)
    state, metrics = train_step(model, config, state, batch, key, inputs.lr_multipliers[index])
    return state, jax.tree.map(jnp.add, sums, metrics)


def run_masked_step(
    model: FunctionalModel, config: ConfigDict, inputs: StepInputs, index: jax.Array, carry: Carry
) -> Carry:
    """Compute `run_step`, and discard the result if `index` is outside the steps to take."""
    is_active = (inputs.start <= index) & (index < inputs.stop)
    updated = run_step(model, config, inputs, index, carry)
    return jax.tree.map(lambda new, old: jnp.where(is_active, new, old), updated, carry)


def run_dynamic_loop(
    model: FunctionalModel, config: ConfigDict, inputs: StepInputs, carry: Carry
) -> Carry:
    """Loop over exactly the steps to take. On an accelerator, each would synchronize."""
    step = partial(run_step, model, config, inputs)
    return jax.lax.fori_loop(inputs.start, inputs.stop, step, carry)


def run_static_loop(
    model: FunctionalModel, config: ConfigDict, inputs: StepInputs, carry: Carry
) -> Carry:
    """Loop over the whole block with a static trip count, so that the host reads nothing back."""
    step = partial(run_masked_step, model, config, inputs)
    state, sums = carry
    state = map_params(partial(pack_params, model), state)
    if len(inputs.lr_multipliers) == 1:  # XLA optimizes even a loop of one iteration as a loop.
        state, sums = step(jnp.int32(0), (state, sums))
    else:
        state, sums = jax.lax.fori_loop(0, len(inputs.lr_multipliers), step, (state, sums))
    return map_params(partial(unpack_params, model), state), sums
