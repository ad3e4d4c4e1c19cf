"""Compare training and inference times with PyTorch's fastest variant, on a CPU or a GPU.

python -m scripts.benchmark --torch-python /path/to/a/python/with/torch
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import batched, product
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from mgc_jax.benchmark.timing import GENRE_COUNT, StepTimer
from mgc_jax.config import load_config, serialize_config
from mgc_jax.distributed import platform
from mgc_jax.kernels import KernelBackend
from scripts.interleaved_timing import (
    RETAIN_MEMORY_ENVIRONMENT,
    Timer,
    print_speedup,
    time_interleaved,
)

BASELINE_CONFIGS = "cnn_te", "cnn", "crnn", "pcrnn", "aecnn"
PRECISIONS = "float32", "bfloat16"
VARIANTS = "default layout", "channels-last", "channels-last, compiled"
TASKS = "train", "infer"

type Request = Callable[[Any], Any]  # Sends a message to a PyTorch process, and returns its reply.


class BenchmarkCase(NamedTuple):
    """One config's compiled programs."""

    description: str
    step_timers: list[StepTimer]
    baselines: dict[str, Request]  # By task.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--torch-python", default=sys.executable)
    add("--config", nargs="+", default=BASELINE_CONFIGS, choices=BASELINE_CONFIGS)
    add("--precision", choices=PRECISIONS, help="default: both")
    add("--backends", nargs="+", default=["auto"], choices=["auto", *KernelBackend])
    add("--batch-size", type=int, help="default: the config's value")
    add("--segment-seconds", type=float, help="default: the config's value")
    add("--rounds", type=int, default=5)
    add("--jobs", type=int, default=1, help="configs to compile concurrently, before timing")
    args = parser.parse_args()
    platform.disable_gpu_preallocation()  # PyTorch shares the GPU.
    platform.enable_compilation_cache()
    failed_names = []
    for names in batched(args.config, args.jobs):
        with ExitStack() as stack:
            with ThreadPoolExecutor(args.jobs) as executor:
                futures = [executor.submit(compile_case, args, stack, name) for name in names]
            for name, future in zip(names, futures, strict=True):
                try:
                    print(f"\n{future.result().description}", flush=True)
                    for task in TASKS:
                        compare_timings(task, future.result(), args.rounds)
                except Exception:  # The other configs are still worth timing.
                    traceback.print_exc()
                    failed_names.append(name)
    if failed_names:
        sys.exit(f"The benchmark failed for: {', '.join(failed_names)}.")


def compile_case(args: argparse.Namespace, stack: ExitStack, name: str) -> BenchmarkCase:
    """Compile every program for the config `name`, with a PyTorch process for each task."""
    sizes = {"train.batch_size": args.batch_size, "segment_seconds": args.segment_seconds}
    overrides = {key: value for key, value in sizes.items() if value}
    precisions = [args.precision] if args.precision else PRECISIONS
    configs = [
        load_config(name, overrides | {"train.precision": precision, "train.backend": backend})
        for precision, backend in product(precisions, args.backends)
    ]
    timers = [StepTimer(config, device_count=1) for config in configs]
    setup = {
        "config": serialize_config(configs[0]),
        "segment_shape": timers[0].model.segment_shape,
        "num_classes": GENRE_COUNT,
    }
    baselines = {task: stack.enter_context(start_baseline(args.torch_python)) for task in TASKS}
    with ThreadPoolExecutor(len(TASKS) + len(timers) if args.jobs > 1 else 1) as executor:
        futures = [executor.submit(timer.warm_up) for timer in timers]
        for task, request in baselines.items():
            request(setup)
            variants = [
                variant for precision in precisions for variant in list_variants(task, precision)
            ]
            futures.append(executor.submit(warm_up_baseline, request, task, variants))
        for future in futures:
            future.result()
    description = check_same_model(timers[0], baselines["infer"])
    return BenchmarkCase(f"{name}, {description}", timers, baselines)


@contextmanager
def start_baseline(python: str) -> Iterator[Request]:
    with subprocess.Popen(
        [python, "-m", "scripts.baselines.torch_timer"],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | RETAIN_MEMORY_ENVIRONMENT,
    ) as process:

        def send_request(message: Any) -> Any:
            print(json.dumps(message), file=process.stdin, flush=True)
            assert process.stdout
            if not (reply := process.stdout.readline()):
                raise RuntimeError(f"The PyTorch process exited with status {process.wait()}.")
            return json.loads(reply)

        yield send_request


