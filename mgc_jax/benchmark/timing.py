"""Timing the programs that training and validation run, on random frames."""

import statistics
import time
import timeit
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from mgc_jax.config import get_feature_config
from mgc_jax.data.blocks import Batches, ResidentLoader
from mgc_jax.distributed import sharding
from mgc_jax.distributed.platform import get_platform
from mgc_jax.errors import UserError
from mgc_jax.features.segments import pack_windows
from mgc_jax.inference.forward import ForwardPass
from mgc_jax.models.functional import FunctionalModel, Variables
from mgc_jax.models.registry import FitMethod
from mgc_jax.training.step_dispatch import StepDispatcher
from mgc_jax.training.train_state import create_model, create_train_state
from mgc_jax.training.train_step import MetricSums
from mgc_jax.training.validation import Validator

GENRE_COUNT = 10
_SEGMENT_COUNT = 1024
_EPOCH_STEPS = 2048
INFERENCE_SEGMENTS = {"cpu": 256, "gpu": 8192, "tpu": 8192}  # In one timing, on each device.
MATMUL_SIZES = {"cpu": 2048, "gpu": 16_384, "tpu": 16_384}


class StepTimer:
    """Times a config's training step and batched inference, on resident random data."""

    def __init__(self, config: ConfigDict, device_count: int | None = None):
        self.batch_size = config.train.batch_size
        self.model = model = create_model(config, GENRE_COUNT)
        if model.spec.fit_method != FitMethod.GRADIENT:
            raise UserError("A classical model has no training step. `mgc compare` times it.")
        model.validate(self.batch_size)
        self.mesh = mesh = sharding.create_mesh(self.batch_size, device_count)
        self.state = sharding.replicate(create_train_state(model, config), mesh)

        segment_frames, feature_dim = model.segment_shape
        rng = np.random.default_rng(0)
        frames = 15 * rng.standard_normal((_SEGMENT_COUNT * segment_frames, feature_dim), "f4") - 20
        loader = ResidentLoader(frames.astype(get_feature_config(config).dtype), mesh)
        shape = _EPOCH_STEPS, self.batch_size
        offsets = rng.integers(_SEGMENT_COUNT, size=shape) * segment_frames
        labels = rng.integers(GENRE_COUNT, size=shape)
        self._batches = Batches(pack_windows(offsets, segment_frames, 0), labels.astype(np.int32))
        self._dispatcher = StepDispatcher(model, config, mesh, loader, _EPOCH_STEPS)

        segment_count = INFERENCE_SEGMENTS[get_platform(mesh)] * mesh.size
        batches = self._batches.slice_steps(0, max(1, segment_count // self.batch_size))
        self._inference_steps = len(batches.labels)
        self._validator = Validator(
            model, config, mesh, loader, batches.windows.reshape(-1, 3), batches.labels.ravel()
        )

    def compile_step(self) -> int:
        """Compile the training step, and return the compiler's count of its bytes per device."""
        memory = self._dispatcher.compile(self.state, self._batches).memory_analysis()
        state_bytes = sum(array.nbytes for array in jax.tree.leaves(self.state))
        return 2 * state_bytes + getattr(memory, "temp_size_in_bytes", 0)  # Input and output.

    def warm_up(self) -> None:
        """Run each program twice: to compile it, and to size a CPU's dispatches."""
        self._validator.compile(self.state.variables)
        for _ in range(2):
            self.time_inference_batch()
            self.time_train_step()

    def time_train_step(self) -> float:
        """Return the mean seconds per step over one dispatch, as long as training makes them."""
        start_time = time.perf_counter()
        dispatches = self._dispatcher.dispatch_steps(
            self.state, MetricSums(), self._batches, np.ones(_EPOCH_STEPS)
        )
        step_count, self.state, sums = next(dispatches)
        jax.block_until_ready(sums)
        return (time.perf_counter() - start_time) / step_count

    def time_inference_batch(self) -> float:
        """Return the mean seconds per batch over one validation pass."""
        start_time = time.perf_counter()
        jax.block_until_ready(self._validator.dispatch_validation(self.state.variables))
        return (time.perf_counter() - start_time) / self._inference_steps


def measure_latency_ms(model: FunctionalModel, variables: Variables) -> float:
    """Return the median time from one segment on the host to its logits on the host."""
    forward = ForwardPass(model, 1, device_count=1)
    segments = np.random.default_rng(0).normal(-20, 15, (1, *model.segment_shape)).astype("f4")
    variables = sharding.replicate(variables, forward.mesh)
    _, *seconds = timeit.repeat(lambda: forward(variables, segments), number=1, repeat=52)
    return round(1000 * statistics.median(seconds), 3)


def measure_matmul_rate(precision: str, mesh: Mesh) -> float:
    """Return the peak FLOP/s of `mesh`, with each device multiplying two large square matrices."""
    side = MATMUL_SIZES[get_platform(mesh)]
    values = np.random.default_rng(0).random((side, side), np.float32).astype(jnp.dtype(precision))
    left = jax.device_put(np.tile(values, (mesh.size, 1)), sharding.get_batch_sharding(mesh))
    right = sharding.replicate(values, mesh)
    multiply = jax.jit(partial(jnp.matmul, preferred_element_type=jnp.float32))
    seconds = timeit.repeat(lambda: multiply(left, right).block_until_ready(), number=1, repeat=15)
    return mesh.size * 2 * side**3 / min(seconds)
