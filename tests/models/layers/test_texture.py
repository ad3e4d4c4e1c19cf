import jax
import numpy as np

from mgc_jax.models.layers.texture import RATES, STATISTIC_COUNT, compute_texture_statistics

TIMES = np.arange(256)


def compute_statistics(*signals):
    """Each signal is copied to all bands. The batch has a fixed size, so this compiles once."""
    segments = np.resize(signals, (len(RATES), len(TIMES)))[..., None].repeat(32, axis=2)
    return np.asarray(jax.jit(compute_texture_statistics)(segments))[: len(signals)]


def test_texture_magnitude_peaks_equally_at_each_modulation_rate():
    statistics = compute_statistics(*0.5 * np.cos(np.pi * np.outer(RATES, TIMES + 0.5)))
    # The magnitudes come first, as [rates, scales * bins].
    magnitudes = np.exp(statistics[:, : 5 * 30].reshape(5, 5, 30)[..., 0])
    assert magnitudes.argmax(axis=1).tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(magnitudes.diagonal() / magnitudes[0, 0], 1, atol=0.02)


def test_time_reversal_negates_only_asymmetry_statistics():
    sawtooth = np.exp(-(TIMES % 16) / 4)
    forward, backward = compute_statistics(sawtooth, sawtooth[::-1])
    is_changed = ~np.isclose(forward, backward, atol=0.02)
    np.testing.assert_allclose(backward[is_changed], -forward[is_changed], atol=0.02)
    assert np.abs(forward[is_changed]).max() > 0.3


def test_texture_statistics_of_silence_are_finite():
    [statistics] = compute_statistics(np.zeros(len(TIMES)))
    assert statistics.shape == (STATISTIC_COUNT,)
    assert np.isfinite(statistics).all()
