import wave

import numpy as np
import pytest
import soundfile

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.encoding import write_audio
from mgc_jax.audio.errors import FailureCode
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import extract_features, extract_features_parallel
from mgc_jax.features.frame_buffer import DiskFrames
from mgc_jax.features.frontend import DESCRIPTORS
from mgc_jax.features.perceptual_hash import compute_perceptual_hash
from tests.support.signals import generate_noise, synthesize_music

# Eight seconds give more frames than stay in memory.
SHORT_HOP_LOG_MEL = FeatureConfig(fft_size=64, hop=8, bands=8)
SHORT_HOP_DESCRIPTORS = FeatureConfig(fft_size=128, hop=8, bands=24, kind=DESCRIPTORS)


@pytest.fixture(scope="module")
def long_track(tmp_path_factory):
    write_audio(path := tmp_path_factory.mktemp("audio") / "long.wav", synthesize_music(8))
    return path


@pytest.mark.parametrize(("gain", "is_silent", "variant_count"), [(1, False, 1), (1e-4, True, 0)])
def test_extract_features_augments_unless_silent(gain, is_silent, variant_count):
    source = ArraySource(gain * generate_noise(), 22_050)
    result = extract_features(source, FeatureConfig(), augmentations=["noise"])
    assert result.is_silent is is_silent
    assert len(result.augmented_variants) == variant_count


def test_extract_features_reports_failed_spill_as_transient(long_track):
    failure = extract_features(long_track, SHORT_HOP_LOG_MEL, spill_directory=long_track / "child")
    assert failure.code == FailureCode.IO_ERROR
    assert failure.is_transient


@pytest.mark.slow
def test_parallel_extraction_yields_failures_in_order(tmp_path):
    (tmp_path / "empty.mp3").touch()
    (tmp_path / "text.mp3").write_text("not music\n" * 100)
    with wave.open(str(tmp_path / "header.wav"), "wb") as file:
        file.setparams((1, 2, 22_050, 0, "NONE", ""))
    soundfile.write(tmp_path / "nan.wav", np.r_[generate_noise(), np.nan], 22_050, "FLOAT")
    write_audio(tmp_path / "valid.wav", generate_noise(2))
    names = "empty.mp3", "text.mp3", "header.wav", "nan.wav", "missing.mp3", "valid.wav"

    paths = [tmp_path / name for name in names]
    *undecodable, missing, valid = extract_features_parallel(paths, FeatureConfig())

    assert [failure.code for failure in undecodable] == [FailureCode.UNDECODABLE] * 4
    assert not undecodable[0].is_transient
    assert missing.code == FailureCode.IO_ERROR
    assert valid.frames.shape == (87, 128)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("features", "feature_dim", "dtype", "tolerance"),
    [(SHORT_HOP_LOG_MEL, 8, np.float16, 0.07), (SHORT_HOP_DESCRIPTORS, 37, np.float32, 1e-3)],
)
def test_long_track_spills_to_disk_unchanged(
    long_track, shared_cache, features, feature_dim, dtype, tolerance
):
    expected = extract_features(long_track, features).frames
    [result] = extract_features_parallel([long_track], features)
    frames = result.frames
    assert isinstance(frames, DiskFrames)
    assert frames.shape == (1 + 8 * 22_050 // 8, feature_dim)
    assert frames.dtype == dtype
    np.testing.assert_allclose(frames[:], expected, rtol=1e-3, atol=tolerance)
    np.testing.assert_array_equal(frames[22_000:99_999], frames[:][22_000:])
    assert compute_perceptual_hash(frames, features) == compute_perceptual_hash(expected, features)
    assert list(shared_cache.glob(".partial-*")) == []
