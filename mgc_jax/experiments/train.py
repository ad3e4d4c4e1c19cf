"""Carrying out a plan: fit, calibrate, evaluate and write, for one split or for each fold."""

from dataclasses import replace

import msgspec
import numpy as np

from mgc_jax.config import get_corpus_config, serialize_config
from mgc_jax.data.caveats import list_caveats
from mgc_jax.data.input_pipeline import should_stream
from mgc_jax.data.records import SPLIT_NAMES
from mgc_jax.data.splits import Split
from mgc_jax.data.track_fingerprints import compute_track_fingerprints
from mgc_jax.evaluation.evaluation import pool_folds
from mgc_jax.evaluation.evaluator import calibrate_classifier, evaluate_split
from mgc_jax.evaluation.predictions import read_predictions
from mgc_jax.experiments import multihost
from mgc_jax.experiments.plan import RunPlan
from mgc_jax.experiments.run_writer import RunWriter
from mgc_jax.inference.classifier import Classifier
from mgc_jax.inference.model_file import ModelFile, ModelMetadata
from mgc_jax.models.functional import Variables
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import History
from mgc_jax.runs.metadata import RunMetadata, check_resumable
from mgc_jax.storage.locks import lock_directory
from mgc_jax.training.fitter import FitTask, Fitter, TrainResult
from mgc_jax.training.reporter import open_reporter
from mgc_jax.utils.logging import logger


def run_training(plan: RunPlan, run: RunDirectory, fold: int | None = None) -> None:
    """Start `run`, or resume it. A finished run is left unchanged.

    Args:
        fold: if `run` is the directory of one fold of `plan`, its number from 1.
    """
    with lock_directory(run.path, run.create_busy_error()):
        if stored := RunMetadata.read_if_started(run):
            check_resumable(run, stored, plan.get_identity(fold))
            if stored.is_finished(run, plan.config.train.epochs):
                logger.info(f"The run in {run.location} has already finished.")
                return
        writer = RunWriter(run, plan.create_metadata(fold))
        if fold or len(plan.splits) == 1:
            _train_split(plan, plan.splits[fold - 1 if fold else 0], writer)
        else:
            _cross_validate(plan, writer)


def _cross_validate(plan: RunPlan, writer: RunWriter) -> None:
    folds = writer.run.list_folds(len(plan.splits))
    if writer.run.metrics_file.exists():  # Check before `write_start` deletes the results.
        for fold in folds:
            plan.fitter_class.check_resumable(plan.model, plan.config, fold)
    writer.write_start(plan.dataset, plan.splits)
    for number, fold in enumerate(folds, 1):
        logger.info(f"Fold {number} of {len(folds)}.")
        run_training(plan, fold, number)
    writer.write_fold_histories(folds)
    evaluation = pool_folds(
        [read_predictions(fold.predictions_file) for fold in folds],
        [fold.metrics["parameters"] for fold in folds],
        plan.dataset,
        plan.splits,
        has_refit=writer.metadata.has_refit,
    )
    writer.write_results(evaluation, plan.model.spec.architecture)


def _train_split(plan: RunPlan, split: Split, writer: RunWriter) -> None:
    run, dataset, architecture = writer.run, plan.dataset, plan.model.spec.architecture
    streamed = should_stream(plan.config, dataset, split)
    # The constructor may raise `UserError`, so it comes before anything is written.
    fitter = plan.fitter_class(
        FitTask(plan.model, plan.config, dataset, split, run, streamed, plan.init)
    )
    writer.write_start(dataset, [split])
    _log_start(fitter, writer.metadata)
    template = _create_model_file(plan, split)
    result = _fit_model(fitter, writer, template)

    best = replace(template, variables=result.best_variables)
    calibration = calibrate_classifier(Classifier(best, architecture), dataset, split)
    final, held_out = best.with_metadata(calibration=calibration), None
    if result.refitted_variables:
        final, held_out = replace(final, variables=result.refitted_variables), final
    writer.write_models(final, held_out)

    pre_refit_classifier = Classifier(held_out, architecture) if held_out else None
    evaluation = evaluate_split(
        Classifier(final, architecture), dataset, split, pre_refit_classifier
    )
    evaluation.metrics.update(epochs=len(result.history.rows), best_epoch=result.history.best_epoch)
    writer.write_results(evaluation, architecture)


def _fit_model(fitter: Fitter, writer: RunWriter, template: ModelFile) -> TrainResult:
    def save_progress(history: History, best_variables: Variables | None) -> None:
        best = replace(template, variables=best_variables) if best_variables else None
        writer.write_progress(history, best)

    if fitter.uses_all_hosts:
        multihost.dispatch_task(fitter.task, writer.metadata.fold)
    with open_reporter(
        writer.run.tensorboard_directory, writer.metadata.leakage_warning
    ) as reporter:
        return fitter.fit(reporter, save_progress)


def _create_model_file(plan: RunPlan, split: Split) -> ModelFile:
    """Return the model file that training on `split` will fill with variables."""
    dataset, max_seconds = plan.dataset, plan.dataset.manifest.max_seconds
    metadata = ModelMetadata(
        model=serialize_config(plan.config)["model"],
        features=dataset.features,
        segment_frames=plan.model.segment_shape[0],
        genres=split.genres,
        protocol=split.protocol,
        own_code=plan.custom_code_hash,
        corpus=msgspec.structs.replace(get_corpus_config(plan.config), max_seconds=max_seconds),
    )
    tracks = [dataset.tracks[index] for index in split.get_track_indices("train", "validation")]
    fingerprints = compute_track_fingerprints(tracks, max_seconds)
    if plan.init:
        fingerprints = np.concatenate([fingerprints, plan.init.training_fingerprints])
    return ModelFile(metadata, fingerprints, Variables({}, {}))


def _log_start(fitter: Fitter, metadata: RunMetadata) -> None:
    task, split = fitter.task, fitter.task.split
    for caveat in list_caveats(task.dataset, [split], has_refit=metadata.has_refit):
        logger.info(caveat.text)
    counts = " / ".join(str(len(split.get_track_indices(name))) for name in SPLIT_NAMES)
    logger.info(
        f"Split by the {split.protocol} protocol: {counts} tracks for training / validation / test."
    )
    logger.info(f"Genres: {', '.join(split.genres)}.")
    logger.info(f"{fitter.format_start_message()}, into {task.run.location}.")
