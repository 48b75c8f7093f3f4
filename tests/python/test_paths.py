"""Paths into JSON, maps and structs."""

import datetime as dt
import json
import random

import pyarrow as pa
import pytest

import pilum

FIELDS = {
    "year": [1999, 2020, 2021, -3, 2**53 + 1],
    "score": [0.1, 2.0, -2.5, 2020.0],
    "title": ["a", "é\n", 'say "a"\\', "12", "😀"],
    "open": [True, False],
    "tags": [[], ["a"], ["b", None, "a"]],
    "day": [dt.date(2024, 1, 31), dt.date(1969, 1, 1)],
    "a b": [{"n": 1, "Name": "x"}, {"n": 2}, {"Name": "y"}],
}
CONSTANTS = ["2020", "2", "0.1", "9007199254740993", "9007199254740992", "'a'", "'12'", "'😀'"]
CONSTANTS += ["'x'", "TRUE", "NULL", "DATE '2024-01-31'"]


def ids(ds, filter, params=None):
    return ds.to_table(columns=["id"], filter=filter, params=params)["id"].to_pylist()


def documents(uri, texts):
    meta = pa.array(texts, pa.json_())
    return pilum.write_dataset(pa.table({"id": range(len(texts)), "meta": meta}), uri)


def random_path_filter(rng):
    def path():
        key = rng.choice([*FIELDS, "none"])
        return f"meta['{key}']" + rng.choice([""] * 5 + ["[1]", "[-1]", ".n", ".Name", ".name"])

    key = rng.choice([*FIELDS, "none"])
    a, b = rng.choices(CONSTANTS, k=2)
    operator, number = rng.choice(["=", "!=", "<", ">="]), rng.choice(CONSTANTS[:5])
    return rng.choice(["{}", "NOT ({})", "({}) IS NULL"]).format(
        rng.choice(
            [
                path(),
                f"{path()} IS NULL",
                f"{path()} {operator} {a}",
                f"{path()} {operator} {rng.choice([path(), 'id'])}",
                f"{path()} IN ({a}, {b})",
                f"{path()} BETWEEN {a} AND {b}",
                f"{path()} LIKE '%a%'",
                f"{path()} {rng.choice('+-*/%')} 2 {operator} {number}",
                f"abs({path()}) + length({path()}) {operator} {number}",
                f"coalesce({path()}, {a}) {operator} {b}",
                f"TRY_CAST({path()} AS bigint) {operator} {number}",
                f"array_has({path()}, {rng.choice([a, path()])})",
                f"{a} = ANY({path()})",
                f"array_length({path()}) = 1",
                f"json_get_{rng.choice(['int', 'float'])}(meta, '{key}') {operator} {number}",
                f"json_get_string(meta, '{key}') {operator} '2020'",
                f"json_get_bool(meta, '{key}')",
                f"json_exists(meta, '$.\"{key}\"')",
                f"json_extract(meta, '$.\"{key}\"') {operator} '[\"a\"]'",
                f"json_array_contains(meta, '$.\"{key}\"', 'a')",
            ]
        )
    )


def test_a_struct_a_map_and_json_give_the_same_rows(tmp_path):
    rng = random.Random(0)
    rows = [{k: rng.choice(v) for k, v in FIELDS.items() if rng.random() < 0.8} for _ in range(60)]
    entries = [[(k, json.dumps(v, default=str)) for k, v in row.items()] for row in rows]
    texts = [json.dumps(row, default=str, indent=i % 2) for i, row in enumerate(rows)]
    forms = {
        "json": pa.array([*texts, None], pa.json_()),
        "struct": pa.array([*rows, None]),
        "map": pa.array([*entries, None], pa.map_(pa.string(), pa.string())).cast(
            pa.map_(pa.string(), pa.json_())
        ),
    }
    datasets = {
        name: pilum.write_dataset(pa.table({"id": range(61), "meta": meta}), tmp_path / name)
        for name, meta in forms.items()
    }
    selective = 0
    for _ in range(500):
        filter = random_path_filter(rng)
        # In JSON a date is a string, which a struct's date is not.
        if "'day']" in filter and not filter.rstrip(")").endswith("'2024-01-31'"):
            continue
        found = {name: ids(ds, filter) for name, ds in datasets.items()}
        assert found["json"] == found["struct"] == found["map"], filter
        selective += 0 < len(found["json"]) < 60
    assert selective > 100


