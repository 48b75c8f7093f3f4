"""Every kind of `data` and of query that Python can pass."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pytest

import pilum
from helpers import clustered, exact_neighbors, to_matrix
from pilum import _columns

X = clustered(50, 4)
IDS = np.arange(50)
TABLE = pa.table({"id": IDS, "vector": pa.FixedSizeListArray.from_arrays(X.ravel(), 4)})


class OnlyAStream:
    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


def structured():
    array = np.zeros(50, [("id", ">i8"), ("vector", "<f4", 4)])
    array["id"], array["vector"] = IDS, X
    return array


def halves():
    return ({"id": IDS[part], "vector": X[part]} for part in (slice(0, 20), slice(20, 50)))


WITH_IDS = {
    "table": lambda: TABLE,
    "batch": lambda: TABLE.to_batches()[0],
    "reader": lambda: TABLE.to_reader(7),
    "stream": OnlyAStream,
    "struct array": TABLE.to_struct_array,
    "arrow dataset": lambda: pyarrow.dataset.dataset(TABLE),
    "scanner": lambda: pyarrow.dataset.dataset(TABLE).scanner(batch_size=9),
    "dict of arrays": lambda: {"id": IDS, "vector": X},
    "dict of lists": lambda: {"id": range(50), "vector": X.tolist()},
    "dict of arrow": lambda: {"id": pa.chunked_array([IDS[:3], IDS[3:]]), "vector": TABLE[1]},
    "big-endian cells": lambda: {"id": IDS.astype(">i4"), "vector": list(X.astype(">f4"))},
    "mixed cells": lambda: {"id": IDS, "vector": [X[0].astype("f8"), X[1].tolist(), *X[2:]]},
    "structured array": structured,
    "frame of arrays": lambda: pd.DataFrame({"id": IDS, "vector": list(X)}, index=IDS[::-1]),
    "frame of lists": lambda: pd.DataFrame({"id": IDS, "vector": X.tolist()}).set_index("id"),
    "list of batches": lambda: TABLE.to_batches(7),
    "generator of dicts": halves,
    "generator of frames": lambda: (batch.to_pandas() for batch in TABLE.to_batches(7)),
    "reordered batches": lambda: [TABLE[:5], TABLE[5:].select(["vector", "id"])],
    "list of rows": TABLE.to_pylist,
    "generator of rows": lambda: ({"id": i, "vector": X[i]} for i in IDS),
}

BARE = {
    "array": lambda: X,
    "fortran": lambda: np.asfortranarray(X),
    "strided": lambda: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda: X[::-1].copy()[::-1],
    "big-endian": lambda: X.astype(">f4"),
    "unaligned": lambda: np.frombuffer(b"\0" + X.tobytes(), "f4", offset=1).reshape(X.shape),
    "lists": X.tolist,
    "list of arrays": lambda: list(X),
    "generator of matrices": lambda: (X[i : i + 10] for i in range(0, 50, 10)),
    "arrow column": lambda: TABLE["vector"],
    "series": lambda: pd.Series(list(X)),
}


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(_columns, "SLICE_BYTES", 256)


@pytest.mark.parametrize("kind", WITH_IDS)
def test_tables_of_every_kind(uri, kind):
    table = pilum.write_dataset(WITH_IDS[kind](), uri).to_table()
    assert table.column_names == ["id", "vector"]
    assert table["id"].to_pylist() == IDS.tolist()
    np.testing.assert_array_equal(to_matrix(table["vector"]), X)


@pytest.mark.parametrize("kind", BARE)
def test_bare_vectors_of_every_kind(uri, kind):
    table = pilum.write_dataset(BARE[kind](), uri).to_table()
    assert table.column_names == ["vector"]
    np.testing.assert_array_equal(to_matrix(table["vector"]), X)


def test_bare_vectors_are_appended_to_the_only_vector_column(uri):
    ds = pilum.write_dataset({"embedding": X}, uri)
    assert ds.insert(X)["num_inserted_rows"] == 50
    assert pilum.write_dataset(X, uri, mode="append").count_rows() == 150


def test_a_mapped_array_is_converted_a_slice_at_a_time(uri, tmp_path, monkeypatch):
    monkeypatch.setattr(_columns, "SLICE_BYTES", 1 << 16)
    expected = clustered(30_000, 32)
    np.save(tmp_path / "x.npy", np.asfortranarray(expected.astype(">f4")))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    ds = pilum.write_dataset(mapped, uri, max_rows_per_file=2000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < expected.nbytes / 3
    np.testing.assert_array_equal(to_matrix(ds.to_table()["vector"]), expected)


def test_nan_in_a_pandas_vector_is_a_value_but_a_nan_cell_is_null(uri):
    frame = pd.DataFrame({"vector": [[1.0, np.nan], np.nan, np.array([2.0, 3.0]), None]})
    rows = pilum.write_dataset(frame, uri).to_table()["vector"].to_pylist()
    assert np.isnan(rows[0][1])
    assert rows[1:] == [None, [2.0, 3.0], None]


def test_rows_may_lack_keys(uri):
    table = pilum.write_dataset([{"id": 1}, {"id": 2, "note": "b"}], uri).to_table()
    assert table.to_pydict() == {"id": [1, 2], "note": [None, "b"]}


def test_a_later_batch_is_never_read_as_another_type(uri):
    batches = [pa.table({"n": [1, 2]}), pa.table({"n": [2.5]})]
    with pytest.raises(pilum.InvalidInput, match="'n', row 2: 2.5 cannot be stored as int64"):
        pilum.write_dataset(batches, uri)
    with pytest.raises(pilum.InvalidInput, match="extra column 'm'"):
        pilum.write_dataset([batches[0], pa.table({"n": [3], "m": [4]})], uri)


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("typed", ["schema", "dataset"])
def test_every_batch_is_judged_by_the_same_rule(uri, position, typed):
    schema = pa.schema({"n": pa.int64(), "x": pa.float64(), "note": pa.string()})
    ds = pilum.write_dataset([], uri, schema)

    def write(batch):
        batches = [{"n": [1], "x": [1]}]
        batches.insert(position, batch)
        if typed == "schema":
            return pilum.write_dataset(iter(batches), uri, schema, "overwrite").to_table()
        ds.insert(iter(batches))
        return ds.to_table()

    with pytest.raises(pilum.InvalidInput, match=f"int64, but .* has string in row {position}"):
        write({"n": ["7"]})
    row = write({"note": ["a"], "x": [0.5], "n": [7.0]}).to_pylist()[position]
    assert row == {"n": 7, "x": 0.5, "note": "a"}


def test_a_new_dataset_converts_later_batches_to_the_first(uri):
    batches = [{"n": [1], "vector": [[1.0]]}, {"n": [2.0] * 2, "vector": X[:2]}]
    ds = pilum.write_dataset(batches, uri, on_bad_vectors="null")
    assert ds.to_table().to_pydict() == {"n": [1, 2, 2], "vector": [None, *X[:2].tolist()]}
    with pytest.raises(pilum.InvalidInput, match="int64, but the data has string in row 1"):
        pilum.write_dataset([{"id": [1]}, {"id": ["7"]}], uri, mode="overwrite")


THREE = [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("item", "schema", "num_rows"),
    [
        ({"id": np.arange(3), "price": np.ones(3)}, None, 3),
        ({"doc_id": [1, 2, 3], "price": THREE}, None, 3),
        ({"name": list("abc"), "price": THREE}, None, 3),
        ({"vector": THREE}, None, 1),
        ({"vector": THREE, "tags": ["a"]}, None, 1),
        ({"image": THREE, "text": THREE * 2}, None, 1),
        ({"a": THREE, "b": THREE}, {"a": pa.float32(), "b": pa.float64()}, 3),
        ({"a": THREE, "b": THREE}, dict.fromkeys("ab", pa.list_(pa.float32(), 3)), 1),
        ({"a": [THREE] * 2}, {"a": pa.list_(pa.float32(), 3)}, 2),
        ({"a": [THREE] * 2}, {"a": pa.list_(pa.list_(pa.float32(), 3))}, 1),
        ({"tags": ["a", "b"]}, {"tags": pa.list_(pa.string())}, 1),
        ({"m": [("a", 1), ("b", 2)]}, {"m": pa.map_(pa.string(), pa.int8())}, 1),
        ({"m": [{"a": 1}, {"b": 2}]}, {"m": pa.map_(pa.string(), pa.int8())}, 2),
        ({"a": THREE, "b": THREE}, None, None),
        ({"vector": THREE, "tags": list("abc")}, None, None),
    ],
    ids=str,
)
def test_a_dict_of_sequences_is_a_row_or_a_batch_or_refused(uri, item, schema, num_rows):
    items, schema = (item for _ in range(2)), schema and pa.schema(schema)
    if num_rows is None:
        with pytest.raises(pilum.InvalidInput, match="one row of lists or a batch of 3 rows"):
            pilum.write_dataset(items, uri, schema)
    else:
        assert pilum.write_dataset(items, uri, schema).count_rows() == 2 * num_rows


def test_empty_data(uri, tmp_path):
    with pytest.raises(pilum.InvalidInput, match="give a schema"):
        pilum.write_dataset([], uri)
    ds = pilum.write_dataset([], uri, schema=TABLE.schema)
    assert (ds.count_rows(), ds.schema) == (0, TABLE.schema)
    assert ds.insert(iter([]))["num_inserted_rows"] == 0
    for i, empty in enumerate([X[:0], TABLE[:0], pa.RecordBatchReader.from_batches(ds.schema, [])]):
        assert pilum.write_dataset(empty, tmp_path / str(i)).schema[-1].type.list_size == 4


def test_one_dataset_is_copied_into_another(ds, tmp_path):
    assert pilum.write_dataset(ds, tmp_path / "copy").to_table() == ds.to_table()


QUERY = np.array([3, 1, 0, 2], np.float32)
ARROW_QUERY = pa.FixedSizeListArray.from_arrays(np.r_[QUERY * 0, QUERY], 4)[1:]
ONE_QUERY = {
    "list": QUERY.tolist(),
    "tuple": (3, 1, 0, 2),
    **{dtype: QUERY.astype(dtype) for dtype in ("f2", "f8", ">f4", "i1", "u1", "i8")},
    "strided": np.repeat(QUERY, 2)[::2],
    "arrow array": pa.array(QUERY),
    "chunked array": pa.chunked_array([QUERY[:1], QUERY[1:]]),
    "arrow scalar": ARROW_QUERY[0],
    "series": pd.Series(QUERY),
}
BATCH_OF_ONE = {
    "lists": [QUERY.tolist()],
    "matrix": QUERY[None],
    "fixed-size lists": ARROW_QUERY,
    "arrow lists": pa.array([[9], QUERY.tolist()])[1:],
    "tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(QUERY.reshape(1, 4)),
    "scalars": [ARROW_QUERY[0]],
    "series of arrays": pd.Series([QUERY]),
}


@pytest.mark.parametrize("kind", [*ONE_QUERY, *BATCH_OF_ONE])
def test_queries_of_every_kind(uri, kind):
    ds = pilum.write_dataset(TABLE, uri)
    query, expected = (ONE_QUERY | BATCH_OF_ONE)[kind], exact_neighbors(X, QUERY, 3)
    table = ds.search(query, k=3)
    assert table["id"].to_pylist() == expected[0].tolist()
    assert ("query_index" in table.column_names) == (kind in BATCH_OF_ONE)
    distances, row_ids = ds.searcher(k=3).search(query)
    assert (distances.shape, distances.dtype, row_ids.dtype) == ((1, 3), np.float32, np.int64)
    np.testing.assert_array_equal(row_ids, expected)


def test_batches_of_queries(uri):
    ds = pilum.write_dataset(TABLE, uri)
    searcher = ds.searcher(k=3)
    _, row_ids, work = searcher.search(np.asfortranarray(X[:5]), stats=True)
    np.testing.assert_array_equal(row_ids, exact_neighbors(X, X[:5], 3))
    assert set(work) == {"partitions_probed", "rows_scanned", "rows_reranked", "bytes_read"}
    assert searcher.search(X[:0])[1].shape == (0, 3)
    assert ds.search(X[:0]).num_rows == 0


def test_on_a_multi_vector_column_two_axes_are_one_query(uri):
    rows = X[:48].reshape(16, 3, 4)
    ds = pilum.write_dataset({"vector": rows}, uri)
    one = ds.search(rows[5], k=1, with_row_id=True)
    assert (one.column_names[0], one["_rowid"].to_pylist()) == ("vector", [5])
    assert ds.searcher(k=1).search(rows[[7, 2]])[1].tolist() == [[7], [2]]


@pytest.mark.parametrize(
    ("filter", "params", "expected"),
    [
        ("id = ? OR tag = ?", [1, "c"], [1, 2]),
        ("id = :n", {"n": np.int16(1)}, [1]),
        ("id IN ?", ([0, 2],), [0, 2]),
        ("id IN ?", [np.array([1, 7])], [1]),
        ("tag IN ?", [{"b"}], [1]),
        ("id IN ?", [[]], []),
        ("id > ?", [0.5], [1, 2]),
        ("id = ?", [pa.scalar(2, pa.uint8())], [2]),
        ("day >= ?", [datetime.date(2024, 1, 2)], [1, 2]),
        ("tag = ?", ["a' OR 'x' = 'x"], []),
        (pc.field("id") > 1, None, [2]),
    ],
)
def test_params_and_expressions(uri, filter, params, expected):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    ds = pilum.write_dataset({"id": [0, 1, 2], "tag": list("abc"), "day": days}, uri)
    assert ds.to_table(filter=filter, params=params)["id"].to_pylist() == expected
