"""Running a model over the segments of a stream of tracks, in batches of one shape."""

import ctypes
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count, repeat
from typing import NamedTuple

import jax
import numpy as np

from mgc_jax.distributed import platform
from mgc_jax.distributed.sharding import replicate
from mgc_jax.features.frame_buffer import Frames
from mgc_jax.features.segments import compute_non_silent_mask
from mgc_jax.inference.calibration import softmax
from mgc_jax.inference.forward import ForwardPass
from mgc_jax.models.functional import FunctionalModel, Variables

# glibc often cannot reuse a CPU batch's temporary buffers, so a long scan would accumulate them.
_release_freed_memory = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)
_CALLS_PER_MEMORY_RELEASE = 8

type SegmentedTrack = tuple[Frames, np.ndarray]  # Its frames, and its segments' start frames.


class SegmentOutputs(NamedTuple):
    """The outputs for one track, with a row for each of its segments."""

    probabilities: np.ndarray  # Uncalibrated.
    levels_db: np.ndarray
    embeddings: np.ndarray  # Of width 0 unless requested.

    @property
    def non_silent_probabilities(self) -> np.ndarray:
        return self.probabilities[compute_non_silent_mask(self.levels_db)]


class _SegmentResult(NamedTuple):
    level_db: np.floating
    logits: np.ndarray
    embedding: np.ndarray


class SegmentBatcher:
    def __init__(
        self, model: FunctionalModel, variables: Variables, *, with_embeddings: bool = False
    ):
        backend = jax.default_backend()
        batch_size = platform.get_prediction_batch_size(backend, model.segment_shape)
        batch_size *= jax.local_device_count()
        self._model = model
        self._forward = ForwardPass(model, batch_size, with_embeddings=with_embeddings)
        self._segments_per_call = batch_size * platform.get_prediction_batches_per_call(backend)
        self._variables = replicate(variables, self._forward.mesh)
        self._call_counter = count(1)

    def predict_tracks(self, tracks: Iterable[SegmentedTrack]) -> Iterator[SegmentOutputs]:
        """Yield the outputs of each of `tracks`, in order. A track may have no segments.

        Batches span tracks, so there is little padding, and memory use does not depend on a
        track's length.
        """
        segment_frames = self._model.segment_shape[0]
        pending_counts: deque[int] = deque()  # The segment count of each track not yet yielded.
        pending_segments: list[np.ndarray] = []
        results: deque[_SegmentResult] = deque()

        def flush_segments() -> Iterator[SegmentOutputs]:
            results.extend(self._predict_segments(pending_segments) if pending_segments else ())
            pending_segments.clear()
            while pending_counts and pending_counts[0] <= len(results):
                track_results = [results.popleft() for _ in range(pending_counts.popleft())]
                yield self._stack_results(track_results)

        for frames, starts in tracks:
            pending_counts.append(len(starts))
            for start in starts:
                pending_segments.append(frames[start : start + segment_frames])
                if len(pending_segments) == self._segments_per_call:
                    yield from flush_segments()
            if not pending_segments or len(pending_counts) > self._segments_per_call:
                yield from flush_segments()
        yield from flush_segments()

    def _predict_segments(self, segments: list[np.ndarray]) -> list[_SegmentResult]:
        # A track that is shorter than a segment is tiled.
        batch = np.stack([np.resize(segment, self._model.segment_shape) for segment in segments])
        logits, embeddings = self._forward(self._variables, batch)
        if next(self._call_counter) % _CALLS_PER_MEMORY_RELEASE == 0:
            _release_freed_memory(0)
        frontend = self._model.spec.frontend
        levels_db = [np.median(frontend.compute_levels(segment)) for segment in segments]
        embeddings = repeat(np.zeros(0)) if embeddings is None else embeddings
        return list(map(_SegmentResult, levels_db, logits, embeddings))

    def _stack_results(self, results: list[_SegmentResult]) -> SegmentOutputs:
        if not results:
            probabilities = np.zeros((0, self._model.num_classes))
            return SegmentOutputs(probabilities, np.zeros(0), np.zeros((0, 0)))
        levels_db, logits, embeddings = map(np.array, zip(*results, strict=True))
        return SegmentOutputs(softmax(logits.astype(float)), levels_db, embeddings)
