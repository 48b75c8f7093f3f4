"""Measures what a result table adds to a query, and the time from opening to a first answer."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pilum
from benchmarks import datasets, options, timing
from benchmarks.arrays import Floats
from benchmarks.report import Row, Table
from benchmarks.worker import Worker

_COLUMNS = ["id", "title"]
_QUERIES = 1000
_OPENINGS = 5


class Opening:
    """Opens a dataset and answers one query."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def seconds(self, query: Floats) -> float:
        return timing.seconds(lambda: pilum.dataset(self._path).search(query, columns=_COLUMNS))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, ["sift"])
    options.add_index_type(parser)


def run(args: argparse.Namespace) -> Iterator[Table]:
    for name in args.sets:
        data = datasets.load(name, args.rows)
        ids = np.arange(len(data.base))
        columns = {"id": ids, "title": [f"document {id}" for id in ids], "vector": data.base}
        queries = np.array(data.queries[:_QUERIES])
        with options.scratch_folder() as folder:
            dataset = pilum.write_dataset(columns, folder / "dataset")
            dataset.create_index("vector", args.index_type, metric=data.metric)
            row = _table_cost(dataset, queries) | _opening_cost(folder / "dataset", queries)
        yield Table(f"{data.name} ({len(ids):,} rows): latency", [row])


def _table_cost(dataset: pilum.Dataset, queries: Floats) -> Row:
    searcher = dataset.searcher()
    bare, table = timing.interleaved_microseconds(
        [
            lambda index: searcher.search(queries[index]),
            lambda index: dataset.search(queries[index], columns=_COLUMNS),
        ],
        len(queries),
        repeats=5,
    )
    return {"searcher, µs": bare, "ds.search, µs": table, "added, µs": table - bare}


def _opening_cost(path: Path, queries: Floats) -> Row:
    milliseconds = []
    for query in queries[:_OPENINGS]:
        with Worker(Opening, path) as worker:
            milliseconds.append([1e3 * worker.call("seconds", query) for _ in range(2)])
    first, second = np.median(milliseconds, axis=0).tolist()
    return {"open and query in a new process, ms": first, "a second time, ms": second}
