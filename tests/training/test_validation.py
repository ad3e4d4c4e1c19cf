import jax
import numpy as np
import pytest
from scipy.special import log_softmax

from mgc_jax.features.segments import gather_segments
from mgc_jax.training.validation import Validator, summarize_validation
from tests.support.step_problem import StepProblem
from tests.support.training_loop import MINIMAL_CONFIG


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "dispatch_count"), [("cpu", 3), ("gpu", 1)])
def test_validator_ignores_padding_and_absent_classes(backend, dispatch_count):
    problem = StepProblem(3, {"train.backend": backend}, config_source=MINIMAL_CONFIG)
    problem.config.train.label_smoothing = 0.1
    windows = problem.batches.windows.reshape(-1, 3)[:37]
    labels = np.repeat(np.int32([0, 1, 2]), [20, 10, 7])  # The model has four classes.
    variables = jax.device_get(problem.initial_state.variables)
    variables.params["head/bias"] = np.float32([0, 9, 0, 0])  # It always predicts class 1.
    validator = Validator(
        problem.model, problem.config, problem.mesh, problem.loader, windows, labels
    )
    validator.compile(variables)

    block_sums = jax.device_get(validator.dispatch_validation(variables))

    segments = gather_segments(problem.frames, windows, 32)
    logits, _ = jax.jit(problem.model.apply)(variables, segments)
    targets = 0.9 * np.eye(4)[labels] + 0.1 / 4
    expected = {
        "validation_loss": -np.sum(targets * log_softmax(np.asarray(logits), axis=1)) / 37,
        "validation_accuracy": 10 / 37,
        "validation_balanced_accuracy": 1 / 3,
    }
    assert len(block_sums) == dispatch_count
    assert summarize_validation(block_sums) == pytest.approx(expected, rel=1e-5)
