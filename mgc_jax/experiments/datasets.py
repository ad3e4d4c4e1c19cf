"""The dataset that a config needs, or that a run recorded."""

from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from mgc_jax.config import CorpusConfig, get_corpus_config, get_feature_config
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.preparation.beam import BeamRunner
from mgc_jax.data.preparation.prepare import prepare_dataset
from mgc_jax.features.config import FeatureConfig
from mgc_jax.runs.directory import DATASET_DIRECTORY, RunDirectory
from mgc_jax.runs.metadata import RunMetadata
from mgc_jax.storage.paths import PathLike, resolve_path


def get_dataset_settings(config: ConfigDict) -> tuple[FeatureConfig, CorpusConfig, Sequence[str]]:
    """Return the features, the corpus settings and the waveform augmentations."""
    return get_feature_config(config), get_corpus_config(config), config.augment.waveform


def prepare_training_dataset(
    config: ConfigDict,
    source: PathLike,
    output: Path | None = None,
    beam: BeamRunner | None = None,
    *,
    has_split: bool = False,
) -> Dataset:
    """Return the dataset of `source` with the features, corpus and variants of `config`."""
    settings = get_dataset_settings(config)
    return prepare_dataset(source, *settings, output=output, beam=beam, has_split=has_split)


def find_recorded_dataset(
    run: RunDirectory,
    metadata: RunMetadata,
    features: FeatureConfig,
    corpus_config: CorpusConfig,
    augmentations: Sequence[str] = (),
) -> Dataset | None:
    """Return the dataset that `run` was trained on, if it or the run's copy of it still exists."""
    for path in resolve_path(metadata.data.dataset_path), run.location / DATASET_DIRECTORY:
        if Dataset.exists_at(path):
            dataset = prepare_dataset(
                str(path), features, corpus_config, augmentations, has_split=True
            )
            if dataset.fingerprint == metadata.data.fingerprint:
                return dataset
    return None
