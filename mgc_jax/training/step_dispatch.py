"""Dividing training steps into dispatches. No result depends on where a dispatch ends."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing

import jax
import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from mgc_jax.data.blocks import Batches, Loader, balance_block_steps, pad_steps
from mgc_jax.distributed import multihost, sharding
from mgc_jax.distributed.platform import MAX_STATIC_DISPATCH_SEGMENTS, get_platform
from mgc_jax.kernels import KernelBackend
from mgc_jax.models.functional import FunctionalModel
from mgc_jax.training.train_state import RngStream, TrainState, create_key_data, freeze_step_config
from mgc_jax.training.train_step import (
    Carry,
    MetricSums,
    StepInputs,
    run_dynamic_loop,
    run_static_loop,
)

# A dispatch must be long enough to amortize its overhead (on CPUs, mapping its scratch memory), and
# short enough for progress to be shown and signals to be handled.
DYNAMIC_DISPATCH_SECONDS = 4.0


class StepDispatcher:
    """Runs the steps of an epoch through one compiled program.

    With the `cpu` backend, each dispatch is awaited and timed, to size the next. With the others,
    `is_asynchronous` is true: dispatches have a fixed length, and are only enqueued.

    The state is not donated, so each dispatch's result stays valid while it is being saved. Within
    a dispatch it is updated in place.
    """

    def __init__(
        self,
        model: FunctionalModel,
        config: ConfigDict,
        mesh: Mesh,
        loader: Loader,
        epoch_steps: int,
    ):
        self.is_asynchronous = model.backend != KernelBackend.CPU
        self._mesh, self._loader = mesh, loader
        max_block_steps = loader.get_max_block_steps(config.train.batch_size)
        if self.is_asynchronous:
            max_segments = MAX_STATIC_DISPATCH_SEGMENTS[get_platform(mesh)] * mesh.size
            max_block_steps = min(
                max_block_steps, math.ceil(max_segments / config.train.batch_size)
            )
        self.block_steps = balance_block_steps(epoch_steps, max_block_steps)
        self._dispatch_steps = self.block_steps if self.is_asynchronous else 1
        self._key_data = sharding.replicate(create_key_data(config.seed, RngStream.TRAIN), mesh)
        loop = run_static_loop if self.is_asynchronous else run_dynamic_loop
        self._run_loop = sharding.create_program(loop, mesh, model, freeze_step_config(config))

    def compile(self, state: TrainState, batches: Batches) -> jax.stages.Compiled:
        """Compile the program that `dispatch_steps` will run, without running it."""
        batches = batches.slice_steps(0, self.block_steps)
        [inputs] = self._iter_inputs(batches, np.ones(len(batches.labels)))
        with jax.set_mesh(self._mesh):
            return self._run_loop.lower(inputs, self._create_carry(state, MetricSums())).compile()

    def dispatch_steps(
        self, state: TrainState, sums: MetricSums, batches: Batches, lr_multipliers: np.ndarray
    ) -> Generator[tuple[int, TrainState, MetricSums]]:
        """Take a step on each of `batches`, adding its metrics to `sums`.

        Yields:
            For each dispatch, its number of steps, and the state and sums after it, on the devices.
        """
        carry = self._create_carry(state, sums)
        with closing(self._iter_inputs(batches, lr_multipliers)) as blocks:
            for inputs in blocks:
                for step_count, carry in self._dispatch_block(inputs, carry):  # noqa: B020
                    yield step_count, *carry

    def _dispatch_block(self, inputs: StepInputs, carry: Carry) -> Iterator[tuple[int, Carry]]:
        start = 0
        while start < inputs.stop:
            stop = multihost.broadcast("steps", min(start + self._dispatch_steps, inputs.stop))
            start_time = time.perf_counter()
            with jax.set_mesh(self._mesh):
                carry = self._run_loop(inputs._replace(start=start, stop=stop), carry)
            if not self.is_asynchronous:
                jax.block_until_ready(carry)
                steps_per_second = (stop - start) / (time.perf_counter() - start_time)
                self._dispatch_steps = max(1, round(DYNAMIC_DISPATCH_SECONDS * steps_per_second))
            yield stop - start, carry
            start = stop

    def _iter_inputs(self, batches: Batches, lr_multipliers: np.ndarray) -> Generator[StepInputs]:
        with closing(self._loader.iter_blocks(batches, self.block_steps)) as blocks:
            for index, block in enumerate(blocks):
                remaining = np.asarray(lr_multipliers[index * self.block_steps :], np.float32)
                multipliers = sharding.replicate(pad_steps(remaining, self.block_steps), self._mesh)
                stop = min(len(remaining), self.block_steps)
                yield StepInputs(block, multipliers, self._key_data, 0, stop)

    def _create_carry(self, state: TrainState, sums: MetricSums) -> Carry:
        return state, sharding.replicate(MetricSums(*map(np.float32, sums)), self._mesh)
