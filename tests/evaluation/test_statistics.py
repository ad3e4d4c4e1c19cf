import numpy as np
import pytest
from scipy import stats

from mgc_jax.evaluation.statistics import (
    compute_accuracy_interval,
    run_paired_bootstrap,
    run_paired_t_test,
    summarize_runs,
)

TRACK_IDS = np.arange(200)
BETTER_MODEL, WORSE_MODEL = TRACK_IDS < 110, TRACK_IDS < 100  # Which tracks each gets correct.


def test_summarize_runs_matches_published_interval():
    """Table 3 of Pushparajan et al. has 83.05 ± 0.45 and [82.49, 83.61], as five runs give."""
    accuracies = 0.8305 + 0.0045 * stats.zscore(np.arange(5), ddof=1)
    assert summarize_runs(accuracies)["ci"] == pytest.approx([0.8249, 0.8361], abs=5e-5)


def test_summarize_runs_gives_no_interval_for_one_run():
    assert summarize_runs([0.5]) == {"mean": 0.5, "sd": None, "ci": None}


def test_t_test_is_paired():
    assert run_paired_t_test([0.11, 0.52, 0.93], [0.1, 0.5, 0.9]) == pytest.approx(0.0742, abs=1e-4)


@pytest.mark.parametrize(("scores", "baseline"), [([0.6, 0.7], [0.5, 0.6]), ([0.6], [0.5])])
def test_t_test_is_undefined_for_constant_difference(scores, baseline):
    assert run_paired_t_test(scores, baseline) is None


def test_paired_bootstrap_detects_difference_despite_overlapping_intervals():
    (low, high), p_value = run_paired_bootstrap([BETTER_MODEL, WORSE_MODEL], [TRACK_IDS] * 2)
    assert compute_accuracy_interval(WORSE_MODEL, TRACK_IDS, 200)[1] > BETTER_MODEL.mean()
    assert (low, high) == pytest.approx((0.02, 0.08), abs=0.01)
    assert p_value < 0.01


def test_paired_bootstrap_discounts_difference_within_one_group():
    _, p_value = run_paired_bootstrap([BETTER_MODEL, WORSE_MODEL], [TRACK_IDS // 10] * 2)
    assert p_value > 0.5


def test_paired_bootstrap_p_value_is_bounded_by_sign_test():
    _, p_value = run_paired_bootstrap([TRACK_IDS >= 0, TRACK_IDS < 0], [TRACK_IDS % 3] * 2)
    assert p_value == 2 * 0.5**3


def test_paired_bootstrap_finds_no_difference_between_equal_models():
    assert run_paired_bootstrap([BETTER_MODEL] * 2, [TRACK_IDS] * 2) == ([0, 0], 1)


def test_accuracy_interval_of_independent_tracks_is_binomial():
    interval = compute_accuracy_interval(np.arange(400) < 200, np.arange(400), 400)
    assert interval == pytest.approx([0.451, 0.549], abs=0.005)


def test_accuracy_interval_does_not_narrow_with_group_size():
    is_correct, group_ids = np.arange(20) < 10, np.arange(20)
    expected = compute_accuracy_interval(is_correct, group_ids, 20)
    actual = compute_accuracy_interval(is_correct.repeat(50), group_ids.repeat(50), 1000)
    assert actual == pytest.approx(expected, abs=0.01)


def test_accuracy_interval_of_perfect_score_is_wilson_over_groups():
    interval = compute_accuracy_interval(np.ones(30, bool), np.arange(30) // 3, 30)
    assert interval == pytest.approx([0.722, 1], abs=0.001)
