"""Listing, copying and removing files, within or between the local disk and a bucket."""

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import atomic_write, upload_file
from mgc_jax.storage.cache import get_cache_directory
from mgc_jax.storage.paths import is_remote
from mgc_jax.utils.hashing import hash_json

_MAX_CONCURRENT_REQUESTS = 16


def map_concurrently[T, R](request: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply the I/O-bound `request` to `items` in threads, and return the results in order."""
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as executor:
        return list(executor.map(request, items))


def copy_file(source: Path, target: Path) -> None:
    """Copy `source` to `target` atomically."""
    if is_remote(target) and not is_remote(source):
        upload_file(source, target)
        return
    with atomic_write(target) as temporary_path:
        if is_remote(source):
            cast(Any, source).fs.get_file(str(source), str(temporary_path))
        else:
            shutil.copyfile(source, temporary_path)


def list_files(directory: Path) -> list[str]:
    """Return the sorted relative names of the files at any depth. Hidden ones are left out."""
    if is_remote(directory):
        names = [name for name in _list_objects(directory) if name.rpartition("/")[2]]
    else:
        walk = directory.walk(on_error=_raise_unless_missing, follow_symlinks=True)
        paths = (parent / name for parent, _, file_names in walk for name in file_names)
        names = [path.relative_to(directory).as_posix() for path in paths]
    # `.zarray` files are part of a checkpoint.
    return sorted(name for name in names if "/." not in f"/{name}".removesuffix(".zarray"))


def remove_tree(directory: Path) -> None:
    """Remove `directory` and its contents, if it exists."""
    if is_remote(directory):
        uris = [f"{directory}/{name}" for name in _list_objects(directory)]
        map_concurrently(cast(Any, directory).fs.rm_file, uris)
    elif directory.exists():
        shutil.rmtree(directory)


def get_local_copy_path(remote_path: Path, purpose: str) -> Path:
    """Return the location in the cache of a copy of `remote_path`. Each `purpose` has its own."""
    key = hash_json([str(remote_path), purpose])
    return get_cache_directory() / "buckets" / key / remote_path.name


def download_if_remote(path: Path, include: Callable[[str], bool] = lambda _: True) -> Path:
    """Return a local `path` unchanged, or an up-to-date local copy of a remote one.

    Args:
        include: selects the files of a directory by their relative names.
    """
    if not is_remote(path):
        return path
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    local_path = get_local_copy_path(path, "reading")
    if path.is_dir():
        download_directory(path, local_path, filter(include, list_files(path)))
    else:
        copy_file(path, local_path)
    return local_path


def download_directory(source: Path, target: Path, names: Iterable[str]) -> None:
    """Make the local `target` hold the files `names` of `source`, and no others."""
    target.mkdir(parents=True, exist_ok=True)
    selected_names = set(names)
    for outdated_name in set(list_files(target)) - selected_names:
        (target / outdated_name).unlink(missing_ok=True)
    map_concurrently(lambda name: copy_file(source / name, target / name), selected_names)


def _list_objects(directory: Any) -> list[str]:
    """Return the relative names of all objects under a bucket path, including placeholders."""
    prefix = f"{directory.path.rstrip('/')}/"
    names = directory.fs.find(directory.path)
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error
