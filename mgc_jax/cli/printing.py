"""Printing results as tables on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from rich import box
from rich.filesize import decimal
from rich.table import Column, Table

from mgc_jax.storage.cache import CacheEntry
from mgc_jax.utils.logging import create_console, logger
from mgc_jax.utils.text import escape_control_characters

if TYPE_CHECKING:
    from mgc_jax.data.dataset import Dataset
    from mgc_jax.data.splits import Split
    from mgc_jax.evaluation.comparison import Comparison


def print_metrics(metrics: dict[str, Any]) -> None:
    folds = f", over {metrics['folds']} folds" if "folds" in metrics else ""
    _print_lines(f"Scores on {metrics['data']}, by the {metrics['protocol']} protocol{folds}")
    rows = [
        [
            f"{split_name} {level}s",
            *_format_accuracy(scores),
            f"{scores['macro_f1']:.3f}",
            f"{scores['majority_baseline']:.1%}",
        ]
        for split_name in ("validation", "test")
        for level, scores in metrics.get(split_name, {}).items()
    ]
    if scores := metrics["test"]["track"].get("new_artists"):
        rows.append(["test tracks by new artists", *_format_accuracy(scores), "", ""])
    _print_table(
        sys.stdout, ["", "count", "accuracy", "95% interval", "macro F1", "baseline"], rows
    )
    if fold_accuracy := metrics["test"]["track"].get("fold_accuracy"):
        print("Test tracks, across folds: {mean:.1%} ± {sd:.1%}.".format(**fold_accuracy))
    _print_lines(*metrics["caveats"])


def print_comparison(comparison: Comparison) -> None:
    from mgc_jax.reporting.comparison_report import create_tables, describe_method, format_title

    _print_lines(format_title(comparison))
    for table in create_tables(comparison):
        _print_lines("", table.title)
        _print_table(sys.stdout, table.headings, table.rows)
    _print_lines("", *comparison.caveats, describe_method(comparison))


def print_benchmark(cases: list[dict[str, Any]]) -> None:
    """Print a column for each of `cases`."""

    def format_value(name: str, value: Any) -> str:
        if name.endswith("_share"):
            return f"{value:.1%}"
        return value if isinstance(value, str) else f"{value:,}"

    headings, *rows = (
        [name, *(format_value(name, case[name]) for case in cases)] for name in cases[0]
    )
    _print_table(sys.stdout, headings, rows, align_right=True)


def print_cache(entries: Sequence[CacheEntry]) -> None:
    sizes = [entry.compute_size() for entry in entries]
    rows = [
        [entry.kind, entry.name, decimal(size), str(entry.get_modification_date())]
        for entry, size in zip(entries, sizes, strict=True)
    ]
    total_row = ["all", "", decimal(sum(sizes)), ""]
    _print_table(sys.stdout, ["kind", "name", "size", "modified"], [*rows, total_row])


def print_dataset(dataset: Dataset, split: Split | None) -> None:
    """Print a summary on standard error, as the command's result is the dataset's path."""
    from mgc_jax.reporting.tables import summarize_dataset

    table, manifest = summarize_dataset(dataset, split), dataset.manifest
    _print_table(sys.stderr, table.headings, table.rows, align_right=True)
    duplicate_count = len(dataset.tracks) - len({track.audio_hash for track in dataset.tracks})
    logger.info(
        f"Duplicates: {duplicate_count}. Without a genre: {len(manifest.unlabeled)}. "
        f"Skipped: {len(manifest.skipped)}."
    )


def _format_accuracy(scores: dict[str, Any]) -> list[str]:
    interval = "{:.1%} to {:.1%}".format(*scores["accuracy_ci"])
    return [str(scores["count"]), f"{scores['accuracy']:.1%}", interval]


def _print_lines(*lines: str) -> None:
    for line in lines:
        print(escape_control_characters(line))


def _print_table(
    file: TextIO,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    align_right: bool = False,
) -> None:
    """`align_right` applies to every column but the first."""
    columns = (
        Column(heading, overflow="fold", justify="right" if align_right and index else "left")
        for index, heading in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(escape_control_characters, row))
    console = create_console(file)
    if not console.is_terminal:
        console.width = 10_000  # This keeps each row on one line, for grep.
    console.print(table)
