"""ResNet-34 from scratch, with CNN-TE's hyperparameters, as a baseline in:

Chen et al. 2024, "A Hybrid Parallel Computing Architecture Based on CNN and Transformer for Music
Genre Classification".

docs/models.md separates the paper's settings from our choices, and docs/results.md has the score.
"""

from ml_collections import ConfigDict

from mgc_jax.config import load_config


def get_config() -> ConfigDict:
    return load_config("resnet18", {"model.depths": (3, 4, 6, 3)})
