"""CNN-TE at the size and with the hyperparameters of its paper.

Chen et al. 2024, "A Hybrid Parallel Computing Architecture Based on CNN and Transformer for Music
Genre Classification". docs/models.md separates the paper's settings from our choices, and
docs/results.md has the score and the training time of:

    mgc train --config cnn_te --data path/to/gtzan
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.cnn_te import CnnTe


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 3.0  # 128 frames of 128 bands.

    config.model.architecture = CnnTe
    config.model.channels = (32, 64, 128, 256)
    config.model.depth = 2
    config.model.heads = 8
    config.model.feed_forward = 512
    config.model.head_width = 64
    config.model.dropout = 0.1

    config.train.epochs = 100
    config.train.patience = 10
    config.train.batch_size = 64
    config.train.learning_rate = 3e-3
    config.train.weight_decay = 0.01
    config.train.label_smoothing = 0.1
    return config
