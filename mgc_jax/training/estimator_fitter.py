"""Fitting a classical model on the host, which takes one pass and counts as one epoch."""

import time
from collections.abc import Iterator

import jax
import numpy as np
from ml_collections import ConfigDict

from mgc_jax.data.sampling import Examples, create_examples
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.distributed.sharding import replicate
from mgc_jax.errors import TrainingError, UserError
from mgc_jax.inference.forward import ForwardPass
from mgc_jax.models.functional import Variables
from mgc_jax.runs.history import History
from mgc_jax.training.fitter import FitTask, Fitter, SaveCallback, TrainResult
from mgc_jax.training.losses import compute_accuracy, compute_losses
from mgc_jax.training.reporter import Reporter

_READ_BATCH_SIZE = 128


class EstimatorFitter(Fitter):
    def __init__(self, task: FitTask):
        super().__init__(task)
        self._reader = ShardReader(task.dataset)

    @staticmethod
    def validate_config(config: ConfigDict) -> None:
        for key in "train.balance", "train.refit", "augment.crop":
            if config[key]:
                raise UserError(f"A classical model does not support {key}={config[key]}.")

    def format_start_message(self) -> str:
        return "Fitting with scikit-learn"

    def fit(self, reporter: Reporter, on_save: SaveCallback) -> TrainResult:
        task = self.task
        train, validation = create_examples(
            task.dataset,
            task.split,
            task.model.segment_shape[0],
            task.config.augment.waveform,
            self._reader.record_offsets,
        )
        start_time, labels = time.perf_counter(), np.tile(train.labels, len(train.windows))
        try:
            batches = self._iter_batches(np.concatenate(train.windows))
            variables = task.model.fit_estimator(batches, labels, task.config.seed)
        except ValueError as error:
            raise TrainingError(f"The model could not be fitted: {error}") from error
        seconds = time.perf_counter() - start_time
        row = {
            "epoch": 1,
            "segments_per_s": round(len(labels) / seconds, 1),
            "seconds": round(seconds, 3),
            **self._score_examples(variables, "train", train),
            **self._score_examples(variables, "validation", validation),
        }
        history = History([row])
        on_save(history, variables)
        reporter.report_epoch(history, last_epoch=1)
        return TrainResult(history, jax.device_get(variables))

    def _iter_batches(self, windows: np.ndarray) -> Iterator[np.ndarray]:
        segment_frames = self.task.model.segment_shape[0]
        return self._reader.iter_segment_batches(windows, segment_frames, _READ_BATCH_SIZE)

    def _score_examples(
        self, variables: Variables, split_name: str, examples: Examples
    ) -> dict[str, float]:
        model = self.task.model
        forward = ForwardPass(model, self.task.config.train.batch_size // jax.process_count())
        variables = replicate(variables, forward.mesh)
        batches = self._iter_batches(examples.windows[0])
        logits = np.concatenate([forward(variables, batch).logits for batch in batches])
        targets = jax.nn.one_hot(examples.labels, model.num_classes)
        return {
            f"{split_name}_loss": float(compute_losses(logits, targets, 0).mean()),
            f"{split_name}_accuracy": float(compute_accuracy(logits, examples.labels)),
        }
