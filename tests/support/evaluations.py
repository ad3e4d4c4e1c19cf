"""Datasets, splits, predictions and model files in memory, to test scoring with no training."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from mgc_jax.config import CorpusConfig
from mgc_jax.data.caveats import list_caveats
from mgc_jax.data.dataset import Dataset, DatasetManifest
from mgc_jax.data.records import SPLIT_NAMES, StoredTrack
from mgc_jax.data.splits import Split
from mgc_jax.evaluation.comparison import ConfigResults, compare_results
from mgc_jax.evaluation.evaluation import create_evaluation
from mgc_jax.evaluation.predictions import SCORED_SPLITS, SplitPredictions
from mgc_jax.features.config import FeatureConfig
from mgc_jax.inference.model_file import ModelFile, ModelMetadata
from mgc_jax.models.functional import Variables

GENRES = ["ambient", "dub", "techno"]
SPLIT_TRACK_COUNT = 30


def create_dataset(genres=GENRES, path_prefix=""):
    """Return three splits' worth of tracks, each by its own artist. The genres alternate."""
    tracks = [
        StoredTrack(
            path=f"{path_prefix}{genres[index % len(genres)]}/track-{index:02}.flac",
            genre=genres[index % len(genres)],
            artist=f"Artist {index}",
            frame_count=64,
            seconds=360.0,
            audio_hash=f"{index + 1:016x}",
            stream_hash=f"{index + 1001:016x}",
            perceptual_hash="0" * 16,
        )
        for index in range(len(SPLIT_NAMES) * SPLIT_TRACK_COUNT)
    ]
    return Dataset(
        Path("dataset"), DatasetManifest("music", FeatureConfig(), [], [], 0, 0, []), tracks
    )


def add_label_conflict(dataset):
    """Return `dataset` with equal audio in its first two tracks, which differ in genre."""
    first, second, *others = dataset.tracks
    duplicate = msgspec.structs.replace(second, audio_hash=first.audio_hash)
    return replace(dataset, tracks=[first, duplicate, *others])


def create_split(dataset, protocol="artist", fold=0):
    """Return consecutive thirds of `dataset`, rotated by `fold`, with one segment per track."""
    thirds = np.roll(np.arange(len(dataset.tracks)).reshape(len(SPLIT_NAMES), -1), fold, axis=0)
    segments = {
        name: np.column_stack([indices, np.zeros_like(indices)])
        for name, indices in zip(SPLIT_NAMES, thirds, strict=True)
    }
    return Split(protocol, list(dict.fromkeys(track.genre for track in dataset.tracks)), segments)


def create_predictions(split, error_counts):
    """Return predictions by split name, wrong on the first `error_counts` tracks of each.

    Confidence rises with the track index. Each track has two segments that agree with it.

    Args:
        error_counts: for validation and for test.
    """
    predictions, num_classes = {}, len(split.genres)
    for name, error_count in zip(SCORED_SPLITS, error_counts, strict=True):
        indices = split.get_track_indices(name)
        labels = indices % num_classes
        predicted = (labels + (np.arange(len(indices)) < error_count)) % num_classes
        confidences = np.linspace(0.6, 0.89, len(indices))[:, None]
        is_predicted = np.arange(num_classes) == predicted[:, None]
        probabilities = np.where(is_predicted, confidences, (1 - confidences) / (num_classes - 1))
        predictions[name] = SplitPredictions(
            indices, labels, probabilities, np.full(len(indices), 2), probabilities.repeat(2, 0)
        )
    return predictions


def evaluate_predictions(dataset, split, error_counts=(3, 6)):
    return create_evaluation(
        create_predictions(split, error_counts),
        dataset,
        split,
        protocol=split.protocol,
        caveats=list_caveats(dataset, [split], has_refit=False),
        genres=split.genres,
        parameter_count=1234,
    )


def create_config_results(label, dataset, splits, error_counts, has_refit=False):
    """`error_counts` has a validation and a test count for each run, by seed and then by fold."""
    evaluations = [
        evaluate_predictions(dataset, splits[index % len(splits)], counts)
        for index, counts in enumerate(error_counts)
    ]
    return ConfigResults(
        label=label,
        splits=splits,
        has_refit=has_refit,
        metrics=[evaluation.metrics for evaluation in evaluations],
        predictions=[evaluation.predictions for evaluation in evaluations],
        costs={
            "parameters": 1234,
            "epochs": 2.0,
            "training_seconds": 1.5,
            "segment_seconds": 3.0,
            "latency_ms": 0.25,
            "folder": "runs/model",
        },
    )


def create_comparison(directory, error_counts_by_label, protocol="artist"):
    """Compare configs on one split. Each has a list of error counts, with one pair per seed."""
    dataset = create_dataset()
    splits = [create_split(dataset, protocol)]
    results = [
        create_config_results(label, dataset, splits, error_counts)
        for label, error_counts in error_counts_by_label.items()
    ]
    return compare_results(results, dataset, directory, "1 CPU")


def create_model_file():
    """Return a valid model file, though its variables fit no architecture."""
    metadata = ModelMetadata(
        model={"architecture": "mgc_jax.models.logistic.Logistic", "cost": 1.0},
        features=FeatureConfig(),
        segment_frames=32,
        genres=GENRES,
        protocol="artist",
        own_code=None,
        corpus=CorpusConfig(),
    )
    variables = Variables({"head/bias": np.float32([1, 2, 3])}, {"norm/mean": np.float32([4])})
    return ModelFile(metadata, np.arange(12, dtype=np.uint64).reshape(2, 6), variables)
