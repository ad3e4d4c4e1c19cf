"""A scan's output formats: a table for people, and CSV and JSON Lines for programs.

The column names and keys here are the stored schema.
"""

import csv
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

from rich.cells import cell_len

from mgc_jax.inference.prediction import UNKNOWN_GENRE, Prediction, PredictOptions, Span
from mgc_jax.storage.csv_io import write_rows
from mgc_jax.utils.text import escape_control_characters, format_duration

_MAX_GENRE_WIDTH = 20
_MIN_SHOWN_PROBABILITY = 0.005


class ScanEntry(NamedTuple):
    """One file's complete entry in an existing output."""

    text: str
    path: str
    status: str
    model_id: str
    file_id: str

    @classmethod
    def from_fields(cls, text: str, fields: Mapping[str, str]) -> Self:
        return cls(text, fields["path"], fields["status"], fields["model"], fields["stamp"])


class FormatMismatchError(Exception):
    """An existing output is not what this format, with these columns, would have written."""


@dataclass(frozen=True)
class ScanFormat(ABC):
    genres: list[str]
    options: PredictOptions
    model_id: str  # The model's fingerprint, and the options that affect a prediction.
    is_calibrated: bool
    embedding_size: int

    def format_header(self) -> str:
        return ""

    @abstractmethod
    def format_prediction(self, prediction: Prediction, file_id: str) -> str: ...

    def format_footer(self) -> str:
        return ""

    def parse_entries(self, lines: Iterable[str]) -> Iterator[ScanEntry]:
        """Yield the entries of an existing output, except a truncated last one."""
        raise FormatMismatchError("only a scan to CSV or JSON Lines can be resumed")


class TableFormat(ScanFormat):
    """The path is the last column, so that the columns align however long later paths are."""

    def format_header(self) -> str:
        return self._format_line("genre", "confidence", "alternatives", "file")

    def format_prediction(self, prediction: Prediction, file_id: str) -> str:
        detail = prediction.reason or (prediction.status != "ok" and prediction.status)
        lines = [self._format_row(prediction, prediction.path + (f" ({detail})" if detail else ""))]
        for span in prediction.timeline or []:
            interval = f"  {format_duration(span.start)} to {format_duration(span.end)}"
            lines.append(
                self._format_row(span, interval + ("" if span.genre else f" ({span.status})"))
            )
        return "".join(lines)

    def format_footer(self) -> str:
        lines = [
            f"? marks a confidence under {self.options.confidence_threshold:.0%}.",
            f"The model knows only: {escape_control_characters(', '.join(self.genres))}.",
        ]
        if not self.is_calibrated:
            lines.append("Its confidence is not calibrated.")
        return "\n" + "".join(f"{line}\n" for line in lines)

    def _format_row(self, result: Prediction | Span, label: str) -> str:
        if result.genre is None:
            return self._format_line("-", "", "", label)
        alternatives = [
            f"{genre} {probability:.0%}"
            for genre, probability in sorted(
                result.probabilities.items(), key=lambda item: -item[1]
            )
            if genre != result.genre and probability >= _MIN_SHOWN_PROBABILITY
        ]
        confidence = f"{result.confidence:>4.0%}{' ?' if result.doubtful else ''}"
        return self._format_line(result.genre, confidence, ", ".join(alternatives[:2]), label)

    def _format_line(self, *cells: str) -> str:
        columns = zip(map(escape_control_characters, cells), self._column_widths, strict=True)
        return "  ".join(text + " " * (width - cell_len(text)) for text, width in columns) + "\n"

    @cached_property
    def _column_widths(self) -> tuple[int, ...]:
        widths = (cell_len(escape_control_characters(genre)) for genre in self.genres)
        genre_width = min(max(widths), _MAX_GENRE_WIDTH)
        return max(genre_width, len(UNKNOWN_GENRE)), len("confidence"), 2 * genre_width + 10, 0


