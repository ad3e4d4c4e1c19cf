"""Every config key, with its type, its constraint and its default.

A new key also needs its previous behavior in `storage.migrations.LEGACY_CONFIG`, and a line in
`docs/usage.md`.
"""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from ml_collections import ConfigDict
from msgspec import Meta, Struct

from mgc_jax.audio import WAVEFORM_AUGMENTATIONS
from mgc_jax.features.config import StftConfig
from mgc_jax.utils.constraints import (
    Flag,
    Fraction,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Seed,
    limit_positive,
    limit_range,
)

# These change no result beyond rounding, so a run may resume with other values.
OPERATIONAL_KEYS = "train.backend", "train.feed", "train.checkpoint_minutes"
# The keys of `augment` that apply only to spectrograms.
SPECTROGRAM_AUGMENTATIONS = "time_warp", "mel_warp", "eq", "time_mask", "band_mask", "mixup"

_MaxSeconds = Annotated[float, Meta(ge=0, le=10**6, description="0, or from 1 to 1,000,000")]
_GenreMerges = Annotated[
    tuple[Annotated[tuple[Annotated[str, Meta(pattern=r"\S")], ...], Meta(min_length=2)], ...],
    Meta(description='lists like [["Rock", "Alt. Rock"]], with no name in two'),
]
_WaveformAugmentations = Annotated[
    tuple[Literal[*WAVEFORM_AUGMENTATIONS], ...],  # type: ignore[valid-type]
    Meta(description=f"a list of some of '{json.dumps(WAVEFORM_AUGMENTATIONS)}', each once"),
]


class CorpusConfig(Struct, frozen=True):
    """Which tracks are taken from a source, and under which genres. Model files store it."""

    genres_from: Literal["auto", "folders", "tags"] = "auto"
    merge_genres: _GenreMerges = ()  # Each is a genre, and then the genres that are renamed to it.
    max_tracks: NonNegativeInt = 0  # 0 means no limit.
    max_seconds: _MaxSeconds = 0.0


class AugmentConfig(Struct, frozen=True):
    waveform: _WaveformAugmentations = ()
    crop: Flag = False
    time_warp: Fraction = 0.0
    mel_warp: Fraction = 0.0
    eq: Annotated[float, limit_range(0, 100, "a number")] = 0.0
    time_mask: Fraction = 0.0
    band_mask: Fraction = 0.0
    mixup: Annotated[float, limit_range(0, 100, "a number")] = 0.0


class SplitConfig(Struct, frozen=True):
    protocol: Literal["auto", "official", "artist", "track", "segment"] = "auto"
    seed: Seed = 0
    folds: Annotated[int, limit_range(1, 1000)] = 1
    test_fraction: PositiveFloat = 0.2
    validation_fraction: PositiveFloat = 0.15


class TrainConfig(Struct, frozen=True):
    epochs: Annotated[int, limit_range(1, 10**6)] = 100
    patience: PositiveInt = 10
    best_by: Literal["loss", "accuracy", "balanced_accuracy"] = "loss"
    batch_size: Annotated[int, limit_range(1, 2**20)] = 64
    balance: Flag = False
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["constant", "cycle"] = "constant"
    refit: Fraction = 0.0
    plateau: NonNegativeInt = 0
    min_learning_rate: NonNegativeFloat = 0.0
    weight_decay: NonNegativeFloat = 0.0
    label_smoothing: Fraction = 0.0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    backend: Literal["auto", "reference", "cpu", "gpu"] = "auto"
    feed: Literal["auto", "resident", "streamed"] = "auto"
    checkpoint_minutes: NonNegativeFloat = 5.0


class Config(Struct, frozen=True):
    seed: Seed = 0
    segment_seconds: Annotated[float, limit_positive(3600)] = 3.0
    corpus: CorpusConfig = CorpusConfig()
    features: StftConfig = StftConfig()
    augment: AugmentConfig = AugmentConfig()
    split: SplitConfig = SplitConfig()
    model: dict[str, Any] = {}  # `architecture`, and that class's keyword arguments.
    train: TrainConfig = TrainConfig()


def _list_field_types(schema: type[Struct], prefix: str = "") -> dict[str, Any]:
    field_types: dict[str, Any] = {}
    for field in msgspec.structs.fields(schema):
        if isinstance(field.default, Struct):
            field_types |= _list_field_types(field.type, f"{prefix}{field.name}.")
        elif field.name != "model":
            field_types[prefix + field.name] = field.type
    return field_types


FIELD_TYPES = _list_field_types(Config)  # By dotted key, for all but the `model` section.


def defaults() -> ConfigDict:
    """Return the default config. A config file adds `model.architecture` and its options."""
    return ConfigDict(msgspec.to_builtins(Config()))


def count_refit_epochs(train_config: Mapping[str, Any]) -> int:
    """Return how many of the last epochs also train on the validation tracks."""
    return math.floor(train_config["epochs"] * train_config["refit"])
