"""Choosing the reader for a data source."""

import os
from dataclasses import replace
from pathlib import Path

from mgc_jax.data.records import Corpus
from mgc_jax.data.sources import audiofolder, directory, recipes
from mgc_jax.data.sources.file_lookup import list_audio_files
from mgc_jax.data.sources.layout_detection import detect_genres
from mgc_jax.data.sources.manifest import read_manifest
from mgc_jax.data.sources.table import MANIFEST_SUFFIXES
from mgc_jax.data.sources.tags import apply_tag_genres
from mgc_jax.data.synthetic.corpus import DEMO_NAME, ensure_demo_corpus
from mgc_jax.errors import UserError
from mgc_jax.storage.archives import extract_to_cache, is_archive
from mgc_jax.storage.paths import PathLike, is_remote, resolve_path
from mgc_jax.utils.logging import logger
from mgc_jax.utils.text import normalize_genre

_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def resolve_source(source: PathLike) -> str:
    """Return a built-in corpus's name, or else an absolute path. An existing path has priority."""
    if isinstance(source, str) and (
        source == DEMO_NAME
        or (not os.path.exists(source) and source in recipes.list_builtin_recipes())
    ):
        return source
    return str(resolve_path(source))


def read_corpus(source: PathLike, genres_from: str = "auto") -> Corpus:
    """List the tracks of `source` that have a genre, with one spelling for each genre.

    Args:
        genres_from: for a directory or an archive: `auto`, `folders` or `tags`.
    """
    corpus = _read_source(resolve_source(source), genres_from)
    spellings: dict[str, str] = {}
    tracks = [
        replace(
            track, genre=spellings.setdefault(normalize_genre(track.genre), track.genre.strip())
        )
        for track in corpus.tracks
    ]
    if unlabeled := [track.path for track in tracks if not track.genre]:
        logger.info(f"{len(unlabeled)} of {len(tracks)} tracks have no genre, and are not used.")
    return replace(corpus, tracks=[track for track in tracks if track.genre], unlabeled=unlabeled)


def _read_source(source: str, genres_from: str) -> Corpus:
    if source == DEMO_NAME:
        return directory.read_directory(ensure_demo_corpus())
    if is_remote(source):
        return _read_remote_source(resolve_path(source))
    path = Path(source)
    if not path.is_absolute():
        return recipes.load_corpus(recipes.list_builtin_recipes()[source])
    if path.is_dir():
        return _read_audio_directory(path, path, genres_from)
    if path.is_file():
        suffix = path.suffix.lower()
        if suffix == ".py":
            return recipes.load_corpus(recipes.read_recipe_file(path), path.parent)
        if suffix in MANIFEST_SUFFIXES:
            return _read_manifest_file(path)
        if suffix in _SPREADSHEET_SUFFIXES:
            raise UserError(f'{path} is a spreadsheet. Save it as "CSV UTF-8", and give that.')
        if is_archive(path):
            return _read_audio_directory(extract_to_cache(path), path, genres_from)
    cause = "is truncated or of an unsupported type" if path.exists() else "does not exist"
    names = ", ".join([DEMO_NAME, *recipes.list_builtin_recipes()])
    raise UserError(
        f"{path} {cause}. Give a directory of music, a zip or tar archive, a CSV manifest, a "
        f"corpus file, or one of: {names}."
    )


def _read_remote_source(path: Path) -> Corpus:
    if path.suffix.lower() in MANIFEST_SUFFIXES:
        return _read_manifest_file(path)
    if corpus := audiofolder.read_audiofolder(path, list_audio_files(path)):
        return _annotate_gtzan(corpus)
    raise UserError(
        f"{path} is not a prepared dataset, a CSV manifest or a directory with a metadata.csv."
    )


def _read_manifest_file(path: Path) -> Corpus:
    corpus = read_manifest(path)
    is_audiofolder = path.name in audiofolder.METADATA_FILES
    return _annotate_gtzan(audiofolder.infer_split(corpus) if is_audiofolder else corpus)


def _annotate_gtzan(corpus: Corpus) -> Corpus:
    """GTZAN's clips have no tags, so a manifest without artists, such as Kaggle's, would leak."""
    if any(track.artist or track.part for track in corpus.tracks):
        return corpus
    return recipes.detect_known_corpus(corpus, corpus.root, file_stem="gtzan") or corpus


def _read_audio_directory(root: Path, source_path: Path, genres_from: str) -> Corpus:
    """Read an AudioFolder, a published corpus, a tagged library, or genre directories.

    Args:
        source_path: `root` itself, or the archive that was extracted there.
    """
    corpus = directory.read_directory(root)
    if genres_from == "tags":
        return apply_tag_genres(corpus)
    paths = [track.path for track in corpus.tracks]
    if genres_from == "auto" and (listed_corpus := audiofolder.read_audiofolder(root, paths)):
        return _annotate_gtzan(listed_corpus)
    directory_corpus = directory.skip_files_outside_genres(corpus)
    known_corpus = recipes.detect_known_corpus(directory_corpus, source_path)
    if not known_corpus and genres_from == "auto":
        return detect_genres(corpus)
    directory.check_split_directories(directory_corpus, is_forced=genres_from == "folders")
    return known_corpus or directory_corpus
