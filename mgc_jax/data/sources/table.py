"""Reading the rows of a manifest, as spreadsheets, music players and dataset sites write them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mgc_jax.errors import UserError
from mgc_jax.storage.csv_io import unescape_formula
from mgc_jax.storage.transfer import download_if_remote

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl")
# Each column's names, by priority: beside `genre`, `label` is the record label.
_COLUMN_NAMES = {
    "path": (
        *("path", "filepath", "audiopath", "location", "filename", "audiofile", "file", "fname"),
        *("audio", "speicherort", "ort", "emplacement", "ubicación", "posizione"),
    ),
    "genre": ("genre", "genres", "género", "genere", "label", "labels", "class", "category"),
    "artist": (
        *("artist", "artists", "artistname", "artistid"),
        *("künstler", "interpret", "artiste", "artista"),
    ),
    "split": ("split",),
    "filename": ("filename",),  # For a path that is only the directory.
}
_MAX_HEADER_LINE = 50
_QUOTED_CELL_PATTERN = re.compile(r'"((?:[^"]|"")*)"')

type Row = dict[str, str]


class MissingColumnsError(UserError):
    """A table has no path column or no genre column."""


def read_rows(path: Path) -> list[tuple[int, Row]]:
    """Return the line number and the cells by column of each row that is not empty."""
    lines = io.StringIO(_read_text(path), newline=None).readlines()
    parse_lines = _parse_json_lines if path.suffix.lower() == ".jsonl" else _parse_delimited_lines
    return [(number, row) for number, row in parse_lines(path, lines) if any(row.values())]


def _read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    content = download_if_remote(path).read_bytes()
    # The default threshold is for prose, and rejects some lists of file names as garbled.
    match = from_bytes(content, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise UserError(f'{path} is not UTF-8, UTF-16 or Windows-1252. Save it as "CSV UTF-8".')
    return str(match)


def _parse_json_lines(path: Path, lines: list[str]) -> Iterator[tuple[int, Row]]:
    records: dict[int, dict[str, Any]] = {}
    for line_number, line in enumerate(lines, 1):
        try:
            records[line_number] = {**json.loads(line.strip() or "{}")}
        except (TypeError, ValueError) as error:
            raise UserError(
                f"Line {line_number} of {path} is not a JSON object. Write one object per line."
            ) from error
    keys = list({key: None for record in records.values() for key in record})
    if not (indices := _find_columns(keys)):
        raise _create_header_error(path, lines)
    for line_number, record in records.items():
        yield line_number, _create_row([_format_value(record.get(key)) for key in keys], indices)


def _format_value(value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return "; ".join(str(item) for item in values if item is not None)


def _parse_delimited_lines(path: Path, lines: list[str]) -> Iterator[tuple[int, Row]]:
    header_line, delimiter, header = _find_header(path, lines)
    indices, body = _find_columns(header), lines[header_line:]
    # Players do not quote, so where each line is a whole row, a quotation mark is only text.
    is_unquoted = delimiter == "\t" and all(
        line.count("\t") == len(header) - 1 for line in body if line.strip()
    )
    reader = csv.reader(
        body,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for cells in reader:
            line_number = header_line + reader.line_num
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UserError(
                    f"Line {line_number} of {path} has more cells than the header. Put double "
                    f"quotes around any name that contains {delimiter!r}."
                )
            values = list(map(_unquote_cell, cells)) if is_unquoted else cells
            yield line_number, _create_row(values, indices)
    except csv.Error as error:
        line_number = header_line + reader.line_num
        raise UserError(
            f"{path} has a stray or unclosed quote, at or before line {line_number}: {error}."
        ) from error


def _unquote_cell(cell: str) -> str:
    match = _QUOTED_CELL_PATTERN.fullmatch(cell.strip())
    return match[1].replace('""', '"') if match else cell


def _create_row(cells: list[str], indices: dict[str, int]) -> Row:
    return dict.fromkeys(_COLUMN_NAMES, "") | {
        column: unescape_formula(cells[index].strip())
        for column, index in indices.items()
        if index < len(cells)
    }


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, its delimiter and its cells."""
    for line_number, line in enumerate(islice(lines, _MAX_HEADER_LINE), 1):
        for delimiter in ",;\t|":
            if _find_columns(line.split(delimiter)):
                [header] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                names = _normalize_names(header)
                for index in (indices := _find_columns(header)).values():
                    if names.count(name := names[index]) > 1:
                        raise UserError(f"{path} has two columns named {name}. Remove one.")
                if indices:
                    return line_number, delimiter, header
    raise _create_header_error(path, lines)


def _find_columns(header: Iterable[str]) -> dict[str, int]:
    """Return the index of each column in `header`, or nothing if it lacks the path or the genre."""
    names = _normalize_names(header)
    indices = {
        column: names.index(name)
        for column, aliases in _COLUMN_NAMES.items()
        for name in reversed(aliases)
        if name in names
    }
    return indices if {"path", "genre"} <= indices.keys() else {}


def _normalize_names(header: Iterable[str]) -> list[str]:
    return [re.sub(r'[\s"_-]', "", name).lower() for name in header]


def _create_header_error(path: Path, lines: list[str]) -> MissingColumnsError:
    first_line = next((line.strip() for line in lines if line.strip()), "")
    return MissingColumnsError(
        f"{path} needs a header with the columns path and genre, and optionally artist and split. "
        f"Add one, or rename its columns. It begins: {first_line[:80]}"
    )
