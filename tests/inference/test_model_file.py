import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from mgc_jax import UserError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.calibration import Calibration
from mgc_jax.inference.loading import SHIPPED_MODEL_PATH
from mgc_jax.inference.model_file import ModelFile
from tests.support.evaluations import create_model_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def assert_read_fails(path):
    with pytest.raises(UserError, match=re.escape(str(path))):
        ModelFile.read(path)


def edit_stored_record(path, edit):
    with safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()["mgc_jax"])
    save_file(load_file(path), path, {"mgc_jax": json.dumps(edit(record))})


def remove_checksum(record):
    return {key: value for key, value in record.items() if key != "checksum"}


def replace_bias(model_file, bias):
    params = {"head/bias": np.float32(bias)}
    return replace(model_file, variables=model_file.variables._replace(params=params))


def test_model_file_round_trips(path):
    expected = create_model_file().with_metadata(genres=["é", os.fsdecode(b"\xff"), "c"])
    expected.write(path)
    actual = ModelFile.read(path)
    assert actual.metadata == expected.metadata
    np.testing.assert_equal(actual.variables, expected.variables)
    np.testing.assert_equal(actual.training_fingerprints, expected.training_fingerprints)


@pytest.mark.parametrize(
    "changes",
    [
        {"features": FeatureConfig(hop=0)},
        {"features": FeatureConfig(hop="../../x")},
        {"features": FeatureConfig(max_frequency=float("inf"))},
        {"features": FeatureConfig(kind="os")},
        {"segment_frames": 0},
        {"calibration": Calibration(single=0.0)},
        {"genres": [1, 2, 3]},
        {"model": {"architecture": 1}},
        {"model": {}},
    ],
)
def test_read_rejects_invalid_metadata(path, changes):
    create_model_file().with_metadata(**changes).write(path)
    assert_read_fails(path)


def test_read_rejects_non_finite_variables(path):
    replace_bias(create_model_file(), [0, np.nan, 0]).write(path)
    assert_read_fails(path)


def test_read_rejects_truncated_file(path):
    create_model_file().write(path)
    path.write_bytes(path.read_bytes()[:-1])
    assert_read_fails(path)


def test_read_rejects_safetensors_of_another_program(path):
    save_file({"weight": np.zeros(1)}, path)
    assert_read_fails(path)


def test_fingerprint_ignores_exported_metadata():
    model_file = create_model_file()
    exported = model_file.with_metadata(training={"device": "cpu"}, scores={"epochs": 1})
    assert exported.compute_fingerprint() == model_file.compute_fingerprint()


def test_fingerprint_depends_on_variables_and_calibration():
    model_file = create_model_file()
    recalibrated = model_file.with_metadata(calibration=Calibration(2.0, 2.0))
    model_files = model_file, recalibrated, replace_bias(model_file, [0, 0, 0])
    assert len(set(map(ModelFile.compute_fingerprint, model_files))) == 3


@pytest.mark.parametrize(("start", "length"), [(600_000, None), (100_000, 65_536), (-64, 1)])
def test_read_rejects_shipped_model_with_zeroed_bytes(path, start, length):
    content = np.fromfile(SHIPPED_MODEL_PATH, np.uint8)
    content[start:][:length] = 0
    content.tofile(path)
    assert_read_fails(path)


@pytest.mark.parametrize(
    "edit",
    [
        remove_checksum,
        lambda record: record | {"genres": record["genres"][::-1]},
        lambda record: record | {"format": 3},
    ],
    ids=["no_checksum", "other_genres", "other_format"],
)
def test_read_rejects_edited_metadata(path, edit):
    create_model_file().write(path)
    edit_stored_record(path, edit)
    assert_read_fails(path)


def test_read_accepts_format_3_without_checksum(path):
    (model_file := create_model_file()).write(path)
    edit_stored_record(path, lambda record: remove_checksum(record) | {"format": 3})
    assert ModelFile.read(path).compute_fingerprint() == model_file.compute_fingerprint()


def test_shipped_model_keeps_its_fingerprint():
    assert ModelFile.read(SHIPPED_MODEL_PATH).compute_fingerprint() == "8b33800f1d212cb0"


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({"segment_frames": 10**9}, "segment_frames=1000000000.*4,194,304"),
        ({"features": FeatureConfig(fft_size=2**30)}, f"fft_size.*32,768.*{2**30}"),
        ({"features": FeatureConfig(hop=1)}, r"hop \(1\).*1,000"),
        ({"features": FeatureConfig(sample_rate=10**9)}, "sample_rate.*384,000.*1000000000"),
    ],
)
def test_read_rejects_metadata_over_limit(path, changes, pattern):
    create_model_file().with_metadata(**changes).write(path)
    with pytest.raises(UserError, match=pattern):
        ModelFile.read(path)
