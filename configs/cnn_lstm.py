"""The CNN-LSTM baseline, with the hyperparameters of:

Pushparajan et al. 2026, "Attention-Enhanced Convolutional Neural Network for Music Genre
Classification".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.cnn_lstm import CnnLstm


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 3.0

    config.model.architecture = CnnLstm
    config.model.channels = (32, 64, 128, 256)
    config.model.width = 128
    config.model.dropout = 0.3

    config.train.epochs = 100
    config.train.patience = 10
    config.train.batch_size = 128
    config.train.learning_rate = 1e-3
    config.train.plateau = 5
    config.train.min_learning_rate = 1e-5
    return config
