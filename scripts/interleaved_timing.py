"""Timing several implementations in alternation, so that background load affects all equally."""

import statistics
from collections.abc import Callable, Mapping

type Timer = Callable[[], float]  # Runs a workload, and returns its duration in seconds.

# The baselines free large arrays at every step. These variables make glibc retain the pages.
RETAIN_MEMORY_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


def time_interleaved(timers: Mapping[str, Timer], round_count: int) -> dict[str, list[float]]:
    """Call each of `timers` once per round, and return the seconds of each round by name."""
    seconds: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(round_count):
        for name, timer in timers.items():
            seconds[name].append(timer())
    return seconds


def print_speedup(
    label: str, seconds: Mapping[str, list[float]], candidate: str, baseline: str
) -> None:
    """Print the median and range of the per-round speedup of `candidate`, and both median times."""
    rounds = zip(seconds[candidate], seconds[baseline], strict=True)
    speedups = [baseline_time / candidate_time for candidate_time, baseline_time in rounds]
    summary = f"{statistics.median(speedups):.2f}× ({min(speedups):.2f} to {max(speedups):.2f})"
    medians = (
        f"{name} {1000 * statistics.median(seconds[name]):,.3f} ms"
        for name in (candidate, baseline)
    )
    print(f"{label}: {summary}; {' vs. '.join(medians)}", flush=True)
