from pathlib import Path

import pytest
from scipy import stats

from mgc_jax.evaluation.comparison import compare_results
from tests.support.evaluations import (
    create_comparison,
    create_config_results,
    create_dataset,
    create_split,
)

DATASET = create_dataset()


@pytest.fixture(scope="module")
def comparison():
    """Of 30 tracks and three seeds. The better config on validation is the worse on test."""
    error_counts = {"second": [(9, 0), (9, 3), (9, 6)], "first": [(3, 6), (3, 12), (3, 18)]}
    return create_comparison(Path(), error_counts)


def compare(*results):
    return compare_results(results, DATASET, Path(), "1 CPU")


def test_compare_results_ranks_by_validation_accuracy(comparison):
    assert [(row["rank"], row["model"]) for row in comparison.rows] == [(1, "first"), (2, "second")]


def test_compare_results_summarizes_seeds(comparison):
    scores = comparison.rows[0]["test"]
    assert comparison.seeds == 3
    assert scores["each"] == pytest.approx([0.8, 0.6, 0.4])
    assert scores["accuracy"] == pytest.approx(0.6)
    assert scores["sd"] == pytest.approx(0.2)
    assert scores["ci"] == pytest.approx([0.42, 0.75], abs=0.02)


def test_compare_results_pairs_each_config_with_best(comparison):
    best, other = (row["test"] for row in comparison.rows)
    assert best["difference"] is None
    assert other["difference"] == pytest.approx(0.3)
    assert other["difference_ci"] == pytest.approx([0.2, 0.4], abs=0.03)
    # The differences are 0.2, 0.3 and 0.4, so t is 0.3 / (0.1 / sqrt(3)).
    assert other["t_test_p"] == pytest.approx(2 * stats.t.sf(3 * 3**0.5, df=2))


def test_compare_results_averages_seeds_within_each_fold():
    splits = [create_split(DATASET, fold=fold) for fold in range(2)]
    error_counts = [(0, 0), (0, 12), (0, 6), (0, 18)]
    comparison = compare(create_config_results("model", DATASET, splits, error_counts))
    assert (comparison.seeds, comparison.folds) == (2, 2)
    assert comparison.rows[0]["test"]["each"] == pytest.approx([0.9, 0.5])


def test_compare_results_does_not_pair_different_segment_splits():
    splits = [create_split(DATASET, "segment", fold) for fold in range(2)]
    comparison = compare(
        create_config_results("short", DATASET, splits[:1], [(0, 0)]),
        create_config_results("long", DATASET, splits[1:], [(3, 3)]),
    )
    assert comparison.level == "segment"
    assert comparison.rows[1]["test"]["bootstrap_p"] is None
    assert "not paired" in comparison.caveats[-1]


def test_compare_results_attributes_refit_caveat_to_its_config():
    splits = [create_split(DATASET)]
    comparison = compare(
        create_config_results("plain", DATASET, splits, [(0, 0)]),
        create_config_results("refitted", DATASET, splits, [(0, 0)], has_refit=True),
    )
    assert [caveat.partition(":")[0] for caveat in comparison.caveats] == ["refitted"]
