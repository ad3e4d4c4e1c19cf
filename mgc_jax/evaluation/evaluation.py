"""From predictions to the content of metrics.json and predictions.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mgc_jax.data.caveats import Caveat, list_caveats
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.splits import Split
from mgc_jax.evaluation.metrics import compute_calibration_error, compute_metrics
from mgc_jax.evaluation.predictions import LEVELS, SplitPredictions
from mgc_jax.evaluation.statistics import compute_accuracy_interval, summarize_runs


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]  # As metrics.json stores them.
    predictions: dict[str, SplitPredictions]  # By split name.
    test_rows: list[dict[str, Any]]  # As predictions.csv stores them.
    dataset: Dataset
    split: Split | None  # Unless several folds were pooled, or the data is new to the model.


def create_evaluation(
    predictions: dict[str, SplitPredictions],
    dataset: Dataset,
    split: Split | None = None,
    *,
    protocol: str,
    caveats: Sequence[Caveat],
    genres: list[str],
    parameter_count: int,
) -> Evaluation:
    metrics = {
        "data": dataset.name,
        "protocol": protocol,
        "caveats": [caveat.text for caveat in caveats],
        "caveat_codes": [caveat.code.value for caveat in caveats],
        "genres": genres,
        "parameters": parameter_count,
        **{name: _score_split(predictions[name], genres, dataset) for name in predictions},
    }
    test_rows = [
        {
            "path": dataset.tracks[index].path,
            "genre": genres[label],
            "predicted": genres[probabilities.argmax()],
            "confidence": round(float(probabilities.max()), 6),
        }
        for index, label, probabilities in zip(*predictions["test"].get_level("track"), strict=True)
    ]
    return Evaluation(metrics, predictions, test_rows, dataset, split)


def score_new_artists(
    predictions: SplitPredictions, dataset: Dataset, fitted_indices: np.ndarray
) -> dict[str, Any] | None:
    """Return the accuracy without the tracks by training artists, if it has some but not all."""
    tracks = predictions.get_level("track")
    is_new = ~dataset.groups.find_shared_artists(tracks.track_indices, fitted_indices)
    if is_new.all() or not is_new.any():
        return None
    is_correct, group_ids = (
        tracks.is_correct[is_new],
        dataset.groups.group_ids[tracks.track_indices],
    )
    return {
        "count": len(is_correct),
        "accuracy": float(is_correct.mean()),
        "accuracy_ci": compute_accuracy_interval(is_correct, group_ids[is_new], len(is_correct)),
    }


def pool_folds(
    folds: Sequence[Mapping[str, SplitPredictions]],
    parameter_counts: Sequence[int],
    dataset: Dataset,
    splits: Sequence[Split],
    *,
    has_refit: bool,
) -> Evaluation:
    """Score the predictions of all `folds` together, and add each fold's accuracy."""
    evaluation = create_evaluation(
        {name: SplitPredictions.concatenate([fold[name] for fold in folds]) for name in folds[0]},
        dataset,
        protocol=splits[0].protocol,
        caveats=list_caveats(dataset, splits, has_refit=has_refit),
        genres=splits[0].genres,
        parameter_count=round(float(np.mean(parameter_counts))),
    )
    evaluation.metrics["folds"] = len(folds)
    for name in evaluation.predictions:
        for level in LEVELS:
            accuracies = [float(fold[name].get_level(level).is_correct.mean()) for fold in folds]
            summary = {"each": accuracies} | summarize_runs(accuracies)
            evaluation.metrics[name][level]["fold_accuracy"] = summary
    fold_numbers = (number for number, fold in enumerate(folds, 1) for _ in fold["test"].labels)
    for row, number in zip(evaluation.test_rows, fold_numbers, strict=True):
        row["fold"] = number
    return evaluation


def _score_split(
    predictions: SplitPredictions, genres: Sequence[str], dataset: Dataset
) -> dict[str, Any]:
    scores, track_count = {}, len(np.unique(predictions.track_indices))
    for level in LEVELS:
        track_indices, labels, probabilities = predictions.get_level(level)
        group_ids = dataset.groups.group_ids[track_indices]
        scores[level] = compute_metrics(labels, probabilities, genres, group_ids, track_count)
    tracks = predictions.get_level("track")
    confidences = tracks.probabilities.max(axis=1)
    scores["track"] |= {
        "mean_confidence": round(float(confidences.mean()), 4),
        "calibration_error": compute_calibration_error(confidences, tracks.is_correct),
    }
    return scores
