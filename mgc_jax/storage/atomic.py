"""Atomic writes: a reader sees the previous content or the complete new content."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mgc_jax.storage.paths import is_remote

TEMPORARY_PREFIX = ".partial-"


@contextmanager
def reserve_temporary_path(parent: Path) -> Iterator[Path]:
    """Yield a hidden, unused path in the local `parent`, and then remove whatever is there."""
    parent.mkdir(parents=True, exist_ok=True)
    path = parent / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a local temporary path, which becomes `path` if the body succeeds.

    The body creates a file there or, if `path` is local, a directory.
    """
    if is_remote(path):
        with TemporaryDirectory() as directory:
            temporary_path = Path(directory, path.name)
            yield temporary_path
            upload_file(temporary_path, path)
    else:
        with reserve_temporary_path(path.parent) as temporary_path:
            yield temporary_path
            commit_rename(temporary_path, path)


def upload_file(source: Path, target: Any) -> None:
    """Upload the local `source` to the bucket path `target`. A failed upload creates no object."""
    target.fs.put_file(str(source), target.path)


def commit_rename(temporary_path: Path, path: Path) -> None:
    """Rename `temporary_path` to `path`.

    Directories are content-addressed, so one that another process has created is kept.
    """
    try:
        temporary_path.replace(path)
    except OSError:
        if not (temporary_path.is_dir() and path.is_dir()):
            raise


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")
