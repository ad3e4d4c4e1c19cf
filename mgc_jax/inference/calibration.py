"""Temperature scaling of a track's mean segment probabilities.

It never changes the most probable genre. Averaging makes probabilities less extreme, so the
temperature depends on the number of segments.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Self

import msgspec
import numpy as np

_MIN_PROBABILITY = 1e-12
_SEARCH_BOUNDS = 0.05, 20.0
_InverseTemperature = Annotated[float, msgspec.Meta(gt=0, lt=1e6)]


class Calibration(msgspec.Struct, frozen=True):
    """The inverse temperatures for a `single` segment and for very `many`. 1 changes nothing."""

    single: _InverseTemperature = 1.0
    many: _InverseTemperature = 1.0

    def aggregate(self, segment_probabilities: np.ndarray) -> np.ndarray:
        """Map a track's `[segments, classes]` to calibrated probabilities, `[classes]`."""
        segment_count = np.array(len(segment_probabilities))
        return self._apply_temperature(segment_probabilities.mean(axis=0), segment_count)

    def _apply_temperature(self, means: np.ndarray, segment_counts: np.ndarray) -> np.ndarray:
        exponents = self.many + (self.single - self.many) / segment_counts
        return softmax(exponents[..., None] * np.log(np.maximum(means, _MIN_PROBABILITY)))

    @classmethod
    def fit(cls, tracks: Sequence[np.ndarray], labels: np.ndarray) -> Self:
        """Minimize the log loss on held-out `tracks`, each given as `[segments, classes]`.

        The labels are smoothed by `1 / (len(tracks) + 2)`, as in Platt scaling, so that a few
        correct predictions do not make a model certain.
        """
        counts, num_classes = np.array(list(map(len, tracks))), tracks[0].shape[1]
        smoothing = 1 / (len(tracks) + 2)
        is_label = np.arange(num_classes) == labels[:, None]
        targets = np.where(is_label, 1 - smoothing, smoothing / (num_classes - 1))
        segments, means = np.concatenate(tracks), np.stack([track.mean(axis=0) for track in tracks])
        segment_targets = (targets / counts[:, None]).repeat(counts, axis=0)  # Equal track weights.

        def compute_segment_loss(single: float) -> float:
            probabilities = cls(single)._apply_temperature(segments, np.array(1))
            return _compute_log_loss(probabilities, segment_targets)

        single = _minimize(compute_segment_loss)

        def compute_track_loss(many: float) -> float:
            probabilities = cls(single, many)._apply_temperature(means, counts)
            # This keeps `many` near `single` if every track has one segment.
            penalty = 0.1 * np.log(many / single) ** 2
            return _compute_log_loss(probabilities, targets) + penalty

        return cls(single, _minimize(compute_track_loss))


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def _compute_log_loss(probabilities: np.ndarray, targets: np.ndarray) -> float:
    return -np.sum(targets * np.log(probabilities + 1e-300))


def _minimize(loss: Callable[[float], float]) -> float:
    from scipy.optimize import minimize_scalar  # Slow to import, and `predict` fits nothing.

    bounds = np.log(_SEARCH_BOUNDS)
    result = minimize_scalar(lambda x: loss(np.exp(x)), bounds=bounds, method="bounded")
    return round(float(np.exp(result.x)), 4)
