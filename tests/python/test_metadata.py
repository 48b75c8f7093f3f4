"""Columns that began as null, and dicts whose keys vary."""

import datetime as dt
import json
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pilum

JSON = pa.json_()
VECTOR = [0.5, 1.5]


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def saved(path, text):
    path.write_text(text)
    return path


def as_lines(rows, path):
    return saved(path.with_suffix(".jsonl"), "\n".join(map(json.dumps, rows)))


def as_parquet(rows, path):
    pq.write_table(pa.Table.from_pylist(rows), path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


UNTYPED = {
    "rows": lambda rows, _: rows,
    "columns": lambda rows, _: columns_of(rows),
    "pandas": lambda rows, _: pd.DataFrame(rows),
    "batches": lambda rows, _: (pd.DataFrame([row]) for row in rows),
    "jsonl": as_lines,
    "json": lambda rows, path: saved(path.with_suffix(".json"), json.dumps(rows)),
    "files": lambda rows, path: [as_lines([r], path.with_name(f"{r['id']}")) for r in rows],
}
SOURCES = UNTYPED | {
    "arrow": lambda rows, _: pa.Table.from_pylist(rows),
    "polars": lambda rows, _: pl.from_arrow(pa.Table.from_pylist(rows)),
    "parquet": as_parquet,
}


def write(how, source, values, tmp_path, name="x"):
    """A dataset with these values in one column: the first on its own, unless `how` is "create"."""
    rows, uri = [{"id": i, name: value} for i, value in enumerate(values)], tmp_path / "dataset"
    if how == "create":
        return pilum.write_dataset(SOURCES[source](rows, tmp_path / "all"), uri)
    ds = pilum.write_dataset(SOURCES[source](rows[:1], tmp_path / "first"), uri)
    rest = SOURCES[source](rows[1:], tmp_path / "rest")
    if how == "append":
        return pilum.write_dataset(rest, uri, mode="append")
    getattr(ds, how)(rest)
    return ds


def read(ds, name="x"):
    column = ds.to_table().sort_by("id")[name]
    column.validate(full=True)
    is_json = isinstance(column.type, pa.JsonType)
    return [json.loads(x) if is_json and x is not None else x for x in column.to_pylist()]


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(x) for key, x in value.items() if x is not None}
    return [without_nulls(x) for x in value] if isinstance(value, list) else value


def type_of(ds, name="x"):
    return ds.schema.field(name).type


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("how", ["create", "append", "insert", "upsert"])
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_widens(tmp_path, source, how):
    first = {"note": None, "tags": [], "meta": {"a": None}, "vector": None}
    rows = [
        {"id": 0} | first,
        {"id": 1} | first,
        {"id": 2, "note": "n", "tags": ["t"], "meta": {"a": 1, "b": {"c": [2]}}, "vector": VECTOR},
        {"id": 3, "note": None, "tags": [], "meta": {"b": {"d": "é"}}, "vector": VECTOR},
    ]
    make, uri = SOURCES[source], tmp_path / "dataset"
    ds = pilum.write_dataset(make(rows if how == "create" else rows[:1], tmp_path / "a"), uri)
    if how == "append":
        ds = pilum.write_dataset(make(rows[1:], tmp_path / "b"), uri, mode="append")
    elif how != "create":
        getattr(ds, how)(make(rows[1:], tmp_path / "b"))
    assert without_nulls(ds.to_table().sort_by("id").to_pylist()) == without_nulls(rows)
    assert pa.types.is_struct(type_of(ds, "meta"))
    assert ds.search(VECTOR, k=5)["id"].to_pylist() == [2, 3]


