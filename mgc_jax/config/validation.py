"""Checking a config against its schema, and the constraints that span several keys."""

import difflib
import json
from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args, get_origin

import msgspec
from ml_collections import ConfigDict

from mgc_jax.config.accessors import flatten_config, get_feature_config
from mgc_jax.config.limits import check_input_sizes
from mgc_jax.config.schema import FIELD_TYPES, SPECTROGRAM_AUGMENTATIONS
from mgc_jax.errors import UserError
from mgc_jax.utils.text import normalize_genre


def validate_config(config: ConfigDict) -> None:
    """Raise `UserError`, naming the key and its value, if `config` is invalid."""
    values = flatten_config(config.to_dict())
    for key in values:
        if key not in FIELD_TYPES and not key.startswith("model."):
            raise create_unknown_key_error(key, FIELD_TYPES)
    for key in [*FIELD_TYPES, "model.architecture"]:
        if values.get(key) is None:
            raise UserError(f"The config lacks {key}. Start from mgc_jax.config.defaults().")
    architecture = values.pop("model.architecture")
    if not isinstance(architecture, type):
        raise UserError(f"model.architecture must be a Flax class, not {architecture!r}.")
    validate_values(values)
    _validate_split(config.split)
    _validate_features(config)
    _validate_training(config)


def validate_values(values: Mapping[str, Any]) -> None:
    """Check each of `values`, by dotted key, on its own."""
    for key, value in values.items():
        try:
            json_value = json.loads(json.dumps(value, allow_nan=False))
            typed_value = msgspec.convert(json_value, FIELD_TYPES.get(key, Any))
        except (OverflowError, TypeError, ValueError) as error:
            raise create_invalid_value_error(key, value) from error
        if not _satisfies_extra_constraint(key, typed_value):
            raise create_invalid_value_error(key, value)


def create_invalid_value_error(key: str, value: Any) -> UserError:
    field_type = FIELD_TYPES.get(key)
    if field_type is None:
        expected = "made of finite numbers, text and lists, as it is stored with the model"
    elif get_origin(field_type) is Literal:
        expected = f"one of {', '.join(get_args(field_type))}"
    else:
        expected = field_type.__metadata__[-1].description
    return UserError(f"{key} must be {expected}, not {value!r}.")


def create_unknown_key_error(key: str, known_keys: Collection[str]) -> UserError:
    suggestions = [name for name in known_keys if name.endswith(f".{key}")]
    suggestions += difflib.get_close_matches(key, known_keys)
    if suggestions:
        return UserError(f"The config has no key {key}. Did you mean {suggestions[0]}?")
    return UserError(f"The config has no key {key}. The keys are: {', '.join(known_keys)}.")


def _satisfies_extra_constraint(key: str, value: Any) -> bool:
    """Check the part of a field's description that its type cannot express."""
    match key:
        case "corpus.max_seconds":
            return value == 0 or value >= 1
        case "corpus.merge_genres":
            groups = [set(map(normalize_genre, genres)) for genres in value]
            return sum(map(len, groups)) == len(set().union(*groups))
        case "augment.waveform":
            return len(set(value)) == len(value)
    return True


def _validate_split(split: ConfigDict) -> None:
    validation_fraction = split.validation_fraction
    if split.test_fraction + validation_fraction >= 1:
        raise UserError(
            f"split.test_fraction ({split.test_fraction}) and split.validation_fraction "
            f"({validation_fraction}) must sum to under 1."
        )
    if split.folds > 1 and 1 / split.folds + validation_fraction >= 1:
        raise UserError(
            f"With split.folds={split.folds}, one fold and split.validation_fraction "
            f"({validation_fraction}) leave nothing to train on."
        )


def _validate_features(config: ConfigDict) -> None:
    features = get_feature_config(config)
    if features.max_frequency > features.sample_rate / 2:
        raise UserError(
            f"features.max_frequency ({features.max_frequency}) must be at most half of "
            f"features.sample_rate ({features.sample_rate})."
        )
    if features.hop > features.fft_size or features.fft_size % 2:
        raise UserError(
            f"features.fft_size ({features.fft_size}) must be even, and at least features.hop "
            f"({features.hop})."
        )
    seconds = config.segment_seconds
    segment_frames = features.count_segment_frames(seconds)
    check_input_sizes(
        features, segment_frames, f"segment_seconds={seconds}", config.train.batch_size
    )
    enabled_keys = [key for key in SPECTROGRAM_AUGMENTATIONS if config.augment[key]]
    if not features.frontend.is_spectrogram and enabled_keys:
        raise UserError(
            f"augment.{enabled_keys[0]} applies to log-mels, and this model takes {features.kind}."
        )


def _validate_training(config: ConfigDict) -> None:
    augment, train = config.augment, config.train
    if augment.crop and config.split.protocol == "segment":
        raise UserError(
            "With split.protocol=segment, augment.crop would train on the test segments. "
            "Add --config.augment.crop=false."
        )
    if augment.mixup and train.batch_size % 2:
        raise UserError(
            f"augment.mixup pairs segments, so train.batch_size must be even, not "
            f"{train.batch_size}."
        )
    if train.refit and train.schedule != "cycle":
        raise UserError(f"train.refit needs train.schedule=cycle, not {train.schedule}.")
