import numpy as np
import pytest

from mgc_jax import UserError
from mgc_jax.config import get_segment_shape, load_config
from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.classifier import Classifier
from mgc_jax.models.functional import FunctionalModel
from tests.support.evaluations import create_model_file


def create_model(config_name, overrides):
    config = load_config(config_name, overrides)
    return FunctionalModel(config.model, 2, get_segment_shape(config), "float32", "reference")


@pytest.mark.parametrize(
    ("config_name", "overrides", "pattern"),
    [
        ("cnn", {"model.channels": (10**6, 10**6)}, "model.channels.*65,536.*1,000,000"),
        ("cnn", {"model.channels": (60_000, 60_000)}, "60000.*500,000,000"),
        ("cnn_te", {"model.depth": 10**9}, "model.depth.*128.*1,000,000,000"),
        ("resnet18", {"model.depths": (1, 1, 1, 10**9)}, "model.depths.*64"),
        ("ann", {"model.widths": (1,) * 10_000}, "model.widths.*32.*10,000"),
        ("recommended", {"segment_seconds": 1000}, "activation.*268,435,456"),
        ("crnn", {"model.kernel": 1001}, "model.kernel.*31.*1,001"),
        ("random_forest", {"model.trees": 10**9}, "model.trees.*65,536"),
    ],
)
def test_model_over_limit_is_rejected(config_name, overrides, pattern):
    with pytest.raises(UserError, match=pattern):
        create_model(config_name, overrides)


def test_validate_rejects_model_over_available_memory(monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    model = create_model("ann", {"model.widths": (10_000, 10_000)})
    monkeypatch.setattr(np, "empty", raise_memory_error)
    with pytest.raises(UserError, match=r"10000.*3\.2 GB"):
        model.validate(32)


def test_tree_depth_may_exceed_layer_limit():
    create_model("random_forest", {"model.depth": 1000})


@pytest.mark.parametrize(("dropout", "limit"), [(0.0, "268,435,456"), (0.1, "2,147,483,647")])
def test_validate_rejects_activation_over_limit(dropout, limit):
    model = create_model("vit", {"model.patch": 1, "model.depth": 1, "model.dropout": dropout})
    with pytest.raises(UserError, match=f"patch=1.*{limit}"):
        model.validate(64)


@pytest.mark.parametrize(
    ("cost", "kind", "pattern"),
    [(10**9, "descriptors", "model.cost.*65,536"), (1.0, "log_mel", "log_mel.*descriptors")],
)
def test_classifier_rejects_invalid_model_metadata(cost, kind, pattern):
    model_file = create_model_file()
    model = model_file.metadata.model | {"cost": cost}
    with pytest.raises(UserError, match=pattern):
        Classifier(model_file.with_metadata(model=model, features=FeatureConfig(kind=kind)))
