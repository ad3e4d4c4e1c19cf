"""The file that a scan appends to as it goes, and resumes when it is run again."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self, TextIO

from mgc_jax.errors import UserError
from mgc_jax.inference.scan.formats import FormatMismatchError, ScanEntry, ScanFormat
from mgc_jax.storage.atomic import reserve_temporary_path
from mgc_jax.storage.csv_io import escape_formula, unescape_formula
from mgc_jax.storage.paths import get_file_signature
from mgc_jax.utils.hashing import hash_json

_ERROR_HINT = "Choose another --output, or delete it."


class FileId(NamedTuple):
    """A scan's `stamp`. `version_hash` is empty for a file that could not be read."""

    path_hash: str
    version_hash: str = ""

    @classmethod
    def from_path(cls, path: str) -> Self:
        path_hash, signature = _hash_path(path), get_file_signature(Path(path))
        if not signature:
            return cls(path_hash)
        return cls(path_hash, hash_json([signature.size, signature.modification_time])[:8])

    @classmethod
    def parse(cls, text: str) -> Self:
        path_hash, _, version_hash = text.partition(":")
        return cls(path_hash, version_hash)

    def __str__(self) -> str:
        return f"{self.path_hash}:{self.version_hash}"


@contextmanager
def open_resumable_output(
    path: Path, scan_format: ScanFormat, file_ids: Mapping[str, FileId], roots: Sequence[Path] = ()
) -> Iterator[tuple[TextIO, dict[str, str]]]:
    """Lock and open `path` for appending. Also yield the status of each file that it has.

    An entry is dropped, to be predicted again, if it is truncated, if its file has changed, or if
    its file could not be read. So is that of a file that was renamed or deleted. All others are
    kept, including those of files outside this scan or on an unmounted drive.

    Args:
        file_ids: of the files in this scan, by their paths.
        roots: the absolute paths of the directories that this scan searches.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with _open_locked(path, "a+", path) as old_file:
        if not old_file.tell():
            old_file.write(scan_format.format_header())
            yield old_file, {}
            return
        old_file.seek(0)
        with (
            reserve_temporary_path(path.parent) as temporary_path,
            _open_locked(temporary_path, "w", path) as new_file,
        ):
            shutil.copymode(path, temporary_path)
            try:
                statuses = _copy_valid_entries(old_file, new_file, scan_format, file_ids, roots)
            except FormatMismatchError as error:
                raise UserError(
                    f"{path} already exists, and is not an unedited scan in this format, by this "
                    f"model and with these options: {error}. {_ERROR_HINT}"
                ) from error
            new_file.flush()
            temporary_path.replace(path)
            yield new_file, statuses


def _copy_valid_entries(
    old_file: TextIO,
    new_file: TextIO,
    scan_format: ScanFormat,
    file_ids: Mapping[str, FileId],
    roots: Sequence[Path],
) -> dict[str, str]:
    current_versions = dict(file_ids.values())
    ids_by_name = {_normalize_path(path): file_id for path, file_id in file_ids.items()}
    versions = set(current_versions.values()) - {""}
    # An earlier scan stored each path relative to its working directory, which may be one of these.
    bases = {base for root in [Path.cwd(), *roots] for base in [root, *root.parents]}
    statuses = {}
    new_file.write(scan_format.format_header())
    for entry in scan_format.parse_entries(old_file):
        if entry.model_id != scan_format.model_id:
            raise UserError(
                f"{old_file.name} holds the predictions of another model or other options "
                f"({entry.model_id}, not {scan_format.model_id}). {_ERROR_HINT}"
            )
        path_hash, version = FileId.parse(entry.file_id)
        same_name_id = ids_by_name.get(_normalize_path(entry.path))
        is_same_file = version and same_name_id and same_name_id.version_hash == version
        if same_name_id and is_same_file and path_hash not in current_versions:
            path_hash = same_name_id.path_hash  # Its directory has moved.
        if path_hash in current_versions:
            # A file that has disappeared has no version, and keeps its entry.
            if not version or current_versions[path_hash] not in ("", version):
                continue
            statuses[path_hash] = entry.status
        elif (file := _find_entry_file(entry, bases)) and _is_removed(
            file, roots, version in versions
        ):
            continue
        new_file.write(entry.text)
    return {
        path: statuses[file_id.path_hash]
        for path, file_id in file_ids.items()
        if file_id.path_hash in statuses
    }


def _find_entry_file(entry: ScanEntry, bases: set[Path]) -> Path | None:
    """Return the absolute path that has the entry's `path_hash`, if one of `bases` gives it."""
    path_hash = FileId.parse(entry.file_id).path_hash
    names = {entry.path, unescape_formula(entry.path)}
    paths = (os.path.abspath(base / name) for base in bases for name in names)
    return next((Path(path) for path in paths if _hash_path(path) == path_hash), None)


def _is_removed(file: Path, roots: Sequence[Path], has_new_path: bool) -> bool:
    """Return whether `file` was renamed or deleted.

    An unmounted drive leaves a missing or empty directory, so there only `has_new_path`, which says
    that a file in this scan has the same size and modification time, shows a removal.
    """
    is_searched = any(map(file.is_relative_to, roots))
    if not (is_searched or has_new_path):
        return False
    with suppress(OSError):  # An unreadable directory shows nothing.
        try:
            file.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return (is_searched and has_new_path) or any(file.parent.iterdir())
    return False


def _hash_path(path: str) -> str:
    return hash_json(os.path.abspath(path))[:12]


def _normalize_path(path: str) -> str:
    """Return the same text for a path as it is given, and as either format stores it."""
    return unescape_formula(escape_formula(path))


@contextmanager
def _open_locked(path: Path, mode: Literal["w", "a+"], output_path: Path) -> Iterator[TextIO]:
    """Lock the data file itself, so that no lock file appears beside the user's output."""
    # A killed scan can leave half of a character.
    with path.open(mode, encoding="utf-8", errors="surrogateescape", newline="") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UserError(
                f"Another scan is writing {output_path}. Choose another --output."
            ) from error
        yield file
