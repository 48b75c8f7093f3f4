"""Paths into JSON, maps and structs."""

import datetime as dt
import json
import random
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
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
    assert ids(ds, "meta['V'] IS NOT NULL") == ids(ds, 'meta."V" IS NOT NULL') == []
    assert ids(ds, "TRY_CAST(meta.v AS int) = 1") == [0, 1, 2, 4, 5]
    assert ids(ds, "meta = '7'") == [10]  # the column itself is still its text


def test_large_integers_stay_exact(uri):
    numbers = [2**53, 2**53 + 1, 2**64, 2**64 + 1, -(10**36) - 1]
    ds = documents(uri, [json.dumps({"n": n}) for n in numbers] + ['{"n": 1e999}'])
    for i, n in enumerate(numbers):
        assert ids(ds, f"meta.n = {n}") == ids(ds, "meta.n - 1 = ?", [n - 1]) == [i]
    assert ids(ds, "meta.n > 1e308") == [5]
    assert ds.to_table(order_by=[("meta.n", False)])["id"].to_pylist()[3:] == [1, 0, 4]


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


def test_a_field_that_is_not_there_yet_names_the_way(uri):
    ds = pilum.write_dataset([{"meta": {"a": {"b": 1}}}], uri)
    for path, way in [("meta.new", "meta['new']"), ("meta.a.new", "meta.a['new']")]:
        with pytest.raises(pilum.InvalidInput) as error:
            ds.count_rows(f"{path} = 1")
        assert f"{way} gives null" in str(error.value)
        assert ds.count_rows(f"{way} IS NULL") == 1


KEY = uuid.UUID(int=0xAB << 64)
NEW_YEAR = dt.datetime(2024, 1, 1)
MOMENTS = [NEW_YEAR + dt.timedelta(hours=hours) for hours in (-3, 0, 0.5001, 12, 30, 4400)]
ZONED = [moment.replace(tzinfo=ZoneInfo("America/New_York")) for moment in MOMENTS]
TYPED_VALUES = {
    "when": MOMENTS,
    "zoned": ZONED,
    "utc": [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS],
    "later": [
        (moment + dt.timedelta(hours=i - 2)).astimezone(dt.UTC) for i, moment in enumerate(ZONED)
    ],
    "day": [moment.date() for moment in MOMENTS],
    "fine": [pd.Timestamp(NEW_YEAR) + pd.Timedelta(i - 1, "ns") for i in range(6)],
    "at": [moment.time() for moment in MOMENTS],
    "days": [[moment.date(), None] for moment in MOMENTS],
    "key": [uuid.UUID(int=KEY.int + i - 1) for i in range(6)],
    "price": [Decimal(text) for text in ("0.1", "19.99", "20", "-5.50", "0", "1E+3")],
    "flag": [True, False, True, None, False, True],
    "tags": [[], ["a"], ["b", None, "a"], None, ["b"], ["c"]],
    "userName": ["a", "2024-01-01 12:00", "2024-01-01T00:00:00Z", "b", KEY.hex, None],
    "inner": [{"n": i} if i % 2 else {} for i in range(6)],
}


