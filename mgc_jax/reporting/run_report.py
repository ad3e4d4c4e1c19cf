"""A run's report.html."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mgc_jax.config import flatten_config
from mgc_jax.evaluation.evaluation import Evaluation
from mgc_jax.reporting.html import render_page
from mgc_jax.reporting.tables import summarize_dataset
from mgc_jax.runs.metadata import RunMetadata

_MAX_PLOTTED_GENRES = 24  # In the confusion matrix and the ROC curves. The table has them all.
_MAX_LISTED_ERRORS = 12


def render_run_report(
    evaluation: Evaluation,
    model_name: str,
    metadata: RunMetadata | None = None,
    history: Sequence[Mapping[str, str]] = (),
) -> str:
    """Return the page. It is for sharing, so it names no directory outside the corpus.

    Args:
        metadata, history: the run's, if `evaluation` is of its own split.
    """
    test_scores = evaluation.metrics["test"]["track"]
    counts = [scores["count"] for scores in test_scores["per_genre"].values()]
    labels_by_count = sorted(range(len(counts)), key=lambda label: -counts[label])
    plotted_labels = sorted(labels_by_count[:_MAX_PLOTTED_GENRES])
    errors = [row for row in evaluation.test_rows if row["genre"] != row["predicted"]]
    return render_page(
        "report.html",
        metrics=evaluation.metrics,
        model_name=model_name,
        curves=_collect_learning_curves(history),
        plotted_labels=plotted_labels,
        confusion=_select_confusion(test_scores["confusion"], plotted_labels),
        errors=sorted(errors, key=lambda row: -row["confidence"])[:_MAX_LISTED_ERRORS],
        error_count=len(errors),
        dataset_table=summarize_dataset(evaluation.dataset, evaluation.split),
        dataset=evaluation.dataset,
        settings=_group_settings(metadata.config | metadata.environment) if metadata else {},
    )


def _select_confusion(matrix: list[list[int]], labels: list[int]) -> list[list[int]]:
    """Return the rows and columns of `labels`, with a last column for any other classes."""
    rows = [[matrix[row][column] for column in labels] for row in labels]
    if len(labels) == len(matrix):
        return rows
    return [[*row, sum(matrix[label]) - sum(row)] for label, row in zip(labels, rows, strict=True)]


def _collect_learning_curves(history: Sequence[Mapping[str, str]]) -> dict[str, list[Any]]:
    """Return, for loss and accuracy, a curve for each split of each fold. One epoch has none."""
    folds = defaultdict(list)
    for row in history:
        folds[row.get("fold")].append(row)

    def create_curve(rows: list[Mapping[str, str]], split_name: str, metric: str) -> dict[str, Any]:
        cells = (row[f"{split_name}_{metric}"] for row in rows)
        return {"split_name": split_name, "scores": [float(cell) for cell in cells if cell]}

    return {
        metric: [
            create_curve(rows, split_name, metric)
            for split_name in ("train", "validation")
            for rows in folds.values()
        ]
        for metric in ("loss", "accuracy")
        if len(history) > len(folds)
    }


def _group_settings(settings: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Group the values by section, as text that `--config.KEY=VALUE` would accept."""
    sections: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for key, value in flatten_config(settings).items():
        section, _, name = key.partition(".") if "." in key else ("general", "", key)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        sections[section][name] = text
    return sections
