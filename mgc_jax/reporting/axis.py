"""A chart's axis: round ticks that span some values, and the coordinate of a value."""

import math
from collections.abc import Sequence

from matplotlib.ticker import MaxNLocator


class Axis:
    """An axis that covers `values`, and runs from the SVG coordinate `start` to `end`."""

    def __init__(
        self,
        values: Sequence[float],
        start: float,
        end: float,
        *,
        integer: bool = False,
        log: bool = False,
    ):
        self._start, self._end = start, end
        self._scale = math.log10 if log else float
        low, high = self._scale(min(values)), self._scale(max(values))
        if low == high:
            margin = 1 if integer or log else 0.01
            low, high = low - margin, high + margin
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=integer or log)
        ticks = locator.tick_values(*((math.floor(low), math.ceil(high)) if log else (low, high)))
        self._low, self._high = ticks[0], ticks[-1]
        self.ticks = [float(10**tick if log else round(tick, 12)) for tick in ticks]

    def __call__(self, value: float) -> float:
        """Return the SVG coordinate of `value`."""
        fraction = (self._scale(value) - self._low) / (self._high - self._low)
        return round(float(self._start + fraction * (self._end - self._start)), 1)
