"""A support vector classifier with a Gaussian kernel. A baseline of Ghosh et al. 2023."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.classical import Classical


class Svc(Classical):
    """One-vs-one support vector machines. `cost` is scikit-learn's `C`.

    A class's logit is its smallest margin over any other. A class that wins all of its pairs is
    thus the prediction, as in a vote, but unlike a vote count the logit also measures confidence.
    """

    display_name = "SVC"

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
        self.vectors = nnx.Param(jnp.zeros((1, *input_shape)))
        self.owners = nnx.Variable(jnp.zeros(1, jnp.int32))  # Each support vector's label.
        # Each support vector's dual coefficient against each other class.
        self.weights = nnx.Param(jnp.zeros((1, num_classes)))
        self.biases = nnx.Param(jnp.zeros((num_classes, num_classes)))

    def learn(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> None:
        from sklearn.svm import SVC

        estimator = SVC(C=self.cost, gamma=1 / embeddings.shape[1]).fit(embeddings, labels)
        num_classes, support_labels = len(estimator.classes_), labels[estimator.support_]
        weights = np.zeros((len(support_labels), num_classes))
        biases = np.zeros((num_classes, num_classes))
        is_other_class = support_labels[:, None] != np.arange(num_classes)
        weights[is_other_class] = np.abs(estimator.dual_coef_.T).ravel()
        # scikit-learn's margins favor the first class of each pair, unless there is only one pair.
        sign = 1 if num_classes > 2 else -1
        biases[np.triu_indices(num_classes, 1)] = estimator.intercept_ * sign
        self.vectors.set_value(jnp.asarray(estimator.support_vectors_))
        self.owners.set_value(jnp.asarray(support_labels))
        self.weights.set_value(jnp.asarray(weights))
        self.biases.set_value(jnp.asarray(biases))

    def classify(self, embeddings: jax.Array) -> jax.Array:
        biases = self.biases[...]
        similarities = jnp.exp(-jnp.square(embeddings[:, None] - self.vectors[...]).mean(axis=-1))
        one_hot_labels = jax.nn.one_hot(self.owners[...], len(biases))
        scores = jnp.einsum(
            "bv,vi,vj->bij", similarities, one_hot_labels, self.weights[...], precision="highest"
        )
        margins = (scores + biases) - (scores + biases).mT
        return margins.min(axis=-1, where=~jnp.eye(len(biases), dtype=bool), initial=jnp.inf)
