"""Confidence intervals and paired tests: over test sets by bootstrap, and over runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse, stats

BOOTSTRAP_SAMPLE_COUNT = 2000
_Z_95 = 1.96


def bootstrap_sums(values: Any, group_ids: np.ndarray) -> np.ndarray:
    """Resample whole groups of `[items, columns]`, and return each sample's column sums."""
    _, group_indices = np.unique(group_ids, return_inverse=True)
    group_count = int(group_indices.max()) + 1
    group_sums = encode_one_hot(group_indices, group_count).T @ values
    rng, sums = np.random.default_rng(0), []
    chunk_count = min(BOOTSTRAP_SAMPLE_COUNT, 1 + group_count // 500)  # This bounds memory.
    for chunk in np.array_split(range(BOOTSTRAP_SAMPLE_COUNT), chunk_count):
        samples = rng.integers(group_count, size=(len(chunk), group_count))
        weights = np.array([np.bincount(sample, minlength=group_count) for sample in samples])
        sums.append(weights @ group_sums)
    return np.concatenate(sums)


def encode_one_hot(labels: np.ndarray, num_classes: int) -> sparse.csr_array:
    rows = np.arange(len(labels))
    return sparse.csr_array((np.ones(len(rows)), (rows, labels)), shape=(len(rows), num_classes))


def compute_percentile_interval(samples: np.ndarray) -> list[float]:
    """Return the central 95% of `samples`, as `[low, high]`."""
    return np.nanquantile(samples, [0.025, 0.975]).round(12).tolist()


def compute_accuracy_interval(
    is_correct: np.ndarray, group_ids: np.ndarray, track_count: int
) -> list[float]:
    """Return a 95% cluster bootstrap interval, at least as wide as Wilson's over the tracks.

    The bootstrap alone is too narrow near 0 and 1. If all groups score equally it has no width, so
    then each group counts as one of Wilson's trials.
    """
    correct_counts, item_counts = bootstrap_sums(_count_correct(is_correct), group_ids).T
    low, high = compute_percentile_interval(correct_counts / item_counts)
    trial_count = len(np.unique(group_ids)) if low == high else track_count
    wilson_low, wilson_high = _compute_wilson_interval(is_correct.mean(), trial_count)
    return np.clip([min(low, wilson_low), max(high, wilson_high)], 0, 1).round(12).tolist()


def run_paired_bootstrap(
    is_correct: Sequence[np.ndarray], group_ids: Sequence[np.ndarray]
) -> tuple[list[float], float]:
    """Return the 95% interval and two-sided p-value of one model's accuracy minus another's.

    Both arguments have an array for each model. Each sample takes the same groups for both. A few
    groups can all favor one model by chance, so p is never below the probability of that.
    """
    counts = linalg.block_diag(*map(_count_correct, is_correct))
    _, group_indices = np.unique(np.concatenate(group_ids), return_inverse=True)
    sums = bootstrap_sums(counts, group_indices)
    correct, total, baseline_correct, baseline_total = sums[sums[:, 1::2].all(axis=1)].T
    differences = (correct / total - baseline_correct / baseline_total).round(12)
    tail_count = min(np.sum(differences <= 0), np.sum(differences >= 0))
    discordant_count = np.count_nonzero(np.bincount(group_indices, counts[:, 0] - counts[:, 2]))
    p_value = max(2 * (tail_count + 1) / (len(differences) + 1), 2.0 ** (1 - discordant_count))
    return compute_percentile_interval(differences), min(1.0, float(p_value))


def summarize_runs(scores: Sequence[float]) -> dict[str, Any]:
    """Return the `mean` of `scores` and, for several, their `sd` and Student's 95% `ci`."""
    mean, count = float(np.mean(scores)), len(scores)
    if count < 2:
        return {"mean": mean, "sd": None, "ci": None}
    deviation = float(np.std(scores, ddof=1))
    half_width = stats.t.ppf(0.975, count - 1) * deviation / np.sqrt(count)
    interval = np.clip([mean - half_width, mean + half_width], 0, 1).tolist()
    return {"mean": mean, "sd": deviation, "ci": interval}


def run_paired_t_test(scores: Sequence[float], baseline_scores: Sequence[float]) -> float | None:
    """Return the two-sided p-value, or `None` if the paired differences are all equal."""
    has_variance = np.ptp(np.subtract(scores, baseline_scores)) > 1e-9
    return float(stats.ttest_rel(scores, baseline_scores).pvalue) if has_variance else None


def _count_correct(is_correct: np.ndarray) -> np.ndarray:
    """Return `[items, 2]`, whose columns sum to the correct and the total count."""
    return np.column_stack([is_correct, np.ones(len(is_correct))])


def _compute_wilson_interval(accuracy: float, trial_count: int) -> tuple[float, float]:
    center = accuracy + _Z_95**2 / (2 * trial_count)
    variance = accuracy * (1 - accuracy) / trial_count + _Z_95**2 / (4 * trial_count**2)
    half_width, scale = _Z_95 * np.sqrt(variance), 1 + _Z_95**2 / trial_count
    return (center - half_width) / scale, (center + half_width) / scale
