"""Turning any data source into a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from mgc_jax.config import CorpusConfig, diff_configs
from mgc_jax.data.dataset import Dataset, DatasetManifest
from mgc_jax.data.labels import find_unmatched_merges, get_merged_genres
from mgc_jax.data.preparation import builder, validation
from mgc_jax.data.preparation.annotation import annotate_legacy_dataset
from mgc_jax.data.preparation.beam import BeamRunner
from mgc_jax.data.preparation.shard_tasks import DatasetSpec
from mgc_jax.data.preparation.subsampling import subsample_tracks
from mgc_jax.data.records import Corpus
from mgc_jax.data.sources.resolve import read_corpus, resolve_source
from mgc_jax.errors import UserError
from mgc_jax.features.config import FeatureConfig
from mgc_jax.storage.paths import PathLike, get_file_signature, is_remote, resolve_path
from mgc_jax.storage.transfer import map_concurrently
from mgc_jax.utils.logging import logger
from mgc_jax.utils.text import format_list


def prepare_dataset(
    source: PathLike,
    features: FeatureConfig,
    corpus_config: CorpusConfig = CorpusConfig(),  # noqa: B008 (it is frozen)
    augmentations: Sequence[str] = (),
    *,
    for_training: bool = True,
    has_split: bool = False,
    output: Path | None = None,
    beam: BeamRunner | None = None,
) -> Dataset:
    """Return the dataset of `source`, from the cache if its files are unchanged.

    Genres are merged in memory only, so a change to `corpus.merge_genres` decodes nothing.

    Args:
        source: any value of `--data`, including a prepared dataset.
        augmentations: the waveform augmentations to store variants for.
        for_training: whether the limits on genres and tracks for training apply.
        has_split: whether a stored split will be used, so that an older dataset needs no analysis.
        output: a directory to store the dataset in, local or on `gs://`.
        beam: where to decode, if not on this machine.
    """
    location = resolve_source(source)
    if "/" in location and Dataset.exists_at(path := resolve_path(location)):
        dataset = Dataset.open(path)
        limits = corpus_config if for_training else CorpusConfig()
        _check_compatible(dataset, features, limits, augmentations)
        if not (dataset.manifest.is_annotated or has_split):
            dataset = annotate_legacy_dataset(dataset)
    else:
        corpus = read_corpus(source, corpus_config.genres_from)
        validation.check_genre_count(corpus, corpus_config, for_training)
        spec = _create_spec(corpus, features, corpus_config, augmentations)
        if beam and output:
            builder.build_with_beam(spec, output, beam)
        dataset = Dataset.open(output if beam and output else builder.build_in_cache(spec, beam))
        validation.log_skipped_files(dataset)
        validation.check_skipped_fraction(spec.corpus, dataset)
    if output:
        builder.copy_dataset(dataset, output)
    genres = {track.genre for track in dataset.tracks}
    if for_training and (unmatched := find_unmatched_merges(genres, corpus_config)):
        logger.info(f"No track has these genres of corpus.merge_genres: {format_list(unmatched)}.")
    merged_genres = get_merged_genres(genres, corpus_config)
    tracks = [
        msgspec.structs.replace(track, genre=merged_genres[track.genre]) for track in dataset.tracks
    ]
    return replace(dataset, path=output or dataset.path, tracks=tracks)


def _check_compatible(
    dataset: Dataset, features: FeatureConfig, limits: CorpusConfig, augmentations: Sequence[str]
) -> None:
    advice = "Give the audio itself as --data instead."
    if differences := diff_configs(*map(msgspec.to_builtins, (dataset.features, features))):
        details = ", ".join(f"{key}={old}, not {new}" for key, (old, new) in differences.items())
        raise UserError(f"{dataset.path} was prepared with the features {details}. {advice}")
    if missing := [name for name in augmentations if name not in dataset.manifest.augmentations]:
        raise UserError(
            f"{dataset.path} has no variants for augment.waveform: {', '.join(missing)}. {advice}"
        )
    longest_seconds = max((track.seconds for track in dataset.tracks), default=0)
    if 0 < limits.max_tracks < len(dataset.tracks):
        exceeded_limit = f"corpus.max_tracks={limits.max_tracks}"
    elif 0 < limits.max_seconds < longest_seconds - 0.01:
        exceeded_limit = f"corpus.max_seconds={limits.max_seconds:g}"
    else:
        return
    raise UserError(f"{dataset.path} is already prepared, and exceeds {exceeded_limit}. {advice}")


def _create_spec(
    full_corpus: Corpus,
    features: FeatureConfig,
    corpus_config: CorpusConfig,
    augmentations: Sequence[str],
) -> DatasetSpec:
    tracks = subsample_tracks(full_corpus.tracks, corpus_config.max_tracks)
    corpus = replace(full_corpus, tracks=tracks)
    map_paths = map_concurrently if is_remote(corpus.root) else map
    file_signatures = map_paths(get_file_signature, [corpus.root / track.path for track in tracks])
    signatures = dict(zip((track.path for track in tracks), file_signatures, strict=True))
    validation.check_files_exist(corpus, signatures)
    manifest = DatasetManifest(
        name=corpus.name,
        features=features,
        skipped=corpus.skipped,
        unlabeled=corpus.unlabeled,
        max_seconds=corpus_config.max_seconds,
        sampled_from=len(full_corpus.tracks) if len(tracks) < len(full_corpus.tracks) else 0,
        augmentations=sorted(augmentations),
    )
    return DatasetSpec(corpus, signatures, manifest)
