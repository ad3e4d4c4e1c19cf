import numpy as np
import pytest

from mgc_jax.training.losses import compute_accuracy, compute_losses


def test_compute_losses_applies_label_smoothing():
    [loss] = compute_losses(np.log([[0.8, 0.2]]), np.array([[1.0, 0.0]]), 0.1)
    assert loss == pytest.approx(-0.95 * np.log(0.8) - 0.05 * np.log(0.2))


def test_compute_accuracy_compares_argmax_with_labels():
    assert compute_accuracy(np.eye(4), np.array([0, 1, 2, 0])) == 0.75
