import re

import jax
import numpy as np
import pytest

from mgc_jax.distributed import platform
from mgc_jax.training import step_dispatch
from tests.support.step_problem import StepProblem
from tests.support.training_loop import MINIMAL_CONFIG

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dynamic_problem():
    return StepProblem(7, config_source=MINIMAL_CONFIG)


@pytest.fixture(scope="module")
def static_problem():
    """Seven steps in blocks of four."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(platform.MAX_STATIC_DISPATCH_SEGMENTS, "cpu", 4 * 16)
        return StepProblem(7, {"train.backend": "gpu"}, config_source=MINIMAL_CONFIG)


def test_bfloat16_training_learns_with_float32_variables():
    state, sums = StepProblem(150, {"train.precision": "bfloat16"}).train()
    assert sums.accuracy / 150 > 0.7
    assert state.step == 150
    assert {str(array.dtype) for array in jax.tree.leaves(state.variables)} == {"float32"}


def test_dynamic_loop_is_independent_of_dispatch_length(dynamic_problem, monkeypatch):
    expected = dynamic_problem.train()
    monkeypatch.setattr(step_dispatch, "DYNAMIC_DISPATCH_SECONDS", 0)
    actual = StepProblem(7, config_source=MINIMAL_CONFIG).train()
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def test_static_loop_is_independent_of_dispatch_boundaries(static_problem):
    """The dispatches take 4 + 3 steps, and when resumed, 1 + 4 + 2."""
    resumed = static_problem.train(1, 7, static_problem.train(0, 1))
    jax.tree.map(np.testing.assert_array_equal, resumed, static_problem.train())


def test_static_loop_matches_dynamic_loop(static_problem, dynamic_problem):
    state, sums = static_problem.train()
    assert state.step == 7
    np.testing.assert_allclose(sums, dynamic_problem.train()[1], rtol=1e-4)


def test_static_loop_has_only_known_trip_counts(static_problem):
    compiled = static_problem.dispatcher.compile(
        static_problem.initial_state, static_problem.batches
    )
    loops = re.findall(r".* while\(.*", compiled.as_text())
    assert '"known_trip_count":{"n":"4"}' in "".join(loops)
    assert [loop for loop in loops if "known_trip_count" not in loop] == []


def test_dispatched_states_stay_valid_for_saving(static_problem):
    states = [state for _, state, _ in static_problem.dispatch_steps()]
    assert [int(state.step) for state in states] == [4, 7]
