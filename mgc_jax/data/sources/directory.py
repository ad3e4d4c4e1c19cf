"""Reading a directory whose subdirectories are genres."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mgc_jax.audio.discovery import find_audio_files
from mgc_jax.data.records import SPLIT_ALIASES, Corpus, SkippedFile, Track
from mgc_jax.errors import UserError
from mgc_jax.utils.text import format_list

_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")


def read_directory(root: Path) -> Corpus:
    """List `GENRE/**/FILE`, or `SPLIT/GENRE/**/FILE` if the top directories name splits.

    A file outside any genre directory is listed with no genre.
    """
    paths = []
    for path in find_audio_files(root):
        if os.path.isdir(path):  # It may be a whole genre.
            raise UserError(f"The directory {path} cannot be read. Grant access, or move it.")
        paths.append(path.relative_to(root))
    if not paths:
        raise UserError(
            f"{root} holds no audio files. Give a directory of music, or name an archive or a CSV "
            "manifest itself."
        )
    depth = _count_wrapper_directories(paths)
    has_splits = _are_split_names(
        {path.parts[depth] for path in paths if len(path.parts) > depth + 1}
    )
    tracks, skipped = [], []
    for path in paths:
        names = list(path.parts[depth:-1])
        split_name = parse_split_name(names.pop(0)) if has_splits and names else ""
        if names or os.path.exists(root / path):
            tracks.append(Track(path.as_posix(), names[0] if names else "", part=split_name))
        else:
            skipped.append(SkippedFile(path.as_posix(), "a broken link"))
    return Corpus(root.name, root, tracks, skipped)


def skip_files_outside_genres(corpus: Corpus) -> Corpus:
    """Count each file outside a genre directory as skipped, rather than as unlabeled."""
    skipped = [
        SkippedFile(track.path, "not inside a genre directory")
        for track in corpus.tracks
        if not track.genre
    ]
    tracks = [track for track in corpus.tracks if track.genre]
    return replace(corpus, tracks=tracks, skipped=corpus.skipped + skipped)


def check_split_directories(corpus: Corpus, *, is_forced: bool = False) -> None:
    """Raise `UserError` if split directories became genres, because they form no valid split.

    Args:
        is_forced: whether `corpus.genres_from=folders`, which allows a genre named `test`.
    """
    genres = sorted({track.genre for track in corpus.tracks} - {""})
    split_names = list(filter(parse_split_name, genres))
    other_names = [genre for genre in genres if genre not in split_names]
    if other_names and "train" in map(parse_split_name, genres):
        raise UserError(
            "Beside a training directory, only validation and test are allowed, not "
            f"{format_list(other_names, 5)}. Move those, or rename that directory if it is a genre."
        )
    if split_names and not is_forced:
        raise UserError(
            f"{corpus.root} has directories named after splits ({format_list(split_names)}), but "
            "no train/GENRE/ beside them. Add it, or give one directory of genres as --data. If "
            "these are genres, add --config.corpus.genres_from=folders."
        )


def parse_split_name(directory_name: str) -> str:
    """Return the split that `directory_name` stands for, or an empty string."""
    return SPLIT_ALIASES.get(re.sub("[-_ ]?(set|data)$", "", directory_name.lower()), "")


def find_tables(corpus: Corpus) -> list[str]:
    """Return the paths of the tables in the root of `corpus`, or in its wrapper directories."""
    parents = PurePosixPath(corpus.tracks[0].path).parents if corpus.tracks else ()
    return sorted(
        str(path)
        for parent in parents[1:] or parents
        for path in (corpus.root / parent).glob("[!.]*")
        if path.suffix.lower() in _TABLE_SUFFIXES
    )


def suggest_manifest(corpus: Corpus) -> str:
    """Return a clause for an error message, which names any table that may hold the genres."""
    advice = "give as --data a CSV manifest with the columns path and genre"
    tables = find_tables(corpus)
    return f"{advice} (see {format_list(tables, 3)})" if tables else advice


def _count_wrapper_directories(paths: list[Path]) -> int:
    """Count the levels of single directories, as archives make, above the genre directories."""
    nested_paths = [path for path in paths if len(path.parts) > 1]
    top_names = {path.parts[0] for path in nested_paths}
    direct_child_count = sum(len(path.parts) == 2 for path in nested_paths)
    if len(top_names) != 1 or direct_child_count > len(nested_paths) / 2:  # Then it is a genre.
        return 0
    top_name = top_names.pop()
    return 1 + _count_wrapper_directories([path.relative_to(top_name) for path in nested_paths])


def _are_split_names(directory_names: set[str]) -> bool:
    split_names = list(map(parse_split_name, directory_names))
    return len(split_names) > 1 and "train" in split_names and all(split_names)
