"""Compare `prepare`, descriptor extraction and `predict` with librosa and PyTorch baselines.

    python -m scripts.audio_benchmark --music path/to/gtzan --model RUN --torch-python PYTHON

--music must hold clips of about 30 s, and --model must be a CNN-TE with the default `features`.
Commands are timed as complete processes, after one warm-up run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import librosa
import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import mgc_jax
from mgc_jax.audio.discovery import expand_paths
from mgc_jax.features.config import FeatureConfig
from mgc_jax.features.frontend import DESCRIPTORS
from mgc_jax.storage.serialization import encode_json
from scripts.interleaved_timing import (
    RETAIN_MEMORY_ENVIRONMENT,
    Timer,
    print_speedup,
    time_interleaved,
)
from scripts.processes import MGC_COMMAND

WORKLOADS = "prepare", "descriptors", "predict"
TRANSCODED_CLIP_COUNT = 20  # A corpus consists of hard links to these.
DESCRIPTOR_CLIP_COUNT = 10
WARM_UP_FILE_COUNT = 2
BASELINE_PACKAGE = "scripts.baselines"

type Timers = dict[str, Timer]  # With the keys `mgc_jax` and `baseline`.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--music", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--torch-python", default=sys.executable, help="it needs librosa too")
    parser.add_argument("--only", nargs="+", default=WORKLOADS, choices=WORKLOADS)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    clips = [Path(path).resolve() for path in expand_paths([args.music])]
    with TemporaryDirectory() as directory:
        os.environ["MGC_CACHE_DIR"] = f"{directory}/cache"
        if "prepare" in args.only:
            benchmark_prepare(args, clips, Path(directory))
        if "descriptors" in args.only:
            benchmark_descriptors(args, clips)
        if "predict" in args.only:
            benchmark_predict(args, clips, Path(directory))


def benchmark_prepare(args: argparse.Namespace, clips: list[Path], directory: Path) -> None:
    for suffix in "wav", "mp3":
        sources = transcode_clips(clips, directory, suffix)
        corpus = link_corpus(sources, directory / f"warm-up-{suffix}", WARM_UP_FILE_COUNT)
        time_interleaved(create_prepare_timers(corpus, directory), round_count=1)
        corpus = link_corpus(sources, directory / suffix, args.files)
        timers = create_prepare_timers(corpus, directory)
        compare_timings(f"prepare, {args.files:,} {suffix} files", timers, args.rounds)


def benchmark_descriptors(args: argparse.Namespace, clips: list[Path]) -> None:
    """Compare the seconds per clip, starting from samples in memory."""
    waveforms = [librosa.load(clip)[0] for clip in sample_evenly(clips, DESCRIPTOR_CLIP_COUNT)]
    features = FeatureConfig(kind=DESCRIPTORS)
    librosa_functions: list[Callable[..., np.ndarray]] = [
        librosa.feature.spectral_centroid,
        librosa.feature.spectral_bandwidth,
        librosa.feature.mfcc,
        librosa.feature.spectral_rolloff,
        librosa.feature.chroma_stft,
        librosa.feature.zero_crossing_rate,
    ]

    def extract_with_frontend(samples: np.ndarray) -> list[np.ndarray]:
        return list(features.frontend.extract([samples], features))

    def extract_with_librosa(samples: np.ndarray) -> list[np.ndarray]:
        return [function(y=samples) for function in librosa_functions]

    def time_extraction(extract: Callable[[np.ndarray], object]) -> float:
        return timeit.timeit(lambda: list(map(extract, waveforms)), number=1) / len(waveforms)

    timers: Timers = {}
    with threadpool_limits(1):
        for name, extract in ("mgc_jax", extract_with_frontend), ("baseline", extract_with_librosa):
            extract(waveforms[0])  # Warm-up.
            timers[name] = partial(time_extraction, extract)
        compare_timings("descriptors, one core", timers, args.rounds)


def benchmark_predict(args: argparse.Namespace, clips: list[Path], directory: Path) -> None:
    model_file, npz_file = mgc_jax.load(args.model).model_file, directory / "model.npz"
    arrays: dict[str, Any] = model_file.variables.params | model_file.variables.batch_stats
    np.savez(npz_file, metadata=encode_json(model_file.metadata), **arrays)
    output_file, baseline_output_file = directory / "mgc_jax.jsonl", directory / "baseline.txt"

    def create_timers(paths: list[Path]) -> Timers:
        command = [*MGC_COMMAND, "predict", *paths, "--model", args.model, "--format", "jsonl"]
        module = f"{BASELINE_PACKAGE}.librosa_predict"
        baseline_command = [args.torch_python, "-m", module, npz_file, *paths]
        return {
            "mgc_jax": partial(time_command, command, output_file),
            "baseline": partial(
                time_command, baseline_command, baseline_output_file, **RETAIN_MEMORY_ENVIRONMENT
            ),
        }

    time_interleaved(create_timers(clips[:1]), round_count=1)  # Warm-up.
    compare_timings("predict, one file", create_timers(clips[:1]), args.rounds)
    compare_timings(f"predict, {len(clips):,} files", create_timers(clips), args.rounds)
    genres = [json.loads(line)["genre"] for line in output_file.read_text().splitlines()]
    pairs = zip(genres, baseline_output_file.read_text().splitlines(), strict=True)
    match_count = sum(genre == baseline_genre for genre, baseline_genre in pairs)
    print(f"The predicted genres match for {match_count:,} of {len(genres):,} files.")


def compare_timings(label: str, timers: Timers, round_count: int) -> None:
    print_speedup(label, time_interleaved(timers, round_count), "mgc_jax", "baseline")


def time_command(command: list[Any], output_file: Path, **environment: str) -> float:
    """Return the seconds that `command` takes. If it fails, exit with its standard error."""
    start_time = time.perf_counter()
    with output_file.open("w") as file:
        result = subprocess.run(
            command, stdout=file, stderr=subprocess.PIPE, text=True, env=os.environ | environment
        )
    if result.returncode:
        sys.exit(result.stderr)
    return time.perf_counter() - start_time


def create_prepare_timers(corpus: Path, directory: Path) -> Timers:
    def time_uncached(command: list[Any], output_directory: Path, **environment: str) -> float:
        shutil.rmtree(output_directory, ignore_errors=True)
        return time_command(command, directory / "prepare.log", **environment)

    command = [*MGC_COMMAND, "prepare", "--config", "cnn_te", "--data", corpus]
    module, baseline_directory = f"{BASELINE_PACKAGE}.librosa_prepare", directory / "log-mels"
    baseline_command = [sys.executable, "-m", module, corpus, baseline_directory]
    return {
        "mgc_jax": partial(time_uncached, command, directory / "cache/datasets"),
        "baseline": partial(
            time_uncached, baseline_command, baseline_directory, **RETAIN_MEMORY_ENVIRONMENT
        ),
    }


def sample_evenly(clips: list[Path], count: int) -> list[Path]:
    return clips[:: len(clips) // count or 1]


def transcode_clips(clips: list[Path], directory: Path, suffix: str) -> list[Path]:
    """Write a sample of `clips` as GTZAN's WAV (22,050 Hz, mono), or as 44,100 Hz stereo MP3."""
    paths = []
    for index, clip in enumerate(sample_evenly(clips, TRANSCODED_CLIP_COUNT)):
        samples, sample_rate = librosa.load(clip, sr=22_050 if suffix == "wav" else 44_100)
        if suffix != "wav":
            samples = np.stack([samples, np.roll(samples, 300)], axis=1)
        paths.append(directory / f"source-{index}.{suffix}")
        soundfile.write(paths[-1], samples, int(sample_rate))
    return paths


def link_corpus(sources: list[Path], corpus: Path, file_count: int) -> Path:
    """Create `file_count` hard links to `sources`, in two genre directories of `corpus`."""
    for index, source in enumerate(islice(cycle(sources), file_count)):
        (genre_directory := corpus / f"genre{index % 2}").mkdir(parents=True, exist_ok=True)
        (genre_directory / f"{index}{source.suffix}").hardlink_to(source)
    return corpus


if __name__ == "__main__":
    main()
