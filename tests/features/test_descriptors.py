import librosa
import numpy as np
import pytest

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import extract_features
from mgc_jax.features.frontend import DESCRIPTORS
from mgc_jax.features.frontends.descriptors import summarize_descriptors
from tests.support.files import read_csv
from tests.support.signals import generate_noise, synthesize_music

# As in GTZAN's features_30_sec.csv.
NAMES = ["zero_crossing_rate", "spectral_centroid", "spectral_bandwidth", "rolloff"]
NAMES += [*(f"mfcc{number}" for number in range(1, 21)), "chroma_stft"]
COLUMNS = [f"{name}_{moment}" for moment in ("mean", "var") for name in NAMES]

pytestmark = pytest.mark.slow  # librosa compiles with Numba.


def compute_summary(samples):
    result = extract_features(ArraySource(samples, 22_050), FeatureConfig(kind=DESCRIPTORS))
    return np.asarray(summarize_descriptors(result.frames[None])[0])


def compute_librosa_summary(samples, **options):
    feature = librosa.feature
    descriptors = [
        feature.zero_crossing_rate(samples),
        feature.spectral_centroid(y=samples, **options),
        feature.spectral_bandwidth(y=samples, **options),
        feature.spectral_rolloff(y=samples, **options),
        *feature.mfcc(y=samples, **options),
        feature.chroma_stft(y=samples, **options),
    ]
    return np.array([moment(values) for moment in (np.mean, np.var) for values in descriptors])


@pytest.mark.parametrize("detuning_cents", [0, 30])
def test_descriptors_match_librosa(detuning_cents):
    sample_rate = 22_050 * 2 ** (detuning_cents / 1200)
    music = librosa.resample(synthesize_music(4), orig_sr=sample_rate, target_sr=22_050)
    samples = np.concatenate([np.zeros(9000, np.float32), music, generate_noise()])
    expected = compute_librosa_summary(samples)
    np.testing.assert_allclose(compute_summary(samples), expected, rtol=2e-3)


@pytest.mark.realdata
def test_descriptors_approximate_published_gtzan_values(real_data):
    """Those come from an older librosa, which padded by reflection instead of with zeros."""
    tolerances = np.array([0.03 * (name.startswith("mfcc") and "mean" in name) for name in COLUMNS])
    outliers = []
    for row in read_csv(real_data / "lossless/features_30_sec.csv"):
        samples, _ = librosa.load(next(real_data.glob(f"lossless/{row['filename'][:-3]}*")))
        published = np.array([float(row[column]) for column in COLUMNS])
        actual = compute_summary(samples)
        np.testing.assert_allclose(actual, compute_librosa_summary(samples), rtol=2e-3, atol=1e-9)
        reflected = compute_librosa_summary(samples, pad_mode="reflect")
        np.testing.assert_allclose(reflected, published, rtol=2e-3)
        np.testing.assert_allclose(actual, published, rtol=0.02, atol=0.03)
        outliers += np.array(COLUMNS)[~np.isclose(actual, published, 0.01, tolerances)].tolist()
    assert outliers == ["mfcc12_var"]  # Of 200 values.
