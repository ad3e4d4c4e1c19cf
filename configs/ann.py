"""A three-layer network on the 50 descriptors, as in:

Ghosh et al. 2023, "A Study on Music Genre Classification using Machine Learning".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.ann import Ann


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 30.0

    config.model.architecture = Ann
    config.model.widths = (256, 128)
    config.model.dropout = 0.3

    config.train.epochs = 200
    config.train.patience = 20
    config.train.batch_size = 32
    config.train.learning_rate = 1e-3
    return config
