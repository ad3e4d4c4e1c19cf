import re
from itertools import count

from scripts.interleaved_timing import print_speedup, time_interleaved


def test_time_interleaved_alternates_timers():
    get_call_index = count().__next__
    timers = {"candidate": get_call_index, "baseline": get_call_index}
    assert time_interleaved(timers, 3) == {"candidate": [0, 2, 4], "baseline": [1, 3, 5]}


def test_print_speedup_summarizes_per_round_ratios(capsys):
    seconds = {"candidate": [1.0, 2.0, 4.0], "baseline": [3.0, 10.0, 8.0]}
    print_speedup("step", seconds, "candidate", "baseline")
    median, low, high = map(float, re.findall(r"\d+\.\d+", capsys.readouterr().out)[:3])
    assert (median, low, high) == (3, 2, 5)  # The ratio of the medians would be 4.
