"""A trained model in one safetensors file: its arrays, and JSON metadata on how to use them."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import jax
import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from mgc_jax.config import CorpusConfig, flatten_config
from mgc_jax.config.limits import check_input_sizes
from mgc_jax.config.validation import validate_values
from mgc_jax.errors import UserError, prefix_errors
from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.calibration import Calibration
from mgc_jax.models.functional import Variables
from mgc_jax.storage.atomic import atomic_write
from mgc_jax.storage.migrations import (
    MODEL_FORMAT,
    may_lack_checksum,
    migrate_training_fingerprints,
)
from mgc_jax.utils.hashing import hash_json

_METADATA_KEY, _CHECKSUM_KEY, _FINGERPRINTS_KEY = "mgc_jax", "checksum", "seen"
_PARAMS_PREFIX, _BATCH_STATS_PREFIX = "parameters", "statistics"


class ModelMetadata(msgspec.Struct, frozen=True):
    """The schema of the file's metadata. It is public as `Classifier.description`."""

    model: dict[str, Any]  # The config's section, with the architecture's qualified name.
    features: FeatureConfig
    segment_frames: Annotated[int, msgspec.Meta(gt=0)]
    genres: list[str]
    protocol: str
    own_code: str | None  # The result of `hash_custom_code`.
    corpus: CorpusConfig
    calibration: Calibration = Calibration()
    training: dict[str, Any] = {}  # `export` adds these two.
    scores: dict[str, Any] = {}

    @property
    def is_calibrated(self) -> bool:
        return self.calibration != Calibration()

    @property
    def segment_seconds(self) -> float:
        return self.segment_frames * self.features.hop / self.features.sample_rate


@dataclass(frozen=True)
class ModelFile:
    metadata: ModelMetadata
    training_fingerprints: np.ndarray  # See `data.track_fingerprints`.
    variables: Variables

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {})[_METADATA_KEY]
                record = MODEL_FORMAT.decode(text, path)
                arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            _verify_checksum(json.loads(text), arrays)
            fingerprints = migrate_training_fingerprints(arrays.pop(_FINGERPRINTS_KEY))
            with prefix_errors(str(path)):
                # Unlike the schema's errors, these name the value.
                validate_values(flatten_config({"features": record["features"]}))
                metadata = msgspec.convert(record, ModelMetadata)
                model_file = cls(metadata, fingerprints, _decode_variables(arrays))
                model_file._validate()
        except (SafetensorError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise UserError(
                f"{path} is not a model file of mgc_jax, or is corrupt ({error})."
            ) from error
        return model_file

    def write(self, path: Path) -> None:
        arrays = _encode_variables(self.variables)
        arrays[_FINGERPRINTS_KEY] = np.ascontiguousarray(self.training_fingerprints)
        record = MODEL_FORMAT.encode(self.metadata)
        record[_CHECKSUM_KEY] = _compute_checksum(record, arrays)
        metadata = {_METADATA_KEY: json.dumps(record)}
        with atomic_write(path) as temporary_path:
            temporary_path.write_bytes(save(arrays, metadata))

    def with_metadata(self, **changes: Any) -> Self:
        return replace(self, metadata=msgspec.structs.replace(self.metadata, **changes))

    def compute_fingerprint(self) -> str:
        """Hash all that determines a prediction, so that a run and its export have the same hash.

        Scans and `--init` runs store the result, so it must never change for an existing file.
        """
        hasher = hashlib.sha256()
        for _, array in sorted(_encode_variables(self.variables).items()):
            hasher.update(array.data)
        settings = msgspec.to_builtins(self.metadata) | {"training": {}, "scores": {}}
        del settings["features"]["kind"]  # The architecture implies it.
        return hash_json([settings, hasher.hexdigest()])

    def _validate(self) -> None:
        frames = self.metadata.segment_frames
        check_input_sizes(self.metadata.features, frames, f"segment_frames={frames}")
        if not isinstance(architecture := self.metadata.model["architecture"], str):
            raise ValueError(f"model.architecture must be a class's name, not {architecture!r}")
        for name, array in (self.variables.params | self.variables.batch_stats).items():
            if not np.isfinite(array).all():
                raise ValueError(f"the array {name} has infinite or NaN values")


def _compute_checksum(record: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """Return the SHA-256 of the metadata, and of each array's name, dtype, shape and bytes."""
    names = sorted(arrays)
    layout = [(name, arrays[name].dtype.name, arrays[name].shape) for name in names]
    hasher = hashlib.sha256(json.dumps([record, layout]).encode())
    for name in names:
        hasher.update(arrays[name].tobytes())
    return hasher.hexdigest()


def _verify_checksum(stored_record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    checksum = stored_record.pop(_CHECKSUM_KEY, None)
    if checksum is None and may_lack_checksum(stored_record):
        return
    if checksum != _compute_checksum(stored_record, arrays):
        raise ValueError("its checksum does not match its content")


def _encode_variables(variables: Variables) -> dict[str, np.ndarray]:
    variables = jax.device_get(variables)
    groups = {_PARAMS_PREFIX: variables.params, _BATCH_STATS_PREFIX: variables.batch_stats}
    return {
        f"{prefix}/{name}": np.ascontiguousarray(array)
        for prefix, arrays in groups.items()
        for name, array in arrays.items()
    }


def _decode_variables(arrays: dict[str, Any]) -> Variables:
    groups: dict[str, dict[str, Any]] = {_PARAMS_PREFIX: {}, _BATCH_STATS_PREFIX: {}}
    for key, array in arrays.items():
        prefix, name = key.split("/", 1)
        groups[prefix][name] = array
    return Variables(params=groups[_PARAMS_PREFIX], batch_stats=groups[_BATCH_STATS_PREFIX])
