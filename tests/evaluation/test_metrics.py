import numpy as np
import pytest
import sklearn.metrics

from mgc_jax.evaluation.metrics import compute_calibration_error, compute_metrics


@pytest.fixture(scope="module")
def random_case():
    """Labels and probabilities of eight classes, and their metrics."""
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=300)
    weights = rng.random((300, 8)) + 0.4 * np.eye(8)[labels]
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    metrics = compute_metrics(labels, probabilities, "abcdefgh", np.arange(300) // 3, 300)
    return labels, probabilities, metrics


def test_compute_metrics_ignores_absent_class():
    labels, probabilities = np.array([0, 0, 0, 1]), np.eye(3)[[0, 0, 1, 1]]
    metrics = compute_metrics(labels, probabilities, "abc", np.arange(4), 4)
    expected = {
        "count": 4,
        "accuracy": 0.75,
        "majority_baseline": 0.75,
        "macro_f1": (4 / 5 + 2 / 3) / 2,
        "balanced_accuracy": (2 / 3 + 1) / 2,
        "macro_auc": 5 / 6,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert metrics["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert metrics["per_genre"]["c"]["auc"] is None


def test_compute_metrics_matches_scikit_learn(random_case):
    labels, probabilities, metrics = random_case
    precision, recall, f1, _ = sklearn.metrics.precision_recall_fscore_support(
        labels, probabilities.argmax(axis=1), average="macro"
    )
    expected = {
        "macro_precision": precision,
        "macro_recall": recall,
        "macro_f1": f1,
        "top5_accuracy": sklearn.metrics.top_k_accuracy_score(labels, probabilities, k=5),
        "macro_auc": sklearn.metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", ["macro_precision", "macro_recall", "macro_f1", "top5_accuracy"])
def test_metric_interval_surrounds_value(random_case, name):
    *_, metrics = random_case
    value, (low, high) = metrics[name], metrics[f"{name}_ci"]
    assert value - 0.1 < low < value < high < value + 0.1


def test_stored_roc_curve_integrates_to_auc(random_case):
    *_, metrics = random_case
    scores = metrics["per_genre"]["a"]
    assert np.trapezoid(scores["roc"], dx=0.02) == pytest.approx(scores["auc"], abs=0.01)


def test_calibration_error_is_weighted_mean_of_bin_gaps():
    confidences, is_correct = np.array([0.95, 1.0, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert compute_calibration_error(confidences, is_correct) == pytest.approx((0.95 + 0.9) / 4)