@pytest.mark.parametrize("how", ["create", "insert"])
@pytest.mark.parametrize("source", UNTYPED)
@pytest.mark.parametrize(
    ("values", "type_"),
    [
        ([{}, {}, {"a": 1}], pa.struct({"a": pa.int64()})),
        ([{"a": 1}, {"a": 1.5}], pa.struct({"a": pa.float64()})),
        ([[{"a": 1}], [{"b": True}]], pa.list_(pa.struct({"a": pa.int64(), "b": pa.bool_()}))),
        ([{"a": 1}, None, {"a": "1"}], JSON),
        ([{"a": 1}, {"a": True}], JSON),
        ([{"a": 2**53 + 1}, {"a": 1.5}], JSON),
        ([{"a": 1.5}, {"a": 2**53 + 1}], JSON),
        ([{"a": [1]}, {"a": ['"\n\x01é']}], JSON),
        ([{"a": {"b": 1}}, {"a": [1]}, {"a": 1}], JSON),
        ([[{"a": 1}], [], [{"a": "x"}, None]], JSON),
        ([{f"k{i}": i} for i in range(32)], pa.struct({f"k{i}": pa.int64() for i in range(32)})),
        ([{f"k{i}": i} for i in range(33)], JSON),
        ([{"a": {f"k{i}": i}} for i in range(32)], JSON),
        (
            [{f"k{i}": i for i in range(n)} for n in (99, 100)],
            pa.struct({f"k{i}": pa.int64() for i in range(100)}),
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_type_that_holds_dicts(tmp_path, source, how, values, type_):
    ds = write(how, source, values, tmp_path)
    assert type_of(ds) == type_
    assert without_nulls(read(ds)) == values


def test_numbers_under_a_key_widen(uri):
    schema = pa.schema({"id": pa.int8(), "x": pa.struct({"n": pa.int8(), "f": pa.float32()})})
    values = [
        {"n": 1, "f": 0.5},
        {"d": Decimal("1.5")},
        {"n": 300, "f": 0.1, "d": Decimal("19.99")},
    ]
    ds = pilum.write_dataset([], uri, schema)
    for i, value in enumerate(values):
        ds.insert([{"id": i, "x": value}])
    assert type_of(ds) == pa.struct({"n": pa.int64(), "f": pa.float64(), "d": pa.decimal128(4, 2)})
    assert without_nulls(read(ds)) == values


def test_a_long_stream_of_rows_widens_late(uri):
    def row(i):
        meta = {"a": i} if i < 17_000 else {f"k{i}": i} if i < 25_000 else {"a": "text"}
        return {"id": i, "x": None, "vector": None} | (
            {"x": meta, "vector": VECTOR} if i > 9000 else {}
        )

    ds = pilum.write_dataset(map(row, range(26_000)), uri)
    assert read(ds) == [row(i)["x"] for i in range(26_000)]
    assert type_of(ds, "vector") == pa.list_(pa.float64(), 2)


def test_an_upsert_that_widens_keeps_what_its_rows_lack(uri):
    ds = pilum.write_dataset([{"id": i, "note": None, "x": {"a": i}} for i in range(3)], uri)
    ds.upsert([{"id": 0, "note": "n"}, {"id": 1, "x": {"a": "text"}}, {"id": 3}])
    assert read(ds) == [{"a": 0}, {"a": "text"}, {"a": 2}, None]
    assert read(ds, "note") == ["n", None, None, None]
    assert read(pilum.dataset(uri, version=1)) == [{"a": i} for i in range(3)]


def test_the_values_of_a_map_take_their_first_type(uri):
    schema = pa.schema({"id": pa.int64(), "x": pa.map_(pa.string(), pa.null())})
    ds = pilum.write_dataset([{"id": 0, "x": {"a": None}}], uri, schema)
    ds.insert([{"id": 1, "x": {"b": 1}}])
    assert read(ds) == [[("a", None)], [("b", 1)]]


def test_nulls_of_a_type_do_not_widen(uri):
    ds = pilum.write_dataset([{"id": 0, "x": None}], uri)
    ds.insert(pd.DataFrame({"id": [1], "x": [np.nan]}))
    assert type_of(ds) == pa.null()
    ds.insert([{"id": 2, "x": "text"}])
    assert read(ds) == [None, None, "text"]


def test_a_csv_file_gives_a_null_column_its_type(uri, tmp_path):
    ds = pilum.write_dataset([{"id": 0, "x": None, "vector": None}], uri)
    ds.insert(saved(tmp_path / "a.csv", 'id,x,vector\n1,7,"[0.5, 1.5]"\n'))
    assert ds.schema.types == [pa.int64(), pa.int64(), pa.list_(pa.float32(), 2)]
    assert read(ds) == [None, 7]


@pytest.mark.parametrize("empty", [None, []])
def test_the_first_vectors_need_no_name(uri, empty):
    ds = pilum.write_dataset([{"id": 0, "embedding": empty}], uri)
    ds.insert(np.array([VECTOR], np.float16))
    assert type_of(ds, "embedding") == pa.list_(pa.float16(), 2)
    assert ds.to_table()["embedding"].to_pylist() == [None, VECTOR]


@pytest.mark.parametrize("source", ["rows", "pandas", "jsonl"])
@pytest.mark.parametrize("type_", [pa.string(), pa.binary()], ids=str)
@pytest.mark.parametrize("keys", [1, 40, 2000])
def test_a_column_of_text_refuses_dicts(uri, tmp_path, source, type_, keys):
    ds = pilum.write_dataset(pa.table({"x": pa.array(["a"], type_)}), uri)
    for wrap in (dict, lambda one: [one]):
        rows = [{"x": wrap({f"k{i}": 1})} for i in range(keys)]
        with pytest.raises(pilum.InvalidInput, match="column 'x'.* has type"):
            ds.insert(SOURCES[source](rows, tmp_path / "rows"))
    assert ds.count_rows() == 1


def test_plain_columns_do_not_widen(uri):
    ds = pilum.write_dataset([{"id": 0, "tags": [1], "meta": {"a": 1}}], uri)
    for row in ({"id": 0.5}, {"id": 1, "tags": ["a"]}, {"id": 1, "meta": "text"}):
        with pytest.raises(pilum.InvalidInput, match="column"):
            ds.insert([row])
    assert ds.version == 1


@pytest.mark.parametrize("source", ["rows", "arrow", "jsonl", "files"])
def test_a_schema_of_the_same_call_is_kept_to(uri, tmp_path, source):
    schema = pa.schema({"id": pa.int64(), "x": pa.struct({"a": pa.int64(), "b": pa.null()})})
    rows = [{"id": 0, "x": {"a": 1, "b": "text"}}, {"id": 1, "x": {"a": 1, "c": 2}}]
    with pytest.raises(pilum.InvalidInput, match=r"the key 'c' in row 1; .*pa.json_\(\) or a map"):
        pilum.write_dataset(SOURCES[source](rows, tmp_path / "a"), uri, schema)
    ds = pilum.write_dataset(SOURCES[source](rows[:1], tmp_path / "b"), uri, schema)
    assert read(ds) == [rows[0]["x"]]


@pytest.mark.parametrize("source", ["rows", "jsonl"])
def test_a_wide_struct_stays_until_it_gets_a_new_key(uri, tmp_path, source):
    wide = pa.struct({f"k{i}": pa.int64() for i in range(2000)})
    ds = pilum.write_dataset([], uri, pa.schema({"id": pa.int64(), "x": wide}))
    rows = [{"id": i, "x": {f"k{i}": i}} for i in range(50)]
    ds.insert(SOURCES[source](rows, tmp_path / "a"))
    assert type_of(ds) == wide
    ds.insert(SOURCES[source]([{"id": 50, "x": {"new": 1}}], tmp_path / "b"))
    assert read(ds) == [*(row["x"] for row in rows), {"new": 1}]


@pytest.mark.parametrize("value", [b"bytes", float("inf")])
def test_structs_with_what_json_cannot_hold_stay_structs(uri, value):
    values = [{f"k{i}": value} for i in range(40)]
    ds = pilum.write_dataset({"id": range(40), "x": values}, uri)
    ds.insert([{"id": 40, "x": {"new": 1}}])
    assert without_nulls(read(ds)) == [*values, {"new": 1}]
    with pytest.raises(pilum.InvalidInput, match="JSON cannot hold"):
        ds.insert([{"id": 41, "x": {"new": "a"}}])
    assert pilum.dataset(uri).count_rows() == 41


@pytest.mark.parametrize(
    ("source", "count"), [("rows", 100_000), ("pandas", 4000), ("jsonl", 100_000), ("arrow", 1100)]
)
def test_room_follows_the_input(tmp_path, source, count):
    values = [{f"key{i}": i} for i in range(count)]
    ds = write("create", source, values, tmp_path)
    assert read(ds) == values
    assert size_of(tmp_path / "dataset") < 2 * len(json.dumps(values)) + 10_000


@pytest.mark.parametrize("source", ["rows", "jsonl"])
def test_a_new_column_in_every_row_is_refused(uri, tmp_path, source):
    rows = [{"id": i, f"key{i}": i} for i in range(100_000)]
    with pytest.raises(pilum.InvalidInput, match="over 1024 more keys.* under one"):
        pilum.write_dataset(SOURCES[source](rows, tmp_path / "a"), uri)


@pytest.mark.parametrize("source", ["rows", "jsonl"])
def test_deep_dicts_are_json(tmp_path, source):
    value = 1
    for _ in range(100):
        value = {"a": value}
    assert read(write("create", source, [value], tmp_path)) == [value]


@pytest.mark.parametrize(
    ("line", "message"),
    [('{"x": {"a": "b"},}', "malformed"), ('{"x": {"a": "b", "c": NaN}}', "is not JSON")],
)
def test_a_malformed_line_among_keys_that_vary(load_text, line, message):
    with pytest.raises(pilum.InvalidInput, match=f"line 2: .*{message}"):
        load_text('{"x": {"a": 1}}\n' + line, "a.jsonl")


def test_a_nested_vector_is_found_among_keys_that_vary(uri, tmp_path):
    rows = [{"id": i, "x": {f"k{i}": i, "embedding": VECTOR}} for i in range(40)]
    ds = pilum.write_dataset(as_lines(rows, tmp_path / "a"), uri)
    assert read(ds, "embedding") == [VECTOR] * 40


def test_objects_fill_json_and_maps_within_a_struct(uri, tmp_path):
    type_ = pa.struct({"any": JSON, "maps": pa.list_(pa.map_(pa.string(), pa.int64()))})
    ds = pilum.write_dataset([], uri, pa.schema({"id": pa.int64(), "é": type_}))
    rows = [{"id": i, "é": {"any": {f"k{i}": i}, "maps": [{f"k{i}": i}]}} for i in range(40)]
    ds.insert(as_lines(rows, tmp_path / "a"))
    assert type_of(ds, "é") == type_
    assert read(ds, "é")[7] == {"any": '{"k7": 7}', "maps": [[("k7", 7)]]}


KEY = uuid.UUID(int=0xAB)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2.0, "2.0"),
        (100000.0, "100000.0"),
        (np.float32(0.1), "0.10000000149011612"),
        (np.uint64(2**64 - 1), "18446744073709551615"),
        (np.bool_(True), "true"),
        (np.arange(2), "[0, 1]"),
        (Decimal("0.10000000000000000001"), "0.10000000000000000001"),
        ('"é\\\n\x1f', r'"\"é\\\n\u001f"'),
        (KEY, f'"{KEY}"'),
        (dt.date(33, 1, 2), '"0033-01-02"'),
        (dt.time(8, 30, 0, 500), '"08:30:00.000500"'),
        (dt.datetime(1960, 1, 2, 12), '"1960-01-02T12:00:00"'),
        (pd.Timestamp("2024-01-02 12:00-03:30"), '"2024-01-02T12:00:00-03:30"'),
        (
            pd.Timestamp("1880-01-01", tz="UTC").tz_convert("Asia/Tokyo"),
            '"1880-01-01T00:00:00+00:00"',
        ),
        (dt.datetime(2024, 1, 2, 12, tzinfo=dt.UTC), '"2024-01-02T12:00:00+00:00"'),
        (pd.Timestamp("2024-01-02 00:00:00.000000001"), '"2024-01-02T00:00:00.000000001"'),
        (np.datetime64("2024-01-02T12:00:00.5", "ns"), '"2024-01-02T12:00:00.500000"'),
        ([None, pd.NA, 1], "[null, null, 1]"),
    ],
    ids=str,
)
def test_python_and_the_engine_write_the_same_json(uri, tmp_path, value, text):
    typed = pilum.write_dataset([{"x": {"a": value}}], tmp_path / "typed").to_table()
    assert pa.types.is_struct(typed["x"].type)
    assert pilum.dataset(tmp_path / "typed").count_rows(
        "CAST(x AS string) = ?", params=[f'{{"a": {text}}}']
    )
    ds = pilum.write_dataset(typed, uri, pa.schema({"x": JSON}))
    ds.insert([{"x": {"a": value}}])
    assert ds.to_table()["x"].to_pylist() == [f'{{"a": {text}}}'] * 2