def test_a_value_of_another_kind_is_unknown(uri):
    values = ["1", "1.0", "1e0", "2", '"1"', "true", "[1]", '{"a": 1}', "null"]
    ds = documents(uri, [f'{{"v": {value}}}' for value in values] + ["{}", "7", None])
    assert ids(ds, "meta.v = 1") == ids(ds, "meta.v + 1 = 2") == [0, 1, 2]
    assert ids(ds, "meta.v != 1") == ids(ds, "meta.v NOT IN (1, 3)") == [3]
    assert ids(ds, "meta.v IN (2, '1', true)") == [3, 4, 5]
    assert ids(ds, "meta.v LIKE '%'") == [4]
    assert ids(ds, "meta.v") == [5] and ids(ds, "NOT meta.v") == []
    assert ids(ds, "array_has(meta.v, 1)") == ids(ds, "meta.v[1] = 1") == [6]
    assert ids(ds, "meta.v.a = 1") == ids(ds, "meta[?]['a'] = 1", ["v"]) == [7]
    assert ids(ds, "meta.v IS NULL") == [8, 9, 10, 11]
    assert ids(ds, "meta.V IS NOT NULL") == []
    assert ids(ds, "TRY_CAST(meta.v AS int) = 1") == [0, 1, 2, 4, 5]
    assert ids(ds, "meta = '7'") == [10]  # the column itself is still its text


def test_large_integers_stay_exact(uri):
    numbers = [2**53, 2**53 + 1, 2**64, 2**64 + 1, -(10**36) - 1]
    ds = documents(uri, [json.dumps({"n": n}) for n in numbers] + ['{"n": 1e999}'])
    for i, n in enumerate(numbers):
        assert ids(ds, f"meta.n = {n}") == ids(ds, "meta.n - 1 = ?", [n - 1]) == [i]
    assert ids(ds, "meta.n > 1e308") == [5]


def test_escapes_and_deep_nesting(uri):
    key = 'a"\\/\n😀é'
    deep = "[" * 100_000 + '"]"' + "]" * 100_000
    texts = [json.dumps({"x": "\\", key: key}, ensure_ascii=ascii) for ascii in (True, False)]
    texts += [f' {{ "deep" : {deep} , "x" : "\\ud800\\/" }} ']
    ds = documents(uri, texts)
    assert ids(ds, "meta[$1] = $1", [key]) == ids(ds, r"meta.x = '\'") == [0, 1]
    assert ids(ds, "meta.x = '\ufffd/' AND meta.deep" + "[1]" * 200 + " IS NOT NULL") == [2]


def test_any_mix_of_containers(uri):
    texts = pa.array(['{"a": [{"b": 1}]}', '{"a": [{"b": 2}]}'], pa.json_())
    lists = pa.ListArray.from_arrays([0, 1, 2], pa.StructArray.from_arrays([texts], ["j"]))
    maps = pa.MapArray.from_arrays([0, 1, 2], pa.array([7, 7], pa.int8()), lists)
    outer = pa.StructArray.from_arrays([maps, texts], ["m", "j"])
    ds = pilum.write_dataset(pa.table({"id": [0, 1], "s": outer}), uri)
    assert ids(ds, "s.m[7][1].j.a[1].b = 2") == ids(ds, "s.j.a[id].b = 2") == [1]
    assert ids(ds, "json_extract(s, '$.m.7[0].j.a[0].b') = '1'") == [0]
    assert ids(ds, "s.m[1000] IS NULL AND s['none'] IS NULL") == [0, 1]
    with pytest.raises(pilum.InvalidInput, match='no field "none"'):
        ds.count_rows("s.none IS NULL")
