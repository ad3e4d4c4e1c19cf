"""Run directories in a bucket. A run works on a copy in the cache, and uploads what changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mgc_jax.runs.directory import (
    CHECKPOINT_DIRECTORY,
    CONFIG_FILE,
    DATASET_DIRECTORY,
    METRICS_FILE,
    RunDirectory,
)
from mgc_jax.storage import transfer
from mgc_jax.storage.locks import lock_directory
from mgc_jax.storage.paths import (
    FileSignature,
    check_output_directory,
    get_file_signature,
    is_remote,
)


@contextmanager
def open_run_for_writing(location: Path) -> Iterator[RunDirectory]:
    """Yield the run at `location`. A remote one is locked and downloaded, and finally uploaded."""
    if not is_remote(location):
        yield RunDirectory(location)
        return
    local_path = transfer.get_local_copy_path(location, "writing")
    with lock_directory(location, RunDirectory(local_path, location).create_busy_error()) as check:
        check_output_directory(location, CONFIG_FILE, "a run", "--workdir")
        names = transfer.list_files(location)
        transfer.remove_tree(local_path)
        transfer.download_directory(
            location, local_path, (name for name in names if not _is_under(name, DATASET_DIRECTORY))
        )
        run = RunDirectory(local_path, location, _Uploader(local_path, location, check).sync)
        yield run
        run.sync()


def open_run_for_reading(location: Path) -> RunDirectory:
    """Return the run at `location`. A remote one is downloaded without checkpoints or dataset."""
    local_path = transfer.download_if_remote(
        location, lambda name: not _is_under(name, CHECKPOINT_DIRECTORY, DATASET_DIRECTORY)
    )
    return RunDirectory(local_path, location)


class _Uploader:
    def __init__(self, local_path: Path, location: Path, check_lock: Callable[[], None]):
        self._local_path, self._location, self._check_lock = local_path, location, check_lock
        self._uploaded_signatures = self._read_signatures()

    def sync(self) -> None:
        """Upload the changes, in an order that leaves a resumable run if it is interrupted."""
        self._check_lock()
        signatures, previous = self._read_signatures(), self._uploaded_signatures
        removed_names = previous.keys() - signatures.keys()
        changed_names = [name for name in signatures if signatures[name] != previous.get(name)]
        removed_checkpoints = {
            name for name in removed_names if _is_under(name, CHECKPOINT_DIRECTORY)
        }
        transfer.map_concurrently(self._remove_file, removed_names - removed_checkpoints)
        for priority in sorted(set(map(_get_upload_priority, changed_names))):
            names = [name for name in changed_names if _get_upload_priority(name) == priority]
            transfer.map_concurrently(self._upload_file, names)
        transfer.map_concurrently(self._remove_file, removed_checkpoints)
        self._uploaded_signatures = signatures

    def _read_signatures(self) -> dict[str, FileSignature | None]:
        names = transfer.list_files(self._local_path)
        return {name: get_file_signature(self._local_path / name) for name in names}

    def _upload_file(self, name: str) -> None:
        transfer.copy_file(self._local_path / name, self._location / name)

    def _remove_file(self, name: str) -> None:
        (self._location / name).unlink(missing_ok=True)


def _is_under(name: str, *directory_names: str) -> bool:
    return any(directory_name in name.split("/")[:-1] for directory_name in directory_names)


def _get_upload_priority(name: str) -> int:
    """The config goes first, as it marks a run, and the metrics last, as they mark it finished."""
    if _is_under(name, CHECKPOINT_DIRECTORY):
        return 1
    return {CONFIG_FILE: 0, METRICS_FILE: 3}.get(Path(name).name, 2)
