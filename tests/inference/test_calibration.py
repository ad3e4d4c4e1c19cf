import numpy as np
import pytest
from scipy.special import softmax

from mgc_jax.inference.calibration import Calibration


def sample_tracks(track_count, segment_count, logit_scale, seed):
    """Return segment probabilities and labels. Segments share their track's noise, and add more."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=track_count)
    track_logits = 1.5 * np.eye(5)[labels] + rng.normal(size=(track_count, 5))
    logits = track_logits[:, None] + 1.5 * rng.normal(size=(track_count, segment_count, 5))
    return softmax(logit_scale * logits, axis=-1), labels


@pytest.mark.parametrize("logit_scale", [0.2, 3])
@pytest.mark.parametrize(
    ("segment_count", "max_underconfidence"), [(1, 0.06), (10, 0.06), (60, 0.15)]
)
def test_calibrated_confidence_matches_accuracy(logit_scale, segment_count, max_underconfidence):
    calibration = Calibration.fit(*sample_tracks(600, 10, logit_scale, seed=0))
    tracks, labels = sample_tracks(2000, segment_count, logit_scale, seed=1)
    probabilities = np.stack(list(map(calibration.aggregate, tracks)))
    accuracy = np.mean(probabilities.argmax(axis=1) == labels)
    assert accuracy - max_underconfidence < probabilities.max(axis=1).mean() < accuracy + 0.06


def test_aggregate_preserves_most_probable_class():
    tracks, _ = sample_tracks(200, 10, 3, seed=0)
    probabilities = np.stack(list(map(Calibration(0.2, 5.0).aggregate, tracks)))
    np.testing.assert_equal(probabilities.argmax(axis=1), tracks.mean(axis=1).argmax(axis=1))


def test_fit_on_few_correct_tracks_limits_confidence():
    tracks = np.tile([0.7, 0.2, 0.1], (6, 4, 1))
    assert 0.7 < Calibration.fit(tracks, np.zeros(6, int)).aggregate(tracks[0]).max() < 0.9


def test_fit_on_single_segment_tracks_gives_one_temperature():
    calibration = Calibration.fit(*sample_tracks(100, 1, 3, seed=0))
    assert calibration.many == pytest.approx(calibration.single, rel=0.01)
