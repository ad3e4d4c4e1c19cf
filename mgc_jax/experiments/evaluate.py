"""Evaluating a stored model: on its run's own split, or on new music."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from mgc_jax.config import CorpusConfig, Overrides, override_corpus_config
from mgc_jax.data.caveats import get_leakage_warning
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.data.splits import Split
from mgc_jax.errors import UserError
from mgc_jax.evaluation.evaluation import Evaluation, pool_folds
from mgc_jax.evaluation.evaluator import evaluate_split, evaluate_unseen
from mgc_jax.experiments.datasets import find_recorded_dataset
from mgc_jax.experiments.run_writer import write_evaluation
from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.classifier import Classifier
from mgc_jax.models.registry import get_display_name
from mgc_jax.reporting.run_report import render_run_report
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import read_history_table
from mgc_jax.runs.metadata import RunMetadata
from mgc_jax.storage.paths import PathLike


def evaluate_run(
    run: RunDirectory,
    load_classifier: Callable[[PathLike], Classifier],
    output_directory: Path | None,
) -> dict[str, Any]:
    """Return the metrics of `run` on its recorded data and splits.

    Args:
        load_classifier: opens the model of a run directory or a file.
        output_directory: where to write the metrics, predictions and report, if anywhere.
    """
    if not run.config_file.exists():
        run.check_single_model()
    metadata = RunMetadata.read(run)
    folds = run.list_folds(metadata.fold_count)
    classifiers = list(map(load_classifier, folds))
    dataset = _recover_dataset(run, metadata, classifiers[0].description.features)
    splits = list(map(Split.read, run.list_split_files(len(folds))))

    def evaluate_fold(fold: RunDirectory, classifier: Classifier, split: Split) -> Evaluation:
        held_out_file = fold.held_out_model_file
        if metadata.has_refit and not held_out_file.exists():
            raise UserError(f"{held_out_file} is missing, and validation needs it. Restore it.")
        pre_refit_classifier = load_classifier(held_out_file) if metadata.has_refit else None
        return evaluate_split(classifier, dataset, split, pre_refit_classifier)

    evaluation, *others = evaluations = list(map(evaluate_fold, folds, classifiers, splits))
    if others:
        predictions = [fold.predictions for fold in evaluations]
        counts = [fold.metrics["parameters"] for fold in evaluations]
        evaluation = pool_folds(predictions, counts, dataset, splits, has_refit=metadata.has_refit)
    if output_directory:
        model_name = get_display_name(classifiers[0].architecture)
        report = render_run_report(evaluation, model_name, metadata, read_history_table(run))
        warning = get_leakage_warning(splits[0].protocol)
        write_evaluation(RunDirectory(output_directory), evaluation, report, warning)
    return evaluation.metrics


def evaluate_on_source(
    classifier: Classifier, source: PathLike, overrides: Overrides, output_directory: Path | None
) -> dict[str, Any]:
    """Return the metrics on the tracks of `source` that are new to `classifier`.

    The model's own `corpus.merge_genres` and `corpus.max_seconds` apply, unless in `overrides`.
    """
    metadata = classifier.description
    corpus_config = msgspec.structs.replace(metadata.corpus, genres_from="auto", max_tracks=0)
    corpus_config = override_corpus_config(corpus_config, overrides)
    dataset = prepare_dataset(source, metadata.features, corpus_config, for_training=False)
    evaluation = evaluate_unseen(classifier, dataset)
    if output_directory:
        report = render_run_report(evaluation, get_display_name(classifier.architecture))
        write_evaluation(RunDirectory(output_directory), evaluation, report, None)
    return evaluation.metrics


def _recover_dataset(run: RunDirectory, metadata: RunMetadata, features: FeatureConfig) -> Dataset:
    """Return the run's dataset, preparing it again from its source if it is gone."""
    source, hint = metadata.data.source, "Name the music to score with --data."
    corpus_config = msgspec.convert(metadata.config["corpus"], CorpusConfig)
    try:
        dataset = find_recorded_dataset(run, metadata, features, corpus_config)
        dataset = dataset or prepare_dataset(source, features, corpus_config)
    except UserError as error:
        raise UserError(f"The run's data, {source}, is no longer usable. {hint}") from error
    if dataset.fingerprint != metadata.data.fingerprint:
        raise UserError(f"The run's data, {source}, has changed since it was trained. {hint}")
    return dataset
