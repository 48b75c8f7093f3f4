"""Casts, functions and intervals in SQL. Those that DuckDB shares are also in random_filters.py."""

import datetime as dt
from decimal import Decimal

import lance
import pyarrow as pa
import pytest

import pilum

MOMENTS = [dt.datetime(2024, 1, 31, 8, 30, 5, 250000), dt.datetime(1969, 3, 3, 1), None]
DOCUMENT = """{"i": 5, "f": 2.5, "w": 3.0, "s": "x\\u00e9", "n": "12", "b": true, "yes": "Yes",
    "z": null, "a": [1, "two", 2.50, true, null], "o": {"a b": 2, "k": [{"v": 1}, {"v": 2}]},
    "big": 18446744073709551615, "0": 9}"""
TABLE = pa.table(
    {
        "id": [0, 1, 2],
        "i": pa.array([1, -7, None], pa.int32()),
        "d": [1.5, -2.5, None],
        "p": pa.array([Decimal("1.25"), Decimal("-9.95"), None], pa.decimal128(3, 2)),
        "s": [" héllo ", "", None],
        "n": ["+12", "x", None],
        "t": MOMENTS,
        "z": pa.array(MOMENTS, pa.timestamp("us", "Europe/Berlin")),
        "day": [dt.date(2024, 1, 31), dt.date(1969, 12, 31), None],
        "l": [[1, 2, 3], [], None],
        "j": pa.array([DOCUMENT, "[10, 20]", None], pa.json_()),
    }
)
KEYS = [
    "'i'",
    "'f'",
    "'w'",
    "'s'",
    "'n'",
    "'b'",
    "'yes'",
    "'z'",
    "'a'",
    "'big'",
    "'o.k'",
    "0",
    "'1'",
]
PATHS = ["$.s", "$.z", "$.a", "$.a[1]", "$.a[*]", "$.a[last]", "$.a[last-2]", "$.a[-1]", "$.a[9]"]
PATHS += ["s", "o.k", '$.o."a b"', '$.o["a b"]', "$.o.*", "$.o.k[*].v", "$[0]", "$.none"]
PARTS = ["year", "quarter", "month", "week", "day", "doy", "dow", "isodow"]
PARTS += ["hour", "minute", "second", "millisecond", "epoch"]
VALUES = [
    *["i + 1", "d * 2", "p + p", "i % 2", "abs(i)", "round(d)", "round(p, 1)", "floor(d)"],
    *["ceil(p)", "power(i, 2)", "greatest(i, 0)", "least(d, i)", "coalesce(i, id)", "nullif(i, 1)"],
    *["CAST(d AS int)", "CAST(p AS bigint)", "CAST(d AS decimal(3, 0))", "p::decimal(3, 1)"],
    *["CAST(d * 2 AS string)", "CAST(i AS boolean)", "CAST(p AS double)", "CAST(s AS binary)"],
    *["TRY_CAST(i AS int unsigned)", "TRY_CAST(n AS tinyint)", "CAST(NULL AS int)"],
    *["CAST(t AS date)", "CAST(z AS date)", "CAST(z AS timestamp)", "CAST(t AS timestamp(0))"],
    *["substr(s, 2, 3)", "substr(s, 0, 3)", "substr(s, -1)", "substring(s FROM 3 FOR id + 1)"],
    *["concat(s, 'x', i)", "s || i", "btrim(s, ' o')", "ltrim(s)", "replace(s, 'l', '')"],
    *["left(s, -2)", "right(s, 2)", "strpos(s, 'l')", "octet_length(s)", "reverse(s)"],
    *["l[1]", "l[0]", "l[-1]", "l[4]", "array_element(l, 2)", "array_length(l)"],
    *[f"date_part('{part}', {column})" for part in PARTS for column in ("t", "z", "day")],
    *[f"date_trunc('{unit}', {column})" for unit in ("year", "week", "hour") for column in "tz"],
    *[f"json_get_{kind}(j, {key})" for kind in ("int", "float", "string", "bool") for key in KEYS],
    *[f"json_{name}(j, '{path}')" for name in ("extract", "exists") for path in PATHS],
    *[f"json_array_length(j, '{path}')" for path in PATHS if "*" not in path],
    *[f"json_array_contains(j, '$.a', {x})" for x in ("'two'", "1", "'1'", "2.5", "true", "3")],
    "json_get_int(json_get(j, 'o'), 'a b')",
]  # fmt: skip
FILTERS = [
    "regexp_like(s, 'H.l', 'i')",
    "regexp_match(s, 'l+')",
    "NOT regexp_match(s, 'l+')",
    "regexp_match(s, 'l+') IS NULL",
    "regexp_match(s, 'l+') IS NOT NULL",
    "i IS DISTINCT FROM 1",
    "i IS NOT DISTINCT FROM NULL",
    "t < now() AND z < current_timestamp AND day < current_date",
    "i = CAST('1' AS int)",
    "json_get_int(j, 'i') > 4 AND json_get_bool(j, 'b')",
]


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return pilum.write_dataset(TABLE, tmp_path_factory.mktemp("sql"))


def ids(ds, filter, **params):
    return ds.to_table(columns=["id"], filter=filter, **params)["id"].to_pylist()


def gives(ds, sql, values):
    rows = (f"id = {i} AND ({sql}) IS NOT DISTINCT FROM ?" for i in range(len(values)))
    return ds.count_rows(" OR ".join(rows), list(values)) == len(values)


def test_answers_are_those_of_lance(ds, tmp_path):
    peer = lance.write_dataset(TABLE, tmp_path, data_storage_version="2.2")
    for sql in VALUES:
        expected = peer.to_table(columns={"id": "id", "x": sql})["x"].to_pylist()
        assert gives(ds, sql, expected), (sql, expected)
    for filter in FILTERS:
        assert ids(ds, filter) == ids(peer, filter), filter


