"""CRNN, with the hyperparameters of its paper.

Ghosh et al. 2023, "A Study on Music Genre Classification using Machine Learning".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.crnn import Crnn


def get_config() -> ConfigDict:
    config = defaults()
    config.features.hop = 1024
    config.segment_seconds = 30.0  # 640 frames of 128 bands.

    config.model.architecture = Crnn
    config.model.channels = (56, 56, 56)
    config.model.kernel = 5
    config.model.cell = "lstm"  # Or "gru".
    config.model.width = 96
    config.model.head_width = 64
    config.model.dropout = 0.4

    config.train.epochs = 500
    config.train.patience = 500  # The paper does not stop early.
    config.train.best_by = "accuracy"
    config.train.batch_size = 32
    config.train.learning_rate = 1e-3
    return config
