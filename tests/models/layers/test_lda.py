import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mgc_jax.models.layers.lda import Discriminant


def test_discriminant_without_shrinkage_matches_scikit_learn():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 200)
    x = (rng.normal(size=(600, 5)) + np.eye(5)[labels]) @ rng.normal(size=(5, 5))
    layer = Discriminant(5, 3, shrinkage=0)
    layer.fit(x, labels)
    z = np.asarray(layer.standardize(x))
    expected = LinearDiscriminantAnalysis("lsqr").fit(z, labels).decision_function(z)
    scores = np.asarray(layer(z))
    np.testing.assert_allclose(
        scores - scores.mean(axis=1, keepdims=True),
        (expected - expected.mean(axis=1, keepdims=True)) / expected.std(axis=1).mean(),
        atol=1e-3,
    )
