"""The inputs of `predict`: files, directories and arrays, in any combination."""

import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.discovery import expand_paths
from mgc_jax.errors import UserError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import (
    ExtractionResult,
    extract_features,
    extract_features_parallel,
)
from mgc_jax.storage.paths import PathLike

type AudioInput = PathLike | ArrayLike | tuple[ArrayLike, float]


def normalize_inputs(inputs: Any, sample_rate: float | None) -> list[str | ArraySource]:
    """Flatten nested `inputs` into file paths and arrays. `sample_rate` is the arrays' default."""
    if isinstance(inputs, str | os.PathLike):
        return list(expand_paths([inputs]))
    if _is_sample_array(inputs):
        return [ArraySource(inputs, sample_rate)]
    if isinstance(inputs, tuple) and len(inputs) == 2:
        for samples, rate in inputs, inputs[::-1]:  # In the orders of librosa and of SciPy.
            if _is_sample_array(samples) and isinstance(rate, Real):
                return [ArraySource(samples, rate)]
    is_collection = isinstance(inputs, Iterable) and not isinstance(inputs, bytes | Mapping)
    if not is_collection or hasattr(inputs, "read"):
        raise UserError(
            f"predict takes paths, arrays and (array, rate) pairs, not {type(inputs).__name__}."
        )
    return [source for item in inputs for source in normalize_inputs(item, sample_rate)]


def extract_inputs(
    sources: Sequence[str | ArraySource], features: FeatureConfig
) -> Generator[tuple[str, ExtractionResult]]:
    """Yield the name and the features of each of `sources`, in order."""
    paths = [source for source in sources if isinstance(source, str)]
    with closing(extract_features_parallel(paths, features)) as file_results:
        for index, source in enumerate(sources):
            if isinstance(source, str):
                yield source, next(file_results)
            else:
                yield f"<array {index}>", extract_features(source, features)


def _is_sample_array(value: Any) -> bool:
    """Return whether `value` is a numeric array of any library, or a list of numbers."""
    if hasattr(value, "__array__"):
        return getattr(getattr(value, "dtype", None), "kind", "f") not in "OUST"
    return isinstance(value, list) and bool(value) and isinstance(value[0], Real)
