"""Corpus files, which say where a corpus is and how to list it: in `data_prep/`, or a user's."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from mgc_jax.data.records import SPLIT_ALIASES, Corpus, Track
from mgc_jax.errors import UserError
from mgc_jax.storage.download import Download, DownloadError, download_to_cache
from mgc_jax.storage.paths import list_builtin_files
from mgc_jax.utils.logging import logger
from mgc_jax.utils.user_modules import run_python_file, wrap_user_errors

__all__ = ["Download", "Recipe", "Track"]


@dataclass(frozen=True)
class Recipe:
    """The specification of a corpus.

    Attributes:
        name: for a file in `data_prep/`, the value of `--data` that selects it.
        tracks: takes a directory for each download or, if there are none, the directory of the
            corpus file. It returns the tracks, with paths relative to the first directory.
        downloads: the files to download, verify and extract first.
        citation: logged when the corpus is used.
        own_copy: what to give as `--data` instead, for the error if a download fails.
    """

    name: str
    tracks: Callable[..., Iterable[Track]]
    downloads: Sequence[Download] = ()
    citation: str = ""
    own_copy: str = "its directory, its archive or a CSV manifest of it"


def list_builtin_recipes() -> dict[str, Recipe]:
    recipes = (
        recipe for namespace in _run_builtin_files().values() for recipe in _find_recipes(namespace)
    )
    return {recipe.name: recipe for recipe in recipes}


def read_recipe_file(path: Path) -> Recipe:
    recipes = _find_recipes(_run_corpus_file(path))
    if len(recipes) != 1:
        raise UserError(f"{path} must define one Recipe, not {len(recipes)}. See docs/corpora.md.")
    return recipes[0]


def load_corpus(recipe: Recipe, default_directory: Path = Path()) -> Corpus:
    """Download and list the corpus of `recipe`. With no downloads, it is in `default_directory`."""
    if recipe.citation:
        logger.info(f"{recipe.name} is from {recipe.citation}")
    try:
        directories = list(map(download_to_cache, recipe.downloads)) or [default_directory]
    except DownloadError as error:
        raise UserError(
            f"{error} If you have a copy of {recipe.name}, or can get one, give --data "
            f"{recipe.own_copy}."
        ) from error
    root = directories[0]
    with wrap_user_errors(f"The corpus {recipe.name} must list its tracks"):
        tracks = [_normalize_track(track, root) for track in recipe.tracks(*directories)]
    if not tracks:
        raise UserError(f"The corpus {recipe.name} lists no tracks in {root}.")
    return Corpus(recipe.name, root, sorted(tracks, key=lambda track: Path(track.path)))


def detect_known_corpus(corpus: Corpus, source_path: Path, file_stem: str = "") -> Corpus | None:
    """Return `corpus` with the labels of a published corpus, if it is a copy of one.

    A file in `data_prep/` may define `recognise(corpus, source_path)`, which returns a message and
    the labeled tracks, or `None`. If `file_stem` is given, only that file is tried.
    """
    namespaces = _run_builtin_files()
    for namespace in [namespaces[file_stem]] if file_stem else namespaces.values():
        if "recognise" in namespace and (match := namespace["recognise"](corpus, source_path)):
            message, tracks = match
            logger.info(message)
            return replace(corpus, tracks=tracks)
    return None


@cache
def _run_builtin_files() -> dict[str, dict[str, Any]]:
    paths = list_builtin_files("data_prep")
    return {stem: _run_corpus_file(path) for stem, path in paths.items()}


def _run_corpus_file(path: Path) -> dict[str, Any]:
    with run_python_file(path, f"{path} must run as a corpus file") as namespace:
        return namespace


def _find_recipes(namespace: dict[str, Any]) -> list[Recipe]:
    return [value for value in namespace.values() if isinstance(value, Recipe)]


def _normalize_track(track: Track, root: Path) -> Track:
    path, split_name = root / os.fspath(track.path), (track.part or "").lower()
    if split_name and split_name not in SPLIT_ALIASES:
        raise ValueError(f"part must be train, validation or test, not {track.part}")
    path = path.relative_to(root) if path.is_relative_to(root) else path
    genre, artist = (
        "" if name is None else str(name).strip() for name in (track.genre, track.artist)
    )
    return Track(path.as_posix(), genre, artist, SPLIT_ALIASES.get(split_name, ""))
