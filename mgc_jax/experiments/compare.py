"""Training every variant of a comparison on identical splits, and ranking them."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec

from mgc_jax.benchmark.timing import measure_latency_ms
from mgc_jax.config import count_refit_epochs, load_config
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.protocols import create_splits
from mgc_jax.distributed.platform import describe_devices
from mgc_jax.errors import TrainingError, UserError, prefix_errors
from mgc_jax.evaluation.comparison import Comparison, ConfigResults, compare_results
from mgc_jax.evaluation.predictions import read_predictions
from mgc_jax.experiments import comparison_files
from mgc_jax.experiments.datasets import prepare_training_dataset
from mgc_jax.experiments.plan import PreparedData, resolve_run_plan, validate_training
from mgc_jax.experiments.sweep import ConfigVariant
from mgc_jax.experiments.train import run_training
from mgc_jax.experiments.variant_directory import find_variant_directory
from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.classifier import Classifier
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import read_history_table
from mgc_jax.storage.locks import lock_directory
from mgc_jax.utils.logging import logger


class _TrainedVariant(NamedTuple):
    variant: ConfigVariant
    data: PreparedData
    directory: Path
    runs: list[RunDirectory]  # By seed, and then by fold.


def run_comparison(
    variants: Sequence[ConfigVariant], source: str, directory: Path, seed_count: int
) -> Comparison:
    """Train the runs that `directory` lacks, and write the comparison of all `variants` there."""
    if not isinstance(seed_count, Integral) or seed_count < 1:
        raise UserError(f"--seeds is a count of runs, at least 1, not {seed_count}.")
    for variant in variants:
        with prefix_errors(variant.label):
            validate_training(variant.config)
    comparison_files.claim_directory(directory)
    datasets = [prepare_training_dataset(variant.config, source) for variant in variants]
    # Near-duplicate groups vary slightly with the features, and one more link changes a whole
    # split. So all variants use the groups of one dataset, whatever their order.
    reference = min(datasets, key=lambda dataset: _get_reference_sort_key(dataset.features))
    prepared = [
        PreparedData(
            dataset, create_splits(variant.config, _copy_duplicate_links(reference, dataset))
        )
        for variant, dataset in zip(variants, datasets, strict=True)
    ]
    trained, failures = [], []
    with lock_directory(directory, RunDirectory(directory).create_busy_error()):
        for number, (variant, data) in enumerate(zip(variants, prepared, strict=True), 1):
            logger.info(f"Config {number} of {len(variants)}: {variant.label}")
            try:
                with prefix_errors(variant.label):
                    trained.append(_train_seeds(variant, source, data, directory, seed_count))
            except TrainingError as error:  # As in a sweep of learning rates.
                failures.append(f"Excluded {error}")
                logger.warning(failures[-1])
        if not trained:
            raise TrainingError("Every config failed to train.")
        logger.info("Timing the models. Leave the machine otherwise idle.")
        results = [_collect_results(variant, directory) for variant in trained]
        comparison = compare_results(results, reference, directory, describe_devices())
        comparison = replace(comparison, caveats=comparison.caveats + failures)
        comparison_files.write_comparison(comparison)
    return comparison


def _train_seeds(
    variant: ConfigVariant,
    source: str,
    data: PreparedData,
    comparison_directory: Path,
    seed_count: int,
) -> _TrainedVariant:
    directory, runs = find_variant_directory(comparison_directory / "runs", variant, data), []
    for seed in range(variant.config.seed, variant.config.seed + seed_count):
        run = RunDirectory(directory / f"seed-{seed}")
        config = load_config(variant.config, {"seed": seed})
        run_training(resolve_run_plan(config, source, run, prepared=data), run)
        runs += run.list_folds(len(data.splits))
    return _TrainedVariant(variant, data, directory, runs)


def _collect_results(trained: _TrainedVariant, comparison_directory: Path) -> ConfigResults:
    config, runs = trained.variant.config, trained.runs
    metrics, histories = [run.metrics for run in runs], list(map(read_history_table, runs))
    training_seconds = [sum(float(row["seconds"]) for row in history) for history in histories]
    classifier = Classifier(ModelFile.read(runs[0].model_file), config.model.architecture)
    return ConfigResults(
        label=trained.variant.label,
        splits=trained.data.splits,
        has_refit=count_refit_epochs(config.train) > 0,
        metrics=metrics,
        predictions=[read_predictions(run.predictions_file) for run in runs],
        costs={
            "parameters": round(fmean(run_metrics["parameters"] for run_metrics in metrics)),
            "epochs": fmean(map(len, histories)),
            "training_seconds": round(fmean(training_seconds), 3),
            "segment_seconds": config.segment_seconds,
            "latency_ms": measure_latency_ms(classifier.model, classifier.model_file.variables),
            "folder": trained.directory.relative_to(comparison_directory).as_posix(),
        },
    )


def _get_reference_sort_key(features: FeatureConfig) -> tuple[Any, ...]:
    """Prefer the default features, and then any spectrogram."""
    is_default, is_spectrogram = features == FeatureConfig(), features.frontend.is_spectrogram
    return not is_default, not is_spectrogram, msgspec.structs.astuple(features)


def _copy_duplicate_links(reference: Dataset, dataset: Dataset) -> Dataset:
    """Return `dataset` with the duplicates of `reference`."""
    if dataset.fingerprint != reference.fingerprint:
        raise UserError("The music changed while it was being prepared. Run this again.")
    tracks = [
        msgspec.structs.replace(
            track,
            perceptual_hash=reference_track.perceptual_hash,
            overlap_id=reference_track.overlap_id,
        )
        for track, reference_track in zip(dataset.tracks, reference.tracks, strict=True)
    ]
    return replace(dataset, tracks=tracks)
