"""Texture-CNN with augmentation: the config for your own music, and that of the shipped model.

docs/models.md describes it, and docs/results.md has its scores and ablations.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.texture_cnn import TextureCnn


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 4.0

    # Low bit rates discard content above 8 kHz, and a prediction should not depend on the bit rate.
    config.features.sample_rate = 16_000
    config.features.fft_size = 1024
    config.features.max_frequency = 8000.0

    config.model.architecture = TextureCnn
    config.model.channels = (16, 32, 64, 128, 160)
    config.model.dropout = 0.2
    config.model.texture_share = 0.7

    config.augment.crop = True
    config.augment.time_warp = 0.2
    config.augment.mel_warp = 0.18
    config.augment.eq = 9.0
    config.augment.time_mask = 0.2
    config.augment.band_mask = 0.2
    config.augment.mixup = 0.3

    config.train.epochs = 150
    config.train.schedule = "cycle"
    config.train.refit = 0.75
    config.train.balance = True
    config.train.best_by = "balanced_accuracy"
    config.train.batch_size = 32
    config.train.learning_rate = 4e-3
    config.train.weight_decay = 0.2
    config.train.label_smoothing = 0.05
    config.train.precision = "float32"
    return config