class CsvFormat(ScanFormat):
    """With a timeline, a file's spans come first, and then its own row, which has no `start`."""

    @cached_property
    def columns(self) -> list[str]:
        return [
            *("path", "status", "seconds", "genre", "confidence", "reason"),
            *(f"p_{genre}" for genre in self.genres),
            "doubtful",
            *(("start", "end") if self.options.timeline else ()),
            *(("picture",) if self.options.plot_directory else ()),
            *(f"e_{index}" for index in range(self.embedding_size)),
            *("model", "stamp"),
        ]

    def format_header(self) -> str:
        return _format_csv([self.columns])

    def format_prediction(self, prediction: Prediction, file_id: str) -> str:
        fields = _encode_prediction(prediction, self.model_id, file_id)
        fields |= {f"e_{index}": value for index, value in enumerate(fields["embedding"] or [])}
        span_rows = [span | {"path": prediction.path} for span in fields["timeline"] or []]
        return _format_csv(map(self._select_cells, [*span_rows, fields]))

    def _select_cells(self, fields: dict[str, Any]) -> list[Any]:
        cells = fields | {f"p_{genre}": value for genre, value in fields["probabilities"].items()}
        return [cells.get(column) for column in self.columns]

    def parse_entries(self, lines: Iterable[str]) -> Iterator[ScanEntry]:
        lines, header = iter(lines), self.format_header()
        stored_header = "".join(islice(lines, len(io.StringIO(header, newline="").readlines())))
        if not header.encode().startswith(stored_header.encode(errors="surrogateescape")):
            raise FormatMismatchError("its header has other columns")
        entry_lines: list[str] = []
        complete_line_count = 0  # How many of `entry_lines` form complete rows.

        def record_lines() -> Iterator[str]:
            for line in lines:
                entry_lines.append(line)
                yield line

        try:
            for cells in csv.reader(record_lines(), strict=True):
                if not entry_lines[-1].endswith("\n"):
                    return
                if len(cells) != len(self.columns):
                    raise FormatMismatchError(
                        f"a row has {len(cells)} cells, not {len(self.columns)}"
                    )
                row = dict(zip(self.columns, cells, strict=True))
                if not row.get("start"):
                    yield ScanEntry.from_fields("".join(entry_lines), row)
                    entry_lines.clear()
                complete_line_count = len(entry_lines)
        except csv.Error as error:  # A truncation inside quotes, unless a row has ended since.
            has_row_end = any(line.endswith("\r\n") for line in entry_lines[complete_line_count:])
            if has_row_end or next(lines, None):
                raise FormatMismatchError(f"it is not valid CSV: {error}") from error


class JsonLinesFormat(ScanFormat):
    def format_prediction(self, prediction: Prediction, file_id: str) -> str:
        is_included = {
            "reason": prediction.reason,
            "timeline": self.options.timeline,
            "embedding": self.options.embeddings,
            "picture": self.options.pictures is not None,
        }
        fields = _encode_prediction(prediction, self.model_id, file_id)
        return json.dumps({key: fields[key] for key in fields if is_included.get(key, True)}) + "\n"

    def parse_entries(self, lines: Iterable[str]) -> Iterator[ScanEntry]:
        for line in lines:
            try:
                entry = ScanEntry.from_fields(line.rstrip("\n") + "\n", json.loads(line))
            except (KeyError, TypeError) as error:
                raise FormatMismatchError("a line is not a prediction") from error
            except ValueError as error:
                is_truncated = not line.endswith("\n") and '{"path": "'.startswith(line[:10])
                if not is_truncated:
                    raise FormatMismatchError(f"a line is not valid JSON: {error}") from error
            else:
                yield entry


SCAN_FORMATS: dict[str, type[TableFormat | CsvFormat | JsonLinesFormat]] = {
    "table": TableFormat,
    "csv": CsvFormat,
    "jsonl": JsonLinesFormat,
}


def _encode_prediction(prediction: Prediction, model_id: str, file_id: str) -> dict[str, Any]:
    timeline, embedding = prediction.timeline, prediction.embedding
    return {
        "path": prediction.path,
        "status": prediction.status,
        "seconds": prediction.seconds,
        "genre": prediction.genre,
        "confidence": prediction.confidence,
        "probabilities": prediction.probabilities,
        "reason": prediction.reason,
        "doubtful": prediction.doubtful,
        "timeline": None if timeline is None else list(map(_encode_span, timeline)),
        # With the digits that float32 has.
        "embedding": None if embedding is None else [float(f"{value:.7g}") for value in embedding],
        "picture": prediction.picture,
        "model": model_id,
        "stamp": file_id,
    }


def _encode_span(span: Span) -> dict[str, Any]:
    return {
        "start": span.start,
        "end": span.end,
        "genre": span.genre,
        "confidence": span.confidence,
        "probabilities": span.probabilities,
        "doubtful": span.doubtful,
        "status": span.status,
    }


def _format_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    write_rows(text, rows)
    return text.getvalue()
