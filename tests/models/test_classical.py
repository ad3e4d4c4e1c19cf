"""The classical models' JAX arithmetic, against the scikit-learn estimators that they copy."""

import jax
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from mgc_jax.models.logistic import Logistic
from mgc_jax.models.svc import Svc
from mgc_jax.models.trees import AdaBoost, RandomForest


class ClassificationProblem:
    """Overlapping classes, with features of very different scales."""

    def __init__(self, num_classes):
        self.num_classes, rng = num_classes, np.random.default_rng(0)
        labels = rng.integers(num_classes, size=400)
        x = (rng.normal(size=(400, 6)) + np.eye(6)[labels]) * [1, 10, 100, 1, 1, 0.01] + 5
        self.train_x, self.test_x = np.split(x.astype(np.float32), [300])
        self.train_labels = labels[:300]

    def compute_test_logits(self, architecture, **options):
        model = architecture(self.num_classes, (6,), dtype=np.float32, rngs=None, **options)
        model.fit(self.train_x, self.train_labels, seed=0)
        return np.asarray(jax.jit(model.__call__)(self.test_x))

    def fit_reference(self, estimator):
        return make_pipeline(StandardScaler(), estimator).fit(self.train_x, self.train_labels)


@pytest.fixture(params=[2, 4], ids=["binary", "multiclass"])
def problem(request):
    return ClassificationProblem(request.param)


def test_logistic_probabilities_match_scikit_learn(problem):
    logits = problem.compute_test_logits(Logistic, cost=0.25)
    expected = problem.fit_reference(LogisticRegression(alpha=4)).predict_proba(problem.test_x)
    np.testing.assert_allclose(softmax(logits, axis=1), expected, atol=1e-3)


def test_svc_margins_and_unanimous_predictions_match_scikit_learn(problem):
    logits = problem.compute_test_logits(Svc, cost=2.0)
    reference = problem.fit_reference(SVC(C=2, decision_function_shape="ovo"))
    margins = reference.decision_function(problem.test_x)
    first_class_margins = -margins if margins.ndim == 1 else margins[:, :3].min(axis=1)
    np.testing.assert_allclose(logits[:, 0], first_class_margins, atol=5e-3)
    is_unanimous = logits.max(axis=1) > 0.01
    assert is_unanimous.mean() > 0.9
    expected = reference.predict(problem.test_x)
    np.testing.assert_array_equal(logits.argmax(axis=1)[is_unanimous], expected[is_unanimous])


def test_random_forest_probabilities_match_scikit_learn(problem):
    logits = problem.compute_test_logits(RandomForest, trees=10, depth=6)
    reference = problem.fit_reference(RandomForestClassifier(10, max_depth=6, random_state=0))
    np.testing.assert_allclose(np.exp(logits), reference.predict_proba(problem.test_x), atol=2e-3)


def test_adaboost_predictions_match_scikit_learn(problem):
    logits = problem.compute_test_logits(AdaBoost, trees=20, depth=2)
    reference = problem.fit_reference(
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=20, random_state=0)
    )
    np.testing.assert_array_equal(logits.argmax(axis=1), reference.predict(problem.test_x))
