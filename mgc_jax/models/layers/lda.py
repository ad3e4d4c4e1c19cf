"""Linear discriminant analysis, as a layer that is fitted in closed form and has no gradient."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

_SOFT_CLIP_STDS = 1.5  # The scale of the tanh that limits the influence of outliers.


class Discriminant(nnx.Module):
    """LDA with equal class priors. Until it is fitted, all of its scores are zero.

    Args:
        shrinkage: the fraction of the features' variance that is added to the diagonal of the
            within-class covariance.
    """

    def __init__(self, in_features: int, num_classes: int, shrinkage: float = 0.1):
        self.shrinkage = shrinkage
        self.mean = nnx.Variable(jnp.zeros(in_features))
        self.deviation = nnx.Variable(jnp.ones(in_features))
        self.kernel = nnx.Variable(jnp.zeros((in_features, num_classes)))
        self.bias = nnx.Variable(jnp.zeros(num_classes))

    def standardize(self, x: jax.Array | np.ndarray) -> jax.Array:
        """Standardize `[batch, in_features]`, and soft-clip the result to (-1, 1)."""
        return jnp.tanh((x - self.mean[...]) / (_SOFT_CLIP_STDS * self.deviation[...]))

    def __call__(self, standardized: jax.Array) -> jax.Array:
        """Return scores of `[batch, num_classes]` for the result of `standardize`."""
        return jnp.matmul(standardized, self.kernel[...], precision="highest") + self.bias[...]

    def fit(self, x: np.ndarray, labels: np.ndarray) -> None:
        """Fit to `x`, `[examples, in_features]`.

        The scores are scaled to a mean standard deviation of 1 across classes, however separable
        the examples are.
        """
        self.mean[...], self.deviation[...] = x.mean(axis=0), x.std(axis=0) + 1e-3
        z, num_classes = np.asarray(self.standardize(x), float), len(self.bias[...])
        one_hot_labels = np.eye(num_classes)[labels]
        class_means = one_hot_labels.T @ z / np.maximum(one_hot_labels.sum(axis=0), 1)[:, None]
        covariance = np.cov(z - class_means[labels], rowvar=False)
        ridge = self.shrinkage * z.var() * np.eye(len(covariance))
        kernel = np.linalg.solve(covariance + ridge, class_means.T)
        bias = -np.sum(class_means.T * kernel, axis=0) / 2
        score_std = np.std(z @ kernel + bias, axis=1).mean()
        self.kernel[...], self.bias[...] = kernel / score_std, bias / score_std
