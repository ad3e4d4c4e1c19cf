import librosa
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from mgc_jax.audio.file_source import FileSource
from mgc_jax.features.config import FeatureConfig
from tests.support.signals import synthesize_music
from tests.support.spectrograms import FEATURES, compute_librosa_log_mel, compute_log_mel

MUSIC = synthesize_music(3)
SIGNALS = {
    "music": MUSIC,
    "sine": np.sin(np.arange(40_000) * 0.2).astype(np.float32),
    "quiet": MUSIC[:22_050] * 1e-5,
    "silence": np.zeros(5000, np.float32),
}


@pytest.mark.parametrize("name", SIGNALS)
@pytest.mark.parametrize("features", [FEATURES, FeatureConfig(16_000, 1024, 160, 64, 7000.0)])
def test_log_mel_matches_librosa(name, features):
    expected = compute_librosa_log_mel(SIGNALS[name], features)
    np.testing.assert_allclose(compute_log_mel([SIGNALS[name]], features), expected, atol=0.01)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 30_000), max_size=6))
def test_log_mel_is_independent_of_block_boundaries(boundaries):
    samples = MUSIC[:30_000]
    actual = compute_log_mel(np.split(samples, sorted(boundaries)))
    np.testing.assert_allclose(actual, compute_log_mel([samples]), atol=1e-3)


@pytest.mark.parametrize(("sample_rate", "channel_count"), [(22_050, 1), (44_100, 2), (48_000, 6)])
def test_log_mel_of_file_matches_librosa(tmp_path, sample_rate, channel_count):
    channels = np.stack([np.roll(MUSIC, 5000 * index) for index in range(channel_count)], axis=1)
    path = tmp_path / "a.wav"
    soundfile.write(path, soxr.resample(channels, 22_050, sample_rate), sample_rate)
    actual = compute_log_mel(FileSource(path).iter_blocks(22_050))
    np.testing.assert_allclose(actual, compute_librosa_log_mel(librosa.load(path)[0]), atol=0.01)
