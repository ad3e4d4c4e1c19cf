"""The cache directory: its location and free space, and reading, listing and removing entries."""

import gzip
import json
import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import TEMPORARY_PREFIX, atomic_write, reserve_temporary_path
from mgc_jax.storage.paths import resolve_path

# The names of our entries, by subdirectory. The cache may be shared, so nothing else is touched.
_HASH = "[0-9a-f]{16}"
ENTRY_PATTERNS = {
    "datasets": f"{_HASH}(-without-{_HASH})?",
    "downloads": rf"{_HASH}(-.+\.part)?",
    "archives": _HASH,
    "demo": _HASH,
    "buckets": _HASH,
    "locks": _HASH,
    "tags": rf"{_HASH}\.json",
    "filters": r"(mel|chroma)-[-\d.]+\.npy(\.gz)?",
    "compiled": r".+-[0-9a-f]{64}(\.gz|-cache|-atime)|xla_gpu_.+",
    "libraries": "matplotlib|numba",
}
_UNFINISHED_PATTERN = re.escape(TEMPORARY_PREFIX) + "[0-9a-f]{32}"
_INDIVIDUALLY_LISTED_KINDS = "datasets", "downloads", "archives"
_SHARED_MEMORY_DIRECTORY = "/dev/shm"  # It is writable even in a read-only container.


@dataclass(frozen=True)
class CacheEntry:
    """One row of `mgc cache list`. `name` is empty if `paths` are all the entries of `kind`."""

    kind: str
    name: str
    paths: list[Path]

    def compute_size(self) -> int:
        """Return the total size in bytes."""
        files = (file for path in self.paths for file in [path, *path.rglob("*")])
        return sum(file.lstat().st_size for file in files if not file.is_dir())

    def get_modification_date(self) -> date:
        return date.fromtimestamp(max(path.lstat().st_mtime for path in self.paths))

    def remove(self) -> None:
        for path in self.paths:
            # Renaming first keeps a partly removed directory from passing as complete.
            with reserve_temporary_path(path.parent) as temporary_path:
                path.rename(temporary_path)


def get_cache_directory() -> Path:
    """Return a writable cache directory, which may not exist yet.

    It is `$MGC_CACHE_DIR`, or else the platform's cache directory for this package. If that is
    read-only, or the user has no home directory, it is a private temporary directory.
    """
    import platformdirs  # Bare accelerator images lack it, and `bench` needs no cache.

    with suppress(RuntimeError):  # The user has no home directory.
        location = os.environ.get("MGC_CACHE_DIR") or platformdirs.user_cache_dir("mgc_jax")
        directory = resolve_path(location, allow_remote=False)
        if all(_is_writable(directory / kind) for kind in ["", *ENTRY_PATTERNS]):
            return directory
    return _create_private_directory()


def redirect_library_caches() -> None:
    """Move other libraries' caches into ours, if their default locations are not writable.

    Call it before importing librosa, which would fail, or Matplotlib, which would warn.
    """
    defaults = {"XDG_CACHE_HOME": "~/.cache", "XDG_CONFIG_HOME": "~/.config"}
    locations = [
        Path(os.environ.get(name) or os.path.expanduser(defaults[name])) for name in defaults
    ]
    if not all(location.is_absolute() and _is_writable(location) for location in locations):
        directory = get_cache_directory()
        os.environ["MGC_CACHE_DIR"] = str(directory)  # Its default would follow the next line.
        os.environ["XDG_CACHE_HOME"] = str(directory / "libraries")
        os.environ.setdefault("MPLCONFIGDIR", str(directory / "libraries/matplotlib"))


def read_cache_file(path: Path) -> bytes | None:
    """Return the content that `write_cache_file` stored, or `None` if it is missing or corrupt."""
    with suppress(OSError, EOFError, zlib.error):
        return gzip.decompress(path.read_bytes()) or None
    return None


def write_cache_file(path: Path, content: bytes) -> None:
    """Store `content`, which can be computed again, unless the disk is full."""
    with suppress(OSError), atomic_write(path) as temporary_path:
        temporary_path.write_bytes(gzip.compress(content, compresslevel=0))  # For its checksum.


def require_disk_space(required_bytes: float, operation: str) -> None:
    """Raise `UserError`, naming `operation`, if the cache's disk has under `required_bytes`."""
    from rich.filesize import decimal  # Decoding workers import this module, and do not need it.

    directory = get_cache_directory()
    directory.mkdir(parents=True, exist_ok=True)
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise UserError(
            f"{operation} needs about {decimal(int(required_bytes))} in {directory}, which has "
            f"{decimal(free_bytes)} free. Free some space (see `mgc cache list`), or set "
            "MGC_CACHE_DIR to a directory on a larger disk."
        )


def list_cache_entries(kinds: Sequence[str] = ()) -> Iterator[CacheEntry]:
    """Yield the entries of `kinds`, by default all. Temporary files have the kind `unfinished`."""
    root = get_cache_directory()
    unfinished_paths = [] if kinds else _match_entries(root, _UNFINISHED_PATTERN)
    for kind in dict.fromkeys(kinds or ENTRY_PATTERNS):
        paths = _match_entries(root / kind, ENTRY_PATTERNS[kind])
        unfinished_paths += _match_entries(root / kind, _UNFINISHED_PATTERN)
        if kind in _INDIVIDUALLY_LISTED_KINDS:
            yield from (CacheEntry(kind, _get_entry_name(path), [path]) for path in paths)
        elif paths:
            yield CacheEntry(kind, "", paths)
    if unfinished_paths:
        yield CacheEntry("unfinished", "", unfinished_paths)


def _is_writable(directory: Path) -> bool:
    """Return whether this user can create files in `directory`, after creating it if necessary."""
    existing = next(filter(os.path.lexists, [directory, *directory.parents]))
    return os.path.isdir(existing) and os.access(existing, os.W_OK | os.X_OK)


def _create_private_directory() -> Path:
    """Return a directory that only this user can access, as cached programs are executed."""
    parents = os.environ.get("TMPDIR") or "/tmp", _SHARED_MEMORY_DIRECTORY
    for parent in parents:
        with suppress(OSError):
            directory = Path(parent, f"mgc_jax-{os.getuid()}").absolute()
            directory.mkdir(mode=0o700, exist_ok=True)
            status = directory.lstat()
            is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077
            if is_private and stat.S_ISDIR(status.st_mode) and _is_writable(directory):
                return directory
    raise UserError(
        f"The cache is not writable, and no private directory can be created in "
        f"{' or '.join(parents)}. Set MGC_CACHE_DIR to a writable directory."
    )


def _match_entries(directory: Path, pattern: str) -> list[Path]:
    return sorted(path for path in directory.glob("*") if re.fullmatch(pattern, path.name))


def _get_entry_name(path: Path) -> str:
    """Return the name of a dataset's corpus, or of the downloaded or extracted file."""
    if path.is_file():
        return path.name.partition("-")[2]
    with suppress(OSError, ValueError, KeyError):
        return json.loads((path / "dataset.json").read_bytes())["name"]
    return next((entry.name for entry in path.iterdir()), "")
