"""Columns that a function fills: streaming, resuming, executors, and rows that arrive meanwhile."""

import multiprocessing
import shutil
import threading
import time
from concurrent import futures
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pilum
from helpers import files_under, run_python, to_matrix


def embedding(ids, model=1):
    return np.sin(np.asarray(ids)[:, None] * np.arange(1, 5) * model).astype(np.float32)


def embed(batch):
    return {"new": embedding(batch["id"])}


def embed_until_500(batch):
    if 500 in batch["id"].to_pylist():
        raise KeyError("no quota")
    return embed(batch)


class Counting:
    """Notes the rows that it has finished, and fails at a given call."""

    def __init__(self, fail_at=None, model=1, noise=0):
        self.calls, self.fail_at, self.model, self.noise = [], fail_at, model, noise

    def __call__(self, batch):
        if len(self.calls) == self.fail_at:
            raise KeyError("no quota")
        self.calls.append(batch["id"].to_pylist())
        return {"new": embedding(batch["id"], self.model) * np.float32(1 + self.noise)}

    @property
    def rows(self):
        return [row for call in self.calls for row in call]


def assert_filled(ds, model=1):
    table = ds.to_table()
    np.testing.assert_allclose(to_matrix(table["new"]), embedding(table["id"], model), atol=2e-3)
    ds.validate()


def assert_no_stray_files(ds):
    ds.cleanup_old_versions(timedelta(0))
    assert ds.cleanup_old_versions(timedelta(0), delete_unverified=True)["files_removed"] == 0


def test_each_row_is_seen_once_in_batches_of_the_size_asked_for(ds, uri):
    ds.delete("id < 10")
    function, reports = Counting(), []
    ds.add_columns(function, ["id"], 400, progress_callback=reports.append)
    assert [len(call) for call in function.calls] == [400, 400, 190]
    assert function.rows == list(range(10, 1000))
    assert (reports[0], reports[-1]) == (("fill", 0, 990), ("fill", 990, 990))
    assert ds.version == 3
    assert_filled(ds)
    assert_no_stray_files(ds)


def test_large_rows_come_in_smaller_batches(uri):
    ds = pilum.write_dataset(({"blob": [bytes(1 << 20)] * 10} for _ in range(10)), uri)
    sizes = []
    ds.add_columns(lambda batch: sizes.append(len(batch)) or {"n": [1] * len(batch)})
    assert sum(sizes) == 100 and max(sizes) < 80


@pytest.mark.parametrize(
    "kind",
    [
        lambda values: pa.record_batch({"x": values}),
        lambda values: pd.DataFrame({"x": values}),
        lambda values: pd.Series(values, name="x"),
        lambda values: [{"x": value} for value in values],
        lambda values: (pa.table({"x": [value]}) for value in values),
    ],
)
def test_a_result_is_any_kind_of_data(ds, kind):
    ds.add_columns(lambda batch: kind(batch["_rowid"].to_pylist()), ["_rowid"])
    assert ds.count_rows("x = id") == 1000


def test_types_widen_from_batch_to_batch_unless_they_are_declared(uri):
    ds = pilum.write_dataset({"id": range(15_000)}, uri)

    def metadata(batch):
        first = batch["id"][0].as_py()
        return {"meta": [{f"k{first}": 1} if first else None] * len(batch)}

    with pytest.raises(pilum.InvalidInput, match="k10000"):
        schema = pa.schema({"meta": pa.struct({"k5000": pa.int8()})})
        ds.add_columns(metadata, batch_size=5000, schema=schema)
    ds.add_columns(metadata, batch_size=5000)
    assert ds.take([0, 5000, 10_000])["meta"].to_pylist() == [
        None,
        {"k5000": 1, "k10000": None},
        {"k5000": None, "k10000": 1},
    ]
    assert_no_stray_files(ds)


