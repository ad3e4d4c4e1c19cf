"""Writing a run's files, in an order that leaves it resumable if the process is killed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.records import SPLIT_NAMES, SkippedFile
from mgc_jax.data.splits import Split, list_excluded_tracks
from mgc_jax.evaluation.evaluation import Evaluation
from mgc_jax.evaluation.predictions import write_predictions
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.models.registry import get_display_name
from mgc_jax.reporting.run_report import render_run_report
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import HISTORY_COLUMNS, History, read_history_table
from mgc_jax.runs.metadata import RunMetadata
from mgc_jax.storage.atomic import write_json, write_text
from mgc_jax.storage.csv_io import write_csv

type Rows = Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class RunWriter:
    run: RunDirectory
    metadata: RunMetadata

    def write_start(self, dataset: Dataset, splits: Sequence[Split]) -> None:
        """Write the config and the split of each fold, and remove the results of fewer epochs."""
        run = self.run
        for path in (
            run.metrics_file,
            run.predictions_table_file,
            run.predictions_file,
            run.report_file,
        ):
            path.unlink(missing_ok=True)
        self.metadata.write(run)
        for split, path in zip(splits, run.list_split_files(len(splits)), strict=True):
            split.write(path)
        split_tables = [_list_split_rows(dataset, split) for split in splits]
        self._write_fold_table(
            run.split_table_file, ["path", "genre", "artist", "split"], split_tables
        )
        unlabeled = [SkippedFile(path, "has no genre") for path in dataset.manifest.unlabeled]
        skipped = dataset.manifest.skipped + list_excluded_tracks(dataset, splits[0]) + unlabeled
        rows = ({"path": file.path, "reason": file.reason} for file in skipped)
        self._write_table(run.skipped_table_file, ["path", "reason"], rows)
        run.sync()

    def write_progress(self, history: History, best_model: ModelFile | None) -> None:
        if best_model:
            best_model.write(self.run.model_file)
        if history.rows:
            self._write_table(self.run.history_file, HISTORY_COLUMNS, history.rows)
        self.run.sync()

    def write_fold_histories(self, folds: Sequence[RunDirectory]) -> None:
        tables = list(map(read_history_table, folds))
        self._write_fold_table(self.run.history_file, HISTORY_COLUMNS, tables)

    def write_models(self, final: ModelFile, held_out: ModelFile | None) -> None:
        if held_out:
            held_out.write(self.run.held_out_model_file)
        final.write(self.run.model_file)

    def write_results(self, evaluation: Evaluation, architecture: type) -> None:
        model_name, history = get_display_name(architecture), read_history_table(self.run)
        report = render_run_report(evaluation, model_name, self.metadata, history)
        write_evaluation(self.run, evaluation, report, self.metadata.leakage_warning)

    def _write_fold_table(self, path: Path, columns: Sequence[str], tables: Sequence[Rows]) -> None:
        rows = ({**row, "fold": number} for number, rows in enumerate(tables, 1) for row in rows)
        self._write_table(path, [*columns, "fold"] if len(tables) > 1 else columns, rows)

    def _write_table(self, path: Path, columns: Sequence[str], rows: Rows) -> None:
        write_table(path, columns, rows, self.metadata.leakage_warning)


def write_evaluation(
    output: RunDirectory, evaluation: Evaluation, report: str, leakage_warning: str | None
) -> None:
    """Write the predictions, the HTML `report`, and last the metrics, which mark them complete."""
    rows = evaluation.test_rows
    write_table(output.predictions_table_file, list(rows[0]), rows, leakage_warning)
    write_predictions(output.predictions_file, evaluation.predictions)
    write_text(output.report_file, report)
    write_json(output.metrics_file, evaluation.metrics)


def write_table(
    path: Path, columns: Sequence[str], rows: Rows, leakage_warning: str | None
) -> None:
    """Write a CSV file. Any `leakage_warning` is added to every row, in the column `caveat`."""
    if leakage_warning:
        columns, rows = [*columns, "caveat"], ({**row, "caveat": leakage_warning} for row in rows)
    write_csv(path, columns, rows)


def _list_split_rows(dataset: Dataset, split: Split) -> Rows:
    for name in SPLIT_NAMES:
        for track in (dataset.tracks[index] for index in split.get_track_indices(name)):
            yield {"path": track.path, "genre": track.genre, "artist": track.artist, "split": name}
