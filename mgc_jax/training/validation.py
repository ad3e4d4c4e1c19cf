"""Scoring segments during training, with the metrics reduced on the devices."""

import math
from contextlib import closing
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from mgc_jax.data.blocks import Batches, Block, Loader, balance_block_steps
from mgc_jax.distributed import multihost, platform, sharding
from mgc_jax.kernels import KernelBackend
from mgc_jax.models.functional import FunctionalModel, Variables
from mgc_jax.training.losses import compute_losses

_PADDING_LABEL = -1  # Its one-hot encoding is all zeros.


class ValidationSums(NamedTuple):
    """Sums over the segments of each class, `[classes]`."""

    losses: Any
    true_positives: Any
    counts: Any


class Validator:
    """Scores fixed segments: in one dispatch if they are resident, or else one for each block.

    With the `cpu` backend on one device, it runs several small batches at once instead.

    Args:
        windows, labels: of the segments, `[count, 3]` and `[count]`.
    """

    def __init__(
        self,
        model: FunctionalModel,
        config: ConfigDict,
        mesh: Mesh,
        loader: Loader,
        windows: np.ndarray,
        labels: np.ndarray,
    ):
        self._mesh, self._loader = mesh, loader
        self._is_threaded = model.backend == KernelBackend.CPU and platform.is_single_cpu(mesh)
        batch_size = config.train.batch_size
        if self._is_threaded:
            batch_size = min(batch_size, platform.CPU_INFERENCE_BATCH_SIZE)
        step_count = math.ceil(len(labels) / batch_size)
        max_block_steps = 1 if self._is_threaded else loader.get_max_block_steps(batch_size)
        self._block_steps = balance_block_steps(step_count, max_block_steps)
        padding = 0, -len(labels) % (self._block_steps * batch_size)
        self._batches = Batches(
            np.pad(windows, [padding, (0, 0)], mode="edge").reshape(-1, batch_size, 3),
            np.pad(labels, padding, constant_values=_PADDING_LABEL).reshape(-1, batch_size),
        )
        self._sum_block = sharding.create_program(
            sum_block_metrics, mesh, model, config.train.label_smoothing
        )

    def compile(self, variables: Variables) -> jax.stages.Compiled:
        """Compile the program that `dispatch_validation` will run, without running it."""
        batches = self._batches.slice_steps(0, self._block_steps)
        [block] = self._loader.iter_blocks(batches, self._block_steps)
        with jax.set_mesh(self._mesh):
            return self._sum_block.lower(variables, block).compile()

    def dispatch_validation(self, variables: Variables) -> list[ValidationSums]:
        """Return each block's sums, on the devices, for `summarize_validation`. Compile first."""

        def dispatch_block(block: Block) -> ValidationSums:
            multihost.barrier("validation")
            with jax.set_mesh(self._mesh):
                return self._sum_block(variables, block)

        with closing(self._loader.iter_blocks(self._batches, self._block_steps)) as blocks:
            map_blocks = platform.map_in_threads if self._is_threaded else map
            return list(map_blocks(dispatch_block, blocks))


def sum_block_metrics(
    model: FunctionalModel, label_smoothing: float, variables: Variables, block: Block
) -> ValidationSums:
    def compute_logits(step: jax.Array) -> jax.Array:
        return model.apply(variables, block.gather_batch(step, model.segment_shape[0])[0])[0]

    logits = jax.lax.map(compute_logits, jnp.arange(len(block.labels)))
    targets = jax.nn.one_hot(block.labels, model.num_classes)
    losses = compute_losses(logits, targets, label_smoothing)
    is_correct = logits.argmax(axis=-1) == block.labels
    is_member = targets.astype(bool)
    return ValidationSums(
        jnp.where(is_member, losses[..., None], 0).sum(axis=(0, 1)),
        (is_member & is_correct[..., None]).sum(axis=(0, 1)),
        is_member.sum(axis=(0, 1)),
    )


def summarize_validation(block_sums: list[ValidationSums]) -> dict[str, float]:
    """Return the history's validation columns, from sums in the host's memory."""
    losses, true_positives, counts = np.sum(block_sums, axis=0, dtype=float)
    is_present = counts > 0
    recalls = true_positives[is_present] / counts[is_present]
    return {
        "validation_loss": float(losses.sum() / counts.sum()),
        "validation_accuracy": float(true_positives.sum() / counts.sum()),
        "validation_balanced_accuracy": float(recalls.mean()),
    }