def test_an_empty_dataset_takes_the_columns_of_an_empty_result(ds):
    ds.delete("true")
    ds.add_columns(embed)
    assert ds.schema.field("new").type == pa.list_(pa.float32(), 4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: {"x": [1]}, "has 1 rows, but needs one for each of 1000"),
        (lambda batch: batch, "'id' already exists"),
        (lambda batch: None, "the function's result must be"),
        (lambda batch: [__file__] * len(batch), "must be named columns"),
        (lambda batch: batch["id"], "must be named columns"),
    ],
)
def test_a_wrong_result_is_refused(ds, uri, function, message):
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.add_columns(function)
    assert files_under(uri) == before


def test_a_result_that_lacks_a_column_is_refused(ds):
    def two_then_one(batch):
        return {name: batch["id"] for name in ("ab" if batch["id"][0].as_py() == 0 else "a")}

    with pytest.raises(pilum.InvalidInput, match="has no column 'b'"):
        ds.add_columns(two_then_one, batch_size=500)


@pytest.mark.parametrize(("rows", "batch_size"), [(1000, 100), (50_000, 5000)])
def test_it_resumes_after_an_error_whatever_happened_to_the_rows(uri, rows, batch_size):
    ds = pilum.write_dataset({"id": range(rows)}, uri, max_rows_per_file=rows // 4)
    with pytest.raises(KeyError, match="no quota"):
        ds.add_columns(Counting(fail_at=7), batch_size=batch_size)
    assert (ds.latest_version, ds.schema.names) == (1, ["id"])
    ds.delete("id % 3 = 0")
    ds.insert({"id": [rows]})
    ds.optimize.compact_files()
    ds.cleanup_old_versions(timedelta(0))
    again = Counting(noise=1e-3)
    ds.add_columns(again, batch_size=batch_size + 1)
    trial, *rest = again.calls
    assert len(trial) <= 16
    assert again.rows[len(trial) :] == [i for i in range(7 * batch_size, rows + 1) if i % 3]
    assert len(rest) <= 3
    assert_filled(ds)
    assert_no_stray_files(ds)


def test_it_resumes_after_the_process_is_killed(ds, uri):
    code = f"""
import os, pilum, test_fill
def embed(batch):
    if batch["id"][0].as_py() == 600:
        os.kill(os.getpid(), 9)
    return test_fill.embed(batch)
pilum.dataset({str(uri)!r}).add_columns(embed, ["id"], 100)
"""
    assert run_python("-c", code).returncode == -9
    again = Counting()
    ds.add_columns(again, ["id"], 100)
    assert again.calls[1:] == [list(range(i, i + 100)) for i in range(600, 1000, 100)]
    assert_filled(ds)


def test_another_function_does_not_take_over_the_work(ds, uri):
    with pytest.raises(KeyError):
        ds.add_columns(Counting(fail_at=5), batch_size=100)
    ds.add_columns(Counting(model=2), batch_size=100)
    assert_filled(ds, model=2)
    assert_no_stray_files(ds)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda n: np.ones((n, 4), np.float16), lambda n: np.ones((n, 4), np.float32)),
        (lambda n: [1] * n, lambda n: [1.0] * n),
        (lambda n: [1.7e9] * n, lambda n: [1.7e9 + 1] * n),
    ],
)
def test_nor_does_one_that_gives_nearly_the_same(ds, first, second):
    with pytest.raises(pilum.InvalidInput, match="batch that starts at row id 600"):
        ds.add_columns(lambda batch: {"x": first(600)[: len(batch) ** 2 // 600]}, batch_size=600)
    ds.add_columns(lambda batch: {"x": second(len(batch))})
    ds.add_columns({"y": second(1000)})
    assert ds.to_table()["x"].equals(ds.to_table()["y"])


def test_it_goes_on_when_its_input_gains_a_key(uri):
    ds = pilum.write_dataset([{"meta": {"n": i}} for i in range(100)], uri)
    seen = []

    def number(batch):
        if not seen:
            pilum.dataset(uri).insert([{"meta": {"n": 100, "other": True}}])
        seen.append(len(batch))
        return {"n": batch["meta"].field("n")}

    ds.add_columns(number, ["meta"], 50)
    assert (seen, ds.count_rows("n = meta.n")) == ([50, 50, 1], 101)


def test_damaged_work_is_done_again(ds, uri):
    before = files_under(uri)
    with pytest.raises(KeyError):
        ds.add_columns(Counting(fail_at=9), batch_size=100)
    pieces = [uri / path for path in files_under(uri) if path not in before and "data" in path]
    pieces[0].unlink()
    pieces[1].write_bytes(bytes(pieces[1].stat().st_size))
    again = Counting()
    ds.add_columns(again, batch_size=100)
    assert [len(call) for call in again.calls[1:]] == [100] * 3
    assert_filled(ds)


def test_a_run_that_shares_the_work_of_a_committed_one_leaves_its_files(uri):
    ds = pilum.write_dataset({"id": range(15_000)}, uri)

    def overtaken(batch):
        if batch["id"][0].as_py() == 10_000:
            other = pilum.dataset(uri)
            other.add_columns(embed, ["id"], 5000)
            other.alter_columns({"path": "new", "name": "first"})
        return embed(batch)

    ds.add_columns(overtaken, ["id"], 5000)
    assert ds.to_table()["first"].equals(ds.to_table()["new"])
    ds.drop_columns("first")
    ds.cleanup_old_versions(timedelta(0))
    assert_filled(ds)


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_on_an_executor_it_keeps_what_was_under_way_at_an_error(ds, uri, kind):
    spawn = multiprocessing.get_context("spawn")
    pool = (
        futures.ThreadPoolExecutor(3)
        if kind == "threads"
        else futures.ProcessPoolExecutor(2, spawn)
    )
    with pool:
        with pytest.raises(KeyError, match="no quota"):
            ds.add_columns(embed_until_500, ["id"], 100, executor=pool)
        again = Counting()
        pilum.dataset(shutil.copytree(uri, uri.with_name("copy"))).add_columns(again, ["id"], 100)
        assert min(again.rows[len(again.calls[0]) :]) == 500
        ds.add_columns(embed, ["id"], 70, executor=pool)
    assert_filled(ds)
    assert_no_stray_files(ds)


def test_it_covers_rows_that_arrive_and_survives_their_old_files(ds, uri):
    other, calls = pilum.dataset(uri), []

    def disturbed(batch):
        calls.append(len(batch))
        if len(calls) <= 3:
            other.insert({"id": [2000 + len(calls)]})
            other.update({"id": "id + 5000"}, "id IN (?, 999)", [len(calls)])
            other.delete("id = ?", [10 + len(calls)])
            other.optimize.compact_files()
            other.cleanup_old_versions(timedelta(0))
        return embed(batch)

    ds.add_columns(disturbed, ["id"], 200)
    assert len(ds) == 1000 and sum(calls) < 1020
    assert_filled(ds)
    assert_no_stray_files(ds)


def test_a_busy_writer_cannot_starve_it(ds, uri):
    stop, inserted = threading.Event(), []

    def insert():
        other = pilum.dataset(uri)
        while not stop.is_set():
            other.insert({"id": [1000 + len(inserted)]})
            inserted.append(other.version)

    def slow(batch):
        seen, deadline = len(inserted), time.monotonic() + 0.5
        while len(inserted) < seen + 2 and time.monotonic() < deadline:
            time.sleep(0.001)  # it loses every race, unless the writer waits
        return embed(batch)

    with futures.ThreadPoolExecutor(1) as pool:
        writer = pool.submit(insert)
        try:
            ds.add_columns(slow, ["id"])
        finally:
            stop.set()
        writer.result()
    assert_filled(ds)
    assert len(pilum.dataset(uri)) == 1000 + len(inserted)
