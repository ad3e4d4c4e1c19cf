"""Each epoch's metrics, and which epoch was best."""

import csv
import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

from mgc_jax.runs.directory import RunDirectory

HISTORY_COLUMNS = (
    "epoch",
    "train_loss",
    "train_accuracy",
    "validation_loss",
    "validation_accuracy",
    "segments_per_s",
    "seconds",
    "learning_rate",
    "validation_balanced_accuracy",
)


@dataclass
class History:
    """The metrics of the finished epochs.

    Attributes:
        rows: one for each epoch, with those of the `HISTORY_COLUMNS` that it measured.
        best_by: the validation metric that ranks epochs, as in `train.best_by`.
    """

    rows: list[dict[str, float]]
    best_by: str = "loss"

    @property
    def best_epoch(self) -> int:
        """The earliest epoch with the best score, counting from 1, or 0 if there are no rows."""
        return self._list_improved_epochs()[-1] if self.rows else 0

    def count_lr_reductions(self, plateau_epochs: int) -> int:
        """Count the periods of `plateau_epochs` epochs without an improvement. 0 disables this."""
        if not plateau_epochs:
            return 0
        intervals = pairwise([*self._list_improved_epochs(), len(self.rows) + 1])
        return sum((end - start - 1) // plateau_epochs for start, end in intervals)

    def _list_improved_epochs(self) -> list[int]:
        sign, column = 1 if self.best_by == "loss" else -1, f"validation_{self.best_by}"
        running_best = accumulate((sign * row[column] for row in self.rows if column in row), min)
        transitions = enumerate(pairwise([math.inf, *running_best]), 1)
        return [epoch for epoch, (before, after) in transitions if after < before]


def read_history_table(run: RunDirectory) -> list[dict[str, str]]:
    """Return the rows of the run's history.csv, as text."""
    with run.history_file.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
