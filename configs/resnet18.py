"""ResNet-18 from scratch, with CNN-TE's hyperparameters, as a baseline in:

Chen et al. 2024, "A Hybrid Parallel Computing Architecture Based on CNN and Transformer for Music
Genre Classification".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.resnet import ResNet


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 3.0

    config.model.architecture = ResNet
    config.model.channels = (64, 128, 256, 512)
    config.model.depths = (2, 2, 2, 2)

    config.train.epochs = 100
    config.train.patience = 10
    config.train.batch_size = 64
    config.train.learning_rate = 3e-3
    config.train.weight_decay = 0.01
    config.train.label_smoothing = 0.1
    return config
