"""Choosing between directory names and tags as the source of the genres."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from mgc_jax.audio.container import AudioMetadata
from mgc_jax.audio.metadata import read_metadata, sample_evenly
from mgc_jax.data.artists import normalize_name
from mgc_jax.data.records import Corpus, Track
from mgc_jax.data.sources import directory
from mgc_jax.data.sources.directory_names import (
    DirectoryKind,
    classify_directory,
    is_majority,
    is_named_after_artist,
)
from mgc_jax.data.sources.genre_names import is_known_genre, parse_genre
from mgc_jax.data.sources.tags import apply_tag_genres
from mgc_jax.errors import UserError
from mgc_jax.utils.logging import logger
from mgc_jax.utils.text import format_list

_SAMPLE_SIZE = 100  # The files whose tags are read.
_CONTAINER_PATTERN = re.compile(r"music|audios?|data|clips|files|songs|tracks|raw|wavs?|mp3s?|flac")
_INDEX_PATTERN = re.compile(r"\d+s?|\w|[\da-f]{2}")  # As in `07`, `1970s`, `A` and `3f`.
_OVERRIDE = "--config.corpus.genres_from=folders"

type Samples = dict[str, list[tuple[Track, AudioMetadata]]]


def detect_genres(corpus: Corpus) -> Corpus:
    """Keep the directory names that `corpus` has as genres, or replace them with the tags.

    Raises:
        UserError: if the directories do not look like genres, and there are no tags to use.
    """
    if is_majority(not track.genre for track in corpus.tracks):
        logger.info("Most files are in no genre directory, so the genres come from their tags.")
        return apply_tag_genres(corpus)
    if is_majority(directory.parse_split_name(track.genre) for track in corpus.tracks):
        directory.check_split_directories(corpus)
    samples = _sample_metadata_by_directory(corpus)
    kinds = {
        name: classify_directory(name, [tags for _, tags in sample])
        for name, sample in samples.items()
    }
    if is_majority(kind != DirectoryKind.GENRE for kind in kinds.values()):
        tag_genres = [parse_genre(tags.genre) for sample in samples.values() for _, tags in sample]
        is_library = is_majority(kind == DirectoryKind.NOT_GENRE for kind in kinds.values())
        summary = f"The directories of {corpus.root} ({format_list(list(samples), 3)})"
        if is_majority(tag_genres) or (is_library and any(tag_genres)):
            logger.info(
                f"{summary} are not named after genres, so the genres come from the files' tags. "
                f"To use the directories, add {_OVERRIDE}."
            )
            return apply_tag_genres(corpus)
        if cause := _explain_layout(corpus, samples, is_library):
            raise UserError(
                f"{summary} do not look like genres: {cause}. Most files have no genre tag either. "
                f"Tag them, give each genre a directory, or {directory.suggest_manifest(corpus)}. "
                f"If these directories are the genres, add {_OVERRIDE}."
            )
    directory.check_split_directories(corpus)
    other_names = [name for name, kind in kinds.items() if kind == DirectoryKind.NOT_GENRE]
    return _use_directory_genres(directory.skip_files_outside_genres(corpus), other_names)


def _use_directory_genres(corpus: Corpus, other_names: list[str]) -> Corpus:
    """Keep the directory names as genres, but for the files in `other_names`, use the tags."""
    genres = {track.genre for track in corpus.tracks}.difference(other_names)
    logger.info(f"The genres are taken from the directories: {format_list(sorted(genres))}.")
    if not other_names:
        return corpus
    logger.info(
        f"These directories are not genres, so their files' tags are used: "
        f"{format_list(other_names)}. To make them genres, add {_OVERRIDE}."
    )
    return apply_tag_genres(corpus, kept_genres=genres)


def _explain_layout(corpus: Corpus, samples: Samples, is_library: bool) -> str:
    """Return why directories with unfamiliar names cannot be the user's labels, or ""."""
    tracks = sample_evenly([track for track in corpus.tracks if track.genre], _SAMPLE_SIZE)
    keys = list(map(normalize_name, samples))
    are_indices = is_majority(map(_INDEX_PATTERN.fullmatch, keys))
    if is_majority(
        any((corpus.root / track.path).parent.glob("*.[cC][uU][eE]")) for track in tracks
    ):
        return "they hold whole albums with cue sheets (.cue), which must be split into tracks"
    parent_name = [corpus.root.name, *_split_at_genre(tracks[0])[0]][-1]
    if is_known_genre(parent_name):
        return f"they are all within the one genre {parent_name}, as its artists would be"
    if is_library or is_majority(map(_CONTAINER_PATTERN.fullmatch, keys)):
        return "they are named after artists, albums, dates or collections"
    if are_indices and directory.find_tables(corpus):
        return "they are numbered like shards, and a table is beside them"
    has_artist_subdirectories = is_majority(
        any(is_named_after_artist(name, tags) for name in _list_subdirectories(track))
        for sample in samples.values()
        for track, tags in sample
    )
    is_nested = is_majority(map(_list_subdirectories, tracks))
    if is_nested and (are_indices or not has_artist_subdirectories):
        return "they have subdirectories, as artists have albums"
    return ""


def _split_at_genre(track: Track) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the names of the directories above the track's genre directory, and below it."""
    names = PurePosixPath(track.path).parts[:-1]
    index = names.index(track.genre)
    return names[:index], names[index + 1 :]


def _list_subdirectories(track: Track) -> list[str]:
    """Return the directories below the genre that could be artists or albums, unlike `wav`."""
    return [
        name
        for name in _split_at_genre(track)[1]
        if not (_CONTAINER_PATTERN.fullmatch(name.lower()) or directory.parse_split_name(name))
    ]


def _sample_metadata_by_directory(corpus: Corpus) -> Samples:
    """Read a few files, evenly spaced over the directories and within each."""
    tracks_by_name = defaultdict(list)
    for track in corpus.tracks:
        if track.genre:
            tracks_by_name[track.genre].append(track)
    samples: Samples = {name: [] for name in sample_evenly(list(tracks_by_name), _SAMPLE_SIZE)}
    tracks = [
        track
        for name in samples
        for track in sample_evenly(tracks_by_name[name], _SAMPLE_SIZE // len(samples))
    ]
    results = read_metadata([corpus.root / track.path for track in tracks])
    for track, result in zip(tracks, results, strict=True):
        if isinstance(result, AudioMetadata):
            samples[track.genre].append((track, result))
    return samples
