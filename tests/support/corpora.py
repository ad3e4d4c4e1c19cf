"""Writing small corpora, and reading back what was prepared from them."""

import numpy as np

from mgc_jax.audio.encoding import write_audio
from mgc_jax.features.config import FeatureConfig
from tests.support.signals import synthesize_melody

SMALL_FEATURES = FeatureConfig(bands=32)


def write_tagged_files(root, tags_by_path, seconds=1.1):
    """Write a different melody to each path under `root`, with its tags."""
    for seed, (path, tags) in enumerate(tags_by_path.items()):
        rng = np.random.default_rng(seed)
        samples = synthesize_melody(seconds, rng.uniform(200, 2000, 8), rng)
        write_audio(root / path, samples, **tags)
    return root


def get_genres_by_path(corpus):
    return {track.path: track.genre for track in corpus.tracks}


def get_genres(corpus):
    return {track.genre for track in corpus.tracks}


def read_records(dataset):
    """Return every record of `dataset` as TFDS decodes it, with its frames as bytes."""
    import tensorflow_datasets as tfds

    source = tfds.builder_from_directory(dataset.path).as_data_source(split="tracks")
    return [record | {"frames": record["frames"].tobytes()} for record in source]


def assert_same_dataset(dataset, expected_dataset):
    assert dataset.tracks == expected_dataset.tracks
    assert dataset.manifest == expected_dataset.manifest
    assert read_records(dataset) == read_records(expected_dataset)
