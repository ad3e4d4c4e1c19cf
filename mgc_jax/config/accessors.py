"""Values derived from a config, and its JSON form."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from ml_collections import ConfigDict

from mgc_jax.config.schema import CorpusConfig
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frontend import get_frontend_name


def get_feature_config(config: ConfigDict) -> FeatureConfig:
    return FeatureConfig(**config.features, kind=get_frontend_name(config.model.architecture))


def get_corpus_config(config: ConfigDict) -> CorpusConfig:
    return msgspec.convert(json.loads(config.corpus.to_json()), CorpusConfig)


def get_segment_shape(config: ConfigDict) -> tuple[int, int]:
    """Return a segment's `(frames, feature_dim)`."""
    features = get_feature_config(config)
    return features.count_segment_frames(config.segment_seconds), features.feature_dim


def serialize_config(config: ConfigDict) -> dict[str, Any]:
    """Return `config` as JSON values, with the architecture as its qualified name."""

    def get_qualified_name(value: Any) -> str:
        return f"{value.__module__}.{value.__qualname__}"

    return json.loads(json.dumps(config.to_dict(), default=get_qualified_name))


def flatten_config(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves of the dictionary `nested` by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= flatten_config(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def diff_configs(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return the old and new value, or `None` if absent, of each dotted key that differs."""
    old_values, new_values = flatten_config(old), flatten_config(new)
    pairs = {key: (old_values.get(key), new_values.get(key)) for key in old_values | new_values}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
