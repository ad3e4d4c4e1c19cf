"""Running shard tasks on Apache Beam.

A record holds its track's index, which depends on the files that earlier shards skip. So one
pipeline decodes every shard into a staging directory, and a second copies them with their indices.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from pathlib import Path
from typing import Any

import msgspec

from mgc_jax.data.preparation.shard_tasks import ShardManifest, ShardTask
from mgc_jax.data.preparation.shard_writer import run_shard_task
from mgc_jax.errors import UserError
from mgc_jax.storage.atomic import write_text
from mgc_jax.storage.paths import resolve_path
from mgc_jax.storage.serialization import decode_json, encode_json
from mgc_jax.storage.transfer import map_concurrently

STAGING_DIRECTORY = ".staged"


@dataclass(frozen=True)
class BeamRunner:
    """A Beam runner's name, such as `DataflowRunner`, and its pipeline options."""

    name: str
    options: Sequence[str] = ()

    def run_shard_tasks(self, tasks: list[ShardTask], directory: Path) -> list[ShardManifest]:
        """Write the shards of `tasks` into `directory`, which the workers must share."""
        staging_directory = directory / STAGING_DIRECTORY
        task_paths = [staging_directory / f"{task.shard_name}.json" for task in tasks]
        for task, path in zip(tasks, task_paths, strict=True):  # Too large for a pipeline's graph.
            write_text(path, encode_json(task))
        task_uris = list(map(str, task_paths))
        self._run_pipeline(_decode_shard, task_uris)
        staged_manifests = _read_manifests(tasks, staging_directory)
        start_indices = accumulate((len(staged.tracks) for staged in staged_manifests), initial=0)
        self._run_pipeline(_renumber_shard, list(zip(task_uris, start_indices, strict=False)))
        return [
            msgspec.structs.replace(
                final, skipped=staged.skipped, transient_failures=staged.transient_failures
            )
            for final, staged in zip(
                _read_manifests(tasks, directory), staged_manifests, strict=True
            )
        ]

    def _run_pipeline(self, function: Callable[[Any], None], elements: list[Any]) -> None:
        try:
            import apache_beam as beam
        except ImportError as error:
            raise UserError('--runner needs Apache Beam: pip install ".[beam]".') from error
        options = beam.options.pipeline_options.PipelineOptions(list(self.options))
        try:
            pipeline = beam.Pipeline(self.name, options)
        except ValueError as error:
            raise UserError(f"Beam rejected the runner or its options: {error}") from error
        with pipeline:
            _ = pipeline | beam.Create(elements) | beam.Map(function)


def _read_manifests(tasks: list[ShardTask], directory: Path) -> list[ShardManifest]:
    paths = [task.get_manifest_path(directory) for task in tasks]
    manifests = [manifest for manifest in map_concurrently(ShardManifest.read, paths) if manifest]
    if len(manifests) < len(tasks):
        raise UserError(
            f"Beam's workers wrote {len(manifests)} of {len(tasks)} shards to {directory}. "
            "Give an --output that they share."
        )
    return manifests


def _read_task(task_uri: str) -> tuple[ShardTask, Path]:
    """Return the task, and the staging directory."""
    path = resolve_path(task_uri)
    return decode_json(path.read_bytes(), ShardTask), path.parent


def _decode_shard(task_uri: str) -> None:
    run_shard_task(*_read_task(task_uri))


def _renumber_shard(element: tuple[str, int]) -> None:
    task_uri, start_index = element
    task, staging_directory = _read_task(task_uri)
    [manifest] = _read_manifests([task], staging_directory)
    staged_tracks = manifest.locate_tracks(staging_directory)
    is_usable = [source_hash in staged_tracks for source_hash in task.source_hashes]
    usable_task = msgspec.structs.replace(
        task,
        tracks=list(compress(task.tracks, is_usable)),
        source_hashes=list(compress(task.source_hashes, is_usable)),
    )
    directory = staging_directory.parent
    task.get_manifest_path(directory).unlink(missing_ok=True)  # The staged shard may be newer.
    run_shard_task(usable_task, directory, start_index, staged_tracks)
