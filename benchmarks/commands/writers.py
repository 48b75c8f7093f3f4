"""Measures small writes from many threads, and a large write beside small ones."""

import argparse
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import numpy as np

import pilum
from benchmarks import options, timing
from benchmarks.report import Row, Table

_DIMENSION = 384
_THREADS = 8
_REPEATS = 5
_WRITES: dict[str, Callable[[pilum.Dataset, int], object]] = {
    "insert": lambda ds, key: ds.insert(_rows(key, 1)),
    "upsert": lambda ds, key: ds.upsert(_rows(key, 1)),
    "delete": lambda ds, key: ds.delete("id = ?", [key]),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--writes", type=options.positive, default=400, help="in each turn")
    parser.add_argument("--rows", type=options.positive, default=50_000, help="of the large upsert")


def run(args: argparse.Namespace) -> Iterator[Table]:
    rows = [_compare_threads(kind, args.writes) for kind in _WRITES]
    yield Table(f"Single rows a second through one handle, the median of {_REPEATS} turns", rows)
    with options.scratch_folder() as folder:
        yield Table(f"An upsert of {args.rows:,} rows", _large_upserts(folder, args.rows))


def _rows(first: int, count: int) -> dict[str, Any]:
    return {"id": np.arange(first, first + count), "vector": np.ones((count, _DIMENSION), "f4")}


def _rate(kind: str, writes: int, threads: int) -> tuple[float, float]:
    with options.scratch_folder() as folder, ThreadPoolExecutor(threads) as pool:
        ds = pilum.write_dataset(_rows(0, writes), folder)
        ds.create_scalar_index("id")
        before = ds.version
        elapsed = timing.seconds(lambda: list(pool.map(partial(_WRITES[kind], ds), range(writes))))
        return writes / elapsed, writes / (ds.version - before)


def _compare_threads(kind: str, writes: int) -> Row:
    turns = [[_rate(kind, writes, threads) for threads in (1, _THREADS)] for _ in range(_REPEATS)]
    (one, _), (many, shared) = np.median(turns, axis=0).tolist()
    return {
        "write": kind,
        "1 thread": one,
        f"{_THREADS} threads": many,
        "ratio": many / one,
        "writes in a commit": shared,
    }


def _insert_rows(uri: Path, started: Event, stop: Event) -> None:
    ds = pilum.dataset(uri)
    while not stop.is_set():
        ds.insert(_rows(-1, 1))
        started.set()


def _large_upserts(folder: Path, count: int) -> list[Row]:
    rows = _rows(0, count)
    ds = pilum.write_dataset(rows, folder)

    def measure(label: str) -> Row:
        times = timing.time_each(ds.upsert, [rows] * _REPEATS)[0]
        return {"beside": label, "median, s": float(np.median(times)), "worst, s": times.max()}

    alone = measure("nothing")
    context = multiprocessing.get_context("spawn")
    started, stop = context.Event(), context.Event()
    inserter = context.Process(target=_insert_rows, args=(folder, started, stop))
    inserter.start()
    try:
        if not started.wait(60):
            raise RuntimeError("the process that inserts did not start")
        return [alone, measure("a process that inserts single rows")]
    finally:
        stop.set()
        inserter.join()
