"""The compiled forward pass over segments in the host's memory, for scoring and prediction."""

import jax
import numpy as np

from mgc_jax.distributed import platform, sharding
from mgc_jax.models.functional import FunctionalModel, ModelOutputs, Variables


class ForwardPass:
    """Runs any number of segments through one compiled batch shape, on this host's devices."""

    def __init__(
        self,
        model: FunctionalModel,
        batch_size: int,
        *,
        with_embeddings: bool = False,
        device_count: int | None = None,
    ):
        self.mesh = sharding.create_mesh(batch_size, device_count, local=True)
        self._is_threaded = platform.is_single_cpu(self.mesh)
        max_batch_size = platform.CPU_INFERENCE_BATCH_SIZE if self._is_threaded else batch_size
        self.batch_size = min(batch_size, max_batch_size)
        self._compute_outputs = sharding.create_program(
            compute_outputs, self.mesh, model, with_embeddings
        )

    def __call__(self, variables: Variables, segments: np.ndarray) -> ModelOutputs:
        """Return NumPy outputs for `segments` of `[count, frames, feature_dim]`."""

        def dispatch_batch(start: int) -> ModelOutputs:
            batch = segments[start : start + self.batch_size]
            if len(batch) < self.batch_size:
                batch = np.resize(batch, (self.batch_size, *batch.shape[1:]))
            sharded_batch = jax.device_put(batch, sharding.get_batch_sharding(self.mesh))
            with jax.set_mesh(self.mesh):
                return self._compute_outputs(variables, sharded_batch)

        map_batches = platform.map_in_threads if self._is_threaded else map
        starts = range(0, len(segments), self.batch_size)
        # The first batch runs alone, as it may compile the program.
        outputs = jax.device_get([dispatch_batch(0), *map_batches(dispatch_batch, starts[1:])])
        return jax.tree.map(lambda *batches: np.concatenate(batches)[: len(segments)], *outputs)


def compute_outputs(
    model: FunctionalModel, with_embeddings: bool, variables: Variables, segments: jax.Array
) -> ModelOutputs:
    if with_embeddings:
        return model.apply_with_embeddings(variables, segments)
    return ModelOutputs(model.apply(variables, segments)[0])
