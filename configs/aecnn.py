"""AECNN, with the hyperparameters and the augmentations of its paper.

Pushparajan et al. 2026, "Attention-Enhanced Convolutional Neural Network for Music Genre
Classification".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.aecnn import Aecnn


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 3.0
    config.augment.waveform = ("stretch", "pitch", "noise", "compress")

    config.model.architecture = Aecnn
    config.model.size = 128
    config.model.channels = (32, 64, 128)
    config.model.batch_norm = True
    config.model.grid = 16
    config.model.depth = 2
    config.model.heads = 2
    config.model.head_width = 128
    config.model.feed_forward = 128
    config.model.dropout = 0.1
    config.model.stochastic_depth = 0.01

    config.train.epochs = 100
    config.train.patience = 100  # The paper does not stop early.
    config.train.best_by = "accuracy"
    config.train.batch_size = 128
    config.train.learning_rate = 1e-3
    config.train.weight_decay = 1e-4
    config.train.label_smoothing = 0.1
    return config
