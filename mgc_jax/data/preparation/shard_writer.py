"""Running one shard task: decoding or copying its tracks, and writing its shard and manifest."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from mgc_jax.audio.errors import DecodeFailure, FailureCode
from mgc_jax.data.preparation.shard_tasks import ShardManifest, ShardTask, TrackLocation
from mgc_jax.data.records import SkippedFile, StoredTrack, Track
from mgc_jax.data.shards import count_records, decode_frames, report_corruption, write_shard
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.extraction import (
    ExtractedFeatures,
    ExtractionResult,
    extract_features_parallel,
)
from mgc_jax.features.frame_buffer import Frames
from mgc_jax.storage.atomic import atomic_write, write_text
from mgc_jax.storage.paths import is_remote, resolve_path
from mgc_jax.storage.record_files import RecordFile
from mgc_jax.storage.serialization import encode_json
from mgc_jax.storage.transfer import copy_file, map_concurrently

_MIN_SECONDS = 1.0
_DOWNLOAD_BATCH_SIZE = 32


def run_shard_task(
    task: ShardTask,
    dataset_directory: Path,
    start_index: int = 0,
    reusable_tracks: Mapping[str, TrackLocation] = {},
    on_progress: Callable[[int], None] = lambda _: None,
) -> ShardManifest:
    """Write the task's shard and manifest, unless they are already there and complete.

    Args:
        start_index: the index of its first usable track, within the dataset.
        reusable_tracks: by source hash, tracks in other shards that need no decoding.
        on_progress: called with each number of newly finished tracks.
    """
    manifest_path = task.get_manifest_path(dataset_directory)
    if previous := ShardManifest.read(manifest_path):
        if previous.start_index == start_index and not previous.transient_failures:
            on_progress(len(task.tracks))
            return previous
        reusable_tracks = {**reusable_tracks, **previous.locate_tracks(dataset_directory)}
    manifest = ShardManifest(task.shard_name, start_index)
    with atomic_write(dataset_directory / task.shard_name) as temporary_path:
        with closing(_iter_usable_tracks(task, reusable_tracks, manifest, on_progress)) as tracks:
            write_shard(temporary_path, tracks, start_index, task.features)
        manifest.size_bytes = temporary_path.stat().st_size
        manifest_path.unlink(missing_ok=True)  # It must never describe another shard.
    write_text(manifest_path, encode_json(manifest))
    return manifest


def _iter_usable_tracks(
    task: ShardTask,
    reusable_tracks: Mapping[str, TrackLocation],
    manifest: ShardManifest,
    on_progress: Callable[[int], None],
) -> Generator[tuple[str, Sequence[Frames]]]:
    """Yield each usable track's genre and variants, and record every track in `manifest`."""
    sources = list(zip(task.tracks, task.source_hashes, strict=True))
    new_tracks = [track for track, source_hash in sources if source_hash not in reusable_tracks]
    open_shard = lru_cache(1)(RecordFile)
    with closing(_extract_tracks(task, new_tracks)) as results:
        for track, source_hash in sources:
            on_progress(1)
            if location := reusable_tracks.get(source_hash):
                stored_track = msgspec.structs.replace(
                    location.track, genre=track.genre, split_name=track.part
                )
                variants = _read_variants(location, open_shard, task.features)
                landmarks = location.landmarks
            elif isinstance(result := _validate_audio(next(results)), ExtractedFeatures):
                stored_track = _create_stored_track(track, result)
                variants = [result.frames, *result.augmented_variants]
                landmarks = result.landmarks
            else:
                manifest.skipped.append(SkippedFile(track.path, result.reason))
                if result.is_transient and source_hash:
                    manifest.transient_failures.append(track.path)
                continue
            manifest.tracks.append(stored_track)
            manifest.landmarks.append(landmarks)
            manifest.source_hashes.append(source_hash or "none")
            yield track.genre, variants


def _extract_tracks(task: ShardTask, tracks: list[Track]) -> Generator[ExtractionResult]:
    root = resolve_path(task.root)
    extract = partial(
        extract_features_parallel,
        config=task.features,
        max_seconds=task.max_seconds,
        augmentations=task.augmentations,
        with_fingerprints=True,
    )
    paths = [root / track.path for track in tracks]
    if not is_remote(root):
        yield from extract(paths)
        return
    for remote_paths in batched(paths, _DOWNLOAD_BATCH_SIZE):
        with TemporaryDirectory() as directory:
            local_paths = _download_files(remote_paths, Path(directory))
            yield from extract(local_paths)


def _download_files(remote_paths: Sequence[Path], directory: Path) -> list[Path]:
    """Return a local path for each file. A missing file stays missing, and is reported later."""

    def download_file(index: int) -> Path:
        source = remote_paths[index]
        target = directory / f"{index}-{source.name}"
        with suppress(FileNotFoundError):
            copy_file(source, target)
        return target

    return map_concurrently(download_file, range(len(remote_paths)))


def _validate_audio(result: ExtractionResult) -> ExtractionResult:
    if isinstance(result, ExtractedFeatures):
        if result.is_silent:
            return DecodeFailure(FailureCode.SILENT, "silent")
        if round(result.seconds, 3) < _MIN_SECONDS:
            reason = f"too short: {result.seconds:.2f} s, under {_MIN_SECONDS:g} s"
            return DecodeFailure(FailureCode.OUT_OF_RANGE, reason)
    return result


def _create_stored_track(track: Track, result: ExtractedFeatures) -> StoredTrack:
    return StoredTrack(
        path=track.path,
        genre=track.genre,
        artist=track.artist or result.artist,
        split_name=track.part,
        frame_count=len(result.frames),
        seconds=round(result.seconds, 3),
        audio_hash=result.audio_hash,
        stream_hash=result.stream_hash,
        perceptual_hash=result.perceptual_hash,
        album_artist="" if track.artist else result.album_artist,
        augmented_frame_counts=tuple(map(len, result.augmented_variants)),
        title=result.title,
        album=result.album,
        non_music_intervals=result.non_music_intervals,
    )


def _read_variants(
    location: TrackLocation, open_shard: Callable[[Path], RecordFile], features: FeatureConfig
) -> list[Frames]:
    variants: list[Frames] = []
    offset = location.record_offset
    with report_corruption(location.shard_path.parent):
        shard = open_shard(location.shard_path)
        for record_count in map(count_records, location.track.variant_frame_counts):
            records = shard.read_records(range(offset, offset + record_count))
            variants.append(decode_frames(records, features))
            offset += record_count
    return variants
