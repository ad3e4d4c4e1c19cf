"""Writing CSV in which no cell can run as a spreadsheet formula."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from mgc_jax.storage.atomic import atomic_write

_FORMULA_PATTERN = re.compile(r"[=+\-@\t\r]")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Atomically write a header of `columns`, and `rows`. A missing key gives an empty cell."""
    with (
        atomic_write(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        write_rows(file, [columns])
        write_rows(file, ([row.get(column) for column in columns] for row in rows))


def write_rows(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file).writerows(map(escape_formula, row) for row in rows)


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.encode(errors="backslashreplace").decode()  # File names may not be valid Unicode.
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PATTERN.match(cell, 1) else cell
