"""Compare the end-to-end prediction latency of the pretrained model with that of another.

python -m scripts.model_benchmark --model runs/cnn_te --music path/to/gtzan
"""

import argparse
import subprocess
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mgc_jax
from scripts.interleaved_timing import print_speedup, time_interleaved
from scripts.processes import MGC_COMMAND


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--music", required=True, type=Path, help="a directory of MP3s")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    clips, models = sorted(args.music.rglob("[!.]*.mp3")), ("shipped", args.model)
    for label, create_workload, case_clips in (
        ("Python API", create_api_workload, clips[:1]),
        ("mgc predict", create_cli_workload, clips[:1]),
        ("mgc predict", create_cli_workload, clips[:200]),
    ):
        workloads = {model: create_workload(model, case_clips) for model in models}
        for run_workload in workloads.values():
            run_workload()  # Compiles the model.
        timers = {
            model: partial(timeit.timeit, workload, number=1)
            for model, workload in workloads.items()
        }
        seconds = time_interleaved(timers, args.rounds)
        print_speedup(f"{label}, clip count {len(case_clips)}", seconds, *models)


def create_api_workload(model: str, clips: list[Path]) -> Callable[[], object]:
    return partial(mgc_jax.load(model).predict, clips)


def create_cli_workload(model: str, clips: list[Path]) -> Callable[[], object]:
    command = [*MGC_COMMAND, "predict", "--model", model, *map(str, clips)]
    return partial(subprocess.run, command, check=True, capture_output=True)


if __name__ == "__main__":
    main()
