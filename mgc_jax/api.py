"""The Python API, which the command line also calls. `docs/api.md` is its reference.

Each function imports its implementation when it is called, so that `predict` does not load TFDS
or Orbax, and neither `mgc --help` nor a decoding worker loads JAX.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mgc_jax.errors import UserError
from mgc_jax.storage.paths import PathLike, is_unused_directory, resolve_path

if TYPE_CHECKING:
    from mgc_jax.config import ConfigLike, Overrides
    from mgc_jax.data.dataset import Dataset
    from mgc_jax.evaluation.comparison import Comparison
    from mgc_jax.inference.classifier import Classifier
    from mgc_jax.inference.scan.runner import ScanSummary
    from mgc_jax.runs.directory import RunDirectory


def prepare(
    config: ConfigLike,
    data: PathLike = "demo",
    *,
    overrides: Overrides = None,
    output: PathLike | None = None,
    runner: str | None = None,
    pipeline_options: Sequence[str] = (),
) -> Dataset:
    """Turn music into a cached dataset of features, as `train` does when it needs one.

    Args:
        config: a file, a built-in config's name such as `cnn_te`, or a `ConfigDict`.
        data: a corpus's name, a directory, an archive, a manifest, a corpus file or a dataset.
        overrides: config values by dotted key, such as `{"features.bands": 64}`.
        output: a new directory for the dataset, local or on `gs://`.
        runner, pipeline_options: to prepare on Apache Beam, its runner's name and its flags.
    """
    from mgc_jax.config import load_config
    from mgc_jax.data.preparation.beam import BeamRunner
    from mgc_jax.experiments.datasets import prepare_training_dataset

    if pipeline_options and not runner:
        raise UserError("Pipeline options are for Apache Beam. Name its --runner too.")
    return prepare_training_dataset(
        load_config(config, overrides),
        data,
        output=None if output is None else resolve_path(output),
        beam=BeamRunner(runner, pipeline_options) if runner else None,
    )


def train(
    config: ConfigLike,
    data: PathLike = "demo",
    workdir: PathLike | None = None,
    *,
    overrides: Overrides = None,
    init: PathLike | None = None,
) -> RunDirectory:
    """Train and evaluate a model, or resume doing so. The result has `path` and `metrics`.

    After `jax.distributed.initialize`, call it with the same arguments on every host.

    Args:
        config, data, overrides: as for `prepare`.
        workdir: the run directory, local or on `gs://`. By default, `runs/<config>-<data>`.
        init: a run directory, a model file or `shipped`, to fine-tune.
    """
    import jax

    from mgc_jax.experiments.entry_points import start_training

    with jax.enable_x64(False):  # A run must not depend on the caller's default dtypes.
        return start_training(config, data, workdir, overrides, init)


def compare(
    configs: Iterable[ConfigLike | tuple[ConfigLike, Overrides]],
    data: PathLike = "demo",
    workdir: PathLike | None = None,
    *,
    seeds: int = 1,
    overrides: Overrides = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
) -> Comparison:
    """Train several configs on identical splits, and rank them. The result has `path` and `rows`.

    Args:
        configs: each as for `prepare`, optionally paired with its own overrides.
        data: as for `prepare`.
        workdir: for the runs and the tables. By default, `runs/compare-<data>`.
        seeds: how many times to train each config, or each fold of it.
        overrides: for every config.
        vary: lists of values by dotted key. Every config is trained with each combination.
    """
    import jax

    from mgc_jax.config.limits import MAX_SEED_COUNT, check_limit
    from mgc_jax.experiments.entry_points import start_comparison

    check_limit("--seeds", seeds, MAX_SEED_COUNT)
    with jax.enable_x64(False):
        return start_comparison(configs, data, workdir, seeds, overrides, vary)


def evaluate(
    model: PathLike,
    data: PathLike | None = None,
    workdir: PathLike | None = None,
    *,
    architecture: type | None = None,
    overrides: Overrides = None,
) -> dict[str, Any]:
    """Return a model's metrics, with the keys of `metrics.json`.

    Args:
        model, architecture: as for `load`.
        data: music to score, excluding the tracks that the model has seen. By default, the run's
            own validation and test sets.
        workdir: a new directory for `metrics.json`, `predictions.csv` and `report.html`.
        overrides: of the `corpus` keys, for reading `data`. The model's own `merge_genres` and
            `max_seconds` apply unless overridden.
    """
    from mgc_jax.experiments.evaluate import evaluate_on_source, evaluate_run
    from mgc_jax.runs.remote_sync import open_run_for_reading

    output_directory = None if workdir is None else resolve_path(workdir, allow_remote=False)
    if output_directory and not is_unused_directory(output_directory):
        raise UserError(f"{output_directory} is not empty. Choose a new --workdir for the scores.")
    for key in overrides or {}:
        if data is None or not key.startswith("corpus."):
            raise UserError(
                f"{key} is fixed in a trained model. With --data, corpus.KEY may be set."
            )
    load_classifier = partial(load, architecture=architecture)
    if data is not None:
        return evaluate_on_source(load_classifier(model), data, overrides, output_directory)
    if (location := resolve_path(model)).is_dir():
        return evaluate_run(open_run_for_reading(location), load_classifier, output_directory)
    load_classifier(model)  # An invalid model is the more useful error.
    raise UserError("A model file has no data of its own. Name the music with --data.")


def export(run: PathLike, output: PathLike) -> Path:
    """Write a model with its config and scores as one file, and return that file's path.

    Args:
        run: a finished run's directory, or `shipped`.
        output: a new safetensors file.
    """
    from mgc_jax.inference.export import check_export_path, create_exported_model
    from mgc_jax.inference.loading import SHIPPED_MODEL_PATH, is_shipped_model
    from mgc_jax.inference.model_file import ModelFile
    from mgc_jax.runs.remote_sync import open_run_for_reading

    output_path = resolve_path(output, allow_remote=False)
    check_export_path(output_path)
    if is_shipped_model(run):
        model_file = ModelFile.read(SHIPPED_MODEL_PATH)
    else:
        model_file = create_exported_model(open_run_for_reading(resolve_path(run)))
    model_file.write(output_path)
    return output_path


def load(model: PathLike | None = None, *, architecture: type | None = None) -> Classifier:
    """Open a model, whose `predict` returns the genres of files, directories and arrays.

    Args:
        model: a run directory or a model file. By default, the shipped model.
        architecture: the Flax class, if it is your own.
    """
    from mgc_jax.distributed.platform import disable_gpu_preallocation, enable_compilation_cache
    from mgc_jax.inference.classifier import Classifier
    from mgc_jax.inference.loading import resolve_model_path
    from mgc_jax.inference.model_file import ModelFile

    disable_gpu_preallocation()
    enable_compilation_cache()
    return Classifier(ModelFile.read(resolve_model_path(model)), architecture)


def scan(
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike | Classifier | None = None,
    architecture: type | None = None,
    format: str | None = None,
    threshold: float | None = None,
    timeline: bool = False,
    window: float | None = None,
    embeddings: bool = False,
    pictures: PathLike | None = None,
) -> ScanSummary:
    """Predict many files, writing each result when it is ready, as `mgc predict` does.

    Args:
        paths: audio files or directories.
        output: a file, which is resumed if it holds a CSV or JSON Lines scan. By default, standard
            output.
        model, architecture: as for `load`. `model` may also be the result of `load`.
        format: `table`, `csv` or `jsonl`. By default, it follows the suffix of `output`.
        threshold, timeline, window, embeddings, pictures: as for `Classifier.predict`.

    Raises:
        UserError: if every file fails, or over 10% of them and more than ten.
    """
    from mgc_jax.inference.prediction import PredictOptions
    from mgc_jax.inference.scan.runner import run_scan

    def load_classifier() -> Classifier:
        if model is None or isinstance(model, str | os.PathLike):
            return load(model, architecture=architecture)
        return model

    return run_scan(
        [paths] if isinstance(paths, str | os.PathLike) else paths,
        load_classifier,
        PredictOptions(threshold, timeline, window, embeddings, pictures),
        None if output is None else resolve_path(output, allow_remote=False),
        format,
    )
