"""Classification metrics, with the keys that metrics.json stores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import auc, confusion_matrix, roc_curve

from mgc_jax.evaluation.statistics import (
    bootstrap_sums,
    compute_accuracy_interval,
    compute_percentile_interval,
    encode_one_hot,
)

ROC_FALSE_POSITIVE_RATES = np.linspace(0, 1, 51)  # At which a stored ROC curve is sampled.


def compute_metrics(
    labels: np.ndarray,
    probabilities: np.ndarray,
    genres: Sequence[str],
    group_ids: np.ndarray,
    track_count: int,
) -> dict[str, Any]:
    """Score tracks or segments. Macro averages are over the classes that occur in `labels`.

    Args:
        labels: `[items]`, indices into `genres`.
        probabilities: `[items, classes]`.
        group_ids: `[items]`. The intervals resample whole groups, such as artists.
        track_count: the number of distinct tracks among the items.
    """
    num_classes = len(genres)
    top5 = np.argsort(-probabilities, axis=1, kind="stable")[:, :5]
    predicted, is_in_top5 = top5[:, 0], (top5 == labels[:, None]).any(axis=1)
    is_label, is_predicted = (encode_one_hot(array, num_classes) for array in (labels, predicted))
    counts = sparse.hstack([is_label * is_predicted, is_label, is_predicted])
    support, class_scores = _compute_class_scores(counts.sum(axis=0))
    macro_scores = _average_classes(support, class_scores)
    macro_samples = _average_classes(*_compute_class_scores(bootstrap_sums(counts, group_ids)))
    macro_intervals = {
        name: compute_percentile_interval(macro_samples[name]) for name in macro_samples
    }
    curves = [_compute_roc(labels == label, column) for label, column in enumerate(probabilities.T)]
    areas = [curve["auc"] for curve in curves if curve["auc"] is not None]
    return {
        "count": len(labels),
        "accuracy": float(np.mean(labels == predicted)),
        "accuracy_ci": compute_accuracy_interval(labels == predicted, group_ids, track_count),
        "top5_accuracy": float(is_in_top5.mean()),
        "top5_accuracy_ci": compute_accuracy_interval(is_in_top5, group_ids, track_count),
        "balanced_accuracy": float(macro_scores["recall"]),
        "balanced_accuracy_ci": macro_intervals["recall"],
        **{f"macro_{name}": float(score) for name, score in macro_scores.items()},
        **{f"macro_{name}_ci": interval for name, interval in macro_intervals.items()},
        "macro_auc": float(np.mean(areas)) if areas else None,
        "majority_baseline": float(support.max() / len(labels)),
        "per_genre": {
            genre: {"count": int(support[label])}
            | {name: float(scores[label]) for name, scores in class_scores.items()}
            | curves[label]
            for label, genre in enumerate(genres)
        },
        "confusion": confusion_matrix(labels, predicted, labels=range(num_classes)).tolist(),
    }


def compute_calibration_error(confidences: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error, over ten confidence bins of equal width."""
    bin_gaps = np.bincount(np.minimum(10 * confidences, 9).astype(int), confidences - is_correct)
    return round(float(np.abs(bin_gaps).sum() / len(is_correct)), 4)


def _compute_class_scores(counts: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """`counts` has each class's true positives, support and predictions along its last axis."""
    true_positives, support, predicted_counts = np.split(counts, 3, axis=-1)
    return support, {
        "precision": true_positives / np.maximum(predicted_counts, 1),
        "recall": true_positives / np.maximum(support, 1),
        "f1": 2 * true_positives / np.maximum(support + predicted_counts, 1),
    }


def _average_classes(support: np.ndarray, scores: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: values.mean(axis=-1, where=support > 0) for name, values in scores.items()}


def _compute_roc(is_positive: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """Return the one-versus-rest curve and its area, or `None` if either side has no item."""
    if is_positive.all() or not is_positive.any():
        return {"auc": None, "roc": None}
    false_positive_rates, true_positive_rates, _ = roc_curve(is_positive, scores)
    # The offset samples the top of each vertical step.
    curve = np.interp(ROC_FALSE_POSITIVE_RATES + 1e-12, false_positive_rates, true_positive_rates)
    area = auc(false_positive_rates, true_positive_rates)
    return {"auc": float(area), "roc": curve.round(3).tolist()}
