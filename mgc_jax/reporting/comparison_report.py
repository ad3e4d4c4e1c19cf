"""A comparison as text and tables, which are the same in the terminal, Markdown and HTML."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mgc_jax.evaluation.comparison import Comparison
from mgc_jax.reporting.html import render_page
from mgc_jax.reporting.tables import Table
from mgc_jax.utils.text import escape_control_characters, format_duration

type Row = Mapping[str, Any]

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def format_title(comparison: Comparison) -> str:
    seeds = f"{comparison.seeds} seed{'s' * (comparison.seeds > 1)}"
    folds = f" and {comparison.folds} folds" if comparison.folds > 1 else ""
    return (
        f"Compared on {comparison.data}, by the {comparison.protocol} protocol, over {seeds}{folds}"
    )


def create_tables(comparison: Comparison) -> list[Table]:
    level = comparison.level
    accuracy_tables = [
        _create_table(
            f"{split_name.title()} {level}s (%; the majority baseline is {100 * baseline:.1f})",
            [row | row[split_name] for row in comparison.rows],
            {
                "accuracy": _format_mean_and_deviation,
                "95% CI, runs": lambda row: _format_interval(row["runs_ci"]),
                "95% CI, bootstrap": lambda row: _format_interval(row["ci"]),
                "difference from best": _format_difference,
                "p, bootstrap": lambda row: _format_p_value(row["bootstrap_p"]),
                "p, t-test": lambda row: _format_p_value(row["t_test_p"]),
            },
        )
        for split_name, baseline in comparison.baselines.items()
    ]
    other_level = "segment" if level == "track" else "track"
    metric_keys = {
        f"{other_level}s": f"{other_level}_accuracy",
        "top 5": "top5_accuracy",
        "precision": "macro_precision",
        "recall": "macro_recall",
        "F1": "macro_f1",
        "AUC": "macro_auc",
    }
    metric_table = _create_table(
        "More test scores (%; macro averages)",
        [row | row["test"] for row in comparison.rows],
        {heading: _create_percent_formatter(key) for heading, key in metric_keys.items()},
    )
    cost_table = _create_table(
        f"Cost of one run (latency is for one segment, on {comparison.device})",
        comparison.rows,
        {
            "parameters": lambda row: f"{row['parameters']:,}",
            "epochs": lambda row: f"{round(row['epochs'], 1):g}",
            "training": lambda row: _format_seconds(row["training_seconds"]),
            "segment": lambda row: f"{row['segment_seconds']:g} s",
            "latency": lambda row: f"{row['latency_ms']:.2f} ms",
        },
    )
    return [*accuracy_tables, metric_table, cost_table]


def describe_method(comparison: Comparison) -> str:
    sentences = [
        "Models are ranked on validation. The bootstrap resamples artists, or tracks with none."
    ]
    if len(comparison.rows) > 1:
        sentences.append(
            "It is paired with the best model. No p-value is corrected for multiple comparisons."
        )
    if comparison.seeds * comparison.folds > 1:
        sentences.append(
            "The SD, the interval over runs and the t-test treat runs as independent, though they "
            "share their data, so they understate the uncertainty."
        )
    else:
        sentences.append("One run of each does not measure the variance over seeds or splits.")
    return " ".join(sentences)


def render_markdown(comparison: Comparison) -> str:
    blocks = [
        f"# {_escape_markdown(format_title(comparison))}",
        *map(_render_markdown_table, create_tables(comparison)),
        *map(_escape_markdown, [*comparison.caveats, describe_method(comparison)]),
    ]
    return "\n\n".join(blocks) + "\n"


def render_html(comparison: Comparison) -> str:
    return render_page(
        "comparison.html",
        comparison=comparison,
        title=format_title(comparison),
        tables=create_tables(comparison),
        method=describe_method(comparison),
    )


def _create_table(
    title: str, rows: Sequence[Row], formatters: Mapping[str, Callable[[Row], str]]
) -> Table:
    """Return a table with a column for each of `formatters` that gives any text."""
    columns = {heading: list(map(formatter, rows)) for heading, formatter in formatters.items()}
    columns = {"model": [row["model"] for row in rows]} | {
        heading: cells for heading, cells in columns.items() if any(cells)
    }
    return Table(list(columns), list(zip(*columns.values(), strict=True)), title)


def _create_percent_formatter(key: str) -> Callable[[Row], str]:
    return lambda row: "" if row[key] is None else f"{100 * row[key]:.1f}"


def _format_mean_and_deviation(row: Row) -> str:
    return " ± ".join(f"{100 * row[key]:.1f}" for key in ("accuracy", "sd") if row[key] is not None)


def _format_interval(bounds: Sequence[float] | None, sign: str = "") -> str:
    return " to ".join(f"{100 * bound:{sign}z.1f}" for bound in bounds or ())


def _format_difference(row: Row) -> str:
    bounds = row["difference_ci"]
    return f"{100 * row['difference']:+z.1f} ({_format_interval(bounds, '+')})" if bounds else ""


def _format_p_value(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _format_seconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else format_duration(seconds)


def _render_markdown_table(table: Table) -> str:
    alignments = ["---"] + ["---:"] * (len(table.headings) - 1)
    rows = [table.headings, alignments, *table.rows]
    lines = [f"| {' | '.join(map(_escape_markdown, row))} |" for row in rows]
    return "\n".join([f"## {_escape_markdown(table.title)}", "", *lines])


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_control_characters(text))
