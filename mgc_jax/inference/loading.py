"""Finding the model file that a run directory, a path or the name `shipped` refers to."""

import os
from pathlib import Path

from mgc_jax.errors import UserError
from mgc_jax.runs.directory import CONFIG_FILE, MODEL_FILE, RunDirectory
from mgc_jax.storage.paths import PACKAGE_DIRECTORY, PathLike, resolve_path
from mgc_jax.storage.transfer import download_if_remote

SHIPPED_MODEL_NAME = "shipped"
SHIPPED_MODEL_PATH = PACKAGE_DIRECTORY / "shipped.safetensors"


def is_shipped_model(model: PathLike) -> bool:
    """Return whether `model` names the shipped model. An existing path takes precedence."""
    return model == SHIPPED_MODEL_NAME and not os.path.exists(SHIPPED_MODEL_NAME)


def resolve_model_path(model: PathLike | None) -> Path:
    """Return the local path of the model file of `model`, by default the shipped one."""
    if model is None or is_shipped_model(model):
        return SHIPPED_MODEL_PATH
    path = download_if_remote(
        resolve_path(model), lambda name: name.endswith((MODEL_FILE, CONFIG_FILE))
    )
    run = RunDirectory(path)
    run.check_single_model()
    model_path = run.model_file if path.is_dir() else path
    if not model_path.is_file():
        cause = "holds no trained model" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}. Give a model file, or a run that has finished an epoch.")
    return model_path
