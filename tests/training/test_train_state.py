from types import SimpleNamespace

import pytest

from mgc_jax.config import load_config
from mgc_jax.training.train_state import create_model, resolve_precision
from tests.support.training_loop import MINIMAL_CONFIG


@pytest.mark.parametrize(
    ("config_name", "device", "expected"),
    [
        ("cnn_te", {"platform": "cpu"}, "float32"),
        ("cnn_te", {"platform": "gpu", "compute_capability": "7.5"}, "float32"),
        ("cnn_te", {"platform": "gpu", "compute_capability": "10.0"}, "bfloat16"),
        ("cnn_te", {"platform": "tpu"}, "bfloat16"),
        ("ann", {"platform": "gpu", "compute_capability": "10.0"}, "float32"),
        ("ann", {"platform": "tpu"}, "float32"),
    ],
)
def test_resolve_precision_depends_on_device_and_features(config_name, device, expected):
    assert resolve_precision(load_config(config_name), SimpleNamespace(**device)) == expected


def test_builtin_models_with_different_seeds_share_programs():
    configs = [load_config(MINIMAL_CONFIG, {"seed": seed}) for seed in (0, 1)]
    assert create_model(configs[0], 3) == create_model(configs[1], 3)


def test_models_with_different_backends_share_no_programs():
    model = create_model(load_config(MINIMAL_CONFIG), 3)
    assert model.with_backend("cpu") != model.with_backend("gpu")


def test_custom_models_share_no_programs():
    config = load_config(MINIMAL_CONFIG)

    class CustomModel(config.model.architecture):
        pass

    config.model.architecture = CustomModel
    assert create_model(config, 3) != create_model(config, 3)
