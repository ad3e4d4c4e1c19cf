"""Reading a config from a file, a built-in name or a `ConfigDict`."""

import copy
import os
from pathlib import Path

from ml_collections import ConfigDict

from mgc_jax.config.overrides import Overrides, apply_overrides
from mgc_jax.config.validation import validate_config
from mgc_jax.errors import UserError
from mgc_jax.storage.paths import PathLike, list_builtin_files
from mgc_jax.utils.user_modules import run_python_file

type ConfigLike = PathLike | ConfigDict


def load_config(source: ConfigLike, overrides: Overrides = None) -> ConfigDict:
    """Return a validated and locked copy of a config.

    Args:
        source: a file that defines `get_config()`, a built-in name such as `cnn_te`, or a config.
        overrides: values by dotted key, such as `{"train.epochs": 5}`. They may be given as text.

    Raises:
        UserError: naming the key and its value, if the result is invalid.
    """
    config = copy.deepcopy(source) if isinstance(source, ConfigDict) else _read_config_file(source)
    apply_overrides(config, overrides)
    validate_config(config)
    return config.lock()


def get_config_name(source: ConfigLike) -> str:
    return "config" if isinstance(source, ConfigDict) else Path(source).stem


def _read_config_file(source: PathLike) -> ConfigDict:
    builtin_paths = list_builtin_files("configs")
    path = builtin_paths.get(os.fspath(source), Path(source).expanduser())
    if not path.is_file():
        names = ", ".join(builtin_paths)
        raise UserError(f"There is no config {source}. Give a file, or one of: {names}.")
    with run_python_file(path, f"{path} must define a get_config() that runs") as namespace:
        config = namespace["get_config"]()
    if not isinstance(config, ConfigDict):
        raise UserError(
            f"get_config() in {path} must return an ml_collections.ConfigDict, not "
            f"{type(config).__name__}."
        )
    return config
