import jax
import numpy as np
import pytest

from mgc_jax.config import load_config
from mgc_jax.training import augmentation

SEGMENTS = np.random.default_rng(0).normal(-20, 10, (64, 32, 32)).astype(np.float32)
TARGETS = np.eye(64, dtype=np.float32)


def apply_transform(transform, x, *args):
    return np.asarray(jax.jit(lambda x: transform(x, jax.random.key(0), *args))(x))


def augment_segments(**amounts):
    config = load_config("cnn_te", {f"augment.{key}": value for key, value in amounts.items()})
    program = jax.jit(lambda *batch: augmentation.augment_batch(config, *batch, jax.random.key(0)))
    return jax.device_get(program(SEGMENTS, TARGETS))


def test_augment_is_identity_by_default():
    np.testing.assert_equal(augment_segments(), (SEGMENTS, TARGETS))


def test_warp_time_applies_one_factor_per_segment_within_limit():
    ramp = np.broadcast_to(np.arange(128.0)[:, None], (64, 128, 2))
    positions = apply_transform(augmentation.warp_time, ramp, 0.2)[:, :100, 0]
    factors = positions[:, -1] / 99
    np.testing.assert_allclose(positions, factors[:, None] * np.arange(100), atol=1)
    np.testing.assert_allclose(np.log([factors.min(), factors.max()]), [-0.2, 0.2], atol=0.03)


def test_warp_mels_scales_all_frequencies_by_one_ratio():
    import librosa

    frequencies_hz = librosa.mel_frequencies(514, fmax=8000)[1:-1]
    segments = np.broadcast_to(frequencies_hz, (64, 1, 512))
    warped = apply_transform(augmentation.warp_mels, segments, 0.1, 8000)
    log_ratios = np.log(warped[:, 0] / frequencies_hz)[:, 60:480]
    assert np.ptp(log_ratios, axis=1).max() < 0.03
    np.testing.assert_allclose([log_ratios.min(), log_ratios.max()], [-0.1, 0.1], atol=0.02)


def test_eq_adds_smooth_curve_that_is_constant_in_time():
    segments, _ = augment_segments(eq=6.0)
    gains_db = segments - SEGMENTS
    assert np.ptp(gains_db, axis=1).max() < 1e-4
    assert np.abs(np.diff(gains_db)).max() < 4
    assert np.abs(gains_db).max() > 6


@pytest.mark.parametrize(("key", "other_axis"), [("time_mask", 2), ("band_mask", 1)])
def test_mask_replaces_spans_with_band_means(key, other_axis):
    segments, _ = augment_segments(**{key: 0.25})
    mask = segments != SEGMENTS
    np.testing.assert_array_equal(mask.any(axis=other_axis), mask.all(axis=other_axis))
    assert 0.15 < mask.mean() < mask.mean(axis=(1, 2)).max() <= 0.5
    band_means = np.broadcast_to(SEGMENTS.mean(axis=1, keepdims=True), SEGMENTS.shape)
    np.testing.assert_allclose(segments[mask], band_means[mask], atol=1e-4)


def test_mixup_uses_same_weights_for_segments_and_targets():
    segments, targets = augment_segments(mixup=1.0)
    np.testing.assert_allclose(segments, np.tensordot(targets, SEGMENTS, 1), atol=1e-4)
    assert 0.5 <= targets.diagonal().min() < 0.6
