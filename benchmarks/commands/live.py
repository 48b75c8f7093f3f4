"""Measures a collection in service: filters, tenants, upserts and deletes."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pilum
from benchmarks import datasets, options, timing
from benchmarks.arrays import Floats, Ints, Mask
from benchmarks.report import Row, Table
from benchmarks.truth import Judge, exact_neighbours

_K = 10
_SHARES = (0.5, 0.05, 0.005, 0.0001)
_QUERIES = 500
_TIMED_QUERIES = 200
_ROWS_PER_EXACT_PASS = 10_000_000
_TENANTS = 1000
_UPSERT_ROWS = 100
_UPSERTS = 9
_DELETED_SHARE = 0.3


class _Collection:
    """A set with an index and ordinary columns. `related` and `unrelated` rank its rows."""

    def __init__(self, data: datasets.DataSet, path: Path, index_type: str) -> None:
        random, rows = np.random.default_rng(0), len(data.base)
        self.data, self.queries = data, np.array(data.queries[:_QUERIES])
        self.columns: dict[str, Any] = {
            "id": np.arange(rows),
            "unrelated": random.permutation(rows),
            "related": _ranks_along_main_axis(data.base),
            "tenant": random.integers(_TENANTS, size=rows),
            "vector": data.base,
        }
        self.dataset = pilum.write_dataset(self.columns, path)
        self.dataset.create_index("vector", index_type, metric=data.metric)
        self.dataset.create_scalar_index("id")
        self.dataset.create_scalar_index("tenant")

    def judge(self, kept: Mask) -> Judge:
        """Scores `_positions` among the kept rows, so that no other row can count as right."""
        base, metric = self.data.base[kept], self.data.metric
        return Judge(base, self.queries, exact_neighbours(base, self.queries, _K, metric), metric)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, ["sift"])
    options.add_index_type(parser)


def run(args: argparse.Namespace) -> Iterator[Table]:
    for name in args.sets:
        data = datasets.load(name, args.rows)
        label = f"{data.name} ({len(data.base):,} rows)"
        with options.scratch_folder() as folder:
            whole = _Collection(data, folder / "whole", args.index_type)
            rows = [
                _filter(whole, by, share) for by in ("unrelated", "related") for share in _SHARES
            ]
            yield Table(f"{label}: filters, on one thread", rows)
            yield Table(f"{label}: another of {_TENANTS:,} tenants at each call", [_tenants(whole)])
            tenth = datasets.load(name, len(data.base) // 10)
            rows = _upserts([_Collection(tenth, folder / "tenth", args.index_type), whole])
            yield Table(f"{data.name}: upsert of {_UPSERT_ROWS} rows by an indexed key", rows)
            yield Table(f"{label}: {_DELETED_SHARE:.0%} of the rows deleted", _deletes(whole))


def _filter(collection: _Collection, column: str, share: float) -> Row:
    dataset, queries = collection.dataset, collection.queries
    matches = max(1, round(share * len(collection.data.base)))
    kept = collection.columns[column] < matches
    search: dict[str, Any] = {"k": _K, "filter": f"{column} < {matches}", "num_threads": 1}
    planned, exact = dataset.searcher(**search), dataset.searcher(use_index=False, **search)
    found = _positions(planned.search(queries)[1], kept)
    planned_time, exact_time, call_time = timing.interleaved_microseconds(
        [
            lambda index: planned.search(queries[index]),
            lambda index: exact.search(queries[index]),
            lambda index: dataset.search(queries[index], columns=["id"], **search),
        ],
        min(_TIMED_QUERIES, len(queries), max(1, _ROWS_PER_EXACT_PASS // matches)),
    )
    return {
        "filter": column,
        "share": f"{100 * share:g}%",
        "queries short of rows": int(((found >= 0).sum(axis=1) < min(_K, matches)).sum()),
        "recall": collection.judge(kept).recall(found),
        "searcher, µs": planned_time,
        "exact scan of the matches, µs": exact_time,
        "exact / searcher": exact_time / planned_time,
        "ds.search, µs": call_time,
    }


def _tenants(collection: _Collection) -> Row:
    dataset, queries = collection.dataset, collection.queries

    def search(index: int, **filtering: Any) -> object:
        return dataset.search(queries[index % len(queries)], _K, columns=["id"], **filtering)

    unfiltered, filtered = timing.interleaved_microseconds(
        [search, lambda tenant: search(tenant, filter="tenant = ?", params=[tenant])], _TENANTS
    )
    return {"unfiltered, µs": unfiltered, "by tenant, µs": filtered, "ratio": filtered / unfiltered}


def _upserts(collections: list[_Collection]) -> list[Row]:
    """Writes rows back unchanged, so the exact neighbours stay what they were."""
    random = np.random.default_rng(1)

    def milliseconds(collection: _Collection) -> float:
        keys = random.choice(len(collection.data.base), _UPSERT_ROWS, replace=False)
        batch = {name: values[keys] for name, values in collection.columns.items()}
        return 1e3 * timing.seconds(lambda: collection.dataset.upsert(batch, on="id"))

    times = np.array([[milliseconds(each) for each in collections] for _ in range(_UPSERTS)])
    return [
        {"rows": len(each.data.base), "first, ms": own[0], "median, ms": float(np.median(own))}
        for each, own in zip(collections, times.T.tolist(), strict=True)
    ]


def _deletes(collection: _Collection) -> list[Row]:
    deleted = round(_DELETED_SHARE * len(collection.data.base))
    collection.dataset.delete(f"unrelated < {deleted}")
    kept = collection.columns["unrelated"] >= deleted
    judge = collection.judge(kept)
    rows: list[Row] = []
    for target in options.RECALL_TARGETS:
        table = collection.dataset.search(collection.queries, _K, columns=["id"], recall=target)
        found = _positions(table["id"].to_numpy().reshape(-1, _K), kept)
        wrong = int((found < 0).sum())
        rows.append({"target": str(target), "recall": judge.recall(found), "deleted rows": wrong})
    return rows


def _positions(ids: Ints, kept: Mask) -> Ints:
    """Where each row is among the kept ones; -1 for padding and for any other row."""
    return np.where((ids >= 0) & kept[ids], np.cumsum(kept)[ids] - 1, -1)


def _ranks_along_main_axis(base: Floats) -> Ints:
    """The lowest ranks are at one end of the data, far from most queries."""
    sample = base[:: max(1, len(base) // 10_000)]
    axis = np.linalg.eigh(np.cov(sample.T))[1][:, -1].astype(np.float32)
    return np.argsort(np.argsort(base @ axis))
