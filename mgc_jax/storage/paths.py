"""Resolving and inspecting paths, which may be local or on `gs://`."""

import os
from pathlib import Path
from typing import NamedTuple, cast

from mgc_jax.errors import UserError
from mgc_jax.storage.errors import BucketError

PathLike = str | os.PathLike[str]
PACKAGE_DIRECTORY = Path(__file__).parent.parent


class FileSignature(NamedTuple):
    """Metadata that changes when a file does. The times' unit depends on the file system."""

    size: int
    modification_time: int
    change_time: int  # Tag editors can preserve the other two fields, but not this one.


def get_uri(path: PathLike) -> str:
    """Return `path` as text. Unlike `os.fspath`, this accepts a bucket path."""
    return os.fspath(path) if isinstance(path, os.PathLike) else str(path)


def is_remote(path: PathLike) -> bool:
    return get_uri(path).startswith("gs://")


def resolve_path(path: PathLike, *, allow_remote: bool = True) -> Path:
    """Return an absolute local path, or a `BucketPath`, which has the methods of a `Path`.

    Raises:
        UserError: if `path` is any other URL, or its bucket cannot be reached.
    """
    uri = get_uri(path)
    if "://" not in uri:
        return Path(uri).expanduser().resolve()
    if not (allow_remote and is_remote(uri)):
        raise UserError(f"{uri} is a URL that is not supported here. Give a local path.")
    from mgc_jax.storage.bucket import BucketPath

    # Unlike `Path`, `UPath` keeps trailing and repeated slashes.
    if not (parts := list(filter(None, uri.removeprefix("gs://").split("/")))):
        raise UserError(f"{uri} names no bucket.")
    try:
        remote_path = BucketPath(f"gs://{'/'.join(parts)}", protocol="gs")
        remote_path.exists()
    except BucketError as error:
        raise UserError(str(error)) from error
    return cast(Path, remote_path)


def get_file_signature(path: Path) -> FileSignature | None:
    """Return the signature of `path`, or `None` if it is missing or not readable."""
    if is_remote(path):
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        return FileSignature(status.st_size, int(status.st_mtime), 0)
    if not (os.path.exists(path) and os.access(path, os.R_OK)):
        return None
    status = path.stat()
    return FileSignature(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_unused_directory(path: Path) -> bool:
    """Return whether `path` does not exist, or is a directory with only hidden entries."""
    if path.is_dir():
        return all(entry.name.startswith(".") for entry in path.iterdir())
    return not path.exists()


def check_output_directory(directory: Path, marker_name: str, content: str, option: str) -> bool:
    """Check that `directory` is unused or ours to continue, and return whether it is the latter.

    Args:
        marker_name: the file that marks a directory as holding `content`.
        content: such as "a run", for the error message.
        option: the option that named `directory`, for the error message.

    Raises:
        UserError: if `directory` holds anything else.
    """
    if (directory / marker_name).is_file():
        return True
    if not is_unused_directory(directory):
        raise UserError(
            f"{directory} already holds something that is not {content}. Choose another {option}."
        )
    return False


def list_builtin_files(directory_name: str) -> dict[str, Path]:
    """Return the files of `configs` or `data_prep` by stem, in a wheel or in a checkout."""
    is_wheel = (PACKAGE_DIRECTORY / directory_name).is_dir()
    directory = (PACKAGE_DIRECTORY if is_wheel else PACKAGE_DIRECTORY.parent) / directory_name
    return {path.stem: path for path in sorted(directory.glob("[!_.]*.py"))}
