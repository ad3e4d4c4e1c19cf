"""The base class of models that scikit-learn fits to the standardized descriptors.

The fitted estimator is copied into arrays, from which JAX computes the logits. These models are
therefore stored and run like any other, and their files do not depend on scikit-learn's version.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from mgc_jax.features.frontend import DESCRIPTORS
from mgc_jax.models.model import Model


class Classical(Model):
    """A subclass defines `learn` and `classify`. Fitting may change the lengths of its arrays.

    Args:
        hyperparameters: values that must be positive. They are only validated.
    """

    hears = DESCRIPTORS

    def __init__(self, input_shape: tuple[int], **hyperparameters: float):
        for name, value in hyperparameters.items():
            if not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")
        self.mean = nnx.Variable(jnp.zeros(input_shape))
        self.scale = nnx.Variable(jnp.ones(input_shape))

    def fit(self, descriptors: np.ndarray, labels: np.ndarray, seed: int) -> None:
        """Fit the standardization to `descriptors`, `[examples, features]`, and call `learn`."""
        # scikit-learn is slow to import, and prediction does not need it.
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler().fit(descriptors)
        self.mean.set_value(jnp.asarray(scaler.mean_))
        self.scale.set_value(jnp.asarray(scaler.scale_))
        self.learn(np.asarray(self.embed(jnp.asarray(descriptors))), labels, seed)

    def learn(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> None:
        """Fit an estimator to the standardized descriptors, and copy it into variables."""
        raise NotImplementedError

    def embed(self, segments: jax.Array, key: jax.Array | None = None) -> jax.Array:
        return (segments - self.mean[...]) / self.scale[...]
