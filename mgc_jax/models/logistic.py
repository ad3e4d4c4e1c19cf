"""Multinomial logistic regression. A baseline of Ghosh et al. 2023."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.classical import Classical


class Logistic(Classical):
    """`cost` is the inverse L2 strength: the weight of the log loss against ‖kernel‖² / 2."""

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int],
        *,
        cost: float,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        super().__init__(input_shape, cost=cost)
        self.cost = cost
        self.kernel = nnx.Param(jnp.zeros((*input_shape, num_classes)))
        self.bias = nnx.Param(jnp.zeros(num_classes))

    def learn(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.linear_model import LogisticRegression

        estimator = LogisticRegression(alpha=1 / self.cost, max_iter=10_000).fit(embeddings, labels)
        classes = slice(-len(estimator.coef_), None)  # Of two, only the second has coefficients.
        self.kernel[:, classes], self.bias[classes] = estimator.coef_.T, estimator.intercept_

    def classify(self, embeddings: jax.Array) -> jax.Array:
        return jnp.matmul(embeddings, self.kernel[...], precision="highest") + self.bias[...]
