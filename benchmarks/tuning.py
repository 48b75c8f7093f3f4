"""Finds the cheapest settings that reach a recall, without trying them all."""

import bisect
from collections.abc import Callable

from benchmarks.engines import Setting, Sweep

_LONGEST_STEP = 16


class Tuner:
    """Bisects sweeps on the recall that `measure` gives, and measures no setting twice."""

    def __init__(self, measure: Callable[[Setting], float]) -> None:
        self._measure = measure
        self._known: dict[str, float] = {}

    def recall(self, setting: Setting) -> float:
        key = repr(setting)
        if key not in self._known:
            self._known[key] = self._measure(setting)
        return self._known[key]

    def finalists(self, sweeps: list[Sweep], target: float) -> list[Setting]:
        """The lowest setting of each sweep that reaches the target and may be the fastest.

        A later sweep of a knob is less accurate, so it starts where the last one ended. It is
        dropped, with those after it, if it needs over twice the effort of the first.
        """
        finalists = []
        for knob in dict.fromkeys(sweep.knob for sweep in sweeps):
            start, end = 0, None
            for sweep in (sweep for sweep in sweeps if sweep.knob == knob):
                index = self.lowest(sweep, target, start, end)
                if index is None:
                    break
                finalists.append(sweep.setting(index))
                start = index
                end = end or bisect.bisect(sweep.values, 2 * sweep.values[index] + 1)
        return finalists

    def lowest(
        self, sweep: Sweep, target: float, start: int = 0, end: int | None = None
    ) -> int | None:
        """The first index from `start` and before `end` at which the sweep reaches the target."""
        last = (end or len(sweep.values)) - 1
        low, high, step, previous = start, start, 1, -1.0
        while (recall := self.recall(sweep.setting(high))) < target:
            levelled = step == _LONGEST_STEP and recall - previous < (target - recall) / 20
            if high == last or levelled:
                return None
            step, previous = min(2 * step, _LONGEST_STEP), recall
            low, high = high + 1, min(high + step, last)
        return bisect.bisect_left(
            range(high), True, low, key=lambda index: self.recall(sweep.setting(index)) >= target
        )

    def cost_at(
        self, sweep: Sweep, target: float, cost: Callable[[Setting], float | None]
    ) -> float | None:
        """The cost at exactly the target, interpolated between the two settings around it."""
        index = self.lowest(sweep, target)
        if index is None:
            return None
        below, above = sweep.setting(max(index - 1, 0)), sweep.setting(index)
        low, high = cost(below), cost(above)
        if index == 0 or low is None or high is None:
            return high
        share = (target - self.recall(below)) / (self.recall(above) - self.recall(below))
        return low + share * (high - low)
