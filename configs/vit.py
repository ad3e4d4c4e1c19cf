"""A small ViT from scratch, with CNN-TE's hyperparameters, as a baseline in:

Chen et al. 2024, "A Hybrid Parallel Computing Architecture Based on CNN and Transformer for Music
Genre Classification".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.vit import Vit


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 3.0

    config.model.architecture = Vit
    config.model.patch = 16
    config.model.width = 256
    config.model.depth = 2
    config.model.heads = 8
    config.model.feed_forward = 672  # For the paper's 1.30 M parameters.
    config.model.dropout = 0.1

    config.train.epochs = 100
    config.train.patience = 10
    config.train.batch_size = 64
    config.train.learning_rate = 3e-3
    config.train.weight_decay = 0.01
    config.train.label_smoothing = 0.1
    return config
