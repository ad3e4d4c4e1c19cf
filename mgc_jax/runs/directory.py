"""The paths of a run directory."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mgc_jax.errors import UserError

CONFIG_FILE, METRICS_FILE, MODEL_FILE = "config.json", "metrics.json", "model.safetensors"
CHECKPOINT_DIRECTORY, DATASET_DIRECTORY = "checkpoints", "dataset"


class RunDirectory:
    """A run's files. It can be passed wherever a path is expected, as in `mgc_jax.load(run)`.

    Attributes:
        path: the local directory. For a run in a bucket, it is a copy in the cache.
        location: where the user keeps the run, which is `path` unless that is a copy.
        sync: uploads the changes in `path` to `location`.
    """

    def __init__(
        self, path: Path, location: Path | None = None, sync: Callable[[], None] = lambda: None
    ):
        self.path, self.location, self.sync = path, location or path, sync
        self.config_file = path / CONFIG_FILE
        self.metrics_file = path / METRICS_FILE  # Written last, so it marks a finished run.
        self.model_file = path / MODEL_FILE
        self.held_out_model_file = path / "held_out.safetensors"  # The model before a refit.
        self.split_file = path / "split.npz"
        self.split_table_file = path / "split.csv"
        self.skipped_table_file = path / "skipped.csv"
        self.history_file = path / "history.csv"
        self.predictions_file = path / "answers.npz"
        self.predictions_table_file = path / "predictions.csv"
        self.report_file = path / "report.html"
        self.checkpoint_directory = path / CHECKPOINT_DIRECTORY
        self.tensorboard_directory = path / "tensorboard"

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"RunDirectory({str(self.path)!r})"

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        try:
            return json.loads(self.metrics_file.read_bytes())
        except ValueError as error:
            raise UserError(
                f"{self.metrics_file} is corrupt. Delete it, and train again to score the run."
            ) from error

    def get_fold(self, number: int) -> "RunDirectory":
        """Return the run of one cross-validation fold, numbered from 1."""
        name = f"fold-{number}"
        return RunDirectory(self.path / name, self.location / name, self.sync)

    def list_folds(self, fold_count: int) -> list["RunDirectory"]:
        """Return the runs that hold the models: just this one, if `fold_count` is 1."""
        return [self] if fold_count == 1 else list(map(self.get_fold, range(1, fold_count + 1)))

    def list_split_files(self, fold_count: int) -> list[Path]:
        if fold_count == 1:
            return [self.split_file]
        return [self.path / f"splits/{fold.path.name}.npz" for fold in self.list_folds(fold_count)]

    def check_single_model(self) -> None:
        """Raise `UserError` if this directory holds a run for each of several seeds or folds."""
        if self.model_file.exists():
            return
        for kind in "seed", "fold":
            if example := min(self.path.glob(f"{kind}-*/{CONFIG_FILE}"), default=None):
                raise UserError(
                    f"{self.path} has a model for each {kind}. Name one, such as {example.parent}."
                )

    def create_busy_error(self) -> UserError:
        return UserError(
            f"Another process is training in {self.location}. Choose another --workdir."
        )
