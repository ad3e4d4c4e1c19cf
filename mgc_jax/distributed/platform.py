"""Device discovery, and the compiler options, precision and batching that suit each platform."""

import math
import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache, hardware_utils
from jax._src.compilation_cache_interface import CacheInterface
from jax.sharding import Mesh

from mgc_jax.storage.cache import get_cache_directory, read_cache_file, write_cache_file

DEVICE_DIRECTORY = Path("/dev")
# For inference on one CPU device: several batches of this size at once stay in its caches, and a
# core that has a batch to itself never waits for another.
CPU_INFERENCE_BATCH_SIZE = 16
_CPU_THREAD_COUNT = min(os.cpu_count() or 1, 16)  # Each takes memory; XLA uses any further cores.
_cpu_executor = ThreadPoolExecutor(_CPU_THREAD_COUNT)  # It starts its threads on first use.
_CPU_PREDICTION_BATCH_SIZE = 10  # The segments of a 30 s clip.
_CPU_PREDICTION_BATCHES_PER_CALL = 8
# Per accelerator: 512 segments of 128 × 128, or as many values in segments of another shape.
_ACCELERATOR_PREDICTION_VALUES = 2**23
_MAX_ACCELERATOR_PREDICTION_BATCH_SIZE = 512

# The training segments in one fixed-length dispatch, per device. A CPU takes single steps: within a
# loop, XLA computes the gradients of its convolutions over ten times more slowly.
MAX_STATIC_DISPATCH_SEGMENTS = {"cpu": 1, "gpu": 8192, "tpu": 8192}
MAX_CPU_RESIDENT_BYTES = 2**30  # Streaming costs a CPU little.

_MIN_BFLOAT16_COMPUTE_CAPABILITY = 8  # Ampere.

_COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {"xla_cpu_prefer_vector_width": 512},  # The default is 256 bits.
    "gpu": {
        # XLA's defaults and convolutions, so that a step is one CUDA graph.
        "xla_gpu_enable_command_buffer": (
            "CONDITIONAL,CONVOLUTION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,FUSION"
        ),
        # The kernels merge products themselves, where that is worth copying the results apart.
        "xla_gpu_dot_merger_threshold_mb": 0,
    },
}


def get_platform(mesh: Mesh) -> str:
    """Return `cpu`, `gpu` or `tpu`."""
    return mesh.devices.flat[0].platform


def is_single_cpu(mesh: Mesh) -> bool:
    return mesh.size == 1 and get_platform(mesh) == "cpu"


def get_compiler_options(mesh: Mesh) -> dict[str, Any]:
    """Return the XLA options for the platform of `mesh`, but for any that `XLA_FLAGS` sets."""
    defaults, flags = _COMPILER_OPTIONS.get(get_platform(mesh), {}), os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in defaults.items() if f"--{name}=" not in flags}


def map_in_threads[T, R](function: Callable[[T], R], batches: Iterable[T]) -> list[R]:
    """Run `function` on several of `batches` at once, for a single CPU device.

    Its program must be compiled already, or every thread would compile it.
    """
    results: list[R] = []
    for group in batched(batches, 32 * _CPU_THREAD_COUNT):  # Bounds the batches in memory.
        results += _cpu_executor.map(lambda batch: jax.block_until_ready(function(batch)), group)
    return results


def get_default_precision(device: Any) -> str:
    """Return `bfloat16` for a TPU or a GPU that multiplies it in hardware, and else `float32`."""
    major_version = str(getattr(device, "compute_capability", "")).partition(".")[0]
    is_old_gpu = major_version.isdigit() and int(major_version) < _MIN_BFLOAT16_COMPUTE_CAPABILITY
    return "float32" if device.platform == "cpu" or is_old_gpu else "bfloat16"


def get_prediction_batch_size(platform: str, segment_shape: tuple[int, int]) -> int:
    """Return the segments per device in a batch of predictions: enough to occupy the device."""
    if platform == "cpu":
        return _CPU_PREDICTION_BATCH_SIZE
    batch_size = _ACCELERATOR_PREDICTION_VALUES // math.prod(segment_shape)
    return min(max(1, batch_size), _MAX_ACCELERATOR_PREDICTION_BATCH_SIZE)


def get_prediction_batches_per_call(platform: str) -> int:
    """Return how many batches to collect before predicting. A CPU runs several concurrently."""
    return _CPU_PREDICTION_BATCHES_PER_CALL if platform == "cpu" else 1


def get_max_resident_bytes() -> float:
    """Return the size of the largest training set to keep in each device's memory."""
    device_bytes = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    if jax.default_backend() == "cpu" or not device_bytes:
        return MAX_CPU_RESIDENT_BYTES / jax.local_device_count()
    host_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(device_bytes, host_bytes) / 4


def describe_devices() -> str:
    processes = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}{processes}"


def count_visible_gpus() -> int:
    """Count the NVIDIA GPUs that this process may use, whether or not JAX can use them."""
    count = len(list(DEVICE_DIRECTORY.glob("nvidia[0-9]*")))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return count if visible is None else min(count, len(re.findall(r"(?:^|,)\w", visible)))


def has_tpu() -> bool:
    return hardware_utils.num_available_tpu_chips_and_device_id()[0] > 0


class _ProgramCache(CacheInterface):
    """Compiled programs with checksums. JAX's own file cache never replaces a corrupt entry."""

    def __init__(self, directory: str):
        self._path = Path(directory)

    def get(self, key: str) -> bytes | None:
        return read_cache_file(self._path / f"{key}.gz")

    def put(self, key: str, value: bytes) -> None:
        write_cache_file(self._path / f"{key}.gz", value)


def enable_compilation_cache() -> None:
    """Keep compiled programs between runs, unless the caller has configured JAX's cache.

    Several GPU hosts use no cache. They autotune a program together, and only the first stores it:
    if that one skipped compiling, the others would wait for it forever.
    """
    if jax.process_count() > 1 and jax.default_backend() == "gpu":
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()
    elif jax.config.values["jax_compilation_cache_dir"] is None:
        directory = str(get_cache_directory() / "compiled")
        get_file_cache = compilation_cache.get_file_cache
        compilation_cache.get_file_cache = lambda path: (
            (_ProgramCache(path), path) if path == directory else get_file_cache(path)
        )
        jax.config.update("jax_compilation_cache_dir", directory)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def disable_gpu_preallocation() -> None:
    """Allocate GPU memory on demand, instead of 75% of it when JAX first uses a device.

    This has no effect after that first use, or if the environment already decides it.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
