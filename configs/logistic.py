"""Logistic regression on the 50 descriptors, as in:

Ghosh et al. 2023, "A Study on Music Genre Classification using Machine Learning".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import defaults
from mgc_jax.models.logistic import Logistic


def get_config() -> ConfigDict:
    config = defaults()
    config.segment_seconds = 30.0

    config.model.architecture = Logistic
    config.model.cost = 1.0
    return config
