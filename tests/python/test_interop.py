"""Other libraries read a dataset, and their tables are written to one."""

import duckdb
import lance
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import pilum
from helpers import to_matrix


def assert_same_rows(copy, original):
    copy, original = copy.to_table(), original.to_table()
    assert copy.drop_columns("vector").to_pydict() == original.drop_columns("vector").to_pydict()
    np.testing.assert_array_equal(to_matrix(copy["vector"]), to_matrix(original["vector"]))


def test_pyarrow(ds):
    assert pa.table(ds) == ds.to_table()
    assert pa.RecordBatchReader.from_stream(ds).read_all() == ds.to_table()


def test_pandas(ds, vectors, tmp_path):
    frame = pd.DataFrame.from_arrow(ds)
    np.testing.assert_array_equal(np.stack(frame["vector"]), vectors)
    frame["tag"] = frame["tag"].astype("category")
    assert_same_rows(pilum.write_dataset(frame, tmp_path / "copy"), ds)


def test_polars(ds, vectors, tmp_path):
    frame = pl.DataFrame(ds)
    np.testing.assert_array_equal(frame["vector"].to_numpy(), vectors)
    assert_same_rows(pilum.write_dataset(frame, tmp_path / "copy"), ds)
    assert_same_rows(pilum.write_dataset(frame.to_dict(), tmp_path / "from_series"), ds)


def test_duckdb(ds, tmp_path):
    ds.delete("id >= 500")
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for _ in range(2):  # each query gets a stream of its own
        found = connection.sql("SELECT count(*), max(id) FROM ds WHERE tag = 't3'").fetchall()
        assert found == [(50, 493)]
    relation = connection.sql("SELECT * FROM ds ORDER BY id")
    assert_same_rows(pilum.write_dataset(relation, tmp_path / "copy"), ds)


def test_lance(ds, tmp_path):
    source = lance.write_dataset(pa.RecordBatchReader.from_stream(ds), tmp_path / "source.lance")
    assert_same_rows(pilum.write_dataset(source.scanner().to_reader(), tmp_path / "a"), ds)
    assert_same_rows(pilum.write_dataset(source, tmp_path / "b"), ds)
