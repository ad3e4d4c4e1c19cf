"""PCRNN, with the hyperparameters of its paper.

Ghosh et al. 2023, "A Study on Music Genre Classification using Machine Learning".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.pcrnn import Pcrnn


def get_config() -> ConfigDict:
    config = defaults()
    config.features.hop = 1024
    config.segment_seconds = 30.0  # 640 frames of 128 bands.

    config.model.architecture = Pcrnn
    config.model.channels = (16, 32, 64, 64, 64)
    config.model.kernel = 3
    config.model.pools = (2, 2, 2, 4, 4)
    config.model.recurrent_pool = (4, 2)
    config.model.width = 64

    config.train.epochs = 500
    config.train.patience = 500  # The paper does not stop early.
    config.train.best_by = "accuracy"
    config.train.batch_size = 32
    config.train.learning_rate = 1e-3
    return config
