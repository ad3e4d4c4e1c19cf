"""Building a dataset's directory, in the cache or at a given path. Interrupted work resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from mgc_jax.data.dataset import MANIFEST_FILE, Dataset
from mgc_jax.data.preparation import validation
from mgc_jax.data.preparation.annotation import annotate_tracks
from mgc_jax.data.preparation.beam import STAGING_DIRECTORY, BeamRunner
from mgc_jax.data.preparation.shard_tasks import (
    DatasetSpec,
    ShardManifest,
    ShardTask,
    TrackLocation,
    plan_shards,
)
from mgc_jax.data.preparation.shard_writer import run_shard_task
from mgc_jax.data.shards import write_tfds_metadata
from mgc_jax.errors import UserError
from mgc_jax.features.landmarks import LANDMARK_DTYPE
from mgc_jax.storage.atomic import TEMPORARY_PREFIX, commit_rename, write_text
from mgc_jax.storage.cache import get_cache_directory
from mgc_jax.storage.locks import lock_directory, wait_for_lock
from mgc_jax.storage.migrations import DATASET_FORMAT
from mgc_jax.storage.paths import check_output_directory, get_file_signature
from mgc_jax.storage.transfer import copy_file, list_files, map_concurrently, remove_tree
from mgc_jax.utils.hashing import hash_json
from mgc_jax.utils.logging import create_progress_bar, logger

_INPUTS_FILE = ".inputs"  # Holds the key of the inputs from which an output directory is built.


def build_in_cache(spec: DatasetSpec, beam: BeamRunner | None) -> Path:
    """Return the dataset's directory in the cache, building it if it is missing."""
    path = get_cache_directory() / "datasets" / spec.cache_key
    if path.is_dir():
        return path
    tasks = plan_shards(spec)
    settings_hash = tasks[0].settings_hash
    lock_path = get_cache_directory() / "locks" / settings_hash
    with wait_for_lock(lock_path, "Waiting for another process that is preparing this music."):
        if path.is_dir():
            return path
        work_directory = path.with_name(f"{TEMPORARY_PREFIX}{spec.cache_key}{settings_hash}")
        pending_tasks = [task for task in tasks if not (work_directory / task.shard_name).exists()]
        validation.check_disk_space(
            spec, [track for task in pending_tasks for track in task.tracks]
        )
        _log_start(spec)
        run_tasks = beam.run_shard_tasks if beam else _run_tasks_locally
        manifests = run_tasks(tasks, work_directory)
        _finalize_dataset(_assemble_dataset(spec, work_directory, manifests), manifests)
        # These may become readable with unchanged signatures, so another name lets a rerun retry.
        if failures := [file for manifest in manifests for file in manifest.transient_failures]:
            path = path.with_name(f"{spec.cache_key}-without-{hash_json(failures)}")
        commit_rename(work_directory, path)
        remove_tree(work_directory)
    return path


def build_with_beam(spec: DatasetSpec, directory: Path, beam: BeamRunner) -> None:
    """Build directly in `directory`, as the dataset may be too large for this machine."""
    with _claim_directory(directory, spec.cache_key):
        if Dataset.exists_at(directory):
            return
        _log_start(spec)
        tasks = plan_shards(spec)
        manifests = beam.run_shard_tasks(tasks, directory)
        dataset = _assemble_dataset(spec, directory, manifests)
        validation.check_skipped_fraction(spec.corpus, dataset)  # First, so that a rerun retries.
        _finalize_dataset(dataset, manifests)
        remove_tree(directory / tasks[0].manifest_directory_name)


def copy_dataset(dataset: Dataset, directory: Path) -> None:
    """Copy `dataset` to `directory`, with its manifest last. An interrupted copy resumes."""

    def copy_if_incomplete(name: str) -> None:
        source, target = (get_file_signature(root / name) for root in (dataset.path, directory))
        if not (source and target and source.size == target.size):
            copy_file(dataset.path / name, directory / name)

    if directory == dataset.path:
        return
    names = [name for name in list_files(dataset.path) if name != MANIFEST_FILE]
    inputs_key = hash_json([dataset.fingerprint, DATASET_FORMAT.encode(dataset.manifest), names])
    with _claim_directory(directory, inputs_key):
        if not Dataset.exists_at(directory):
            logger.info(f"Copying the dataset to {directory}.")
            map_concurrently(copy_if_incomplete, names)
            copy_if_incomplete(MANIFEST_FILE)


@contextmanager
def _claim_directory(directory: Path, inputs_key: str) -> Iterator[None]:
    """Lock `directory`, which must be unused or have been started from the same inputs."""

    def check_inputs() -> None:
        is_started = check_output_directory(directory, _INPUTS_FILE, "this dataset", "--output")
        if is_started and (directory / _INPUTS_FILE).read_text() != inputs_key:
            raise UserError(f"{directory} already holds another dataset. Choose another --output.")

    check_inputs()  # So that no lock file is left in someone else's directory.
    with lock_directory(directory, UserError(f"Another process is writing {directory}.")):
        check_inputs()
        write_text(directory / _INPUTS_FILE, inputs_key)
        yield


def _log_start(spec: DatasetSpec) -> None:
    logger.info(f"Preparing {len(spec.corpus.tracks)} files from {spec.corpus.root}.")


def _run_tasks_locally(tasks: list[ShardTask], work_directory: Path) -> list[ShardManifest]:
    reusable_tracks: dict[str, TrackLocation] = {}
    for path in work_directory.parent.glob(f"*/{tasks[0].manifest_directory_name}/*.json"):
        directory = path.parent.parent
        if directory != work_directory and (manifest := ShardManifest.read(path)):
            reusable_tracks |= manifest.locate_tracks(directory)
    manifests, start_index = [], 0
    with create_progress_bar() as bar:
        track_count = sum(len(task.tracks) for task in tasks)
        on_progress = partial(bar.advance, bar.add_task("Preparing", total=track_count))
        for task in tasks:
            manifest = run_shard_task(
                task, work_directory, start_index, reusable_tracks, on_progress
            )
            manifests.append(manifest)
            start_index += len(manifest.tracks)
    return manifests


def _assemble_dataset(
    spec: DatasetSpec, directory: Path, manifests: list[ShardManifest]
) -> Dataset:
    tracks = [track for manifest in manifests for track in manifest.tracks]
    contents = (content for manifest in manifests for content in manifest.landmarks)
    tracks = annotate_tracks(
        tracks, [np.frombuffer(content, LANDMARK_DTYPE) for content in contents]
    )
    skipped = spec.manifest.skipped + [file for manifest in manifests for file in manifest.skipped]
    return Dataset(directory, msgspec.structs.replace(spec.manifest, skipped=skipped), tracks)


def _finalize_dataset(dataset: Dataset, manifests: list[ShardManifest]) -> None:
    for temporary_path in dataset.path.glob(f"{TEMPORARY_PREFIX}*"):
        temporary_path.unlink()
    record_counts = [manifest.record_count for manifest in manifests]
    total_bytes = sum(manifest.size_bytes for manifest in manifests)
    write_tfds_metadata(dataset.path, dataset.features, record_counts, total_bytes)
    dataset.write_tables()
    remove_tree(dataset.path / STAGING_DIRECTORY)
