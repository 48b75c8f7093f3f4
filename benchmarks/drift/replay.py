"""Replays an arrival into a Pilum index, and builds it afresh at some steps."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pilum
from benchmarks.arrays import Floats, Ints
from benchmarks.drift.arrivals import QUERY_KINDS, STEPS, Arrival, K, Queries
from benchmarks.drift.cost import Cost, Index, measure
from benchmarks.engines import Search


@dataclass(frozen=True)
class Layout:
    partitions: int
    partitions_per_row: int


class PilumIndex(Index):
    def __init__(self, dataset: pilum.Dataset) -> None:
        super().__init__()
        self.dataset = dataset

    def layout(self) -> Layout:
        stats = self.dataset.stats.index_stats("vector_idx")
        return Layout(stats["num_partitions"], stats["parameters"].get("partitions_per_row", 1))

    def scan(self, queries: Floats, probes: int) -> tuple[Ints, float]:
        _, ids, work = self.dataset.searcher(k=K, nprobes=probes).search(queries, stats=True)
        return ids, work["rows_scanned"] / len(queries)

    def searcher(self, probes: int) -> Search:
        search = self.dataset.searcher(k=K, nprobes=probes, num_threads=1).search
        return lambda queries: search(queries)[1]


@dataclass
class Replay:
    """Costs are by step and kind of query. Times are (elapsed, CPU) seconds."""

    maintained: dict[tuple[int, str], Cost] = field(default_factory=dict)
    rebuilt: dict[tuple[int, str], Cost] = field(default_factory=dict)
    # By step, of the maintained and the rebuilt index.
    layouts: dict[int, tuple[Layout, Layout]] = field(default_factory=dict)
    reports: list[dict[str, Any]] = field(default_factory=list)
    optimize_times: list[tuple[float, float]] = field(default_factory=list)
    build_times: dict[int, tuple[float, float]] = field(default_factory=dict)

    def actions(self) -> Counter[str]:
        return Counter(report["action"] for report in self.reports)

    def time_share(self, clock: int) -> float:
        """Against a rebuild at every step, whose time is interpolated between the builds made."""
        steps = sorted(self.build_times)
        builds = np.interp(range(1, STEPS + 1), steps, [self.build_times[s][clock] for s in steps])
        return float(sum(times[clock] for times in self.optimize_times) / builds.sum())


def _clocked(call: Callable[[], object]) -> tuple[float, float]:
    elapsed, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - elapsed, time.process_time() - cpu


def write(arrival: Arrival, rows: range, path: Path) -> pilum.Dataset:
    data = {"id": np.arange(rows.start, rows.stop), "vector": arrival.rows[rows.start : rows.stop]}
    return pilum.write_dataset(data, path, mode="append")


def _advance(arrival: Arrival, step: int, dataset: pilum.Dataset) -> None:
    start, live = arrival.live(step - 1).stop, arrival.live(step)
    dataset.insert({"id": np.arange(start, live.stop), "vector": arrival.rows[start : live.stop]})
    if live.start:
        dataset.delete(f"id < {live.start}")


def _read_all(dataset: pilum.Dataset, arrival: Arrival) -> None:
    """So that a build finds the rows mapped and checked, as it would after a build a step ago."""
    dataset.searcher(use_index=False).search(arrival.held_out[0])


def replay(
    arrival: Arrival,
    index_type: str,
    seed: int,
    queries: dict[tuple[int, str], Queries],
    folder: Path,
) -> Replay:
    """Measures at the steps that `queries` has."""
    result, path, copy = Replay(), folder / "maintained", folder / "rebuilt"

    def build(dataset: pilum.Dataset) -> None:
        dataset.create_index("vector", index_type, metric=arrival.metric, seed=seed, replace=True)

    maintained = PilumIndex(write(arrival, arrival.live(0), path))
    optimize = maintained.dataset.optimize.optimize_indices
    rebuilt_probes = dict(maintained.probes)
    _read_all(maintained.dataset, arrival)
    result.build_times[0] = _clocked(partial(build, maintained.dataset))
    for step in range(1, STEPS + 1):
        _advance(arrival, step, maintained.dataset)
        result.optimize_times.append(_clocked(lambda: result.reports.extend(optimize())))
        if (step, QUERY_KINDS[0]) not in queries:
            continue
        rebuilt = PilumIndex(pilum.dataset(shutil.copytree(path, copy, copy_function=os.link)))
        _read_all(rebuilt.dataset, arrival)
        result.build_times[step] = _clocked(partial(build, rebuilt.dataset))
        result.layouts[step] = maintained.layout(), rebuilt.layout()
        rebuilt.probes = rebuilt_probes
        for kind in QUERY_KINDS:
            key = step, kind
            result.maintained[key], result.rebuilt[key] = measure(
                [maintained, rebuilt], queries[key]
            )
        shutil.rmtree(copy)
    return result
