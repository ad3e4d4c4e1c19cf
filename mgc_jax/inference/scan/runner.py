"""Predicting many files, and writing each prediction when it is ready."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mgc_jax.audio.discovery import AUDIO_SUFFIX_PATTERN, expand_paths
from mgc_jax.audio.errors import FailureCode
from mgc_jax.audio.worker_pool import prestart_workers
from mgc_jax.errors import UserError
from mgc_jax.inference.prediction import Prediction, PredictOptions
from mgc_jax.inference.scan.formats import SCAN_FORMATS, ScanFormat
from mgc_jax.inference.scan.output_file import FileId, open_resumable_output
from mgc_jax.storage.paths import PathLike
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.logging import create_progress_bar, logger
from mgc_jax.utils.text import escape_control_characters

if TYPE_CHECKING:  # It imports JAX, which waits until the workers have started.
    from mgc_jax.inference.classifier import Classifier

# A scan fails if it exceeds both limits, as when its drive has been unmounted.
_MAX_ERROR_COUNT, _MAX_ERROR_FRACTION = 10, 0.1


@dataclass(frozen=True)
class ScanSummary:
    """The outcome of a scan.

    Attributes:
        status_counts: the number of files with each status, including those already in the output.
        resumed_count: the number of files that were already in the output.
        first_error: the first new prediction with the status `error`, if any.
    """

    status_counts: Counter[str]
    resumed_count: int
    first_error: Prediction | None


def run_scan(
    paths: Iterable[PathLike],
    load_classifier: Callable[[], Classifier],
    options: PredictOptions,
    output_path: Path | None = None,
    format_name: str | None = None,
) -> ScanSummary:
    """Predict the files under `paths`, into `output_path` or else to standard output.

    Args:
        load_classifier: called once the arguments are validated and the workers are starting.
        format_name: a key of `SCAN_FORMATS`. By default, it follows the suffix of `output_path`.
    """
    format_name = format_name or _infer_format_name(output_path)
    if format_name not in SCAN_FORMATS:
        raise UserError(f"format must be one of {', '.join(SCAN_FORMATS)}, not {format_name!r}.")
    if options.embeddings and format_name == "table":
        raise UserError("Embeddings do not fit in a table. Add --format jsonl or --format csv.")
    paths = list(map(os.path.expanduser, paths))
    files = expand_paths(paths)
    roots = [Path(os.path.abspath(path)) for path in paths if os.path.isdir(path)]
    if output_path:
        _check_output_path(output_path, files)
        files = list({os.path.abspath(file): file for file in files}.values())
    prestart_workers(len(files))
    classifier = load_classifier()
    scan_format = SCAN_FORMATS[format_name](
        genres=classifier.genres,
        options=options,
        model_id=_format_model_id(classifier, options),
        is_calibrated=classifier.description.is_calibrated,
        embedding_size=classifier.model.compute_embedding_size() if options.embeddings else 0,
    )
    is_new_output = output_path is not None and not output_path.exists()
    summary = _write_predictions(files, roots, classifier, scan_format, output_path)
    if output_path and is_new_output and summary.status_counts["error"] == len(files):
        output_path.unlink()
    _report_errors(summary)
    return summary


def _write_predictions(
    files: list[str],
    roots: list[Path],
    classifier: Classifier,
    scan_format: ScanFormat,
    output_path: Path | None,
) -> ScanSummary:
    file_ids = {file: FileId.from_path(file) for file in files}  # Before the files are read.
    first_error = None
    with ExitStack() as stack:
        if output_path:
            output = open_resumable_output(output_path, scan_format, file_ids, roots)
            stream, resumed_statuses = stack.enter_context(output)
        else:
            stream, resumed_statuses = sys.stdout, {}
            _write_text(stream, scan_format.format_header())
        if resumed_statuses:
            logger.info(
                f"{output_path} already has {len(resumed_statuses)} of the {len(files)} files."
            )
        status_counts = Counter(resumed_statuses.values())
        pending_files = [file for file in files if file not in resumed_statuses]
        bar = stack.enter_context(create_progress_bar(visible=not stream.isatty()))
        predictions = classifier.iter_predictions(pending_files, scan_format.options)
        stack.enter_context(closing(predictions))
        for prediction in bar.track(predictions, len(pending_files), description="Predicting"):
            file_id = file_ids[prediction.path]
            if prediction.failure_code:
                first_error = first_error or prediction
            if prediction.failure_code == FailureCode.IO_ERROR:
                file_id = FileId(file_id.path_hash)  # With no version, the next scan retries it.
            _write_text(stream, scan_format.format_prediction(prediction, str(file_id)))
            status_counts[prediction.status] += 1
        _write_text(stream, scan_format.format_footer())
    return ScanSummary(status_counts, len(resumed_statuses), first_error)


def _report_errors(summary: ScanSummary) -> None:
    error_count, file_count = summary.status_counts["error"], summary.status_counts.total()
    if not error_count:
        return
    example = f" {error.path} {error.reason}." if (error := summary.first_error) else ""
    if error_count == file_count:
        raise UserError(f"No file could be used.{example}")
    message = f"{error_count} of {file_count} files could not be used.{example}"
    if error_count > max(_MAX_ERROR_COUNT, _MAX_ERROR_FRACTION * file_count):
        raise UserError(f"{message} That is over {_MAX_ERROR_FRACTION:.0%}; the rest were written.")
    logger.info(message)


def _write_text(stream: TextIO, text: str) -> None:
    if stream.isatty():  # CSV keeps paths verbatim, and they must not control a terminal.
        text = "\n".join(map(escape_control_characters, text.replace("\r\n", "\n").split("\n")))
    stream.write(text)
    stream.flush()


def _infer_format_name(output_path: Path | None) -> str:
    suffix = output_path.suffix[1:].lower() if output_path else ""
    if suffix in ("", "txt"):
        return "table"
    if suffix not in SCAN_FORMATS:
        raise UserError(f"Name the --output .csv, .jsonl or .txt, not .{suffix}, or give --format.")
    return suffix


def _check_output_path(path: Path, files: list[str]) -> None:
    if AUDIO_SUFFIX_PATTERN.fullmatch(path.suffix) or (os.path.exists(path) and not path.is_file()):
        raise UserError(f"The --output must be a text file, not {path}.")
    if path.exists() and any(os.path.exists(file) and path.samefile(file) for file in files):
        raise UserError(f"{path} is one of the input files. Choose another --output.")


def _format_model_id(classifier: Classifier, options: PredictOptions) -> str:
    """Return a scan's `model` field. Resuming compares it, so its form must never change."""
    plot_directory = options.plot_directory
    fields = [
        classifier.model_file.compute_fingerprint(),
        options.threshold is not None and f"threshold={float(options.threshold)}",
        options.timeline and "timeline",
        options.window is not None and f"window={float(options.window)}",
        options.embeddings and "embeddings",
        plot_directory and f"pictures={hash_json(str(plot_directory))[:8]}",
    ]
    return " ".join(str(field) for field in fields if field)
