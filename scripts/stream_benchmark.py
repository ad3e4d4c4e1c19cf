"""Time the work that large corpora need: splitting, the data loader, and streamed training.

    python -m scripts.stream_benchmark --music path/to/gtzan

Each dataset repeats the prepared tracks of --music.
"""

import argparse
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil

import mgc_jax
from mgc_jax.config import get_segment_shape, load_config
from mgc_jax.data import shards
from mgc_jax.data.dataset import Dataset
from mgc_jax.data.input_pipeline import prefetch_segments
from mgc_jax.data.preparation.shard_tasks import TRACKS_PER_SHARD
from mgc_jax.data.preparation.subsampling import subsample_tracks
from mgc_jax.data.protocols import create_split, create_splits
from mgc_jax.data.records import StoredTrack, Track
from mgc_jax.data.sampling import create_examples
from mgc_jax.data.shard_reader import ShardReader
from mgc_jax.runs.history import History
from mgc_jax.training.checkpointing import Checkpoint, EpochProgress
from mgc_jax.training.gradient_fitter import create_trainer
from mgc_jax.training.train_state import create_model, create_train_state
from scripts.interleaved_timing import Timer, print_speedup, time_interleaved
from scripts.processes import MGC_COMMAND, measure_command

CONFIG_NAME = "cnn_te"
STEPS_PER_ROUND = 64
LOADER_BATCH_SIZE, LOADER_BLOCK_STEPS = 64, 16
TINY_RUN_FLAGS = (
    "--config=cnn",
    "--config.model.channels=[2,2]",
    "--config.train.epochs=1",
    "--config.train.feed=streamed",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--music", required=True)
    parser.add_argument("--tracks", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--table", type=int, default=2_000_000, help="tracks to split and sample")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    source = mgc_jax.prepare(CONFIG_NAME, args.music)
    time_table_operations(source, args.table)
    with TemporaryDirectory() as directory:
        for track_count in args.tracks:
            dataset = write_repeated_dataset(source, track_count, Path(directory, f"{track_count}"))
            flags = "--data", str(dataset.path), "--workdir", f"{directory}/run-{track_count}"
            usage = measure_command([*MGC_COMMAND, "train", *TINY_RUN_FLAGS, *flags])
            print(f"{track_count:,} tracks, a complete streamed run: {usage}", flush=True)
        time_loader(dataset)
        timers = {
            "streamed": create_step_timer(dataset, streamed=True),
            "resident": create_step_timer(dataset, streamed=False),
        }
        print_speedup("training step", time_interleaved(timers, args.rounds), *timers)


def generate_tracks(source: Dataset, track_count: int) -> list[StoredTrack]:
    """Repeat the records of `source` with unique hashes, and about ten tracks per artist."""
    rng = np.random.default_rng(0)
    hashes = map("{:016x}".format, rng.integers(2**64, size=track_count, dtype=np.uint64).tolist())
    artist_ids = rng.integers(track_count // 100 + 1, size=track_count).tolist()  # Within a genre.
    return [
        msgspec.structs.replace(
            track,
            path=f"{track_hash}.mp3",
            artist=f"{track.genre} {artist_id}",
            split_name="",
            audio_hash=track_hash,
            stream_hash=track_hash,
            perceptual_hash=track_hash,
        )
        for track, track_hash, artist_id in zip(cycle(source.tracks), hashes, artist_ids)
    ]


def write_repeated_dataset(source: Dataset, track_count: int, directory: Path) -> Dataset:
    """Write a dataset of `track_count` tracks that repeat the frames of `source`."""
    dataset = replace(source, path=directory, tracks=generate_tracks(source, track_count))
    features = dataset.features
    track_frames = ShardReader(source).iter_tracks(cycle(range(len(source.tracks))))
    tracks = (
        (track.genre, [frames]) for track, frames in zip(dataset.tracks, track_frames, strict=False)
    )
    start_indices = range(0, track_count, TRACKS_PER_SHARD)
    directory.mkdir()
    for shard_index, start_index in enumerate(start_indices):
        path = directory / shards.format_shard_name(features, shard_index, len(start_indices))
        shards.write_shard(path, islice(tracks, TRACKS_PER_SHARD), start_index, features)
    record_counts = np.add.reduceat(
        shards.count_records(dataset.frame_counts), start_indices
    ).tolist()
    total_bytes = sum(path.stat().st_size for path in directory.iterdir())
    shards.write_tfds_metadata(directory, features, record_counts, total_bytes)
    dataset.write_tables()
    return dataset


def time_table_operations(source: Dataset, track_count: int) -> None:
    """Time splitting and subsampling a table of `track_count` tracks, which read no frames."""
    dataset = replace(source, tracks=generate_tracks(source, track_count))
    segment_frames, _ = get_segment_shape(load_config(CONFIG_NAME))
    for protocol in "artist", "track":
        start_time = time.perf_counter()
        create_split(dataset, segment_frames, protocol=protocol)
        seconds = time.perf_counter() - start_time
        print(f"{track_count:,} tracks, split by {protocol}: {seconds:.1f} s", flush=True)
    tracks = [Track(track.path, track.genre) for track in dataset.tracks]
    start_time = time.perf_counter()
    subsample_tracks(tracks, track_count // 10)
    print(f"{track_count:,} tracks, sampled: {time.perf_counter() - start_time:.1f} s", flush=True)


def time_loader(dataset: Dataset) -> None:
    """Time reading one epoch's segments from the shards, with no model."""
    segment_frames, _ = get_segment_shape(load_config(CONFIG_NAME))
    reader, split = ShardReader(dataset), create_split(dataset, segment_frames)
    examples, _ = create_examples(dataset, split, segment_frames, [], reader.record_offsets)
    shape = len(examples.labels) // LOADER_BATCH_SIZE, LOADER_BATCH_SIZE
    windows = examples.sample_epoch(shape, seed=0, epoch=1).windows
    next(prefetch_segments(reader, windows, segment_frames, block_steps=1))  # Imports Grain.
    start_time, start_cpu_seconds = time.perf_counter(), sum(psutil.Process().cpu_times())
    blocks = prefetch_segments(reader, windows, segment_frames, LOADER_BLOCK_STEPS)
    segment_count = sum(block.shape[0] * block.shape[1] for block in blocks)
    rate = segment_count / (time.perf_counter() - start_time)
    cpu_rate = segment_count / (sum(psutil.Process().cpu_times()) - start_cpu_seconds)
    print(f"loader: {rate:,.0f} segments per second, {cpu_rate:,.0f} per core-second", flush=True)


def create_step_timer(dataset: Dataset, *, streamed: bool) -> Timer:
    """Return a timer of the trainer's mean step, over the last `STEPS_PER_ROUND` of an epoch."""
    config = load_config(CONFIG_NAME)
    [split] = create_splits(config, dataset)
    model = create_model(config, len(split.genres))
    trainer = create_trainer(model, config, dataset, split, streamed=streamed)
    epoch_steps = trainer.epoch_steps
    step_count = min(STEPS_PER_ROUND, epoch_steps)
    start_progress = EpochProgress(steps=epoch_steps - step_count)
    start = Checkpoint(create_train_state(model, config), History([]), start_progress)
    start = trainer.prepare_start(start)

    def time_step() -> float:
        updates = (checkpoint.progress for checkpoint in trainer.iter_checkpoints(start))
        final_progress = next(progress for progress in updates if progress.steps == epoch_steps)
        return final_progress.seconds / step_count

    time_step()  # Lets the dispatcher size its dispatches.
    return time_step


if __name__ == "__main__":
    main()
