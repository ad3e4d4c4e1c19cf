"""The options and the results of prediction."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from mgc_jax.audio.errors import FailureCode
from mgc_jax.errors import UserError
from mgc_jax.storage.paths import PathLike, resolve_path

UNKNOWN_GENRE = "unknown"
DEFAULT_CONFIDENCE_THRESHOLD = 0.6


@dataclass(frozen=True)
class PredictOptions:
    """The keyword arguments of `Classifier.predict`, which documents them."""

    threshold: float | None = None
    timeline: bool = False
    window: float | None = None
    embeddings: bool = False
    pictures: PathLike | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise UserError(f"threshold must be from 0 to 1, such as 0.6, not {self.threshold}.")
        if self.window is not None and not 0 < self.window < math.inf:
            raise UserError(f"window must be above 0 seconds, not {self.window}.")
        directory = self.plot_directory
        if self.window and not (self.timeline or directory):
            raise UserError(f"window={self.window} applies only with timeline or pictures.")
        if directory and directory.exists() and not directory.is_dir():
            raise UserError(f"pictures must be a directory, and {directory} is not one.")

    @property
    def plot_directory(self) -> Path | None:
        return None if self.pictures is None else resolve_path(self.pictures, allow_remote=False)

    @property
    def confidence_threshold(self) -> float:
        """The confidence under which a prediction is `doubtful`."""
        return DEFAULT_CONFIDENCE_THRESHOLD if self.threshold is None else self.threshold


@dataclass(frozen=True)
class Span:
    """The prediction for `start` to `end` seconds of a track. Only an `ok` span has a genre."""

    start: float
    end: float
    genre: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    doubtful: bool = False
    status: Literal["ok", "silent", "no_music"] = "ok"


@dataclass(frozen=True)
class Prediction:
    """The result for one file or array.

    Attributes:
        status: `short` audio was tiled to fill a segment. `silent`, `no_music` and `error` have
            no genre.
        seconds: the decoded duration.
        confidence: the calibrated probability of the most probable genre.
        reason, failure_code: why the status is `error`, for people and for programs.
        doubtful: whether `confidence` is under the threshold.
        timeline, embedding, picture: if they were requested. `picture` is a path.
    """

    path: str
    status: Literal["ok", "short", "silent", "no_music", "error"]
    seconds: float = 0.0
    genre: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    doubtful: bool = False
    timeline: list[Span] | None = field(default=None, repr=False)
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)
    picture: str | None = None
    failure_code: FailureCode | None = field(default=None, repr=False)
