import json

import pytest
from msgspec.structs import replace

from mgc_jax import UserError
from mgc_jax.config import load_config, serialize_config
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.metadata import (
    DataProvenance,
    InitProvenance,
    RunIdentity,
    RunMetadata,
    check_resumable,
)
from tests.support.files import read_all_files

INIT = InitProvenance("parent.safetensors", "parent-fingerprint")


@pytest.fixture
def run(tmp_path):
    return RunDirectory(tmp_path)


def create_identity(overrides=None):
    config = serialize_config(load_config("cnn_te", overrides))
    return RunIdentity(config, None, None, data_fingerprint="data-fingerprint")


def create_metadata(overrides=None):
    return RunMetadata(
        config=create_identity(overrides).config,
        custom_code_hash=None,
        init=None,
        data=DataProvenance("music", "dataset", "data-fingerprint"),
        precision="float32",
        device="cpu",
        device_count=1,
        process_count=1,
        versions={},
    )


def test_metadata_round_trips(run):
    metadata = replace(create_metadata(), init=INIT, fold=2, leakage_warning="warning")
    metadata.write(run)
    assert RunMetadata.read(run) == metadata


def test_read_fills_missing_key_with_legacy_value(run):
    metadata = create_metadata({"train.patience": 3})
    del metadata.config["train"]["patience"]
    metadata.write(run)
    assert RunMetadata.read(run).config["train"]["patience"] == 10


def test_read_rejects_newer_format(run):
    run.config_file.write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="format 99"):
        RunMetadata.read(run)


def test_read_if_started_returns_none_for_unused_directory(run):
    (run.path / ".lock").touch()
    assert RunMetadata.read_if_started(run) is None


@pytest.mark.parametrize("name", ["notes.txt", "config.json"])
def test_read_if_started_rejects_non_run_directory(run, name):
    (run.path / name).write_text("[]")
    with pytest.raises(UserError, match=run.path.name):
        RunMetadata.read_if_started(run)
    assert read_all_files(run.path) == {run.path / name: b"[]"}


def test_is_finished_requires_metrics_and_same_epochs(run):
    metadata = create_metadata({"train.epochs": 5})
    assert not metadata.is_finished(run, 5)
    run.metrics_file.touch()
    assert metadata.is_finished(run, 5)
    assert not metadata.is_finished(run, 6)


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"train.epochs": 101},
        {"train.backend": "gpu", "train.feed": "streamed", "train.checkpoint_minutes": 1.0},
        {"corpus.genres_from": "tags"},
    ],
    ids=["identical", "more_epochs", "operational_keys", "genres_from"],
)
def test_check_resumable_accepts_compatible_config(run, overrides):
    check_resumable(run, create_metadata(), create_identity(overrides))


def test_check_resumable_accepts_unprepared_data(run):
    check_resumable(run, create_metadata(), create_identity()._replace(data_fingerprint=None))


@pytest.mark.parametrize(
    ("key", "stored_value", "value"),
    [("seed", 0, 1), ("train.epochs", 100, 2), ("model.depth", 2, 3), ("train.patience", 10, 3)],
)
def test_check_resumable_names_changed_key_and_values(run, key, stored_value, value):
    with pytest.raises(UserError, match=rf"\({key}\D+{stored_value}\D+{value}\)"):
        check_resumable(run, create_metadata(), create_identity({key: value}))


def test_check_resumable_rejects_extending_cycle(run):
    cycle = {"train.schedule": "cycle"}
    with pytest.raises(UserError, match=r"train\.epochs\D+100\D+101"):
        check_resumable(run, create_metadata(cycle), create_identity(cycle | {"train.epochs": 101}))


@pytest.mark.parametrize(
    ("stored_fields", "requested_fields", "pattern"),
    [
        ({"fold": 1}, {}, "fold"),
        ({"custom_code_hash": "old"}, {"custom_code_hash": "new"}, "code"),
        ({}, {"init_fingerprint": "other"}, "--init"),
        ({"init": INIT}, {}, "--init.*parent.safetensors"),
        ({"init": INIT}, {"init_fingerprint": "other"}, "--init.*parent.safetensors"),
        ({}, {"data_fingerprint": "other"}, "data.*music"),
    ],
    ids=["fold", "custom_code", "added_init", "removed_init", "changed_init", "data"],
)
def test_check_resumable_rejects_other_provenance(run, stored_fields, requested_fields, pattern):
    stored = replace(create_metadata(), **stored_fields)
    with pytest.raises(UserError, match=rf"\(.*{pattern}"):
        check_resumable(run, stored, create_identity()._replace(**requested_fields))
