"""The sizes of the built-in architectures, and their validation. These tests only trace."""

import pytest

from mgc_jax import UserError
from mgc_jax.config import load_config
from mgc_jax.training.train_state import create_model

CNN_TE_COUNT, AECNN_COUNT = 1_460_138, 458_347
CNN_TE_CONV_COUNT = 9 * (32 + 32 * 64 + 64 * 128 + 128 * 256) + 2 * 480
AECNN_HEAD_COUNT = 2 * (4 * 128 * 128 + 3 * 128)  # One attention head in each of two layers.


def create_builtin_model(name, overrides=None, num_classes=10):
    return create_model(load_config(name, overrides), num_classes, "bfloat16")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "num_classes", "segment_shape", "parameter_count"),
    [
        ("cnn_te", 10, (128, 128), CNN_TE_COUNT),
        ("aecnn", 10, (128, 128), AECNN_COUNT),
        ("resnet18", 10, (128, 128), 11_181_642),
        ("resnet34", 10, (128, 128), 21_289_802),
        ("vit", 10, (128, 128), 1_303_626),
        ("crnn", 8, (640, 128), 133_184),
        ("pcrnn", 8, (640, 128), 85_160),
    ],
)
def test_architecture_has_documented_size(name, num_classes, segment_shape, parameter_count):
    model = create_builtin_model(name, num_classes=num_classes)
    assert model.segment_shape == segment_shape
    assert model.parameter_count == parameter_count
    model.with_backend("reference").validate(batch_size=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "key", "value", "parameter_count"),
    [
        ("cnn_te", "channels", (), CNN_TE_COUNT - CNN_TE_CONV_COUNT + 256 * 257),
        ("cnn_te", "depth", 0, CNN_TE_COUNT - 1_054_720),
        ("aecnn", "batch_norm", False, AECNN_COUNT - (32 + 64 + 128)),
        ("aecnn", "channels", (32, 128), AECNN_COUNT - 9 * (64 * 160 - 32 * 128) - 2 * 64),
        ("aecnn", "heads", 1, AECNN_COUNT - AECNN_HEAD_COUNT),
        ("aecnn", "heads", 3, AECNN_COUNT + AECNN_HEAD_COUNT),
        ("aecnn", "depth", 0, 9 * (32 + 32 * 64 + 64 * 128) + 2 * 224 + 1290),
    ],
)
def test_ablation_changes_only_its_own_parameters(name, key, value, parameter_count):
    model = create_builtin_model(name, {f"model.{key}": value})
    assert model.parameter_count == parameter_count
    model.with_backend("reference").validate(batch_size=2)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [10, 30])
@pytest.mark.parametrize("name", ["aecnn", "cnn_lstm", "crnn", "vit"])
def test_architecture_accepts_long_segments(name, seconds):
    model = create_builtin_model(name, {"segment_seconds": seconds})
    model.with_backend("reference").validate(batch_size=2)


@pytest.mark.parametrize(
    ("name", "overrides", "pattern"),
    [
        ("aecnn", {"model.grid": 5}, "grid.* 5"),
        ("cnn", {"features.bands": 8}, r"channels.*\(128, 8\)"),
        ("crnn", {"model.cell": "rnn"}, "cell.*'rnn'"),
        ("crnn", {"segment_seconds": 0.75}, "16.*segment_seconds"),
        ("pcrnn", {"model.pools": (2, 3)}, r"pools.*2, 3"),
        ("pcrnn", {"features.bands": 64}, r"64.*features\.bands"),
        ("recommended", {"model.texture_share": 1.5}, r"texture_share.*1\.5"),
        ("recommended", {"features.bands": 32}, r"features\.bands.*32"),
        ("resnet18", {"model.depths": (2, 0, 2, 2)}, "depths.*2, 0, 2, 2"),
        ("svc", {"model.cost": -1.0}, "cost.*-1"),
        ("vit", {"model.patch": 200}, "patch.*200"),
        ("vit", {"model.heads": 7}, "heads.* 7"),
    ],
)
def test_architecture_rejects_invalid_option(name, overrides, pattern):
    with pytest.raises(UserError, match=pattern):
        create_builtin_model(name, overrides)
