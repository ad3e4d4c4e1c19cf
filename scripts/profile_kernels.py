"""Profile a config's training step and inference, and print the time in each kernel.

python -m scripts.profile_kernels --config cnn_te --output profile
"""

import argparse
from collections import Counter
from pathlib import Path

import jax

from mgc_jax.benchmark.runner import record_trace
from mgc_jax.benchmark.timing import StepTimer
from mgc_jax.config import load_config
from mgc_jax.distributed.platform import enable_compilation_cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="cnn_te")
    parser.add_argument("--batch-size", type=int, help="default: the config's value")
    parser.add_argument("--output", type=Path, required=True, help="a directory for the trace")
    parser.add_argument("--top", type=int, default=40, help="the number of kernels to list")
    args = parser.parse_args()
    enable_compilation_cache()
    overrides = {"train.batch_size": args.batch_size} if args.batch_size else {}
    timer = StepTimer(load_config(args.config, overrides), device_count=1)
    timer.warm_up()
    record_trace(timer, args.output)
    print_kernel_times(max(args.output.rglob("*.xplane.pb")), args.top)


def print_kernel_times(trace_file: Path, top_count: int) -> None:
    """For each program in the trace, list the kernels that take the most time."""
    planes = list(jax.profiler.ProfileData.from_file(str(trace_file)).planes)
    device_planes = [plane for plane in planes if plane.name.startswith("/device:")]
    nanoseconds: dict[str, Counter[str]] = {}
    call_counts: Counter[tuple[str, str]] = Counter()
    for line in (line for plane in device_planes or planes for line in plane.lines):
        for event in line.events:
            stats = dict(event.stats)
            if "hlo_op" in stats and not stats["hlo_op"].startswith("while"):
                program, kernel = stats["hlo_module"], f"{stats['hlo_op']}: {event.name[:70]}"
                nanoseconds.setdefault(program, Counter())[kernel] += int(event.duration_ns)
                call_counts[program, kernel] += 1
    if not nanoseconds:
        raise RuntimeError(f"{trace_file} has no event of an XLA operation.")
    for program, times in nanoseconds.items():
        print(f"\n{program}: {len(times)} kernels\n   time    µs/call  kernel")
        for kernel, total in times.most_common(top_count):
            microseconds = total / call_counts[program, kernel] / 1e3
            print(f"{total / times.total():7.1%} {microseconds:10.1f}  {kernel}")


if __name__ == "__main__":
    main()
