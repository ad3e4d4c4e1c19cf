"""Ranking several configs on identical splits, with paired tests against the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from mgc_jax.data.caveats import list_caveats
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.splits import Split
from mgc_jax.evaluation.predictions import LEVELS, SCORED_SPLITS, SplitPredictions
from mgc_jax.evaluation.statistics import (
    compute_accuracy_interval,
    run_paired_bootstrap,
    run_paired_t_test,
    summarize_runs,
)

_AVERAGED_METRICS = "top5_accuracy", "macro_precision", "macro_recall", "macro_f1", "macro_auc"
_UNPAIRED_CAVEAT = (
    "Models with another segment length than the best have other test sets, and are not paired "
    "with it. The baselines and the counts here are of its split."
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes:
        path: its directory.
        level: what is counted: `track` or, under the segment protocol, `segment`.
        baselines: the majority-class accuracy, by split name.
        rows: one for each config, with the best on validation first.
    """

    path: Path
    data: str
    protocol: str
    level: str
    seeds: int
    folds: int
    device: str
    caveats: list[str]
    baselines: dict[str, float]
    rows: list[dict[str, Any]]

    def __repr__(self) -> str:
        return f"Comparison({str(self.path)!r})"

    def to_record(self) -> dict[str, Any]:
        """Return the content of comparison.json, without its version."""
        return {
            "data": self.data,
            "protocol": self.protocol,
            "level": self.level,
            "seeds": self.seeds,
            "folds": self.folds,
            "device": self.device,
            "caveats": self.caveats,
            "baselines": self.baselines,
            "rows": self.rows,
        }


@dataclass(frozen=True)
class ConfigResults:
    """The results of one config's runs, by seed and then by fold, so that two configs' pair up."""

    label: str
    splits: list[Split]
    has_refit: bool
    metrics: list[dict[str, Any]]
    predictions: list[dict[str, SplitPredictions]]
    costs: dict[str, Any]  # The remaining columns of its row.


class _Outcomes(NamedTuple):
    """One config on one split: each run's accuracy, and then the items of all its runs."""

    accuracies: list[float]
    is_correct: np.ndarray
    track_indices: np.ndarray


def compare_results(
    results: Sequence[ConfigResults], dataset: Dataset, path: Path, device: str
) -> Comparison:
    protocol, fold_count = results[0].splits[0].protocol, len(results[0].splits)
    level = "segment" if protocol == "segment" else "track"
    ranking = sorted(
        ((result, _collect_outcomes(result, level)) for result in results),
        key=lambda pair: -round(fmean(pair[1]["validation"].accuracies), 12),
    )
    best, best_outcomes = ranking[0]
    rows = []
    for rank, (result, outcomes) in enumerate(ranking, 1):
        is_paired = rank > 1 and _have_same_test_set(result, best)
        scores = {
            name: _compute_intervals(
                outcomes[name], best_outcomes[name] if is_paired else None, dataset.groups.group_ids
            )
            | _average_metrics([metrics[name] for metrics in result.metrics], level)
            for name in SCORED_SPLITS
        }
        rows.append({"rank": rank, "model": result.label, **scores, **result.costs})
    return Comparison(
        path=path,
        data=dataset.name,
        protocol=protocol,
        level=level,
        seeds=len(best.metrics) // fold_count,
        folds=fold_count,
        device=device,
        caveats=_list_comparison_caveats(results, best, dataset),
        baselines={
            name: fmean(metrics[name][level]["majority_baseline"] for metrics in best.metrics)
            for name in SCORED_SPLITS
        },
        rows=rows,
    )


def _list_comparison_caveats(
    results: Sequence[ConfigResults], best: ConfigResults, dataset: Dataset
) -> list[str]:
    common_caveats = list_caveats(dataset, best.splits, has_refit=False)
    texts = [caveat.text for caveat in common_caveats]
    for result in (result for result in results if result.has_refit):
        caveats = list_caveats(dataset, best.splits, has_refit=True)
        texts += [
            f"{result.label}: {caveat.text}" for caveat in caveats if caveat not in common_caveats
        ]
    if not all(_have_same_test_set(result, best) for result in results):
        texts.append(_UNPAIRED_CAVEAT)
    return texts


def _have_same_test_set(result: ConfigResults, other: ConfigResults) -> bool:
    pairs = zip(result.splits, other.splits, strict=True)
    return all(a.protocol != "segment" or a.fingerprint == b.fingerprint for a, b in pairs)


def _collect_outcomes(result: ConfigResults, level: str) -> dict[str, _Outcomes]:
    outcomes = {}
    for name in SCORED_SPLITS:
        runs = [predictions[name] for predictions in result.predictions]
        accuracies = np.array([run.get_level(level).is_correct.mean() for run in runs])
        if len(result.splits) > 1:  # Seeds on one fold are not independent folds.
            accuracies = accuracies.reshape(-1, len(result.splits)).mean(axis=0)
        pooled = SplitPredictions.concatenate(runs).get_level(level)
        outcomes[name] = _Outcomes(accuracies.tolist(), pooled.is_correct, pooled.track_indices)
    return outcomes


def _compute_intervals(
    outcomes: _Outcomes, baseline: _Outcomes | None, group_ids: np.ndarray
) -> dict[str, Any]:
    accuracies, is_correct, track_indices = outcomes
    summary, track_count = summarize_runs(accuracies), len(np.unique(track_indices))
    intervals = {
        "accuracy": summary["mean"],
        "sd": summary["sd"],
        "each": accuracies,
        "runs_ci": summary["ci"] if len(set(accuracies)) > 1 else None,  # Some ignore the seed.
        "ci": compute_accuracy_interval(is_correct, group_ids[track_indices], track_count),
    }
    if not baseline:
        return intervals | dict.fromkeys(["difference", "difference_ci", "bootstrap_p", "t_test_p"])
    difference_interval, p_value = run_paired_bootstrap(
        [is_correct, baseline.is_correct],
        [group_ids[track_indices], group_ids[baseline.track_indices]],
    )
    return intervals | {
        "difference": fmean(accuracies) - fmean(baseline.accuracies),
        "difference_ci": difference_interval,
        "bootstrap_p": p_value,
        "t_test_p": run_paired_t_test(accuracies, baseline.accuracies),
    }


def _average_metrics(runs: Sequence[dict[str, Any]], level: str) -> dict[str, float | None]:
    def average_metric(level: str, name: str) -> float | None:
        values = [run[level][name] for run in runs]
        return None if None in values else fmean(values)

    accuracies = {f"{name}_accuracy": average_metric(name, "accuracy") for name in LEVELS}
    return accuracies | {name: average_metric(level, name) for name in _AVERAGED_METRICS}
