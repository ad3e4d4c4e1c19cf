"""Checks on a corpus: before decoding where that is possible, and after it."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from mgc_jax.audio.container import AudioMetadata
from mgc_jax.audio.metadata import read_metadata, sample_evenly
from mgc_jax.config import CorpusConfig
from mgc_jax.data.dataset import MANIFEST_FILE, Dataset
from mgc_jax.data.labels import get_merged_genres
from mgc_jax.data.preparation.shard_tasks import DatasetSpec, Signatures
from mgc_jax.data.records import SPLIT_NAMES, Corpus, Track
from mgc_jax.errors import UserError
from mgc_jax.storage.cache import require_disk_space
from mgc_jax.storage.paths import is_remote
from mgc_jax.utils.logging import logger
from mgc_jax.utils.text import format_list

MAX_GENRES = 1000
_MAX_SKIPPED_FRACTION = 0.1
_MAX_LOGGED_FILES = 20
_BIT_RATE_SAMPLE_SIZE = 32
_STORAGE_OVERHEAD = 1.1


def check_genre_count(corpus: Corpus, config: CorpusConfig, for_training: bool) -> None:
    """Raise `UserError` if `corpus` has too few or too many genres after merging."""
    merged_genres = get_merged_genres({track.genre for track in corpus.tracks}, config)
    counts = Counter(merged_genres[track.genre] for track in corpus.tracks)
    if len(counts) < (2 if for_training else 1):
        content = f"only one genre ({min(counts)})" if counts else "no track with a genre"
        raise UserError(
            f"{corpus.name} holds {content}, and training needs two or more. Genres come from "
            "directory names (music/jazz/song.mp3), tags or a manifest."
        )
    splittable_count = sum(count >= len(SPLIT_NAMES) for count in counts.values())
    if for_training and splittable_count > MAX_GENRES:
        raise UserError(
            f"{corpus.name} has {splittable_count} genres, and the limit is {MAX_GENRES}. Check "
            f"that these are genres, or merge some: {format_list(list(counts), 5)}."
        )


def check_files_exist(corpus: Corpus, signatures: Signatures) -> None:
    missing = [path for path, signature in signatures.items() if not signature]
    if len(missing) > _MAX_SKIPPED_FRACTION * (len(signatures) + len(corpus.skipped)):
        raise UserError(
            f"{len(missing)} of the {len(signatures)} files of {corpus.name} are missing or "
            f"unreadable, such as {corpus.root / missing[0]}. Check the paths, and that any "
            "copying or extraction has finished."
        )


def check_disk_space(spec: DatasetSpec, tracks: Sequence[Track]) -> None:
    """Estimate the durations of `tracks` from their sizes, at the median bit rate of a sample."""
    root, manifest = spec.corpus.root, spec.manifest
    if is_remote(root):
        return
    signatures = ((root / track.path, spec.signatures[track.path]) for track in tracks)
    sizes = {path: signature.size for path, signature in signatures if signature and signature.size}
    sample = sample_evenly(list(sizes), _BIT_RATE_SAMPLE_SIZE)
    ratios = [
        metadata.seconds / sizes[path]
        for path, metadata in zip(sample, read_metadata(sample), strict=True)
        if isinstance(metadata, AudioMetadata) and metadata.seconds > 0
    ]
    seconds_per_byte, max_seconds = median(ratios or [0]), manifest.max_seconds or math.inf
    seconds = sum(min(size * seconds_per_byte, max_seconds) for size in sizes.values())
    features, variant_count = manifest.features, 1 + len(manifest.augmentations)
    frame_count = seconds * features.sample_rate / features.hop * variant_count
    require_disk_space(
        frame_count * features.frame_bytes * _STORAGE_OVERHEAD,
        f"Preparing {seconds / 3600:.1f} hours of music",
    )


def log_skipped_files(dataset: Dataset) -> None:
    skipped = dataset.manifest.skipped
    if skipped:
        logger.info(f"Skipped {len(skipped)} of the files:")
    for file in skipped[:_MAX_LOGGED_FILES]:
        logger.info(f"  {file.path}: {file.reason}")
    if len(skipped) > _MAX_LOGGED_FILES:
        remaining_count = len(skipped) - _MAX_LOGGED_FILES
        logger.info(f"  and {remaining_count} more, which {dataset.path / MANIFEST_FILE} lists")


def check_skipped_fraction(corpus: Corpus, dataset: Dataset) -> None:
    """Raise `UserError` if skipping files has emptied a genre, or removed over 10% of them."""
    skipped = dataset.manifest.skipped
    example = f", such as {skipped[0].path} ({skipped[0].reason})" if skipped else ""
    advice = f"Repair or remove the skipped files{example}."
    # A stray tag, or a rare genre after subsampling, would be excluded from the split anyway.
    min_count = len(SPLIT_NAMES) if corpus.has_tag_genres or dataset.manifest.sampled_from else 1
    counts = Counter(track.genre for track in corpus.tracks)
    expected_genres = {genre for genre, count in counts.items() if count >= min_count}
    if empty_genres := sorted(expected_genres - {track.genre for track in dataset.tracks}):
        raise UserError(f"No usable track is left in {', '.join(empty_genres)}. {advice}")
    file_count = len(skipped) + len(dataset.tracks)
    if corpus.has_tag_genres:
        file_count += len(corpus.unlabeled)  # They were opened too.
    if len(skipped) > _MAX_SKIPPED_FRACTION * file_count or not dataset.tracks:
        raise UserError(
            f"{len(skipped) / file_count:.0%} of the files were skipped, and the limit is "
            f"{_MAX_SKIPPED_FRACTION:.0%}. {advice}"
        )