def filters_on_typed_values():
    moments = ["'2024-01-01'", "'2024-01-01 12:00'", "'2024-01-01T00:00:00Z'", "DATE '2024-01-01'"]
    moments += ["TIMESTAMP '2024-01-01 00:30:00.36'", NEW_YEAR, NEW_YEAR.date(), ZONED[1]]
    constants = dict.fromkeys(["when", "zoned", "utc", "day", "fine"], moments) | {
        "at": ["'12:00'", "TIME '00:30:00.36'", dt.time(12)],
        "key": [f"'{KEY}'", f"'{KEY.hex.upper()}'", KEY, KEY.bytes],
        "price": ["19.99", "20", "0.1", 19.99, Decimal("19.990")],
        "username": [*moments[:3], "'a'", f"'{KEY}'"],
        "flag": ["TRUE"],
        "inner.N": ["3"],
    }
    for key, values in constants.items():
        yield f"meta.{key} IS NULL", None
        for value in values:
            sql, params = (value, None) if isinstance(value, str) else ("$1", [value])
            for test in ("= {}", "!= {}", "> {}", "<= {}", "IN ({})", "NOT IN ({})"):
                yield f"meta.{key} {test.format(sql)}", params
    for key in ("when", "zoned", "utc", "day"):
        yield f"meta.{key} BETWEEN '2024-01-01' AND '2024-01-02'", None
        yield f"meta.{key} NOT IN ('2024-01-01', DATE '2024-01-02')", None
        yield f"date_part('hour', meta.{key}) = 12 OR date_part('year', meta.{key}) = 2023", None
        yield f"date_part('epoch', meta.{key}) > 1704070000", None
        yield f"CAST(meta.{key} AS date) = '2024-01-01'", None
        yield f"coalesce(meta.{key}, '2024-01-01') > '2024-01-01'", None
    for filter in (
        "meta.when = meta.day",
        "meta.zoned < meta.later",
        "meta.when + INTERVAL '1 day' > '2024-01-02'",
        "date_trunc('day', meta.when) = '2024-01-01'",
        "greatest(meta.when, DATE '2024-01-01') = '2024-01-01'",
        "least(meta.userName, 'b') = 'a'",
        "greatest(meta.when, meta.day) > '2024-01-01'",
        "greatest(meta.userName, meta.tags[1]) = 'b'",
        "least(meta.inner.n, meta.price) = 1",
        "least(meta.zoned, meta.later) < '2024-01-01T04:30:00Z'",
        "meta.flag",
        "NOT meta.flag",
        "meta.flag IS NOT TRUE",
        "meta.tags IS NULL",
        "NOT array_has(meta.tags, 'a')",
        "array_has_any(meta.tags, ['a', 'c'])",
        "array_has_all(meta.tags, ['a', 'b'])",
        "array_length(meta.tags) = 0",
        "CAST(meta.tags AS string) LIKE '%, null%'",
        "array_has(meta.days, '2024-01-01 00:00')",
        "NOT array_has(meta.days, DATE '2024-01-01')",
        "meta.inner IS NULL",
        "json_extract(meta, '$.zoned') LIKE '%-04:00_'",
    ):
        yield filter, None


@pytest.mark.parametrize("cause", [{"flag": "x"}, {f"k{i}": i for i in range(20)}], ids=len)
def test_a_filter_finds_the_same_rows_once_a_struct_is_json(uri, cause):
    dicts = [
        dict(zip(TYPED_VALUES, row, strict=True))
        for row in zip(*TYPED_VALUES.values(), strict=True)
    ]
    ds = pilum.write_dataset({"id": range(8), "meta": [*dicts, {}, None]}, uri)
    assert pa.types.is_struct(ds.schema.field("meta").type)
    before = [(*filter, ids(ds, *filter)) for filter in filters_on_typed_values()]
    keys = ["when", "zoned", "day", "fine", "at", "key", "price", "flag", "inner.n"]
    orders = {key: ds.to_table(["id"], order_by=[(f"meta.{key}", False)]) for key in keys}
    ds.insert([{"id": 8, "meta": cause}])
    ds.delete("id = 8")
    assert isinstance(ds.schema.field("meta").type, pa.JsonType)
    after = [(*filter, ids(ds, *filter)) for filter in filters_on_typed_values()]
    assert [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]] == []
    for key, order in orders.items():
        assert ds.to_table(["id"], order_by=[(f"meta.{key}", False)]) == order, key
    assert sum(bool(found) for *_, found in before) > 0.9 * len(before)


def test_json_is_not_compared_with_a_duration(uri):
    ds = documents(uri, ['{"a": "2024-01-01", "b": "2024-01-03"}'])
    with pytest.raises(pilum.InvalidInput, match="CAST them to timestamp"):
        ds.count_rows("meta.b - meta.a > INTERVAL '1 day'")
    assert ids(ds, "CAST(meta.b AS timestamp) - meta.a > INTERVAL '1 day'") == [0]
