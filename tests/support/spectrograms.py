"""Log-mel spectrograms in dB, `[frames, bands]`, from the package and from librosa."""

import librosa
import numpy as np

from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frontends import log_mel

FEATURES = FeatureConfig()


def compute_log_mel(blocks, features=FEATURES):
    return np.concatenate(list(log_mel.FRONTEND.extract(blocks, features)))


def compute_librosa_log_mel(samples, features=FEATURES):
    power = librosa.feature.melspectrogram(
        y=samples,
        sr=features.sample_rate,
        n_fft=features.fft_size,
        hop_length=features.hop,
        n_mels=features.bands,
        fmax=features.max_frequency,
    )
    return librosa.power_to_db(power, top_db=None).T
