from functools import reduce

import numpy as np
import pytest

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.errors import DecodeError
from tests.support.signals import generate_noise

SAMPLE_RATE = 22_050
SIGNAL, OTHER_SIGNAL = generate_noise(30, seed=0), generate_noise(30, seed=1)
SECONDS = np.arange(len(SIGNAL)) / SAMPLE_RATE


def downmix_channels(*channels):
    source = ArraySource(np.stack(channels), SAMPLE_RATE)
    return np.concatenate(list(source.iter_blocks(SAMPLE_RATE)))


def invert_interval(samples, start_seconds, stop_seconds):
    return np.where((start_seconds <= SECONDS) & (stop_seconds > SECONDS), -samples, samples)


@pytest.mark.parametrize("seconds", [1, 30])
@pytest.mark.parametrize(("gain", "hiss"), [(1, 0), (1, 0.003), (0.9, 0), (1.5, 0.003)])
def test_downmix_restores_inverted_channel(seconds, gain, hiss):
    left, right = np.stack([SIGNAL, gain * SIGNAL + hiss * OTHER_SIGNAL])[
        :, : seconds * SAMPLE_RATE
    ]
    np.testing.assert_array_equal(downmix_channels(left, -right), (left + right) / 2)


def test_downmix_restores_inverted_surround_channel():
    silence = np.zeros_like(SIGNAL)
    np.testing.assert_array_equal(downmix_channels(SIGNAL, -SIGNAL, silence, silence), SIGNAL / 2)


@pytest.mark.parametrize(
    "channels",
    [
        pytest.param((SIGNAL, OTHER_SIGNAL), id="uncorrelated"),
        pytest.param((SIGNAL, OTHER_SIGNAL - 0.4 * SIGNAL), id="wide"),
        pytest.param((SIGNAL, 0 * SIGNAL), id="silent_channel"),
        pytest.param((SIGNAL / 9 + 0.3, SIGNAL / 9 - 0.3), id="opposite_dc_offsets"),
        pytest.param((SIGNAL, invert_interval(SIGNAL, 0, 2)), id="short_inverted_start"),
        pytest.param((SIGNAL, invert_interval(SIGNAL, 28, 30)), id="short_inverted_end"),
        pytest.param((SIGNAL, SIGNAL, SIGNAL, OTHER_SIGNAL, -OTHER_SIGNAL), id="matrix_surround"),
    ],
)
def test_downmix_is_exact_mean_of_ordinary_channels(channels):
    expected = reduce(np.add, channels) / len(channels)
    assert downmix_channels(*channels).tobytes() == expected.tobytes()


def test_downmix_changes_polarity_without_discontinuity():
    tone = np.sin(2 * np.pi * 50 * SECONDS, dtype=np.float32)
    samples = downmix_channels(tone, invert_interval(tone, 7, 22))  # At zero crossings.
    for start in 1, 14, 26:
        interval = slice(start * SAMPLE_RATE, (start + 3) * SAMPLE_RATE)
        np.testing.assert_array_equal(samples[interval], tone[interval])
    assert np.abs(np.diff(samples)).max() < 1.1 * np.abs(np.diff(tone)).max()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_downmix_rejects_non_finite_channel(value):
    with pytest.raises(DecodeError):
        downmix_channels(SIGNAL, np.full_like(SIGNAL, value))
