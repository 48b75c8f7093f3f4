"""Measures many versions, many fragments and a long IN list, each against a tenth of it.

It counts processor time, since waiting for the disk to sync would hide how the work grows.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

import pilum
from benchmarks import options
from benchmarks.report import Row, Table

_DIMENSION = 16
_FRAGMENT_ROWS = 10
_QUERY = np.ones(_DIMENSION, np.float32)

Seconds = dict[str, float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--versions", type=int, default=10_000)
    parser.add_argument("--fragments", type=int, default=10_000)
    parser.add_argument("--values", type=int, default=100_000, help="in the IN list")


def run(args: argparse.Namespace) -> Iterator[Table]:
    for title, size, measure in (
        ("versions", args.versions, _versions),
        ("fragments", args.fragments, _fragments),
        ("values in an IN list", args.values, _in_list),
    ):
        with options.scratch_folder() as folder:
            tenth, whole = measure(folder / "tenth", size // 10), measure(folder / "whole", size)
        rows: list[Row] = [
            {
                "": name,
                f"{size // 10:,}, ms": 1e3 * tenth[name],
                f"{size:,}, ms": 1e3 * whole[name],
                "ratio": whole[name] / tenth[name],
            }
            for name in whole
        ]
        yield Table(f"{size:,} {title}: processor time", rows)


def _rows(count: int) -> dict[str, Any]:
    vectors = np.random.default_rng(count).standard_normal((count, _DIMENSION), np.float32)
    return {"id": np.arange(count), "vector": vectors}


def _seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def _median(call: Callable[[], object], repeats: int = 5) -> float:
    return statistics.median(_seconds(call) for _ in range(repeats))


def _versions(path: Path, count: int) -> Seconds:
    """Each version appends one row."""
    row = _rows(1)
    dataset = pilum.write_dataset(row, path)
    appends = [_seconds(lambda: dataset.insert(row)) for _ in range(count - 1)]
    return {
        "all the appends": sum(appends),
        "one of the last 100 appends": statistics.median(appends[-100:]),
        "open the latest": _median(lambda: pilum.dataset(path)),
        "open an old version": _median(lambda: pilum.dataset(path, version=count // 2)),
        "list the versions": _median(dataset.versions, 3),
        "clean up": _seconds(lambda: dataset.cleanup_old_versions(timedelta(0))),
        "clean up again": _seconds(lambda: dataset.cleanup_old_versions(timedelta(0))),
    }


def _fragments(path: Path, count: int) -> Seconds:
    rows, one = _rows(count * _FRAGMENT_ROWS), _rows(1)
    writing = _seconds(lambda: pilum.write_dataset(rows, path, max_rows_per_file=_FRAGMENT_ROWS))
    dataset = pilum.dataset(path)
    return {
        "write": writing,
        "open and scan": _median(lambda: pilum.dataset(path).to_table(), 3),
        "filter": _median(lambda: dataset.count_rows("id < 5")),
        "exact search": _median(lambda: dataset.search(_QUERY)),
        "build an index": _seconds(lambda: dataset.create_index("vector")),
        "open and search": _median(lambda: pilum.dataset(path).search(_QUERY)),
        "search": _median(lambda: dataset.search(_QUERY), 101),
        "append a row": _median(lambda: dataset.insert(one)),
        "upsert a row": _median(lambda: dataset.upsert(one)),
        "optimize": _seconds(dataset.optimize.optimize_indices),
        "verify": _seconds(dataset.validate),
        "compact": _seconds(dataset.optimize.compact_files),
    }


def _in_list(path: Path, count: int) -> Seconds:
    """The table has the same million rows for either length."""
    ids = np.arange(1_000_000)
    dataset = pilum.write_dataset({"id": ids, "name": ids.astype(str)}, path)
    values = np.random.default_rng(0).choice(ids, count, replace=False)
    text, names = f"id IN ({', '.join(map(str, values))})", values.astype(str).tolist()
    calls: dict[str, Callable[[], object]] = {
        "integers in the text": lambda: dataset.count_rows(text),
        "integers as a parameter": lambda: dataset.count_rows("id IN ?", [values]),
        "strings as a parameter": lambda: dataset.count_rows("name IN ?", [names]),
    }
    seconds = {name: _median(call, 3) for name, call in calls.items()}
    dataset.create_scalar_index("id")
    seconds["with a scalar index"] = _median(calls["integers as a parameter"], 3)
    return seconds | {"delete": _seconds(lambda: dataset.delete("id IN ?", [values]))}