@pytest.mark.parametrize("value", [b"a", float("nan"), -np.inf, dt.timedelta(1)], ids=str)
def test_what_json_cannot_hold(uri, value):
    for data in ({"x": [None, {"a": [value]}]}, pa.table({"x": [None, {"a": [value]}]})):
        with pytest.raises(pilum.InvalidInput, match="column 'x'.*JSON cannot hold"):
            pilum.write_dataset(data, uri, pa.schema({"x": JSON}))


def test_json_takes_any_keys(uri):
    ds = pilum.write_dataset([{"x": {1: 0, KEY: 0, np.int8(2): 0}}], uri, pa.schema({"x": JSON}))
    maps = pa.array([[(9, 9)], [(1, None), (2, 3)], None], pa.map_(pa.int8(), pa.int8()))
    ds.insert({"x": maps[1:]})
    expected = [f'{{"1": 0, "{KEY}": 0, "2": 0}}', '{"1": null, "2": 3}', None]
    assert ds.to_table()["x"].to_pylist() == expected


def test_slices_of_any_layout_become_json(uri):
    mixed = pa.UnionArray.from_dense(
        pa.array([0, 1, 0, 1], pa.int8()),
        pa.array([0, 0, 1, 1], pa.int32()),
        [pa.array([1, None]), pa.array(["a", "b"]).dictionary_encode()],
    )
    views = pa.ListViewArray.from_arrays([0, 2, 1], [1, 2, 1], mixed)
    runs = pa.RunEndEncodedArray.from_arrays([2, 3], [7, 8])
    structs = pa.StructArray.from_arrays([views, runs], ["v", "r"])
    ds = pilum.write_dataset({"x": structs[1:]}, uri, pa.schema({"x": JSON}))
    assert ds.to_table()["x"].to_pylist() == ['{"v": [null, "b"], "r": 7}', '{"v": ["a"], "r": 8}']


