"""The metadata and array names of a model file."""

import json

import pytest
from safetensors import safe_open

import mgc_jax
from tests.compatibility.written_keys.keys import (
    BATCH_STAT_NAMES,
    CONFIG_KEYS,
    CONFIG_SECTION_KEYS,
    FEATURE_KEYS,
    PARAMETER_NAMES,
    parse_keys,
)

pytestmark = pytest.mark.slow


def read_model_metadata(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["mgc_jax"])


def test_model_file_format(run_directory):
    assert read_model_metadata(run_directory / "model.safetensors")["format"] == 4


def test_model_file_metadata_keys(run_directory):
    metadata = read_model_metadata(run_directory / "model.safetensors")
    assert metadata.keys() == parse_keys(
        "format model features segment_frames genres protocol own_code corpus calibration "
        "training scores checksum"
    )
    assert metadata["model"].keys() == CONFIG_SECTION_KEYS["model"]
    assert metadata["features"].keys() == FEATURE_KEYS
    assert metadata["corpus"].keys() == CONFIG_SECTION_KEYS["corpus"]
    assert metadata["calibration"].keys() == {"single", "many"}


def test_model_file_architecture_path(run_directory):
    metadata = read_model_metadata(run_directory / "model.safetensors")
    assert metadata["model"]["architecture"] == "mgc_jax.models.cnn_te.CnnTe"


def test_model_file_array_names(run_directory):
    with safe_open(run_directory / "model.safetensors", "numpy") as file:
        assert set(file.keys()) == {
            "seen",
            *(f"parameters/{name}" for name in PARAMETER_NAMES),
            *(f"statistics/{name}" for name in BATCH_STAT_NAMES),
        }


def test_exported_model_training_keys(run_directory, tmp_path):
    training = read_model_metadata(mgc_jax.export(run_directory, tmp_path / "model"))["training"]
    assert training.keys() == parse_keys("config data init precision device device_count versions")
    assert training["config"].keys() == CONFIG_KEYS
    assert training["data"].keys() == {"name", "fingerprint"}
