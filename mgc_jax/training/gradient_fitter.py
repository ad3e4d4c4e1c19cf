"""Fitting by gradient descent, on the primary host: with logs, checkpoints and resumption."""

from contextlib import closing

import jax
from ml_collections import ConfigDict

from mgc_jax.data.dataset import Dataset
from mgc_jax.data.input_pipeline import load_training_data
from mgc_jax.data.splits import Split
from mgc_jax.distributed.platform import describe_devices
from mgc_jax.distributed.sharding import create_mesh
from mgc_jax.errors import UserError
from mgc_jax.models.functional import FunctionalModel
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import History
from mgc_jax.training.checkpoint_writer import CheckpointWriter
from mgc_jax.training.checkpointing import Checkpoint, RestoredCheckpoint, restore_latest
from mgc_jax.training.closed_form_head import ClosedFormHeadFitter
from mgc_jax.training.fitter import FitTask, Fitter, SaveCallback, TrainResult
from mgc_jax.training.reporter import Reporter
from mgc_jax.training.train_state import create_train_state
from mgc_jax.training.trainer import Trainer
from mgc_jax.training.warm_start import transfer_variables
from mgc_jax.utils.logging import logger


def create_trainer(
    model: FunctionalModel, config: ConfigDict, dataset: Dataset, split: Split, *, streamed: bool
) -> Trainer:
    """Load the data of `split` onto all devices, and return the trainer that every host runs."""
    mesh = create_mesh(config.train.batch_size)
    data = load_training_data(config, dataset, split, mesh, streamed=streamed)
    on_phase_start = None
    if model.spec.has_closed_form_head:
        on_phase_start = ClosedFormHeadFitter(model, config, mesh, data.loader).fit_head
    return Trainer(model, config, mesh, data, on_phase_start)


def create_initial_checkpoint(model: FunctionalModel, config: ConfigDict) -> Checkpoint:
    return Checkpoint(create_train_state(model, config), History([], config.train.best_by))


class GradientFitter(Fitter):
    supports_warm_start = True
    uses_all_hosts = True

    def __init__(self, task: FitTask):
        super().__init__(task)
        self._start, self._best_variables = _restore_or_initialize(
            task.model, task.config, task.run
        )
        if task.init and self._start.is_initial:
            state = self._start.state
            variables = transfer_variables(
                task.init, state.variables, task.split.genres, task.config
            )
            self._start = self._start._replace(state=state._replace(variables=variables))
        # Several hosts load the data together, once they have been dispatched. One host does so
        # now, so that a corrupt dataset is reported before anything is written.
        self._trainer = self._create_trainer() if jax.process_count() == 1 else None

    @staticmethod
    def check_resumable(model: FunctionalModel, config: ConfigDict, run: RunDirectory) -> None:
        _restore_or_initialize(model, config, run)

    def format_start_message(self) -> str:
        model = self.task.model
        return (
            f"Training {model.parameter_count:,} parameters in {model.precision} on "
            f"{describe_devices()}"
        )

    def fit(self, reporter: Reporter, on_save: SaveCallback) -> TrainResult:
        start, train_config = self._start, self.task.config.train
        trainer = self._trainer or self._create_trainer()
        self._log_start()
        if self._best_variables is not None:
            # The run may have been killed between a checkpoint and the files that derive from it.
            on_save(start.history, self._best_variables)

        def report_progress(checkpoint: Checkpoint, _: bool) -> None:
            history = checkpoint.history
            if checkpoint.progress.steps:
                reporter.report_steps(checkpoint, trainer.epoch_steps, train_config.batch_size)
            else:
                reporter.report_epoch(history, trainer.schedule.get_last_epoch(history))

        def track_best(checkpoint: Checkpoint, _: bool) -> None:
            if checkpoint.is_best:
                self._best_variables = checkpoint.state.variables

        def forward_save(checkpoint: Checkpoint) -> None:
            on_save(checkpoint.history, checkpoint.state.variables if checkpoint.is_best else None)

        writer = CheckpointWriter(
            self.task.run,
            start,
            train_config.checkpoint_minutes,
            forward_save,
            is_asynchronous=trainer.is_asynchronous,
        )
        with closing(writer):
            state, history, _ = trainer.train(
                start, [report_progress, track_best, writer.maybe_save]
            )
        has_refit = trainer.schedule.is_refit(len(history.rows))
        self._log_end(history, has_refit)
        variables = self._best_variables, state.variables if has_refit else None
        return TrainResult(history, *jax.device_get(variables))

    def _create_trainer(self) -> Trainer:
        task = self.task
        return create_trainer(
            task.model, task.config, task.dataset, task.split, streamed=task.streamed
        )

    def _log_start(self) -> None:
        if self.task.streamed:
            logger.info("Streaming the data from its shards.")
        if not self._start.is_initial:
            _, history, progress = self._start
            extra_steps = f" and {progress.steps} steps" if progress.steps else ""
            logger.info(f"Resuming after epoch {len(history.rows)}{extra_steps}.")

    def _log_end(self, history: History, has_refit: bool) -> None:
        metric = history.best_by.replace("_", " ")
        best = f"epoch {history.best_epoch}, the best by validation {metric}"
        if has_refit:
            logger.info(f"Keeping the last epoch. Validation scores are those of {best}.")
        elif len(history.rows) < self.task.config.train.epochs:
            logger.info(f"Stopped early. Keeping {best}.")
        else:
            logger.info(f"Keeping {best}.")


def _restore_or_initialize(
    model: FunctionalModel, config: ConfigDict, run: RunDirectory
) -> RestoredCheckpoint:
    initial = create_initial_checkpoint(model, config)
    if restored := restore_latest(run.checkpoint_directory, initial):
        return restored
    if run.model_file.exists():
        raise UserError(
            f"The run in {run.location} cannot resume, as its checkpoints are missing, corrupt or "
            "of another model. Its results are unchanged. Choose another --workdir."
        )
    return RestoredCheckpoint(initial)
