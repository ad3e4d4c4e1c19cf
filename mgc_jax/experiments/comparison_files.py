"""A comparison's directory, and its JSON, CSV, Markdown and HTML files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mgc_jax.config import flatten_config
from mgc_jax.data.caveats import get_leakage_warning
from mgc_jax.errors import UserError
from mgc_jax.evaluation.comparison import Comparison
from mgc_jax.experiments.run_writer import write_table
from mgc_jax.reporting.comparison_report import render_html, render_markdown
from mgc_jax.storage.atomic import write_json, write_text
from mgc_jax.storage.migrations import COMPARISON_FORMAT
from mgc_jax.storage.paths import check_output_directory

_JSON_FILE = "comparison.json"
_COMMON_COLUMNS = "data", "protocol", "level", "seeds", "folds"


def claim_directory(directory: Path) -> None:
    """Mark an unused `directory` as a comparison's. Raise `UserError` if it holds anything else."""
    path = directory / _JSON_FILE
    if not check_output_directory(directory, _JSON_FILE, "a comparison", "--workdir"):
        write_json(path, COMPARISON_FORMAT.encode({}))
    try:
        COMPARISON_FORMAT.decode(path.read_bytes(), directory)
    except ValueError as error:
        raise UserError(
            f"{path} is not a comparison ({error}). Choose another --workdir."
        ) from error


def write_comparison(comparison: Comparison) -> None:
    directory, record = comparison.path, comparison.to_record()
    write_json(directory / _JSON_FILE, COMPARISON_FORMAT.encode(record))
    rows = [
        _flatten_row(row) | {key: record[key] for key in _COMMON_COLUMNS} for row in comparison.rows
    ]
    warning = get_leakage_warning(comparison.protocol)
    write_table(directory / "comparison.csv", list(rows[0]), rows, warning)
    write_text(directory / "comparison.md", render_markdown(comparison))
    write_text(directory / "comparison.html", render_html(comparison))


def _flatten_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return one scalar for each column. An interval becomes two, and other lists are dropped."""
    cells = {}
    for key, value in flatten_config(row).items():
        column = key.replace(".", "_")
        if column.endswith("_ci"):
            cells[f"{column}_low"], cells[f"{column}_high"] = value or (None, None)
        elif not isinstance(value, list):
            cells[column] = value
    return cells
