"""One engine on one set of rows: built once, then tuned and timed inside a worker."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from benchmarks import datasets, timing
from benchmarks.arrays import Doubles, Floats, Ints
from benchmarks.engines import Problem, Search, Setting, catalog
from benchmarks.summary import MODES
from benchmarks.truth import Judge
from benchmarks.tuning import Tuner

_WARM_UP_QUERIES = 20
_CHOOSING_QUERIES = 200
_SHORTEST_RUN_SECONDS = 0.1


@dataclass(frozen=True)
class Queries:
    """Vectors to search with, and the ids of each one's exact nearest rows."""

    vectors: Floats
    truth: Ints


class Cell(NamedTuple):
    """What a setting is tuned for."""

    name: str  # Of the queries.
    k: int
    target: float


@dataclass(frozen=True)
class Run:
    """One or more timed passes over the queries."""

    queries_per_second: float
    recall: float
    latencies: Doubles


@dataclass(frozen=True)
class _Passes:
    """What one caller measured."""

    queries_per_second: float
    answers: list[Ints]
    latencies: Doubles


_Answerer: TypeAlias = Callable[[Floats], tuple[Doubles, list[Ints]]]


class Trial:
    """The modes are one query a call ("single") and all in one ("batch")."""

    def __init__(
        self,
        spec: str,
        name: str,
        rows: int | None,
        queries: dict[str, Queries],
        threads: int,
        folder: Path,
    ) -> None:
        self._data, self._threads = datasets.load(name, rows), threads
        self._data.base.max()  # Reads the file, which would otherwise slow the first build.
        self._engine = catalog.create(
            spec, Problem(self._data.base, self._data.metric, folder, threads)
        )
        limit = self._engine.query_limit
        self._queries = {key: np.array(each.vectors[:limit]) for key, each in queries.items()}
        self._truth = {key: each.truth[:limit] for key, each in queries.items()}
        self._judge, self._tuner = cache(self._new_judge), cache(self._new_tuner)

    def build(self) -> float:
        return timing.seconds(self._engine.build)

    def describe(self) -> str:
        return self._engine.describe()

    def bytes_per_row(self) -> float:
        return self._engine.index_bytes() / len(self._data.base)

    def least_rows_scanned(self, cell: Cell) -> float | None:
        """By the most accurate sweep, so that it judges the partitions rather than the codes."""
        sweep = self._engine.sweeps(cell.k)[0]
        scanned = partial(self._engine.rows_scanned, self._queries[cell.name], cell.k)
        return self._tuner(cell.name, cell.k).cost_at(sweep, cell.target, scanned)

    def best_settings(self, cell: Cell) -> dict[str, Setting]:
        """The fastest setting for each mode that reaches the target; none if none does."""
        sweeps = self._engine.sweeps(cell.k)
        finalists = self._tuner(cell.name, cell.k).finalists(sweeps, cell.target)
        if not finalists:
            return {}
        return {mode: self._fastest(cell, finalists, mode) for mode in MODES}

    def run(self, cell: Cell, setting: Setting, mode: str) -> Run:
        answer = _answerer(self._engine.searcher(cell.k, setting, 1), mode)
        passes = _repeat(answer, self._queries[cell.name])
        recall = self._judge(cell.name, cell.k).recall(_stack(passes.answers, cell.k))
        return Run(passes.queries_per_second, recall, passes.latencies)

    def speed_up(self, cell: Cell, setting: Setting, mode: str, repeats: int) -> float:
        """All threads against one, in pairs of runs, since the machine's speed wanders."""
        rate = partial(self._batch_rate if mode == "batch" else self._callers_rate, cell, setting)
        return float(np.median([rate(self._threads) / rate(1) for _ in range(repeats)]))

    def _batch_rate(self, cell: Cell, setting: Setting, threads: int) -> float:
        answer = _answerer(self._engine.searcher(cell.k, setting, threads), "batch")
        return _repeat(answer, self._queries[cell.name]).queries_per_second

    def _callers_rate(self, cell: Cell, setting: Setting, callers: int) -> float:
        """Each caller has queries of its own, and keeps asking for the same length of time."""
        ask = partial(_repeat, _answerer(self._engine.searcher(cell.k, setting, 1), "single"))
        with ThreadPoolExecutor(callers) as pool:
            shares = np.array_split(self._queries[cell.name], callers)
            return sum(passes.queries_per_second for passes in pool.map(ask, shares))

    def _fastest(self, cell: Cell, finalists: list[Setting], mode: str) -> Setting:
        if len(finalists) == 1:
            return finalists[0]
        sample = self._queries[cell.name][:_CHOOSING_QUERIES]

        def seconds(setting: Setting) -> float:
            answer = _answerer(self._engine.searcher(cell.k, setting, 1), mode)
            return timing.seconds(partial(answer, sample))

        times = np.min([[seconds(setting) for setting in finalists] for _ in range(2)], axis=0)
        return finalists[int(times.argmin())]

    def _new_judge(self, name: str, k: int) -> Judge:
        data = replace(self._data, queries=self._queries[name], truth=self._truth[name])
        return data.judge(k)

    def _new_tuner(self, name: str, k: int) -> Tuner:
        judge, queries = self._judge(name, k), self._queries[name]
        return Tuner(
            lambda setting: judge.recall(self._engine.searcher(k, setting, self._threads)(queries))
        )


def _answerer(search: Search, mode: str) -> _Answerer:
    return lambda queries: timing.time_each(
        search, [queries] if mode == "batch" else queries[:, None]
    )


def _repeat(answer: _Answerer, queries: Floats) -> _Passes:
    answer(queries[-_WARM_UP_QUERIES:])
    passes, elapsed, start = [], 0.0, time.perf_counter()
    while elapsed < _SHORTEST_RUN_SECONDS:
        latencies, answers = answer(queries)
        passes.append(latencies)
        elapsed = time.perf_counter() - start
    return _Passes(len(passes) * len(queries) / elapsed, answers, np.concatenate(passes))


def _stack(answers: list[Ints], k: int) -> Ints:
    """One row of k ids for each query. A single query's answer may be flat, or short."""
    rows = [row for answer in answers for row in np.atleast_2d(answer)]
    ids = np.full((len(rows), k), -1)
    for padded, row in zip(ids, rows, strict=True):
        padded[: len(row)] = row
    return ids
