"""Configs: `defaults` is where a config file starts, and `load_config` reads and validates one."""

from mgc_jax.config.accessors import (
    diff_configs,
    flatten_config,
    get_corpus_config,
    get_feature_config,
    get_segment_shape,
    serialize_config,
)
from mgc_jax.config.loading import ConfigLike, get_config_name, load_config
from mgc_jax.config.overrides import Overrides, override_corpus_config
from mgc_jax.config.schema import OPERATIONAL_KEYS, CorpusConfig, count_refit_epochs, defaults

__all__ = [
    "OPERATIONAL_KEYS",
    "ConfigLike",
    "CorpusConfig",
    "Overrides",
    "count_refit_epochs",
    "defaults",
    "diff_configs",
    "flatten_config",
    "get_config_name",
    "get_corpus_config",
    "get_feature_config",
    "get_segment_shape",
    "load_config",
    "override_corpus_config",
    "serialize_config",
]
