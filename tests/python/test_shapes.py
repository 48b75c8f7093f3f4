"""Whatever shape data has in memory, it is stored as the same vectors or refused by row."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pilum

MATRIX = np.arange(60, dtype=np.float32).reshape(15, 4) / 4
ROWS = MATRIX.tolist()
VECTOR = pa.list_(pa.float32(), 4)


def stored(data, uri, **options):
    return pilum.write_dataset(data, uri, **options).to_table()


def object_column(cells):
    return pd.DataFrame({"x": pd.Series(cells, dtype=object)})


SHAPES = {
    "list": lambda: pa.table({"x": pa.array(ROWS, pa.list_(pa.float64()))}),
    "large_list": lambda: pa.table({"x": pa.array(ROWS, pa.large_list(pa.float32()))}),
    "list_view": lambda: pa.table({"x": pa.array(ROWS[::-1], pa.list_view(pa.float32()))}).take(
        list(range(14, -1, -1))
    ),
    "tensor": lambda: pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX)}),
    "pandas lists": lambda: object_column(ROWS),
    "pandas arrays": lambda: object_column(list(MATRIX)),
    "sliced chunks": lambda: pa.table(
        {"x": pa.chunked_array([[[9.0]] * 3 + ROWS[:5], ROWS[5:] + [[9.0]]])}
    ).slice(3, 15),
    "sliced fixed": lambda: pa.table({"x": pa.array(ROWS[:3] + ROWS, VECTOR)[3:]}),
    "sliced values": lambda: pa.table(
        {"x": pa.FixedSizeListArray.from_arrays(pa.array(np.r_[9, MATRIX.ravel()])[1:], 4)}
    ),
    "fortran": lambda: {"x": np.asfortranarray(MATRIX)},
    "strided": lambda: {"x": np.repeat(MATRIX, 2, axis=1)[:, ::2]},
    "big-endian": lambda: {"x": MATRIX.astype(">f4")},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_row_i_reads_back_as_row_i(uri, shape):
    column = stored(SHAPES[shape](), uri)["x"]
    assert pa.types.is_fixed_size_list(column.type)
    assert column.to_pylist() == ROWS


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8"])
def test_value_types_are_stored_as_given(uri, dtype):
    matrix = (MATRIX * 4).astype(dtype)
    column = stored(pa.table({"x": list(matrix)}), uri)["x"]
    assert column.type == pa.list_(pa.from_numpy_dtype(matrix.dtype), 4)
    assert column.to_pylist() == matrix.tolist()


def test_which_lists_become_vectors(uri):
    table = pa.table(
        {
            "features": [[0.5, 1.0]] * 3,
            "title_embedding": [[1, 2, 3]] * 3,
            "tokens": [[1, 2]] * 3,
            "box": pa.array([[1, 2]] * 3, pa.list_(pa.int64(), 2)),
            "tags": [["a"], ["b"], ["c"]],
            "scores": [[0.5], [0.5, 1.0], [0.5, 1.0, 1.5]],
        }
    )
    result = stored(table, uri)
    assert result.schema.types == [
        pa.list_(pa.float64(), 2),
        pa.list_(pa.float32(), 3),
        *table.schema.types[2:],
    ]
    assert result.to_pylist() == table.to_pylist()


def test_an_integer_matrix_becomes_float32_unless_that_would_round(tmp_path):
    assert stored({"x": np.array([[1, 2]])}, tmp_path / "a")["x"].type == pa.list_(pa.float32(), 2)
    with pytest.raises(pilum.InvalidInput, match="row 1: 16777217 cannot be stored as float"):
        stored({"x": np.array([[1, 2], [2**24 + 1, 0]])}, tmp_path / "b")


@pytest.mark.parametrize("row", [0, 7, 14])
@pytest.mark.parametrize("bad", [[], [1.0] * 5, [1.0, None, 1.0, 1.0]])
def test_a_bad_vector_is_refused_dropped_or_nulled(tmp_path, row, bad):
    table = pa.table({"id": range(15), "x": [*ROWS[:row], bad, *ROWS[row + 1 :]]})
    batches = table.to_batches(max_chunksize=1)
    with pytest.raises(pilum.InvalidInput, match=f"column 'x', row {row}:"):
        stored(iter(batches), tmp_path / "error")
    dropped = stored(table, tmp_path / "drop", on_bad_vectors="drop")
    assert dropped["id"].to_pylist() == [i for i in range(15) if i != row]
    assert dropped["x"].to_pylist() == ROWS[:row] + ROWS[row + 1 :]
    nulled = stored(table, tmp_path / "null", on_bad_vectors="null")
    assert nulled["x"].to_pylist() == [*ROWS[:row], None, *ROWS[row + 1 :]]


def test_null_rows_and_non_finite_values_are_stored(uri):
    rows = [None] * 5000 + [[float("inf"), 1.0], None, [float("nan"), 2.0]]
    result = stored(iter(pa.table({"x": rows}).to_batches(max_chunksize=100)), uri)["x"]
    assert result.type == pa.list_(pa.float64(), 2)
    assert repr(result.to_pylist()) == repr(rows)


def test_a_vector_column_needs_a_dimension(uri):
    table = pa.table({"vector": pa.array([None], pa.list_(pa.float32()))})
    assert stored(table, uri.with_name("nulls")).schema == pa.schema({"vector": pa.null()})
    for no_vectors in (table[:0], pa.table({"vector": pa.array([[]], table["vector"].type)})):
        with pytest.raises(pilum.InvalidInput, match="dimension is unknown"):
            stored(no_vectors, uri)
    assert stored(table, uri, schema=pa.schema({"vector": VECTOR}))["vector"].to_pylist() == [None]


def test_the_dimension_has_a_limit(uri):
    with pytest.raises(pilum.InvalidInput, match="dimension 65537"):
        stored({"x": np.zeros((1, 65537), np.float32)}, uri)
    for size in (0, 65537):
        with pytest.raises(pilum.InvalidInput, match=f"dimension {size},"):
            stored({"x": [None]}, uri, schema=pa.schema({"x": pa.list_(pa.float32(), size)}))


def test_multi_vector_rows(tmp_path):
    rows = [ROWS[:2], None, [], ROWS[2:5], [ROWS[5], [1.0]], [ROWS[6], None], ROWS[7:8]]
    table = pa.table({"x": [[[0.0]], *rows]}).slice(1)
    with pytest.raises(pilum.InvalidInput, match="row 4: the vector has 1 value,"):
        stored(table, tmp_path / "error")
    column = stored(table, tmp_path / "null", on_bad_vectors="null")["x"]
    assert column.type == pa.list_(pa.list_(pa.float64(), 4))
    assert column.to_pylist() == [*rows[:4], None, None, rows[6]]


def test_a_tensor_of_matrices_is_multi_vector(uri):
    cube = MATRIX.reshape(5, 3, 4)
    table = pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(cube)}).slice(1)
    column = stored(table, uri)["x"]
    assert column.type == pa.list_(VECTOR)
    assert column.to_pylist() == cube[1:].tolist()


def test_encodings_and_views_are_unwrapped(uri):
    words = ["a", None, "a long word that is not inline"]
    table = pa.table(
        {
            "dictionary": pa.array(words).dictionary_encode(),
            "view": pa.array(words, pa.string_view()),
            "runs": pa.RunEndEncodedArray.from_arrays([1, 2, 3], words),
            "nested": pa.array([[word] for word in words], pa.large_list(pa.string_view())),
            "list_view": pa.array([[word] for word in words], pa.list_view(pa.string())),
        }
    )
    result = stored(table, uri)
    text = pa.string()
    assert result.schema.types == [text, text, text, pa.large_list(text), pa.list_(text)]
    assert result.to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a", "a"], "two columns"), (["a", "_rowid"], "reserved"), (["_distance", "a"], "reserved")],
)
def test_column_names_that_are_refused(uri, names, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        stored(pa.table([[1], [2]], names=names), uri)


def test_an_append_matches_columns_by_name(uri):
    ds = pilum.write_dataset({"id": [0], "tag": ["a"], "vector": MATRIX[:1]}, uri)
    ds.insert(pa.table({"vector": [[1, 2, 3, 4]], "id": pa.array([1], pa.int8())}))
    assert ds.to_table().to_pylist()[1] == {"id": 1, "tag": None, "vector": [1, 2, 3, 4]}
    with pytest.raises(pilum.InvalidInput, match="column 'extra'"):
        ds.insert({"id": [2], "extra": [1]})
    with pytest.raises(pilum.InvalidInput, match="row 0: the vector has 3 values"):
        ds.insert({"vector": MATRIX[:, :3]})
    assert ds.count_rows() == 2


NOON = datetime.datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        (pa.int8(), 127, 128),
        (pa.uint64(), 1, -1),
        (pa.int64(), 2.0, 2.5),
        (pa.float32(), 0.5, 0.1),
        (pa.float64(), 2**53, 2**53 + 1),
        (pa.decimal128(5, 1), decimal.Decimal("1.50"), decimal.Decimal("1.55")),
        (pa.timestamp("s"), NOON, NOON.replace(microsecond=1)),
        (pa.list_(pa.int8()), [1], [300]),
        (pa.struct({"a": pa.float32()}), {"a": 0.5}, {"a": 0.1}),
        (pa.list_(pa.int8(), 2), [-128, 127], [0, 128]),
        (pa.list_(pa.uint8(), 2), [0.0, 255.0], [0.0, 0.5]),
        (pa.list_(pa.uint8(), 2), [0.0, 255.0], [0.0, float("nan")]),
        (pa.list_(pa.float16(), 2), [65504.0, float("inf")], [0.0, 70000.0]),
        (pa.list_(pa.float32(), 2), [0.5, 2.0**127], [0.0, 1e39]),
    ],
    ids=str,
)
def test_values_convert_only_without_loss(uri, type_, good, bad):
    schema = pa.schema({"x": type_})
    with pytest.raises(pilum.InvalidInput, match="column 'x', row 3:"):
        stored(pa.table({"x": [good, None, good, bad, good, bad]}), uri, schema=schema)
    result = stored(pa.table({"x": [good, None]}), uri, schema=schema)
    assert result.schema == schema
    assert result["x"].to_pylist() == [good, None]


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        (pa.int64(), "007"),
        (pa.string(), 7),
        (pa.bool_(), 2),
        (pa.timestamp("us", "UTC"), NOON),
        (pa.struct({"a": pa.int64()}), {"a": 1, "b": 2}),
        (VECTOR, ["1", "2", "3", "4"]),
        (VECTOR, [ROWS[0]]),
        (pa.list_(VECTOR), ROWS[0]),
    ],
    ids=str,
)
def test_values_of_another_kind_are_refused(uri, type_, value):
    with pytest.raises(pilum.InvalidInput, match="column 'x' .* but the data has"):
        stored(pa.table({"x": [value]}), uri, schema=pa.schema({"x": type_}))


def test_a_column_that_cannot_be_null(uri):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("x", VECTOR)])
    with pytest.raises(pilum.InvalidInput, match="column 'id', row 1"):
        stored({"id": [1, None]}, uri, schema=schema)
    with pytest.raises(pilum.InvalidInput, match="no column 'id'"):
        stored({"x": MATRIX}, uri, schema=schema)


def test_rows_are_numbered_across_the_slices_of_a_large_batch(uri):
    offsets = np.arange(0, 200_002, 2, dtype=np.int32)
    offsets[-1] -= 1
    lists = pa.ListArray.from_arrays(offsets, np.zeros(200_000, np.float32))
    with pytest.raises(pilum.InvalidInput, match="row 99999:"):
        stored(pa.table({"x": lists}), uri)
