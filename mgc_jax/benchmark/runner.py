"""`mgc bench`: a config's speed and costs on this machine, in one case or several."""

import resource
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from mgc_jax.benchmark.flops import count_flops
from mgc_jax.benchmark.timing import StepTimer, measure_latency_ms, measure_matmul_rate
from mgc_jax.config import load_config
from mgc_jax.distributed.sharding import create_mesh

_ROUND_COUNT = 3
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def run_benchmark(
    config: ConfigDict,
    *,
    batch_sizes: Sequence[int] = (),
    precisions: Sequence[str] = (),
    backends: Sequence[str] = (),
    device_counts: Sequence[int] = (),
    trace_directory: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield the results of every combination. An empty sequence means the value in training."""
    keys = "train.backend", "train.precision", "train.batch_size"
    cases = [
        (load_config(config, dict(zip(keys, values, strict=True))), device_count)
        for device_count, *values in product(
            device_counts or [jax.device_count()],
            backends or [config.train.backend],
            precisions or [config.train.precision],
            batch_sizes or [config.train.batch_size],
        )
    ]
    for case, device_count in cases:  # Reject any invalid case before timing the first.
        create_mesh(case.train.batch_size, device_count)
    if trace_directory:
        trace_directory.mkdir(parents=True, exist_ok=True)
    for case, device_count in cases:
        timer = StepTimer(case, device_count)
        yield _measure_case(timer)
        if trace_directory:
            name = f"{timer.model.precision}-batch-{timer.batch_size}-devices-{device_count}"
            suffix = f"-{timer.model.backend}" if backends else ""
            record_trace(timer, trace_directory / f"{name}{suffix}")


def _measure_case(timer: StepTimer) -> dict[str, Any]:
    model, start_time = timer.model, time.perf_counter()
    step_bytes = timer.compile_step()
    compile_seconds = time.perf_counter() - start_time
    timer.warm_up()
    train_rate, infer_rate = (
        timer.batch_size / statistics.median(time_batch() for _ in range(_ROUND_COUNT))
        for time_batch in (timer.time_train_step, timer.time_inference_batch)
    )
    process_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT_BYTES
    train_flops, infer_flops = count_flops(model, timer.batch_size)
    matmul_rate = measure_matmul_rate(model.precision, timer.mesh)
    return {
        "device": jax.devices()[0].device_kind,
        "device_count": timer.mesh.size,
        "backend": str(model.backend),
        "precision": model.precision,
        "batch_size": timer.batch_size,
        "parameters": model.parameter_count,
        "train_segments_per_s": round(train_rate, 1),
        "infer_segments_per_s": round(infer_rate, 1),
        "infer_latency_ms": measure_latency_ms(model, timer.state.variables),
        "compile_seconds": round(compile_seconds, 2),
        "peak_memory_mb": round(step_bytes / 1e6, 1),
        "process_memory_mb": round(process_bytes / 1e6),
        "train_flops_per_segment": train_flops,
        "infer_flops_per_segment": infer_flops,
        "matrix_gflops_per_s": round(matmul_rate / 1e9),
        "train_matrix_share": round(train_rate * train_flops / matmul_rate, 4),
        "infer_matrix_share": round(infer_rate * infer_flops / matmul_rate, 4),
    }


def record_trace(timer: StepTimer, directory: Path) -> None:
    """Profile both programs, separately from the timings, which profiling would slow."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(directory, profiler_options=options):
        timer.time_inference_batch()
        timer.time_train_step()
