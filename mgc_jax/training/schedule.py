"""The learning-rate schedule, the refit phase and early stopping."""

from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

from mgc_jax.config import count_refit_epochs
from mgc_jax.runs.history import History

_WARMUP_FRACTION = 0.05  # Of a cycle.


class Schedule:
    """A cycle rises to `learning_rate` and falls to zero. A refit is a second cycle.

    Epochs count from 1.
    """

    def __init__(self, train_config: ConfigDict):
        self._config = train_config
        self._validated_epochs = train_config.epochs - count_refit_epochs(train_config)

    def is_refit(self, epoch: int) -> bool:
        """Return whether `epoch` trains on the validation tracks too, and so is not validated."""
        return epoch > self._validated_epochs

    def starts_phase(self, epoch: int) -> bool:
        """Return whether `epoch` is the first on its set of training tracks."""
        return epoch in (1, self._validated_epochs + 1) and epoch <= self._config.epochs

    def get_last_epoch(self, history: History) -> int:
        """Return the epoch after which training stops, unless validation improves."""
        if self._config.schedule == "cycle":
            return self._config.epochs
        return min(self._config.epochs, max(history.best_epoch, 1) + self._config.patience)

    def can_dispatch_ahead(self, epoch: int, history: History) -> bool:
        """Return whether `epoch` will run, at a rate that no later row of `history` can change."""
        # Repeating a row is the worst case, as it never counts as an improvement.
        missing_rows = history.rows[-1:] * (epoch - 1 - len(history.rows))
        worst_case = replace(history, rows=history.rows + missing_rows)
        plateau = self._config.plateau
        same_rate = worst_case.count_lr_reductions(plateau) == history.count_lr_reductions(plateau)
        return same_rate and epoch <= self.get_last_epoch(history)

    def compute_lr_multipliers(self, epoch: int, history: History, step_count: int) -> np.ndarray:
        """Return the multiplier of `learning_rate` for each step of `epoch`, `[step_count]`."""
        config = self._config
        if config.schedule == "constant":
            multipliers = np.full(step_count, 0.5 ** history.count_lr_reductions(config.plateau))
        else:
            boundary = self._validated_epochs
            start, end = (boundary, config.epochs) if self.is_refit(epoch) else (0, boundary)
            elapsed_epochs = epoch - 1 - start + (np.arange(step_count) + 0.5) / step_count
            fractions = elapsed_epochs / (end - start)
            multipliers = np.interp(fractions, [0, _WARMUP_FRACTION, 1], [0, 1, 0])
        return np.maximum(multipliers, min(1, config.min_learning_rate / config.learning_rate))
