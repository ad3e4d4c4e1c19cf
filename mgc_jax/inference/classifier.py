"""A trained model, ready to predict the genres of files and arrays."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property

import numpy as np

from mgc_jax.audio.array_source import ArraySource
from mgc_jax.audio.errors import DecodeFailure
from mgc_jax.errors import UserError
from mgc_jax.features.extraction import ExtractionResult
from mgc_jax.features.frontend import get_frontend_name
from mgc_jax.features.segments import compute_segments
from mgc_jax.inference.batching import SegmentBatcher, SegmentedTrack
from mgc_jax.inference.inputs import AudioInput, extract_inputs, normalize_inputs
from mgc_jax.inference.model_file import ModelFile
from mgc_jax.inference.postprocessing import create_prediction
from mgc_jax.inference.prediction import Prediction, PredictOptions
from mgc_jax.models.functional import FunctionalModel
from mgc_jax.models.registry import resolve_builtin_architecture
from mgc_jax.models.source_hash import hash_custom_code
from mgc_jax.storage.paths import PathLike
from mgc_jax.utils.logging import logger


class Classifier:
    """The model of `model_file`, which computes in float32 whatever precision trained it.

    Args:
        architecture: the Flax class, which is required if it is not built in.

    Attributes:
        genres: the genres that it knows, in the order of its outputs.
        description: the file's metadata.
    """

    def __init__(self, model_file: ModelFile, architecture: type | None = None):
        self.model_file = model_file
        self.description = metadata = model_file.metadata
        self.genres = metadata.genres
        self.architecture = architecture or resolve_builtin_architecture(
            metadata.model["architecture"]
        )
        if (frontend_name := get_frontend_name(self.architecture)) != metadata.features.kind:
            raise UserError(
                f"The model file has features.kind={metadata.features.kind}, and "
                f"{self.architecture.__name__} takes {frontend_name}."
            )
        self.model = FunctionalModel(
            metadata.model | {"architecture": self.architecture},
            len(self.genres),
            (metadata.segment_frames, metadata.features.feature_dim),
            "float32",
        )
        if not self.model.accepts_variables(model_file.variables):
            raise UserError(f"The model file's weights do not fit {self.architecture.__name__}.")
        if architecture and hash_custom_code(architecture) != metadata.own_code:
            logger.warning("The model's code has changed since training, so results may be wrong.")
        self.batcher = SegmentBatcher(self.model, model_file.variables)

    def predict(
        self,
        paths: AudioInput | Iterable[AudioInput],
        sample_rate: float | None = None,
        *,
        threshold: float | None = None,
        timeline: bool = False,
        window: float | None = None,
        embeddings: bool = False,
        pictures: PathLike | None = None,
    ) -> list[Prediction]:
        """Return a prediction for each array, file, and audio file under each directory, in order.

        Args:
            paths: one or more of: a path, an array of samples, or `(samples, sample_rate)`.
            sample_rate: in Hz, of the arrays that come without one.
            threshold: the confidence, from 0 to 1, under which the genre is `unknown`.
            timeline: also predict each span of the audio.
            window: the length of those spans in seconds. By default, one segment.
            embeddings: also return the mean input of the model's head.
            pictures: a directory in which to plot each timeline over its spectrogram.
        """
        options = PredictOptions(threshold, timeline, window, embeddings, pictures)
        return list(self.iter_predictions(normalize_inputs(paths, sample_rate), options))

    def iter_predictions(
        self, sources: Sequence[str | ArraySource], options: PredictOptions
    ) -> Generator[Prediction]:
        """Yield each prediction when it is ready, while the next files are being decoded."""
        metadata = self.description
        if metadata.protocol == "segment":
            logger.warning(
                "This model's split.protocol=segment leaked songs, so it is overconfident."
            )
        batcher = self._embedding_batcher if options.embeddings else self.batcher
        pending_inputs: deque[tuple[str, ExtractionResult]] = deque()

        def iter_tracks(inputs: Iterable[tuple[str, ExtractionResult]]) -> Iterator[SegmentedTrack]:
            for name, extraction in inputs:
                pending_inputs.append((name, extraction))
                yield _segment_track(extraction, metadata.segment_frames)

        with closing(extract_inputs(sources, metadata.features)) as inputs:
            for outputs in batcher.predict_tracks(iter_tracks(inputs)):
                yield create_prediction(*pending_inputs.popleft(), outputs, metadata, options)

    @cached_property
    def _embedding_batcher(self) -> SegmentBatcher:
        return SegmentBatcher(self.model, self.model_file.variables, with_embeddings=True)


def _segment_track(extraction: ExtractionResult, segment_frames: int) -> SegmentedTrack:
    if isinstance(extraction, DecodeFailure) or extraction.is_silent:
        return np.zeros(0), np.zeros(0, int)
    _, starts = compute_segments(np.array([len(extraction.frames)]), segment_frames).T
    return extraction.frames, starts
