"""The current version of each stored format, and everything that reads an older one.

The values here describe what released versions wrote. They never follow a change of a default or
of a message. `docs/formats.md` describes the formats.
"""

import copy
from collections.abc import Mapping
from typing import Any

from mgc_jax.storage.serialization import JsonObject, StoredFormat

# The behavior of a run whose config.json lacks a key. Add each new config key here, with the value
# that preserves the behavior before it.
LEGACY_CONFIG: JsonObject = {
    "seed": 0,
    "segment_seconds": 3.0,
    "corpus": {"genres_from": "auto", "merge_genres": [], "max_tracks": 0, "max_seconds": 0.0},
    "features": {
        "sample_rate": 22_050,
        "fft_size": 2048,
        "hop": 512,
        "bands": 128,
        "max_frequency": 11_025.0,
    },
    "augment": {
        "waveform": [],
        "crop": False,
        "time_warp": 0.0,
        "mel_warp": 0.0,
        "eq": 0.0,
        "time_mask": 0.0,
        "band_mask": 0.0,
        "mixup": 0.0,
    },
    "split": {
        "protocol": "auto",
        "seed": 0,
        "folds": 1,
        "test_fraction": 0.2,
        "validation_fraction": 0.15,
    },
    "model": {},
    "train": {
        "epochs": 100,
        "patience": 10,
        "best_by": "loss",
        "batch_size": 64,
        "balance": False,
        "learning_rate": 1e-3,
        "schedule": "constant",
        "refit": 0.0,
        "plateau": 0,
        "min_learning_rate": 0.0,
        "weight_decay": 0.0,
        "label_smoothing": 0.0,
        "precision": "auto",
        "backend": "auto",
        "feed": "auto",
        "checkpoint_minutes": 5.0,
    },
}
_LEGACY_FRONTEND = {"kind": "log_mel"}
_LEGACY_CONFLICTING_LABELS_PREFIX = "The same audio has two genres"


def migrate_run_metadata(record: JsonObject) -> JsonObject:
    """Upgrade a run's config.json."""
    if "corpus" not in record:  # Format 1 took genres from directory names only.
        record = record | {"corpus": {"genres_from": "folders"}}
    return _fill_missing(record, LEGACY_CONFIG | {"init": None, "process_count": 1})


def get_caveat_codes(metrics: JsonObject) -> list[str]:
    """Return the code of each caveat in a metrics.json. Before run format 6, none was stored."""
    return metrics.get("caveat_codes") or [
        "conflicting_labels" if text.startswith(_LEGACY_CONFLICTING_LABELS_PREFIX) else "unknown"
        for text in metrics["caveats"]
    ]


def migrate_split(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Upgrade the arrays of a split.npz. Before run format 6, a refit took all validation."""
    return {"inherited": [], "refit_excluded": [], **arrays}


def may_lack_progress_file(checkpoint_name: str) -> bool:
    """Return whether a checkpoint may be of run formats 1 to 3, which saved only whole epochs."""
    return "+" not in checkpoint_name


def migrate_model_metadata(record: JsonObject) -> JsonObject:
    """Upgrade a model file's metadata."""
    legacy_values = {
        "features": _LEGACY_FRONTEND,
        "corpus": LEGACY_CONFIG["corpus"],
        "calibration": {"single": 1.0, "many": 1.0},
        "training": {},
        "scores": {},
    }
    return _fill_missing(record, legacy_values)


def may_lack_checksum(model_record: JsonObject) -> bool:
    """Return whether a model file's stored metadata is of formats 1 to 3, which had no checksum."""
    return model_record["format"] < 4


def migrate_training_fingerprints(fingerprints: Any) -> Any:
    """Pad a model file's `seen` array with zeros. Format 1 had four of its six columns."""
    import numpy as np

    return np.pad(fingerprints, [(0, 0), (0, 6 - fingerprints.shape[1])])


def migrate_dataset_manifest(record: JsonObject) -> JsonObject:
    """Upgrade a dataset.json."""
    legacy_values = {
        "features": _LEGACY_FRONTEND,
        "unlabelled": [],
        "max_seconds": 0.0,
        "sampled_from": 0,
        "augmentations": [],
        "annotated": False,
    }
    return _fill_missing(record, legacy_values)


def _fill_missing(record: JsonObject, legacy_values: JsonObject) -> JsonObject:
    """Return `record` with `legacy_values` under the keys that it lacks, at any depth."""
    filled = copy.deepcopy(legacy_values) | record
    for key, value in legacy_values.items():
        if isinstance(value, dict) and isinstance(record.get(key), dict):
            filled[key] = _fill_missing(record[key], value)
    return filled


RUN_FORMAT = StoredFormat(6, migrate_run_metadata)
MODEL_FORMAT = StoredFormat(4, migrate_model_metadata)
DATASET_FORMAT = StoredFormat(4, migrate_dataset_manifest)
COMPARISON_FORMAT = StoredFormat(1)
