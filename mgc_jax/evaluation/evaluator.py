"""Running a classifier on a dataset: to calibrate it, or to score it on a split or new music."""

from collections.abc import Sequence

import numpy as np

from mgc_jax.data.caveats import (
    Caveat,
    CaveatCode,
    list_caveats,
    list_non_music_caveats,
    list_sampling_caveats,
)
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.labels import UNKNOWN_LABEL, encode_labels
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.data.splits import Split
from mgc_jax.data.track_fingerprints import compute_track_fingerprints, match_fingerprints
from mgc_jax.errors import UserError
from mgc_jax.evaluation.evaluation import Evaluation, create_evaluation, score_new_artists
from mgc_jax.evaluation.predictions import SplitPredictions
from mgc_jax.inference.batching import SegmentOutputs
from mgc_jax.inference.calibration import Calibration
from mgc_jax.inference.classifier import Classifier
from mgc_jax.utils.logging import create_progress_bar


def calibrate_classifier(classifier: Classifier, dataset: Dataset, split: Split) -> Calibration:
    """Fit the temperatures on the validation tracks of `split`."""
    indices, outputs = _run_classifier(classifier, dataset, split.segments["validation"])
    labels = _encode_track_labels(classifier, dataset)[indices]
    return Calibration.fit([track.non_silent_probabilities for track in outputs], labels)


def evaluate_split(
    classifier: Classifier,
    dataset: Dataset,
    split: Split,
    pre_refit_classifier: Classifier | None = None,
) -> Evaluation:
    """Score the validation and test tracks of `split`.

    Args:
        pre_refit_classifier: if `classifier` was refitted on the validation tracks, the model
            from before that, which scores them instead.
    """
    predictions = {
        "validation": _predict_segments(
            pre_refit_classifier or classifier, dataset, split.segments["validation"]
        ),
        "test": _predict_segments(classifier, dataset, split.segments["test"]),
    }
    evaluation = create_evaluation(
        predictions,
        dataset,
        split,
        protocol=split.protocol,
        caveats=list_caveats(dataset, [split], has_refit=pre_refit_classifier is not None),
        genres=classifier.genres,
        parameter_count=classifier.model_file.variables.parameter_count,
    )
    fitted_indices = split.get_fitted_indices(has_refit=pre_refit_classifier is not None)
    if scores := score_new_artists(predictions["test"], dataset, fitted_indices):
        evaluation.metrics["test"]["track"]["new_artists"] = scores
    return evaluation


def evaluate_unseen(classifier: Classifier, dataset: Dataset) -> Evaluation:
    """Score every track that has one of the model's genres and was not used in its training."""
    fingerprints = compute_track_fingerprints(dataset.tracks, dataset.manifest.max_seconds)
    is_seen = match_fingerprints(fingerprints, classifier.model_file.training_fingerprints)
    is_unknown = _encode_track_labels(classifier, dataset) == UNKNOWN_LABEL
    caveats = [*list_sampling_caveats(dataset), *_list_exclusions(dataset, is_seen, is_unknown)]
    caveats += list_non_music_caveats(dataset.tracks)
    segments = dataset.list_music_segments(classifier.description.segment_frames)
    segments = segments[~(is_seen | is_unknown)[segments[:, 0]]]
    if not len(segments):
        raise UserError(
            f"Nothing is left to score. {' '.join(caveat.text for caveat in caveats)} "
            f"Give new tracks of its genres: {', '.join(classifier.genres)}."
        )
    warning = "The model may have been trained on these artists, or other excerpts of these songs."
    return create_evaluation(
        {"test": _predict_segments(classifier, dataset, segments)},
        dataset,
        protocol="unseen",
        caveats=[*caveats, Caveat(CaveatCode.UNKNOWN_ARTISTS, warning)],
        genres=classifier.genres,
        parameter_count=classifier.model_file.variables.parameter_count,
    )


def _list_exclusions(dataset: Dataset, is_seen: np.ndarray, is_unknown: np.ndarray) -> list[Caveat]:
    caveats = []
    if is_seen.any():
        text = f"Excluded {is_seen.sum()} tracks that the model was trained or validated on."
        caveats.append(Caveat(CaveatCode.SEEN_TRACKS_EXCLUDED, text))
    if is_unknown.any():
        genres = sorted({dataset.tracks[index].genre for index in np.flatnonzero(is_unknown)})
        count, names = is_unknown.sum(), ", ".join(genres)
        text = f"Excluded {count} tracks of genres that the model lacks: {names}."
        caveats.append(Caveat(CaveatCode.GENRES_EXCLUDED, text))
    return caveats


def _encode_track_labels(classifier: Classifier, dataset: Dataset) -> np.ndarray:
    return encode_labels((track.genre for track in dataset.tracks), classifier.genres)


def _run_classifier(
    classifier: Classifier, dataset: Dataset, segments: np.ndarray
) -> tuple[np.ndarray, Sequence[SegmentOutputs]]:
    """Return the indices and outputs of the tracks of `segments`, which are sorted by track."""
    indices, counts = np.unique(segments[:, 0], return_counts=True)
    starts = np.split(segments[:, 1], np.cumsum(counts)[:-1])
    tracks = zip(ShardReader(dataset).iter_tracks(indices), starts, strict=True)
    with create_progress_bar() as bar:
        outputs = classifier.batcher.predict_tracks(tracks)
        return indices, list(bar.track(outputs, len(indices), description="Scoring"))


def _predict_segments(
    classifier: Classifier, dataset: Dataset, segments: np.ndarray
) -> SplitPredictions:
    indices, outputs = _run_classifier(classifier, dataset, segments)
    aggregate = classifier.description.calibration.aggregate
    return SplitPredictions(
        track_indices=indices,
        labels=_encode_track_labels(classifier, dataset)[indices],
        track_probabilities=np.stack(
            [aggregate(track.non_silent_probabilities) for track in outputs]
        ),
        segment_counts=np.array([len(track.probabilities) for track in outputs]),
        segment_probabilities=np.concatenate([track.probabilities for track in outputs]),
    )
