import copy

import numpy as np
import pytest

from mgc_jax.config import flatten_config
from mgc_jax.config.schema import FIELD_TYPES
from mgc_jax.config.validation import validate_values
from mgc_jax.storage import migrations
from mgc_jax.storage.migrations import LEGACY_CONFIG


def test_legacy_config_has_every_schema_key():
    assert flatten_config(LEGACY_CONFIG).keys() == FIELD_TYPES.keys()


def test_legacy_config_values_are_valid():
    validate_values(flatten_config(LEGACY_CONFIG))


def test_run_migration_fills_only_missing_keys():
    record = migrations.migrate_run_metadata({"train": {"epochs": 7}, "process_count": 4})
    assert record["train"] == LEGACY_CONFIG["train"] | {"epochs": 7}
    assert record["process_count"] == 4
    assert record["init"] is None


@pytest.mark.parametrize(("record", "expected"), [({}, "folders"), ({"corpus": {}}, "auto")])
def test_run_migration_infers_genres_from(record, expected):
    assert migrations.migrate_run_metadata(record)["corpus"]["genres_from"] == expected


def test_run_migration_shares_no_state_with_legacy_config():
    expected = copy.deepcopy(LEGACY_CONFIG)
    record = migrations.migrate_run_metadata({"augment": {}})
    record["augment"]["waveform"].append("noise")
    record["train"]["epochs"] = 1
    assert expected == LEGACY_CONFIG


def test_model_migration_adds_log_mel_frontend_and_identity_calibration():
    record = migrations.migrate_model_metadata({"features": {"bands": 32}})
    assert record["features"] == {"bands": 32, "kind": "log_mel"}
    assert record["calibration"] == {"single": 1.0, "many": 1.0}


def test_dataset_migration_keeps_stored_frontend():
    assert migrations.migrate_dataset_manifest({"features": {"kind": "descriptors"}}) == {
        "features": {"kind": "descriptors"},
        "unlabelled": [],
        "max_seconds": 0.0,
        "sampled_from": 0,
        "augmentations": [],
        "annotated": False,
    }


@pytest.mark.parametrize(("arrays", "expected"), [({}, []), ({"inherited": [3]}, [3])])
def test_split_migration_defaults_to_no_inherited_tracks(arrays, expected):
    assert migrations.migrate_split(arrays) == {"inherited": expected, "refit_excluded": []}


@pytest.mark.parametrize(
    ("row", "expected"), [([1, 2, 3, 4], [1, 2, 3, 4, 0, 0]), ([1] * 6, [1] * 6)]
)
def test_fingerprint_migration_pads_to_six_columns(row, expected):
    migrated = migrations.migrate_training_fingerprints(np.array([row], np.uint64))
    np.testing.assert_array_equal(migrated, np.array([expected], np.uint64), strict=True)


def test_caveat_codes_are_inferred_only_if_not_stored():
    metrics = {"caveats": ["The same audio has two genres in 3 cases.", "Another caveat."]}
    assert migrations.get_caveat_codes(metrics) == ["conflicting_labels", "unknown"]
    assert migrations.get_caveat_codes(metrics | {"caveat_codes": ["a", "b"]}) == ["a", "b"]


@pytest.mark.parametrize(("name", "expected"), [("3", True), ("3+40", False)])
def test_only_whole_epoch_checkpoint_may_lack_progress_file(name, expected):
    assert migrations.may_lack_progress_file(name) is expected
