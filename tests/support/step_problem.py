"""A small classification problem on the devices, for testing the training step with no dataset."""

import jax
import numpy as np

from mgc_jax.config import load_config
from mgc_jax.data.blocks import Batches, ResidentLoader
from mgc_jax.distributed import sharding
from mgc_jax.training.step_dispatch import StepDispatcher
from mgc_jax.training.train_state import create_model, create_train_state
from mgc_jax.training.train_step import MetricSums
from tests.support.configs import TINY_CONFIG

EPOCH_STEPS = 7  # Sizes the blocks, so that problems of any length share their programs.


class StepProblem:
    """Segments of four classes, each with a different loud band."""

    def __init__(self, step_count, overrides=None, device_count=None, config_source=TINY_CONFIG):
        self.config = load_config(config_source, overrides)
        self.model = create_model(self.config, 4)
        self.mesh = sharding.create_mesh(16, device_count)
        rng = np.random.default_rng(0)
        frames = rng.normal(-20, 5, (64, 32, 32)) + 20 * np.eye(32)[8 * (np.arange(64) % 4), None]
        self.frames = frames.reshape(-1, 32).astype(np.float16)
        indices = rng.integers(64, size=(step_count, 16), dtype=np.int32)
        windows = np.stack([32 * indices, np.full_like(indices, 32), 0 * indices], axis=-1)
        self.batches = Batches(windows, indices % 4)
        self.loader = ResidentLoader(self.frames, self.mesh)
        self.dispatcher = StepDispatcher(
            self.model, self.config, self.mesh, self.loader, EPOCH_STEPS
        )
        state = create_train_state(self.model, self.config)
        self.initial_state = sharding.replicate(state, self.mesh)

    def dispatch_steps(self, start=0, stop=None, carry=None):
        state, sums = carry or (self.initial_state, MetricSums())
        batches = self.batches.slice_steps(start, stop)
        state = sharding.replicate(state, self.mesh)
        return self.dispatcher.dispatch_steps(state, sums, batches, np.ones(len(batches.labels)))

    def train(self, *args):
        """Return the state and metric sums after `dispatch_steps(*args)`, on the host."""
        *_, (_, state, sums) = self.dispatch_steps(*args)
        return jax.device_get((state, sums))
