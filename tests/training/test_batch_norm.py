import jax
import numpy as np
import pytest

from mgc_jax.features.segments import gather_segments
from mgc_jax.training.batch_norm import BatchNormEstimator
from tests.support.step_problem import StepProblem
from tests.support.training_loop import MINIMAL_CONFIG


@pytest.mark.slow
def test_recomputed_batch_stats_reproduce_training_mode_logits():
    overrides = {"model.dropout": 0.0, "model.channels": (4, 4)}
    problem = StepProblem(1, overrides, config_source=MINIMAL_CONFIG)
    estimator = BatchNormEstimator(problem.model, 0, problem.mesh, problem.loader)
    variables = estimator.recompute_batch_stats(problem.initial_state, problem.batches).variables

    apply = jax.jit(problem.model.apply)
    segments = gather_segments(problem.frames, problem.batches.windows[0], 32)
    expected, _ = apply(variables, segments, jax.random.key(0))
    np.testing.assert_allclose(apply(variables, segments)[0], expected, atol=2e-3)
