"""Measures changes of rows and columns beside Lance, and searches on a column that was added."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lance
import numpy as np
import pyarrow as pa

import pilum
from benchmarks import options
from benchmarks.engines import folder_bytes
from benchmarks.report import Row, Table
from benchmarks.timing import interleaved_microseconds, seconds

_DIMENSION = 128
_QUERIES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=1_000_000)


def run(args: argparse.Namespace) -> Iterator[Table]:
    random = np.random.default_rng(0)
    centres = random.standard_normal((1000, _DIMENSION), np.float32)
    vectors = random.standard_normal((args.rows, _DIMENSION), np.float32) / 2
    vectors += centres[random.integers(len(centres), size=args.rows)]
    table = pa.table({"id": np.arange(args.rows), "vector": _as_lists(vectors)})
    rows: dict[str, Row] = {}
    with options.scratch_folder() as folder:
        for engine, write in (("Pilum", pilum.write_dataset), ("Lance", lance.write_dataset)):
            ds = write(table, folder / engine)
            for name, change in _changes(args.rows).items():
                before = folder_bytes(folder / engine)
                row = rows.setdefault(name, {"": name})
                row[f"{engine}, ms"] = 1e3 * seconds(partial(change, ds))
                row[f"{engine}, kB"] = (folder_bytes(folder / engine) - before) / 1e3
        yield Table(f"{args.rows:,} rows of {_DIMENSION} floats", list(rows.values()))
        yield _searches(pilum.write_dataset(table, folder / "searched"), vectors[:_QUERIES] + 0.1)


def _as_lists(matrix: Any) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def _eight_floats(ids: Any) -> pa.Array:
    return _as_lists(np.sin(np.asarray(ids, np.float32)[:, None] + np.arange(8, dtype=np.float32)))


def _changes(count: int) -> dict[str, Callable[[Any], object]]:
    ids = np.random.default_rng(1).permutation(count)
    joined = pa.table({"id": ids, "joined": _eight_floats(ids)})
    some = pa.table({"id": ids[:1000], "twice": ids[:1000]})
    return {
        "add 8 floats by a function": lambda ds: ds.add_columns(
            lambda batch: pa.record_batch({"filled": _eight_floats(batch["id"])}), ["id"]
        ),
        "add 8 floats by `merge`, in random order": lambda ds: ds.merge(joined, "id"),
        "add an integer by SQL": lambda ds: ds.add_columns({"twice": "id * 2"}),
        "rename a column": lambda ds: ds.alter_columns({"path": "filled", "name": "renamed"}),
        "drop a column": lambda ds: ds.drop_columns(["joined"]),
        "update one row": lambda ds: ds.update({"twice": "0"}, "id = 7"),
        "`merge_insert` one column of 1,000 rows": lambda ds: (
            ds.merge_insert("id").when_matched_update_all().execute(some)
        ),
    }


def _search_one(searcher: pilum.Searcher, queries: Any, number: int) -> object:
    return searcher.search(queries[number])


def _searches(ds: pilum.Dataset, queries: Any) -> Table:
    """The same vectors and index, once in the fragments and once in a column group."""
    ds.add_columns(lambda batch: {"added": batch["vector"]}, ["vector"])
    model = ds.train_index_model("vector")
    calls: list[Callable[[int], object]] = []
    for column in ("vector", "added"):
        ds.create_index(column, model=model)
        calls.append(partial(_search_one, ds.searcher(column, adapt=False), queries))
    written, added = interleaved_microseconds(calls, len(queries))
    return Table("One query, µs", [{"written with the rows": written, "added later": added}])
