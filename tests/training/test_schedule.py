from itertools import product

import numpy as np
import pytest

from mgc_jax.config import defaults
from mgc_jax.training.schedule import Schedule
from tests.support.training_loop import create_history


def create_schedule(**settings):
    train_config = defaults().train
    train_config.update(settings)
    return Schedule(train_config)


@pytest.mark.parametrize(
    ("losses", "expected"), [([], 4), ([3, 2, 2, 5], 5), ([9, 8, 7, 6, 5, 4], 8)]
)
def test_last_epoch_is_limited_by_early_stopping_and_epochs(losses, expected):
    schedule = create_schedule(epochs=8, patience=3)
    assert schedule.get_last_epoch(create_history(losses)) == expected


def test_cycle_does_not_stop_early():
    schedule = create_schedule(schedule="cycle", epochs=10, patience=1)
    assert schedule.get_last_epoch(create_history([1] * 9)) == 10


def test_plateau_halves_learning_rate_down_to_minimum():
    schedule = create_schedule(plateau=2, learning_rate=1.0, min_learning_rate=0.2)
    losses = [1, 2, 2, 0.5, 2, 2, 2, 2]
    multipliers = [
        schedule.compute_lr_multipliers(count + 1, create_history(losses[:count]), 1).item()
        for count in range(9)
    ]
    assert multipliers == [1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.2]


@pytest.mark.parametrize("epochs", [range(1, 5), range(5, 11)], ids=["first", "refit"])
def test_cycle_warms_up_then_decays_to_zero(epochs):
    schedule = create_schedule(schedule="cycle", epochs=10, refit=0.6)
    cycle = np.concatenate(
        [schedule.compute_lr_multipliers(epoch, create_history([]), 100) for epoch in epochs]
    )
    assert cycle.argmax() == pytest.approx(0.05 * len(cycle), abs=1)
    np.testing.assert_allclose([cycle[0], cycle.max(), cycle[-1]], [0, 1, 0], atol=0.03)


def test_refit_covers_last_epochs():
    schedule = create_schedule(schedule="cycle", epochs=10, refit=0.6)
    assert list(filter(schedule.is_refit, range(1, 11))) == [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize(("refit", "expected"), [(0.0, [1]), (0.6, [1, 5])])
def test_phase_starts_at_first_epoch_and_at_refit(refit, expected):
    schedule = create_schedule(schedule="cycle", epochs=10, refit=refit)
    assert list(filter(schedule.starts_phase, range(1, 12))) == expected


@pytest.mark.parametrize(("patience", "plateau"), [(1, 0), (3, 0), (4, 1), (9, 2)])
def test_epoch_is_determined_exactly_when_pending_validation_is_irrelevant(patience, plateau):
    schedule = create_schedule(epochs=6, patience=patience, plateau=plateau)

    def plan_epoch(epoch, losses):
        history = create_history(losses)
        [multiplier] = schedule.compute_lr_multipliers(epoch, history, 1)
        return epoch <= schedule.get_last_epoch(history), multiplier

    for losses in (losses for count in range(6) for losses in product([1, 2, 3], repeat=count)):
        epoch = len(losses) + 2
        plans = {plan_epoch(epoch, [*losses, pending_loss]) for pending_loss in (0, 4)}
        expected = plans == {(True, plan_epoch(epoch, losses)[1])}
        assert schedule.can_dispatch_ahead(epoch, create_history(losses)) == expected, losses
