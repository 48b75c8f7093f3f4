"""What a query costs at a recall of exactly 0.95."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from benchmarks.arrays import Floats, Ints
from benchmarks.drift.arrivals import QUERY_KINDS, Queries
from benchmarks.engines import Search

RECALL = 0.95
_TIMED_QUERIES = 500
_QUERIES_A_TURN = 25
_REPEATS = 3
_MAX_PROBES = 4096


class Index(ABC):
    query_limit: int | None = None

    def __init__(self) -> None:
        # By kind of query: where the search for enough probes starts. It moves to the last answer.
        self.probes = dict.fromkeys(QUERY_KINDS, 8)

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
    low, high, probes = 0, None, index.probes[queries.kind]
    while True:
        ids, scanned[probes] = index.scan(queries.vectors[: index.query_limit], probes)
        recalls[probes] = queries.judge.recall(ids)
        low, high = (probes, high) if recalls[probes] < RECALL else (low, probes)
        if high is not None and high <= max(low + 1, 1.2 * low):
            break
        if low == _MAX_PROBES:
            return [(low, 1.0, math.nan)]
        # Misses fall about as the 1.5th power of the probes. Aim just past the target.
        guess = probes * (max(1 - recalls[probes], 0.005) / (1 - RECALL)) ** (1 / 1.5)
        guess = math.ceil(1.04 * guess) if probes == low else math.floor(guess / 1.04)
        probes = min(max(guess, low + 1), _MAX_PROBES if high is None else high - 1)
    index.probes[queries.kind] = high
    if low == 0:
        return [(high, 1.0, scanned[high])]
    share = (RECALL - recalls[low]) / (recalls[high] - recalls[low])
    return [(low, 1 - share, scanned[low]), (high, share, scanned[high])]


def _mix(index: Index, blend: list[tuple[int, float, float]], count: int) -> list[Search]:
    """A search for each of `count` queries. The blend's probe counts share them by weight."""
    searches = [index.searcher(probes) for probes, _, _ in blend]
    weight = blend[-1][1]
    due = np.diff(np.round(np.arange(count + 1) * weight))
    return [searches[-1] if takes_last else searches[0] for takes_last in due]


def _seconds(searches: list[Search], queries: Floats) -> float:
    start = time.process_time()
    for number, search in enumerate(searches):
        search(queries[number : number + 1])
    return time.process_time() - start


def measure(indexes: list[Index], queries: Queries) -> list[Cost]:
    """The indexes take short turns at being timed, and the best time of each turn counts."""
    blends = [_blend(index, queries) for index in indexes]
    timed = queries.vectors[: indexes[0].query_limit][:_TIMED_QUERIES]
    mixes = [_mix(index, blend, len(timed)) for index, blend in zip(indexes, blends, strict=True)]
    turns = [slice(n, n + _QUERIES_A_TURN) for n in range(0, len(timed), _QUERIES_A_TURN)]
    # They share the rows that they re-rank, so one that followed another on the same queries would
    # find those in cache. Each therefore starts at another turn.
    seconds = np.full((len(indexes), len(turns)), np.inf)
    for step in range(_REPEATS * len(turns)):
        for number, mix in enumerate(mixes):
            at = (step + number * len(turns) // len(mixes)) % len(turns)
            taken = _seconds(mix[turns[at]], timed[turns[at]])
            seconds[number, at] = min(seconds[number, at], taken)
    totals = seconds.sum(axis=1)
    scanned = [sum(weight * rows for _, weight, rows in blend) for blend in blends]
    return [
        Cost(rows, math.nan if math.isnan(rows) else float(len(timed) / total))
        for rows, total in zip(scanned, totals, strict=True)
    ]
