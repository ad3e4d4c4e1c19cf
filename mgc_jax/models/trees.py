"""Ensembles of decision trees: a random forest and AdaBoost. Baselines of Ghosh et al. 2023."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from mgc_jax.models.classical import Classical

_PROBABILITY_FLOOR = 1e-3  # Keeps every logit finite.

# scikit-learn's trees, each with the votes of its nodes, `[nodes, num_classes]`.
type _FittedTrees = Iterator[tuple[Any, np.ndarray]]


class Trees(Classical):
    """The nodes of all trees, concatenated. A leaf is its own child.

    Args:
        trees: the number of trees.
        depth: the maximum depth of each.
    """

    def __init__(
        self,
        num_classes: int,
        input_shape: tuple[int],
        *,
        trees: int,
        depth: int,
        dtype: DTypeLike,
        rngs: nnx.Rngs,
    ):
        super().__init__(input_shape, trees=trees, depth=depth)
        self.tree_count, self.max_depth = trees, depth
        self.roots = nnx.Variable(jnp.zeros(1, jnp.int32))
        self.children = nnx.Variable(jnp.zeros((1, 2), jnp.int32))
        self.columns = nnx.Variable(jnp.zeros(1, jnp.int32))
        self.thresholds = nnx.Param(jnp.zeros(1))
        self.votes = nnx.Param(jnp.zeros((1, num_classes)))

    def fit_trees(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> _FittedTrees:
        raise NotImplementedError

    def learn(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> None:
        trees, votes = zip(*self.fit_trees(embeddings, labels, seed), strict=True)
        node_counts = [tree.node_count for tree in trees]
        roots = np.cumsum(node_counts) - node_counts
        children = np.concatenate([np.c_[t.children_left, t.children_right] for t in trees])
        node_indices = np.arange(len(children))[:, None]
        offsets = roots.repeat(node_counts)[:, None]
        children = np.where(children < 0, node_indices, children + offsets)
        self.roots.set_value(jnp.asarray(roots))
        self.children.set_value(jnp.asarray(children))
        self.columns.set_value(jnp.asarray(np.concatenate([t.feature.clip(0) for t in trees])))
        self.thresholds.set_value(jnp.asarray(np.concatenate([t.threshold for t in trees])))
        self.votes.set_value(jnp.asarray(np.concatenate(votes)))

    def classify(self, embeddings: jax.Array) -> jax.Array:
        roots, children, columns, thresholds, votes = (
            jnp.asarray(variable[...])
            for variable in (self.roots, self.children, self.columns, self.thresholds, self.votes)
        )

        def select_children(_: int, nodes: jax.Array) -> jax.Array:
            values = jnp.take_along_axis(embeddings, columns[nodes], axis=1)
            return children[nodes, (values > thresholds[nodes]).astype(int)]

        leaves = jax.lax.fori_loop(
            0, self.max_depth, select_children, jnp.tile(roots, (len(embeddings), 1))
        )
        vote_sums = votes[leaves].sum(axis=1)
        return jnp.log(vote_sums / vote_sums.sum(axis=1, keepdims=True) + _PROBABILITY_FLOOR)


class RandomForest(Trees):
    """Each tree votes with the class frequencies of its leaf."""

    display_name = "Random forest"

    def fit_trees(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> _FittedTrees:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            self.tree_count, max_depth=self.max_depth, n_jobs=-1, random_state=seed
        )
        for estimator in forest.fit(embeddings, labels):
            yield estimator.tree_, estimator.tree_.value[:, 0]


class AdaBoost(Trees):
    """Each tree votes for one class, with its boosting weight (SAMME)."""

    def fit_trees(self, embeddings: np.ndarray, labels: np.ndarray, seed: int) -> _FittedTrees:
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        weak_learner = DecisionTreeClassifier(max_depth=self.max_depth)
        ensemble = AdaBoostClassifier(weak_learner, n_estimators=self.tree_count, random_state=seed)
        ensemble.fit(embeddings, labels)
        # If boosting stops early, there are fewer estimators than weights.
        for estimator, weight in zip(ensemble, ensemble.estimator_weights_, strict=False):
            node_labels = estimator.tree_.value[:, 0].argmax(axis=1)
            yield estimator.tree_, weight * np.eye(ensemble.n_classes_)[node_labels]