@pytest.mark.parametrize(
    "sql, value",
    [
        ("day + INTERVAL '1 month'", dt.date(2024, 2, 29)),
        ("INTERVAL 1 YEAR + day - interval '2' days", dt.date(2025, 1, 29)),
        ("day + INTERVAL '1.5 days'", dt.datetime(2024, 2, 1, 12)),
        ("day - INTERVAL '1 week -2d 01:30:00'", dt.datetime(2024, 1, 25, 22, 30)),
        ("day + -INTERVAL '2 mons'", dt.date(2023, 11, 30)),
        ("t - day", dt.timedelta(hours=8, minutes=30, seconds=5.25)),
        ("t - day > INTERVAL '8 hours'", True),
        ("extract(MINUTE FROM t + INTERVAL '1 min' * id)", 30),
        ("CAST('2024-01-01T01:00:00+02:00' AS timestamp)", dt.datetime(2023, 12, 31, 23)),
        ("CAST('1969-12-31 23:59:59.5' AS timestamp(0))", dt.datetime(1969, 12, 31, 23, 59, 59)),
        ("CAST(' 18446744073709551615 ' AS bigint unsigned)", 2**64 - 1),
        ("TRY_CAST('0xFF' AS tinyint)", None),
        ("TRY_CAST('1e-900' AS decimal(9, 2))", None),
        (f"TRY_CAST('{2**128 + 1}' AS decimal(38))", None),
        ("TRY_CAST(d * 1e19 AS bigint)", None),
        ("substr(s, 9223372036854775807, 9223372036854775807)", ""),
        ("TRY_CAST('0xFF'::binary AS tinyint)", None),
        ("(CASE WHEN id = 1 THEN [] WHEN id = 2 THEN [1] ELSE [1.5] END)[1]", 1.5),
        ("concat(NULL, NULL)", ""),
        ("trim(s) || NULL", None),
    ],
)
def test_values_in_the_first_row(ds, sql, value):
    assert gives(ds, sql, [value])


def test_days_follow_the_calendar_of_a_zone(uri):
    instants = [dt.datetime(2024, 3, 30, 11), dt.datetime(2024, 10, 27, 1, 30)]  # clocks change
    zoned = pa.array(instants, pa.timestamp("s", "Europe/Berlin"))
    ds = pilum.write_dataset({"id": [0, 1], "z": zoned}, uri)
    hours = [dt.timedelta(hours=n) for n in (23, 24)]
    assert gives(ds, "z + INTERVAL '1 day' - z", hours)
    assert gives(ds, "z + INTERVAL '24 hours' - z", [dt.timedelta(hours=24)] * 2)
    assert gives(ds, "z - date_trunc('hour', z)", [dt.timedelta(0), dt.timedelta(minutes=30)])


def test_now_meets_columns_with_and_without_a_zone(uri):
    times = [dt.datetime.now(dt.UTC) - dt.timedelta(hours=n) for n in (22, 26)]
    naive = [time.replace(tzinfo=None) for time in times]
    ds = pilum.write_dataset({"id": [0, 1], "a": times, "b": naive, "Current_Date": [5, 6]}, uri)
    for column in "ab":
        assert ids(ds, f"{column} > now() - INTERVAL '1 day'") == [0]
        assert ids(ds, f"now() - {column} > INTERVAL ?", params=["1 day"]) == [1]
        ds.create_scalar_index(column)
        assert ids(ds, f"now() - INTERVAL '1 day' < {column}") == [0]
    assert ids(ds, "now() = current_timestamp AND current_date = 6") == [1]


@pytest.mark.parametrize(
    "filter, message",
    [
        ("CAST(i AS number) = 1", 'position 11 .*no type "number"'),
        ("CAST(i AS decimal(99)) = 1", "1 to 76 digits"),
        ("CAST(i AS time) IS NULL", "cannot become a time of day"),
        ("CAST(l AS int) = 1", "cannot become int32"),
        ("CAST(n AS int) = 1", '"x" is not a value of type int32'),
        ("i = CAST('\x1b[2J' AS float)", "position 5 [^\x1b]*$"),
        ("t > now() - INTERVAL '3 fortnights'", "not an interval"),
        ("t > now() - INTERVAL '1.5 months'", "whole months"),
        ("t > now() - INTERVAL '99999999999 days'", "too long"),
        ("t + INTERVAL '99999 years' > t", "out of range"),
        ("date_part('age', t) = 1", "none of year"),
        ("substr(s) = ''", "takes 2 to 3 arguments"),
        ("substr(s, 1, -1) = ''", "negative length"),
        ("coalesce(s, 1) = ''", "cannot be mixed"),
        ("s != 'a' || (i > 0)", "AND, OR and NOT"),
        ("regexp_like(s, '(')", "missing \\)"),
        ("regexp_like(s, n)", "single quotes"),
        (r"regexp_like(s, '(\pL{30}){30}')", "repetitions written out"),
        ("regexp_like(s, '" + "[a-z]{1000}" * 20 + "')", "repetitions written out"),
        (" OR ".join([r"regexp_like(s, 'x{999}y{999}z{999}')"] * 400), "together are longer"),
        ("replace(" * 9 + "s" + f", 'l', '{'l' * 3000}')" * 9 + " = ''", "more than the limit"),
        ("json_extract(j, '$..a') = ''", "not a path"),
        ("json_get_int(s, 'a') = 1", "expected JSON"),
        ("l['a'] = 1", "cannot take a string"),
        ("s[1] = 'a'", "expected a list"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_mistakes_are_named(ds, filter, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.count_rows(filter)
