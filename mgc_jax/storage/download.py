"""Resumable, checksummed HTTP downloads into the cache."""

import hashlib
import os
import re
import shutil
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from mgc_jax.errors import UserError
from mgc_jax.storage.archives import extract_archive, is_archive
from mgc_jax.storage.atomic import atomic_write
from mgc_jax.storage.cache import get_cache_directory, require_disk_space
from mgc_jax.storage.locks import wait_for_lock
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.logging import create_progress_bar, logger

_TIMEOUT_SECONDS = 60
_RETRIED_STATUSES = 429, 500, 502, 503, 504
_MAX_RETRIES = 5  # In a row, of such statuses.
_MAX_RETRY_DELAY_SECONDS = 120


@dataclass(frozen=True)
class Download:
    """A file to download.

    Attributes:
        url: its address. If `$MGC_MIRROR` is set, the file of the same name there is used instead.
        checksum: the algorithm and the hexadecimal digest, such as `sha256:b28c…`.
        only: for an archive, a glob pattern of the members to extract.
    """

    url: str
    checksum: str
    only: str = "*"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(md5|sha1|sha256|sha512):[0-9a-fA-F]+", self.checksum):
            raise ValueError(f"checksum must be like sha256:HEX, not {self.checksum}")

    @property
    def name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name.lstrip(".") or "download"

    def resolve_url(self) -> str:
        mirror = os.environ.get("MGC_MIRROR")
        return f"{mirror.rstrip('/')}/{self.name}" if mirror else self.url


class DownloadError(UserError):
    """The transfer failed, or the checksum does not match."""


def download_to_cache(download: Download) -> Path:
    """Return the cached directory that holds the file or, for an archive, its members."""
    cache_directory = get_cache_directory()
    key = hash_json([download.name, download.checksum, download.only])
    entry = cache_directory / "downloads" / key
    if not entry.is_dir():
        wait_message = f"Waiting for another process to download {download.name}."
        with wait_for_lock(cache_directory / "locks" / key, wait_message):
            if not entry.is_dir():
                entry.parent.mkdir(parents=True, exist_ok=True)
                partial_path = entry.with_name(f"{key}-{download.name}.part")
                with partial_path.open("ab") as file:
                    _transfer_with_retries(download.resolve_url(), file)
                _verify_checksum(download, partial_path)
                _install_file(download, partial_path, entry)
    return entry / download.name


def _transfer_with_retries(url: str, file: BinaryIO) -> None:
    """Append the rest of `url` to `file`, retrying after progress or a transient status."""
    logger.info(f"{'Resuming the download of' if file.tell() else 'Downloading'} {url}")
    retry_count = 0
    while True:
        initial_size = file.seek(0, os.SEEK_END)
        try:
            return _append_response(url, file)
        except HTTPError as error:
            error.close()
            if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and initial_size:
                return None  # The file is already complete.
            if error.code not in _RETRIED_STATUSES or retry_count == _MAX_RETRIES:
                raise _create_error(url, file, error) from error
            delay = _parse_retry_after(error.headers.get("Retry-After", ""), 2**retry_count)
            if delay > _MAX_RETRY_DELAY_SECONDS:
                raise _create_error(url, file, f"{error}. Retry after {delay} s") from error
            logger.info(f"{error}. Retrying in {delay} s.")
            time.sleep(delay)
            retry_count += 1
        except (OSError, HTTPException, ValueError) as error:
            if file.seek(0, os.SEEK_END) <= initial_size:
                cause = "the connection closed" if isinstance(error, IncompleteRead) else error
                raise _create_error(url, file, cause) from error
            retry_count = 0


def _parse_retry_after(header: str, default_seconds: int) -> int:
    """Return the delay in `header`, which is a number of seconds or an HTTP date."""
    if header.strip().isdecimal():
        return int(header)
    date = parsedate_tz(header)
    return max(0, mktime_tz(date) - int(time.time())) if date else default_seconds


def _create_error(url: str, file: BinaryIO, cause: Exception | str) -> DownloadError:
    hint = " The same command resumes it." if file.tell() else ""
    return DownloadError(f"{url} could not be downloaded: {cause}.{hint}")


def _append_response(url: str, file: BinaryIO) -> None:
    headers = {"User-Agent": "mgc_jax"}
    if file.tell():
        headers["Range"] = f"bytes={file.tell()}-"
    with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as response:
        content_length = int(response.headers.get("Content-Length", 0))
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            if file.tell() and response.headers.get_content_type() == "text/html":
                raise ValueError("the server sent a web page instead")  # Such as a captive portal.
            file.truncate(file.seek(0))
        total_bytes = file.tell() + content_length
        require_disk_space(content_length + total_bytes, f"Downloading and extracting {url}")
        with create_progress_bar(counts_bytes=True) as bar:
            total = total_bytes if content_length else None
            task = bar.add_task("Downloading", total=total, completed=file.tell())
            while block := response.read(2**16):
                bar.advance(task, file.write(block))
    file.flush()
    if file.tell() < total_bytes:
        raise IncompleteRead(b"")


def _verify_checksum(download: Download, path: Path) -> None:
    algorithm, _, expected = download.checksum.lower().partition(":")
    with path.open("rb") as file:
        actual = hashlib.file_digest(file, algorithm).hexdigest()
    if actual != expected:
        path.unlink()
        raise DownloadError(
            f"{download.resolve_url()} has the wrong checksum ({algorithm} {actual}, expected "
            f"{expected}), and was discarded."
        )


def _install_file(download: Download, path: Path, entry: Path) -> None:
    with atomic_write(entry) as temporary_path:
        directory = temporary_path / download.name
        if is_archive(path):
            extract_archive(path, directory, download.only)
        else:
            directory.mkdir(parents=True)
            shutil.move(path, directory / download.name)
    path.unlink(missing_ok=True)