def warm_up_baseline(request: Request, task: str, variants: list[str]) -> None:
    for variant in variants:
        request([variant, task, 0])


def list_variants(task: str, precision: str) -> list[str]:
    variants = [f"PyTorch {precision}, {variant}" for variant in VARIANTS]
    if task == "infer" and jax.default_backend() == "cpu":
        variants += [f"{name}, small batches" for name in variants if "channels-last" in name]
    return variants


def check_same_model(timer: StepTimer, request: Request) -> str:
    """Raise unless PyTorch has the same model on the same kind of device. Return a description.

    `timer` must have trained, so that no parameter or statistic has its initial value.
    """
    model, variables = timer.model, timer.state.variables
    segments = np.random.default_rng(0).normal(-20, 15, (2, *model.segment_shape))
    cpu = jax.devices("cpu")[0]
    apply = jax.jit(model.with_backend(KernelBackend.REFERENCE).apply)
    logits, _ = apply(jax.device_put(jax.device_get(variables), cpu), segments)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        arrays: dict[str, Any] = variables.params | variables.batch_stats
        np.savez(file.name, segments=segments, logits=logits, **arrays)
        baseline = request(file.name)
    description = (
        f"batch {timer.batch_size} of {model.segment_shape}. JAX {jax.__version__} on "
        f"{platform.describe_devices()}, PyTorch {baseline['version']} on {baseline['device']}.\n"
        f"Parameters: {model.parameter_count:,} and {baseline['parameter_count']:,}. "
        f"Logits from equal weights differ by {baseline['max_logit_difference']:.1e}."
    )
    tolerance = (1e-3 if model.precision == "float32" else 0.1) * max(1, np.abs(logits).max())
    if (
        not baseline["max_logit_difference"] <= tolerance
        or baseline["parameter_count"] != model.parameter_count
        or (jax.default_backend() == "cpu") != (baseline["device"] == "cpu")
    ):
        raise RuntimeError(f"The JAX and PyTorch models are not equivalent: {description}")
    return description


def compare_timings(task: str, case: BenchmarkCase, round_count: int) -> None:
    """Compare in each precision, and then the default one against PyTorch's best in either."""
    timers: dict[str, Timer] = {}
    best_variants: dict[str, str] = {}
    rows = []
    for step_timer in case.step_timers:
        precision, backend = step_timer.model.precision, step_timer.model.backend
        if precision not in best_variants:
            variant, baseline_timer = find_fastest_variant(task, precision, case.baselines[task])
            best_variants[precision], timers[variant] = variant, baseline_timer
        name = f"{backend} backend in {precision}"
        timers[name] = (
            step_timer.time_train_step if task == "train" else step_timer.time_inference_batch
        )
        rows.append((f"{backend}, {precision}", name, best_variants[precision]))
    seconds = time_interleaved(timers, round_count)
    if len(best_variants) > 1:
        best_variant = min(best_variants.values(), key=lambda name: np.median(seconds[name]))
        precision = platform.get_default_precision(jax.devices()[0])
        name = f"{case.step_timers[0].model.backend} backend in {precision}"
        rows.append(("default", name, best_variant))
    for label, name, variant in rows:
        print_speedup(f"{task}, {label}", seconds, name, variant)


def find_fastest_variant(task: str, precision: str, request: Request) -> tuple[str, Timer]:
    """Time each of PyTorch's variants, and return the fastest one's name and timer."""
    duration_seconds = 0.25 if jax.default_backend() != "cpu" else 2.0 if task == "train" else 1.0
    variants = list_variants(task, precision)
    trials = {name: partial(request, [name, task, duration_seconds / 4]) for name in variants}
    min_seconds = {name: min(seconds) for name, seconds in time_interleaved(trials, 2).items()}
    for name, seconds in min_seconds.items():
        print(f"  tried {name}: {f'{1000 * seconds:,.3f} ms' if seconds < math.inf else 'FAILED'}")
    fastest = min(min_seconds, key=min_seconds.__getitem__)
    return fastest, partial(request, [fastest, task, duration_seconds])


if __name__ == "__main__":
    main()
