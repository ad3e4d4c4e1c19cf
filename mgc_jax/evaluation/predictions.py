"""A model's probabilities on one split, from which every score and comparison is computed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import atomic_write

LEVELS = "track", "segment"
SCORED_SPLITS = "validation", "test"
# The keys in answers.npz, after a split's name, of the fields of `SplitPredictions`.
_STORED_KEYS = {
    "track_indices": "tracks",
    "labels": "truth",
    "track_probabilities": "by_track",
    "segment_counts": "counts",
    "segment_probabilities": "by_segment",
}


class LevelPredictions(NamedTuple):
    """A row for each track, or for each segment."""

    track_indices: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray

    @property
    def is_correct(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) == self.labels


class SplitPredictions(NamedTuple):
    track_indices: np.ndarray  # [tracks], into the dataset.
    labels: np.ndarray  # [tracks]
    track_probabilities: np.ndarray  # [tracks, classes], calibrated.
    segment_counts: np.ndarray  # [tracks]
    segment_probabilities: np.ndarray  # [segments, classes]

    @classmethod
    def concatenate(cls, runs: Sequence[Self]) -> Self:
        """Join the predictions of `runs`. A track that several scored appears several times."""
        return cls(*map(np.concatenate, zip(*runs, strict=True)))

    def get_level(self, level: str) -> LevelPredictions:
        """Return the predictions for each `track` or each `segment`."""
        if level == "track":
            return LevelPredictions(self.track_indices, self.labels, self.track_probabilities)
        counts = self.segment_counts
        return LevelPredictions(
            self.track_indices.repeat(counts),
            self.labels.repeat(counts),
            self.segment_probabilities,
        )


def write_predictions(path: Path, predictions: Mapping[str, SplitPredictions]) -> None:
    """Write `predictions`, by split name, as an .npz file."""
    arrays = {
        f"{split_name}/{key}": getattr(split_predictions, field)
        for split_name, split_predictions in predictions.items()
        for field, key in _STORED_KEYS.items()
    }
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)


def read_predictions(path: Path) -> dict[str, SplitPredictions]:
    try:
        with np.load(path) as stored:
            return {
                name: SplitPredictions(
                    **{field: stored[f"{name}/{key}"] for field, key in _STORED_KEYS.items()}
                )
                for name in SCORED_SPLITS
            }
    except (BadZipFile, EOFError, FileNotFoundError, KeyError, ValueError) as error:
        raise UserError(
            f"{path} is missing or corrupt. Delete the metrics.json beside it, and run this again."
        ) from error
