import pytest

from mgc_jax.runs.history import History
from tests.support.training_loop import create_history


@pytest.mark.parametrize(("losses", "expected"), [([], 0), ([3, 2, 2, 5], 2), ([9, 8, 7], 3)])
def test_best_epoch_is_earliest_with_lowest_loss(losses, expected):
    assert create_history(losses).best_epoch == expected


@pytest.mark.parametrize("best_by", ["accuracy", "balanced_accuracy"])
def test_best_epoch_maximizes_accuracy(best_by):
    scores = [(1.0, 0.2), (2.0, 0.6), (3.0, 0.6)]
    rows = [{"validation_loss": loss, f"validation_{best_by}": score} for loss, score in scores]
    assert History(rows, best_by).best_epoch == 2


def test_best_epoch_ignores_refit_epochs():
    rows = [{"validation_loss": 2.0}, {"validation_loss": 1.0}, {"train_loss": 0.1}]
    assert History(rows).best_epoch == 2


@pytest.mark.parametrize(
    ("losses", "plateau_epochs", "expected"),
    [
        ([], 2, 0),
        ([1, 2], 2, 0),
        ([1, 1, 1], 2, 1),
        ([1, 2, 2, 2, 2], 2, 2),
        ([1, 2, 0.5, 2], 2, 0),
        ([1, 2, 2, 0.5, 2, 2], 2, 2),
        ([1, 2, 2], 0, 0),
    ],
)
def test_count_lr_reductions_counts_plateaus(losses, plateau_epochs, expected):
    assert create_history(losses).count_lr_reductions(plateau_epochs) == expected
