"""From a track's segment outputs to its `Prediction`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mgc_jax.audio.errors import DecodeFailure
from mgc_jax.features.extraction import ExtractedFeatures, ExtractionResult
from mgc_jax.features.music_detection import compute_music_mask
from mgc_jax.features.segments import compute_non_silent_mask, compute_segments
from mgc_jax.inference.batching import SegmentOutputs
from mgc_jax.inference.model_file import ModelMetadata
from mgc_jax.inference.prediction import UNKNOWN_GENRE, Prediction, PredictOptions, Span

# Of a segment. Rounding makes a 30 s segment a few frames longer than a 30 s clip.
_MIN_COMPLETE_FRACTION = 0.995


def create_prediction(
    name: str,
    extraction: ExtractionResult,
    outputs: SegmentOutputs,
    metadata: ModelMetadata,
    options: PredictOptions,
) -> Prediction:
    """Return the prediction for the input `name`, and write its plot if one is requested."""
    if isinstance(extraction, DecodeFailure):
        return Prediction(name, "error", reason=extraction.reason, failure_code=extraction.code)
    seconds, plot_directory = round(extraction.seconds, 3), options.plot_directory
    if extraction.is_silent:
        return Prediction(name, "silent", seconds)
    selected_mask = _select_segments(extraction, outputs, metadata.segment_frames)
    if not selected_mask.any():
        return Prediction(name, "no_music", seconds)
    needs_spans = options.timeline or plot_directory
    spans = (
        list(_iter_spans(outputs, selected_mask, seconds, metadata, options)) if needs_spans else []
    )
    is_short = len(extraction.frames) < _MIN_COMPLETE_FRACTION * metadata.segment_frames
    embedding = outputs.embeddings[selected_mask].mean(axis=0)
    prediction = Prediction(
        name,
        "short" if is_short else "ok",
        seconds,
        **_aggregate_segments(outputs.probabilities[selected_mask], metadata, options),
        timeline=spans if options.timeline else None,
        embedding=embedding if options.embeddings else None,
    )
    if not plot_directory:
        return prediction
    from mgc_jax.reporting.timeline_plot import write_timeline_plot  # Matplotlib is slow to import.

    path = write_timeline_plot(
        prediction, spans, extraction.frames, metadata.features, plot_directory
    )
    return replace(prediction, picture=str(path))


def _select_segments(
    extraction: ExtractedFeatures, outputs: SegmentOutputs, segment_frames: int
) -> np.ndarray:
    """Return which segments hold music, and are not far quieter than the rest of it."""
    frame_count, intervals = len(extraction.frames), extraction.non_music_intervals
    _, starts = compute_segments(np.array([frame_count]), segment_frames).T
    selected_mask = compute_music_mask(starts, segment_frames, frame_count, intervals)
    selected_mask[selected_mask] = compute_non_silent_mask(outputs.levels_db[selected_mask])
    return selected_mask


def _iter_spans(
    outputs: SegmentOutputs,
    selected_mask: np.ndarray,
    seconds: float,
    metadata: ModelMetadata,
    options: PredictOptions,
) -> Iterator[Span]:
    """Yield spans of whole segments. The last extends over the tail that has no segment."""
    segment_seconds, segment_count = metadata.segment_seconds, len(outputs.probabilities)
    segments_per_span = max(1, round((options.window or 0) / segment_seconds))
    non_silent_mask = compute_non_silent_mask(outputs.levels_db)
    for start in range(0, segment_count, segments_per_span):
        rows = slice(start, start + segments_per_span)
        end_seconds = (
            round(rows.stop * segment_seconds, 3) if rows.stop < segment_count else seconds
        )
        probabilities = outputs.probabilities[rows][selected_mask[rows]]
        if len(probabilities):
            fields = _aggregate_segments(probabilities, metadata, options)
        else:
            fields = {"status": "no_music" if non_silent_mask[rows].any() else "silent"}
        yield Span(round(start * segment_seconds, 3), end_seconds, **fields)


def _aggregate_segments(
    segment_probabilities: np.ndarray, metadata: ModelMetadata, options: PredictOptions
) -> dict[str, Any]:
    """Return the fields that `Prediction` and `Span` share."""
    probabilities = metadata.calibration.aggregate(segment_probabilities)
    confidence = float(probabilities.max())
    is_low_confidence = confidence < options.confidence_threshold
    is_rejected = is_low_confidence and options.threshold is not None
    return {
        "genre": UNKNOWN_GENRE if is_rejected else metadata.genres[probabilities.argmax()],
        "confidence": confidence,
        "probabilities": dict(zip(metadata.genres, probabilities.tolist(), strict=True)),
        "doubtful": is_low_confidence,
    }
