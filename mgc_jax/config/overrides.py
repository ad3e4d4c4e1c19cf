"""Overriding config values by dotted key, as `--config.KEY=VALUE` does."""

import ast
from collections.abc import Mapping
from typing import Any

import msgspec
from ml_collections import ConfigDict

from mgc_jax.config.accessors import flatten_config, get_corpus_config
from mgc_jax.config.schema import FIELD_TYPES, CorpusConfig
from mgc_jax.config.validation import (
    create_invalid_value_error,
    create_unknown_key_error,
    validate_values,
)
from mgc_jax.errors import UserError

Overrides = Mapping[str, Any] | None


def apply_overrides(config: ConfigDict, overrides: Overrides) -> None:
    """Set existing keys of `config` in place. Text is parsed, unless the key holds text."""
    current_values = flatten_config(config.to_dict())
    for key, value in (overrides or {}).items():
        if key not in current_values:
            raise create_unknown_key_error(key, current_values)
        try:
            config.update_from_flattened_dict({key: _parse_value(value, current_values[key])})
        except (OverflowError, SyntaxError, TypeError, ValueError) as error:
            if key in FIELD_TYPES:
                raise create_invalid_value_error(key, value) from error
            raise UserError(
                f"{key} must be a value like {current_values[key]!r}, not {value!r}."
            ) from error


def override_corpus_config(corpus: CorpusConfig, overrides: Overrides) -> CorpusConfig:
    """Return `corpus` with validated `overrides` of `corpus.*` keys."""
    config = ConfigDict({"corpus": msgspec.structs.asdict(corpus)})
    apply_overrides(config, overrides)
    validate_values(flatten_config(config.to_dict()))
    return get_corpus_config(config)


def _parse_value(value: Any, current_value: Any) -> Any:
    if hasattr(value, "tolist"):  # From NumPy, as in a sweep.
        value = value.tolist()
    if isinstance(value, str) and not isinstance(current_value, str):
        value = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    # A ConfigDict checks types, but accepts None, and True for a number.
    if value is None or isinstance(value, bool) != isinstance(current_value, bool):
        raise TypeError(f"expected {type(current_value).__name__}, got {value!r}")
    return tuple(value) if isinstance(value, list) else value
