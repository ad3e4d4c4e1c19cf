"""Train from audio to a report, and compare the epoch times with the `mgc bench` estimate.

python -m scripts.epoch_benchmark --workdir runs/epoch [--data path/to/gtzan] [--config.KEY=VALUE]

Without --data, it synthesizes a corpus that splits as GTZAN does: 443 / 197 / 290 clips of 30 s.
"""

import argparse
import json
import math
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from mgc_jax.data.splits import Split
from mgc_jax.data.synthetic.corpus import write_corpus
from mgc_jax.data.synthetic.synthesizer import STYLES
from mgc_jax.runs.directory import RunDirectory
from mgc_jax.runs.history import read_history_table
from scripts.processes import MGC_COMMAND

GTZAN_SPLIT_FLAGS = (
    "--config.split.validation_fraction=0.212",
    "--config.split.test_fraction=0.312",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--config", default="configs/cnn_te.py")
    parser.add_argument("--data")
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--tracks", type=int, default=930, help="the number to synthesize")
    parser.add_argument("--epochs", type=int, default=40)
    args, overrides = parser.parse_known_args()
    config_args = ["--config", args.config, *overrides]
    with TemporaryDirectory() as directory:
        if not args.data:
            synthesize_corpus(Path(directory), args.tracks)
        data_args = (
            ["--data", args.data] if args.data else ["--data", directory, *GTZAN_SPLIT_FLAGS]
        )
        epoch_args = [f"--config.train.{key}={args.epochs}" for key in ("epochs", "patience")]
        start_time = time.perf_counter()
        print(
            run_mgc("train", *config_args, *data_args, *epoch_args, "--workdir", str(args.workdir))
        )
        print(f"From audio to the report: {time.perf_counter() - start_time:.1f} s", flush=True)

    run = RunDirectory(args.workdir)
    epoch_seconds = [float(row["seconds"]) for row in read_history_table(run)]
    mean, median = statistics.fmean(epoch_seconds), statistics.median(epoch_seconds)
    print(
        f"Each of {len(epoch_seconds)} epochs: mean {mean:.4f} s, median {median:.4f} s", flush=True
    )
    rates = json.loads(run_mgc("bench", *config_args, "--json"))
    segments = Split.read(run.split_file).segments
    expected_seconds = (
        len(segments["train"]) / rates["train_segments_per_s"]
        + len(segments["validation"]) / rates["infer_segments_per_s"]
    )
    print(json.dumps(rates))
    print(
        f"For {len(segments['train'])} training and {len(segments['validation'])} validation "
        f"segments, bench predicts {expected_seconds:.4f} s. "
        f"The mean epoch differs by {mean / expected_seconds - 1:+.0%}."
    )


def run_mgc(*args: str) -> str:
    """Run `mgc` with `args` in a subprocess, and return its standard output."""
    command = [*MGC_COMMAND, *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def synthesize_corpus(directory: Path, track_count: int) -> None:
    """Write a clip of every style for each seed, in parallel."""
    with ProcessPoolExecutor() as executor:
        futures = [
            executor.submit(
                write_corpus, directory, artist_count=1, tracks_per_artist=1, seconds=30, seed=seed
            )
            for seed in range(math.ceil(track_count / len(STYLES)))
        ]
        for future in futures:
            future.result()


if __name__ == "__main__":
    main()
