"""Fine-tuning: initializing training from the variables of another model."""

from typing import Any

import msgspec
import numpy as np
from ml_collections import ConfigDict

from mgc_jax.config import diff_configs, get_feature_config, serialize_config
from mgc_jax.data.labels import UNKNOWN_LABEL, encode_labels
from mgc_jax.errors import UserError
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.models.functional import FlatArrays, Variables
from mgc_jax.training.train_state import create_model
from mgc_jax.utils.logging import logger


def check_warm_start(source: ModelFile, config: ConfigDict) -> None:
    """Raise `UserError` unless `config` builds the model of `source`, on the same features."""
    metadata, features = source.metadata, get_feature_config(config)
    differences = diff_configs(
        {"model": metadata.model, "features": msgspec.to_builtins(metadata.features)},
        {"model": serialize_config(config)["model"], "features": msgspec.to_builtins(features)},
    )
    details = "; ".join(f"{key} is {old}, not {new}" for key, (old, new) in differences.items())
    model = create_model(config, len(metadata.genres), "float32")
    if (
        metadata.features != features
        or "model.architecture" in differences
        or not model.accepts_variables(source.variables)
    ):
        raise UserError(
            "The --init model does not fit this config: its "
            f"{details or 'weights differ in shape'}. Use the config that trained it."
        )
    if differences:
        logger.info(f"The --init model was trained with other settings: its {details}.")


def transfer_variables(
    source: ModelFile, initial: Variables, genres: list[str], config: ConfigDict
) -> Variables:
    """Return the variables of `source`, with those of `initial` for the `genres` that it lacks.

    The head is whatever changes shape with the number of classes, so any architecture works.
    """
    source_labels = encode_labels(genres, source.metadata.genres)
    has_same_classes = np.array_equal(source_labels, range(len(source.metadata.genres)))
    known_count = np.count_nonzero(source_labels != UNKNOWN_LABEL)
    logger.info(
        f"Starting from the --init model, which knows {known_count} of the {len(genres)} genres."
    )
    if has_same_classes:
        return source.variables
    wider = create_model(config, len(genres) + 1, "float32").abstract_variables

    def transfer_array(source_array: Any, initial_array: Any, wider_array: Any) -> Any:
        growth = np.subtract(wider_array.shape, initial_array.shape)
        if not growth.any():
            return source_array
        class_axis = int(growth.argmax())
        if growth.sum() != 1 or initial_array.shape[class_axis] != len(genres):
            return initial_array  # It has no single row for each class.
        rows = [
            np.take(initial_array, label, class_axis)
            if source_label == UNKNOWN_LABEL
            else np.take(source_array, source_label, class_axis)
            for label, source_label in enumerate(source_labels)
        ]
        return np.stack(rows, class_axis)

    def transfer_collection(*collections: FlatArrays) -> FlatArrays:
        names = collections[0]
        return {name: transfer_array(*(arrays[name] for arrays in collections)) for name in names}

    return Variables(*map(transfer_collection, source.variables, initial, wider))
