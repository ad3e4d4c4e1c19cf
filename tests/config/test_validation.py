import math
import re

import pytest

from mgc_jax.config import load_config
from mgc_jax.config.schema import FIELD_TYPES, SPECTROGRAM_AUGMENTATIONS
from mgc_jax.config.validation import validate_config, validate_values
from mgc_jax.errors import UserError


def test_validate_config_accepts_defaults_with_architecture(config):
    validate_config(config)


@pytest.mark.parametrize("key", FIELD_TYPES)
def test_every_key_rejects_negative_number(key):
    with pytest.raises(UserError, match=f"^{key} .* -1"):
        validate_values({key: -1})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("seed", 2**31),
        ("segment_seconds", 0.0),
        ("segment_seconds", math.inf),
        ("corpus.genres_from", "directories"),
        ("corpus.max_seconds", 0.5),
        ("corpus.merge_genres", (("Rock",),)),
        ("corpus.merge_genres", ("Rock", "Metal")),
        ("corpus.merge_genres", (("Rock", " "),)),
        ("corpus.merge_genres", (("Rock", "Metal"), ("Pop", " METAL"))),
        ("features.bands", 0),
        ("augment.waveform", ("reverb",)),
        ("augment.waveform", ("noise", "noise")),
        ("augment.time_mask", 1.0),
        ("split.protocol", "album"),
        ("train.epochs", 0),
        ("train.learning_rate", math.nan),
        ("train.precision", "float16"),
        ("model.gain", math.inf),
        ("model.activation", abs),
    ],
)
def test_invalid_value_error_names_key_and_value(config, key, value):
    config.update_from_flattened_dict({key: value})
    with pytest.raises(UserError, match=f"^{key} .*{re.escape(repr(value))}"):
        validate_config(config)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("seed", 2**31 - 1),
        ("corpus.max_seconds", 1),
        ("corpus.merge_genres", [["Rock", "rock", "Metal"], ["Pop", "Disco"]]),
        ("augment.waveform", ["noise", "pitch"]),
        ("features.hop", 2048),
        ("train.checkpoint_minutes", 0),
    ],
)
def test_boundary_value_is_accepted(config, key, value):
    load_config(config, {key: value})


@pytest.mark.parametrize(
    "overrides",
    [
        {"split.test_fraction": 0.75, "split.validation_fraction": 0.25},
        {"split.folds": 2, "split.validation_fraction": 0.5},
        {"features.sample_rate": 16_000, "features.max_frequency": 8001.0},
        {"features.fft_size": 256, "features.hop": 257},
        {"features.fft_size": 1023},
    ],
)
def test_conflict_error_names_keys_and_values(config, overrides):
    with pytest.raises(UserError) as error_info:
        load_config(config, overrides)
    for key, value in overrides.items():
        error_info.match(rf"{key}\W+{value}")


@pytest.mark.parametrize(
    ("overrides", "pattern"),
    [
        ({"augment.crop": True, "split.protocol": "segment"}, "protocol=segment.*augment.crop"),
        ({"augment.mixup": 0.2, "train.batch_size": 15}, "augment.mixup.*train.batch_size.* 15"),
        ({"train.refit": 0.2}, "train.refit.*train.schedule.*constant"),
    ],
)
def test_incompatible_training_options_are_rejected(config, overrides, pattern):
    with pytest.raises(UserError, match=pattern):
        load_config(config, overrides)


@pytest.mark.parametrize("name", SPECTROGRAM_AUGMENTATIONS)
def test_spectrogram_augmentation_is_rejected_for_descriptors(config, name):
    config.model.architecture = type("Model", (), {"hears": "descriptors"})
    with pytest.raises(UserError, match=f"augment.{name}.*descriptors"):
        load_config(config, {f"augment.{name}": 0.1})


def test_unknown_key_error_suggests_similar_key(config):
    config.train.epoch = 3
    with pytest.raises(UserError, match=r"train\.epoch\b.*train\.epochs"):
        validate_config(config)


@pytest.mark.parametrize(("section", "name"), [("train", "epochs"), ("model", "architecture")])
def test_missing_key_error_names_key(config, section, name):
    del config[section][name]
    with pytest.raises(UserError, match=f"{section}.{name}"):
        validate_config(config)


def test_architecture_must_be_class(config):
    with config.ignore_type():
        config.model.architecture = "CNN"
    with pytest.raises(UserError, match=r"model\.architecture.*'CNN'"):
        validate_config(config)
