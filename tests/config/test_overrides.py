import re

import numpy as np
import pytest

from mgc_jax.config import CorpusConfig, override_corpus_config
from mgc_jax.config.overrides import apply_overrides
from mgc_jax.errors import UserError


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("train.epochs", "5", 5),
        ("train.epochs", np.int64(5), 5),
        ("train.learning_rate", "1e-2", 0.01),
        ("segment_seconds", 2, 2.0),
        ("train.balance", "true", True),
        ("train.balance", "False", False),
        ("train.schedule", "cycle", "cycle"),
        ("augment.waveform", '["noise"]', ("noise",)),
        ("model.channels", "4,8", (4, 8)),
        ("model.channels", np.array([4, 8]), (4, 8)),
    ],
)
def test_override_converts_value_to_type_of_key(config, key, value, expected):
    apply_overrides(config, {key: value})
    assert config[key] == expected
    assert type(config[key]) is type(expected)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("train.epochs", "many"),
        ("train.epochs", ""),
        ("train.epochs", 2.5),
        ("train.epochs", True),
        ("train.epochs", None),
        ("train.balance", 1),
        ("train.schedule", 3),
        ("augment.waveform", "noise"),
        ("model.width", "1.5"),
        ("model.channels", 8),
    ],
)
def test_wrong_type_error_names_key_and_value(config, key, value):
    with pytest.raises(UserError, match=f"^{key} .*{re.escape(repr(value))}"):
        apply_overrides(config, {key: value})


@pytest.mark.parametrize(
    ("key", "suggestion"),
    [("epochs", "train.epochs"), ("model.widht", "model.width"), ("xyz", "segment_seconds")],
)
def test_unknown_key_error_names_key_and_suggestion(config, key, suggestion):
    with pytest.raises(UserError, match=f" {key}.* {suggestion}"):
        apply_overrides(config, {key: 1})


def test_override_corpus_config_keeps_other_fields():
    merges = (("Rock", "Metal"),)
    actual = override_corpus_config(CorpusConfig(merge_genres=merges), {"corpus.max_tracks": "9"})
    assert actual == CorpusConfig(merge_genres=merges, max_tracks=9)


@pytest.mark.parametrize(("key", "value"), [("corpus.max_tracks", -1), ("train.epochs", 1)])
def test_override_corpus_config_rejects_invalid_override(key, value):
    with pytest.raises(UserError, match=key):
        override_corpus_config(CorpusConfig(), {key: value})
