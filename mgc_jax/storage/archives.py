"""Extracting zip and tar archives safely: regular files only, inside the target directory."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import IO

from rich.filesize import decimal

from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import atomic_write
from mgc_jax.storage.cache import get_cache_directory, require_disk_space
from mgc_jax.storage.paths import get_file_signature
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.logging import create_progress_bar, logger

# Audio hardly compresses, so an archive that exceeds both limits is a decompression bomb.
MAX_COMPRESSION_RATIO = 100
ALWAYS_ALLOWED_BYTES = 10**9
_MIN_FILE_BYTES = 4096  # The disk space that even an empty file takes.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    OSError,
)


def is_archive(path: Path) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def extract_to_cache(archive: Path, pattern: str = "*") -> Path:
    """Return the cached directory with the members of `archive` that match `pattern`."""
    key = hash_json([str(archive), get_file_signature(archive), pattern])
    entry = get_cache_directory() / "archives" / key
    if not entry.is_dir():
        with atomic_write(entry) as temporary_path:
            extract_archive(archive, temporary_path / archive.name, pattern)
    return entry / archive.name


def extract_archive(archive: Path, directory: Path, pattern: str = "*") -> None:
    """Write the regular files of `archive` that match `pattern` into the new `directory`.

    Raises:
        UserError: if `archive` is corrupt, encrypted, too large, or names a path outside it.
    """
    logger.info(f"Extracting {directory.name}.")
    directory.mkdir(parents=True)
    extractor = _Extractor(archive, directory, pattern)
    try:
        if tarfile.is_tarfile(archive):
            extractor.extract_tar()
        else:
            extractor.extract_zip()
    except (UnicodeDecodeError, RuntimeError) as error:  # The latter: a password or a rare codec.
        cause = "its names are not UTF-8" if isinstance(error, UnicodeDecodeError) else error
        raise UserError(
            f"{directory.name} cannot be extracted: {cause}. Extract it yourself, and give the "
            "directory."
        ) from error
    except _CORRUPTION_ERRORS as error:
        if getattr(error, "errno", None):  # A failure of the disk, not of the archive.
            raise
        raise UserError(
            f"{directory.name} is corrupt or truncated ({error}). Download or copy it again."
        ) from error
    if extractor.special_file_count:
        logger.info(f"Skipped {extractor.special_file_count} links or special files in it.")


class _Extractor:
    def __init__(self, archive: Path, directory: Path, pattern: str):
        self._archive, self._directory, self._pattern = archive, directory, pattern
        self._archive_bytes = archive.stat().st_size
        self._declared_bytes = 0
        self.special_file_count = 0

    def extract_zip(self) -> None:
        with zipfile.ZipFile(self._archive, metadata_encoding="utf-8") as archive:
            members = {}
            for member in archive.infolist():
                if not member.filename.endswith(("/", "\\")):
                    is_regular = not stat.S_ISLNK(member.external_attr >> 16)
                    name = member.filename.replace("\\", "/")  # As old Windows tools write them.
                    if target := self._validate_member(name, member.file_size, is_regular):
                        members[target] = member
            self._require_space(self._declared_bytes)

            def write_member(target: Path) -> None:
                _write_file(archive.open(members[target]), target)

            # bzip2, which FMA uses, is slow and releases the GIL.
            with ThreadPoolExecutor(os.cpu_count()) as executor, create_progress_bar() as bar:
                results = executor.map(write_member, members)
                try:
                    list(bar.track(results, len(members), description="Extracting"))
                finally:
                    executor.shutdown(cancel_futures=True)

    def extract_tar(self) -> None:
        self._require_space(self._archive_bytes)  # A tar file has no index of its members.
        with create_progress_bar(counts_bytes=True) as bar, bar.open(self._archive, "rb") as file:
            bar.update(bar.task_ids[0], description="Extracting")
            with tarfile.open(fileobj=file) as archive:
                for member in (member for member in archive if not member.isdir()):
                    if target := self._validate_member(member.name, member.size, member.isfile()):
                        self._require_space(member.size)
                        _write_file(archive.extractfile(member), target)  # type: ignore[arg-type]
                # `tarfile` treats a corrupt header as the end, and stops before the checksum.
                trailing_blocks = iter(lambda: archive.fileobj.read(2**20), b"")
                if {any(block) for block in trailing_blocks} != {False}:
                    raise tarfile.ReadError("the end-of-archive marker is missing")

    def _require_space(self, byte_count: int) -> None:
        require_disk_space(byte_count, f"Extracting {self._directory.name}")

    def _validate_member(self, name: str, size: int, is_regular: bool) -> Path | None:
        """Return the member's target path, or `None` if it is skipped."""
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise UserError(
                f"{self._directory.name} is refused: its member {name} would be written outside "
                "its directory."
            )
        self.special_file_count += not is_regular
        if not (is_regular and fnmatch(name, self._pattern)):
            return None
        self._declared_bytes += max(size, _MIN_FILE_BYTES)
        max_bytes = max(MAX_COMPRESSION_RATIO * self._archive_bytes, ALWAYS_ALLOWED_BYTES)
        if self._declared_bytes > max_bytes:
            raise UserError(
                f"{self._directory.name} would extract to over {decimal(max_bytes)}, more than "
                f"{MAX_COMPRESSION_RATIO} times its size. If you trust it, extract it yourself and "
                "give the directory."
            )
        return self._directory / path


def _write_file(source: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source, target.open("wb") as file:
        shutil.copyfileobj(source, file, 2**20)
