"""Where a comparison keeps a variant's runs. A changed variant gets a new directory."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from mgc_jax._version import __version__
from mgc_jax.config import OPERATIONAL_KEYS, diff_configs, serialize_config
from mgc_jax.data.splits import Split
from mgc_jax.errors import UserError
from mgc_jax.experiments.plan import PreparedData
from mgc_jax.experiments.sweep import ConfigVariant
from mgc_jax.models.source_hash import hash_custom_code, hash_model_source, imports_user_modules
from mgc_jax.runs.directory import CONFIG_FILE, RunDirectory
from mgc_jax.runs.metadata import RunMetadata
from mgc_jax.storage.atomic import write_json
from mgc_jax.storage.migrations import LEGACY_CONFIG
from mgc_jax.utils.hashing import hash_json

_IGNORED_KEYS = {"seed", *OPERATIONAL_KEYS} - {"train.backend"}  # Backends can be compared.
_REUSE_MARKER_FILE = ".reused"


def find_variant_directory(root: Path, variant: ConfigVariant, data: PreparedData) -> Path:
    """Return the directory under `root` that has, or will have, the runs of `variant`.

    Its name hashes the settings, the data, the splits and the model's source code. The package's
    part of that code changes with each release, so the runs of another release are reused if all
    the rest is equal. A marker records the hash, so a later edit of the code is still noticed.
    """
    architecture = variant.config.model.architecture
    identity = hash_json(
        [
            _list_changed_settings(serialize_config(variant.config)),
            data.dataset.fingerprint,
            [split.fingerprint for split in data.splits],
            hash_model_source(architecture),
        ]
    )[:10]
    directory = root / f"{variant.config_name}-{identity}"
    if directory.exists() or imports_user_modules(architecture):
        return directory
    candidates = [
        path
        for path in root.glob("*")
        if path.name.rpartition("-")[0] == variant.config_name
        and _can_reuse_directory(path, identity, variant, data)
    ]
    if len(candidates) != 1:  # Several can differ only in their code, which cannot be compared.
        return directory
    write_json(candidates[0] / _REUSE_MARKER_FILE, {"version": __version__, "identity": identity})
    return candidates[0]


def _list_changed_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that differ from the legacy ones, so that a new key changes nothing."""
    differences = diff_configs(LEGACY_CONFIG, config)
    return {key: value for key, (_, value) in differences.items() if key not in _IGNORED_KEYS}


def _can_reuse_directory(
    directory: Path, identity: str, variant: ConfigVariant, data: PreparedData
) -> bool:
    with suppress(FileNotFoundError):
        marker = json.loads((directory / _REUSE_MARKER_FILE).read_bytes())
        if marker["version"] == __version__:
            return marker["identity"] == identity
    runs = [RunDirectory(path.parent) for path in directory.glob(f"seed-*/{CONFIG_FILE}")]
    with suppress(UserError, FileNotFoundError):
        return bool(runs) and all(_is_same_run_of_other_release(run, variant, data) for run in runs)
    return False


def _is_same_run_of_other_release(
    run: RunDirectory, variant: ConfigVariant, data: PreparedData
) -> bool:
    metadata, config = RunMetadata.read(run), variant.config
    stored_splits = map(Split.read, run.list_split_files(len(data.splits)))
    return (
        metadata.versions.get("mgc_jax") != __version__
        and _list_changed_settings(metadata.config)
        == _list_changed_settings(serialize_config(config))
        and metadata.custom_code_hash == hash_custom_code(config.model.architecture)
        and metadata.data.fingerprint == data.dataset.fingerprint
        and [split.fingerprint for split in stored_splits]
        == [split.fingerprint for split in data.splits]
    )