def test_a_dict_that_holds_itself_is_refused(uri):
    value = {}
    value["a"] = value
    with pytest.raises(pilum.InvalidInput, match="column 'x'"):
        pilum.write_dataset({"x": [value]}, uri)


def random_value(rng, depth):
    kind = rng.choice("dddln" if depth == 0 else "dliiifsbn" if depth < 3 else "isn")
    if kind == "d":
        keys = rng.sample('abcé"', rng.randrange(3))
        return {key: random_value(rng, depth + 1) for key in keys}
    if kind == "l" and depth > 0:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {"i": rng.choice([1, -(2**60) - 1]), "f": 0.25, "s": "7", "b": False}.get(kind)


@pytest.mark.parametrize("seed", range(40))
def test_random_dicts_are_read_back(uri, tmp_path, seed):
    rng = random.Random(seed)
    ds, expected = pilum.write_dataset([{"id": 0, "x": None}], uri), [None]
    for step in range(5):
        values = [random_value(rng, 0) for _ in range(rng.randint(1, 3))]
        rows = [{"id": len(expected) + i, "x": value} for i, value in enumerate(values)]
        data = UNTYPED[rng.choice(list(UNTYPED))](rows, tmp_path / f"step{step}")
        rng.choice([ds.insert, ds.upsert])(data)
        expected += values
        assert without_nulls(read(ds)) == without_nulls(expected)
