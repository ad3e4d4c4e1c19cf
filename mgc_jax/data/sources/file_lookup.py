"""Finding the files that a manifest names, which another machine may have written."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from mgc_jax.audio.discovery import AUDIO_SUFFIX_PATTERN, find_audio_files
from mgc_jax.errors import UserError
from mgc_jax.storage.paths import is_remote
from mgc_jax.storage.transfer import list_files, map_concurrently
from mgc_jax.utils.text import format_list

_ABSOLUTE_PATH_PATTERN = re.compile(r"/|\w+:/")
_FILE_URL_PATTERN = re.compile(r"file://(?:localhost)?(?:/(?=\w:))?(.*)")
_HFS_PATH_PATTERN = re.compile(r"[^:/\\]+((?::[^:/\\ ][^:\\]*){2,})")  # `Disk:Users:me:a.mp3`


def resolve_file_names(names: Iterable[str], manifest_path: Path) -> dict[str, str]:
    """Map each of `names` to its file's path, which is absolute or relative to the manifest.

    A name that does not exist is looked up among the audio files below the manifest. If it is
    not there either, it is kept, to be reported as missing.

    Raises:
        UserError: if a name matches several files, or several names match one file.
    """
    root, names = manifest_path.parent, list(dict.fromkeys(names))
    map_names = map_concurrently if is_remote(root) else map
    paths = dict(zip(names, map_names(lambda name: _find_file(root, name), names), strict=True))
    if missing_names := [name for name in names if not paths[name]]:
        index = _FileIndex(set(list_audio_files(root)) - set(paths.values()))
        names_by_path: dict[str, str] = {}
        for name in missing_names:
            posix_name = _convert_to_posix(name)
            path, *other_paths = index.find_matches(posix_name) or [posix_name]
            if other_paths:
                raise UserError(
                    f"{manifest_path} lists {name}, which matches several files: "
                    f"{format_list([path, *other_paths], 3)}. Give its path from {root}."
                )
            other_name = names_by_path.setdefault(path, posix_name)
            if _get_key(other_name) != _get_key(posix_name):
                raise UserError(
                    f"{manifest_path} lists {other_name} and {name}, which both match only {path}. "
                    f"Give their paths from {root}."
                )
            paths[name] = path
    return paths


def list_audio_files(root: Path) -> list[str]:
    """Return the relative paths of the audio files below `root`, which may be on `gs://`."""
    if not is_remote(root):
        return [path.relative_to(root).as_posix() for path in find_audio_files(root)]
    names = list_files(root)
    return [name for name in names if AUDIO_SUFFIX_PATTERN.fullmatch(posixpath.splitext(name)[1])]


class _FileIndex:
    """Files by their trailing path components, ignoring case and Unicode composition."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for path in sorted(paths):
            key = _get_key(path)
            self._by_path[key].append(path)
            for suffix in {*_iter_suffixes(key), *_iter_suffixes(posixpath.splitext(key)[0])}:
                self._by_suffix[suffix].append(path)

    def find_matches(self, name: str) -> list[str]:
        """Return the files whose paths end with `name` or, if it is absolute, that it ends with."""
        key = _get_key(name)
        if _ABSOLUTE_PATH_PATTERN.match(key):
            return next(filter(None, map(self._by_path.get, _iter_suffixes(key))), [])
        return self._by_path.get(key) or self._by_suffix.get(key, [])


def _find_file(root: Path, name: str) -> str:
    """Return the first spelling of `name` that is a file, or an empty string."""
    posix_name = _convert_to_posix(name)
    spellings = [str(PurePosixPath(name)), posix_name]
    spellings += [unicodedata.normalize(form, posix_name) for form in ("NFC", "NFD")]
    is_file = type(root).is_file if is_remote(root) else os.path.isfile
    return next((path for path in dict.fromkeys(spellings) if is_file(root / path)), "")


def _convert_to_posix(name: str) -> str:
    if match := _FILE_URL_PATTERN.fullmatch(name):
        name = unquote(match[1])
    elif not _ABSOLUTE_PATH_PATTERN.match(name) and (match := _HFS_PATH_PATTERN.fullmatch(name)):
        name = match[1].translate(str.maketrans(":/", "/:"))
    return str(PurePosixPath(os.path.expanduser(name.replace("\\", "/"))))


def _get_key(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()


def _iter_suffixes(path: str) -> Iterator[str]:
    """For `a/b/c`, yield `a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ("/".join(parts[index:]) for index in range(len(parts)))
