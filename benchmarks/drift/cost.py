"""What a query costs at a recall of exactly 0.95."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

from benchmarks.arrays import Floats, Ints
from benchmarks.drift.arrivals import Queries
from benchmarks.engines import Search

RECALL = 0.95
_TIMED_QUERIES = 150
_REPEATS = 2
_MAX_PROBES = 4096


class Index(ABC):
    query_limit: int | None = None
    probes = 8  # Where the search for enough probes starts; it moves to the last answer.

    @abstractmethod
    def scan(self, queries: Floats, probes: int) -> tuple[Ints, float]:
        """The ids found, and the mean of the rows scanned."""

    @abstractmethod
    def searcher(self, probes: int) -> Search:
        """On one thread, where the engine allows."""


@dataclass(frozen=True)
class Cost:
    rows_scanned: float
    rate: float  # Queries a second of CPU time, one query a call.


def _blend(index: Index, queries: Queries) -> list[tuple[int, float, float]]:
    """Probe counts close to the target, with their weights in reaching it and rows scanned."""
    recalls, scanned = {0: 0.0}, {0: 0.0}
    low, high, probes = 0, None, index.probes
    while True:
        ids, scanned[probes] = index.scan(queries.vectors[: index.query_limit], probes)
        recalls[probes] = queries.judge.recall(ids)
        low, high = (probes, high) if recalls[probes] < RECALL else (low, probes)
        if high is not None and high <= max(low + 1, 1.2 * low):
            break
        if low == _MAX_PROBES:
            return [(low, math.nan, math.nan)]
        # Misses fall about as the 1.5th power of the probes. Aim just past the target.
        guess = probes * (max(1 - recalls[probes], 0.005) / (1 - RECALL)) ** (1 / 1.5)
        guess = math.ceil(1.04 * guess) if probes == low else math.floor(guess / 1.04)
        probes = min(max(guess, low + 1), _MAX_PROBES if high is None else high - 1)
    index.probes = high
    if low == 0:
        return [(high, 1.0, scanned[high])]
    share = (RECALL - recalls[low]) / (recalls[high] - recalls[low])
    return [(low, 1 - share, scanned[low]), (high, share, scanned[high])]


def _seconds_each(search: Search, queries: Floats) -> float:
    start = time.process_time()
    for number in range(len(queries)):
        search(queries[number : number + 1])
    return (time.process_time() - start) / len(queries)


def measure(indexes: list[Index], queries: Queries) -> list[Cost]:
    """The indexes take turns at being timed, and the best of each one's passes counts."""
    blends = [_blend(index, queries) for index in indexes]
    best: dict[tuple[int, int], float] = {}
    for _ in range(_REPEATS):
        for number, (index, blend) in enumerate(zip(indexes, blends, strict=True)):
            timed = queries.vectors[: index.query_limit][:_TIMED_QUERIES]
            for probes, _, _ in blend:
                seconds = _seconds_each(index.searcher(probes), timed)
                best[number, probes] = min(seconds, best.get((number, probes), math.inf))
    return [
        Cost(
            sum(weight * rows for _, weight, rows in blend),
            1 / sum(weight * best[number, probes] for probes, weight, _ in blend),
        )
        for number, blend in enumerate(blends)
    ]
