"""Filters select what SQL or Arrow says they select, with and without scalar indexes."""

import datetime as dt
import functools
import operator
import random
import re
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pilum
from random_filters import SCALAR_COLUMNS, oracle, random_filter, random_table

NAN, INF = float("nan"), float("inf")


def matching(ds, filter, params=None):
    return ds.to_table(columns=["id"], filter=filter, params=params)["id"].to_pylist()


@pytest.fixture(params=["scanned", "indexed"])
def one_column(request, uri):
    """Makes a dataset of the column `x`, and returns a function from a filter to positions."""

    def make(values, type=None):
        x = values if isinstance(values, pa.Array) else pa.array(values, type)
        ds = pilum.write_dataset(pa.table({"id": range(len(x)), "x": x}), uri)
        if request.param == "indexed":
            ds.create_scalar_index("x")
        return functools.partial(matching, ds)

    return make


@pytest.fixture(scope="module", params=["scanned", "indexed"])
def mixed(request, tmp_path_factory):
    """A dataset with deleted rows, two index segments and unindexed rows, and its live rows."""
    parts = [random_table(0, 1500), random_table(1500, 200), random_table(1700, 100)]
    ds = pilum.write_dataset(parts[0], tmp_path_factory.mktemp("mixed"), max_rows_per_file=701)
    for column in SCALAR_COLUMNS if request.param == "indexed" else []:
        ds.create_scalar_index(column)
    ds.insert(parts[1])
    if request.param == "indexed":
        ds.optimize.optimize_indices(num_indices_to_merge=0)
    ds.insert(parts[2])
    ds.delete("id % 7 = 3")
    return ds, pa.concat_tables(parts).filter(np.arange(1800) % 7 != 3)


def test_random_filters_agree_with_duckdb(mixed):
    ds, table = mixed
    expected, rng = oracle(table), random.Random(0)
    for _ in range(300):
        filter = random_filter(rng)
        assert matching(ds, filter) == expected(filter), filter


def test_expressions_agree_with_pyarrow(mixed):
    ds, table = mixed
    f = pc.field
    terms = [
        f("i32") > 3,
        f("i8") != 1,
        pc.scalar(2) >= f("i32"),
        f("f32") == 0.1,
        f("f32") > 0.1,
        f("price") <= Decimal("1.50"),
        f("text") == "é",
        f("text").isin(["a", "ab"]),
        f("i8").isin([1, 1000, None]),
        f("f64").isin([NAN, 1.5]),
        f("day") < dt.date(2024, 2, 29),
        f("seen") >= dt.datetime(2024, 2, 28, 12),
        f("flag"),
        f("big").is_null(),
        f("pair", "n") == 1,
        f("i32") * 2 < f("i8"),
        pc.match_substring(f("text"), "b"),
    ]
    rng = random.Random(0)
    mixes = [(a & b) | ~(c | d) for a, b, c, d in (rng.sample(terms, 4) for _ in range(40))]
    for expression in [*terms, *(~term for term in terms), *mixes]:
        assert matching(ds, expression) == table.filter(expression)["id"].to_pylist(), expression


def test_integers_against_numbers_they_cannot_hold(one_column):
    find = one_column([-128, 1, 2, 127, None], pa.int8())
    assert find("x < 1000") == find("x != 1.5") == find("x > -1e400") == [0, 1, 2, 3]
    assert find("x = 1.5") == find("x = 257") == find(f"x > {10**90}") == []
    assert find("x > 1.00000000000000000000000000000001") == find("x >= ?", [1.5]) == [2, 3]
    assert find("x IN (1e0, 2.000, 383)") == [1, 2]
    assert find("x < 1e-400") == find("x < -127.5") == [0]
    assert find("x < ?", [INF]) == find("x != ?", [NAN]) == [0, 1, 2, 3]


def test_large_integers_are_compared_exactly(one_column):
    find = one_column([0, 2**53, 2**53 + 1, 2**64 - 1], pa.uint64())
    assert find("x = 9007199254740993") == [2]
    assert find("x = ?", [float(2**53)]) == [1]
    assert find("x = 18446744073709551615") == find("x >= ?", [2**64 - 1]) == [3]
    assert find("x > -1") == find("x < 18446744073709551616") == [0, 1, 2, 3]
    assert find("x > 18446744073709551615") == []


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats(one_column, dtype):
    find = one_column(np.array([0.1, -0.0, 0.0, NAN, INF, -INF], dtype))
    assert find("x = 0.1") == find("x IN (?)", [0.1]) == find("x BETWEEN .1 AND .1") == [0]
    assert find("x = 0") == find("x IN (-0.0)") == find("x * 2 = 0") == [1, 2]
    assert find("x > 0.1") == find("x > 1e39") == [4]
    assert find("x = 1e999") == find("x = 1e-999") == find("x = ?", [NAN]) == []
    assert find("NOT x < 0.1") == [0, 3, 4]
    assert find("isnan(x)") == find("x != x") == [3]


@pytest.mark.parametrize(
    "type", [pa.decimal32(6, 2), pa.decimal64(12, 2), pa.decimal128(38, 2), pa.decimal256(60, 2)]
)
def test_decimals(one_column, type):
    find = one_column([Decimal("-0.01"), Decimal(0), Decimal("19.99"), None], type)
    assert find("x = 19.99") == find("x = ?", [19.99]) == find("x = ?", [Decimal("19.990")]) == [2]
    assert find("x > 19.989") == find("x + 0.01 = 20") == [2]
    assert find("x < -0.005") == find("x <= -1e-2") == [0]
    assert find("x < 1e70") == find("x > -1e100") == find("x <> 19.991") == [0, 1, 2]


@pytest.mark.parametrize(
    "type", [pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_strings(one_column, type):
    find = one_column(["a", "a\0", "", None, "Ünï and more than twelve bytes", "5%\\"], type)
    assert find("x = 'a'") == find("upper(x) = 'A'") == [0]
    assert find("x > 'a' AND x < 'b'") == find("x LIKE ?", ["_\0"]) == [1]
    assert find("x <= ''") == find("x LIKE ''") == find("length(x) = 0") == [2]
    assert find("x IS NULL") == [3]
    assert find("x ILIKE 'üN_ %'") == find("contains(x, 'more')") == [4]
    assert find("x LIKE '%\\'") == find(r"x LIKE '%\%\\' ESCAPE '\'") == [5]
    assert find("x NOT IN ('a', NULL)") == []


def test_bytes_and_uuids(one_column):
    keys = [uuid.UUID(int=n).bytes for n in (1, 2, 2**127)]
    find = one_column(keys, pa.binary(16))
    assert find("x = ?", [keys[1]]) == [1]
    assert find("x > ?", [keys[0]]) == [1, 2]


def test_a_timestamp_with_no_zone_takes_that_of_the_column(one_column):
    times = [dt.datetime(2024, month, 1, hour) for month in (1, 7) for hour in (10, 11)]
    find = one_column(times, pa.timestamp("ns", "Europe/Paris"))  # the values are in UTC
    assert find("x = '2024-01-01 12:00'") == find("x = TIMESTAMP '2024-01-01T11:00:00Z'") == [1]
    assert find("x = '2024-07-01 12:00'") == find("x = '2024-07-01 06:30:00-03:30'") == [2]
    assert find("x = ?", [dt.datetime(2024, 7, 1, 12)]) == [2]
    assert find(pc.field("x") == dt.datetime(2024, 7, 1, 12)) == [2]
    assert find("x = ?", [dt.datetime(2024, 7, 1, 11, tzinfo=dt.UTC)]) == [3]
    assert find("x > '2024-07-01 12:00:00.000000001'") == [3]
    assert find("x > '2024-03-31 02:30' AND x < '2024-10-27 02:30'") == [2, 3]  # the clocks change
    assert find("x BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'") == [0, 1, 2, 3]


def test_times_of_day(one_column):
    find = one_column([dt.time(8, 30), dt.time(8, 30, 1)], pa.time32("s"))
    assert find("x = '08:30'") == find("x < TIME '08:30:00.5'") == [0]
    assert find("x >= ?", [dt.time(8, 30, 1)]) == [1]


def test_durations(one_column):
    find = one_column([-1, 90], pa.duration("s"))
    assert find("x > ?", [dt.timedelta(milliseconds=-500)]) == [1]


def test_lists_follow_three_valued_logic(uri):
    tags = [["a", "b"], ["b", None], [], None, ["c"]]
    ds = pilum.write_dataset(pa.table({"id": range(5), "tags": tags}), uri)
    assert matching(ds, "NOT array_has(tags, 'a')") == [1, 2, 4]
    assert matching(ds, "NOT 'a' = ANY(tags)") == [2, 4]
    assert matching(ds, "array_has_any(tags, ?)", [["a", "c"]]) == [0, 4]
    assert matching(ds, "array_has_all(tags, make_array('b', 'a'))") == [0]
    assert matching(ds, "array_has_all(tags, [])") == [0, 1, 2, 4]
    assert matching(ds, "array_length(tags) = 0") == [2]


def test_names(uri):
    names = ["my col", "a.b", "and", "date", "Year", "größe"]
    ds = pilum.write_dataset(pa.table({"id": [0, 1]} | {name: [0, 1] for name in names}), uri)
    for name in ['"my col"', "`a.b`", '"and"', "date", "YEAR", "größe", "_rowid"]:
        assert matching(ds, f"{name} = 1") == [1]
    with pytest.raises(pilum.InvalidInput, match='no column "year"'):
        matching(ds, '"year" = 1')


def test_row_ids(uri):
    ds = pilum.write_dataset({"id": np.arange(200_000)}, uri)
    ds.delete("_rowid IN (-1, 3, 150000, 1e30)")
    assert matching(ds, "_rowid < 5 OR _rowid > 199998.5") == [0, 1, 2, 4, 199_999]
    assert matching(ds, "_rowid % 100000 = 3 AND _rowid != 7") == [100_003]
    assert ds.count_rows("_rowid NOT BETWEEN 10 AND 99999") == 100_008


def test_parameters(ds):
    assert matching(ds, "id < ? AND tag = ?", [20, "t3"]) == [3, 13]
    assert matching(ds, "id = $2 OR id = $1 OR id = $2 + 1", [1, 5]) == [1, 5, 6]
    assert matching(ds, "id BETWEEN :n AND $n + 1", {"n": 4}) == [4, 5]
    for filter in ["id IN ?", "id IN (?)", "id = ANY(?)", "id IN (9, ?)"]:
        assert matching(ds, filter, [[7, 9, 5000]]) == [7, 9]
    assert matching(ds, "id IN ?", [[]]) == matching(ds, "id != ?", [None]) == []
    assert matching(ds, "tag = ?", ["' OR '' = '"]) == []
    assert matching(ds, "id = 1 AND (:tag IS NULL OR tag = :tag)", {"tag": None}) == [1]


@pytest.mark.parametrize(
    ("filter", "params", "message"),
    [
        ("id = = 1", None, "position 6 .*expected a column or a value"),
        ("id = 1 tag", None, "position 8 .*expected an operator"),
        ("(id = 1", None, r"position 8 .*expected \)"),
        ("tag = 'a", None, "position 7 .*never closed"),
        ("id = 1 && id = 2", None, "position 8 .*AND, OR and NOT"),
        ("id = 1 --1", None, "position 8 .*comments"),
        (
            "id < 0 AND nope = 1",
            None,
            'position 12 .*no column "nope"; the columns are "id", "tag"',
        ),
        ('tag = "t1"', None, "single quotes"),
        ("id = '1'", None, 'cannot compare "id" of type int64 with a string'),
        ("tag IN ('a', 7)", None, 'cannot compare "tag" of type string with a number'),
        ("tag = id", None, "string and int64"),
        ("tag + 1 = 2", None, "string and int64"),
        ("vector = 1", None, 'cannot compare "vector"'),
        ("id", None, "expected a condition"),
        ("id LIKE '1'", None, "LIKE needs a string"),
        ("tag LIKE 'a!' ESCAPE '!'", None, "ends with its escape"),
        ("array_has(tag, 'a')", None, "expected a list"),
        ("tag.x = 1", None, "has no fields"),
        ("nope(id)", None, 'no function "nope"'),
        ("id < DATE '2023-02-29'", None, "position 11 .*not a date"),
        ("id * 9223372036854775807 > 0", None, "overflow"),
        ("id = ?", None, "position 6 .*no value"),
        ("id = :a", {"b": 1}, 'no value named "a"'),
        ("id = ?", [1, 2], "no placeholder for value 2"),
        ("id = ? OR id = $1", [1], "cannot be mixed"),
        ("id = ?", [[1, 2]], "use IN"),
        (pc.field("nope").is_null(), None, 'no column "nope"'),
        (pc.field("id") == "1", None, 'cannot compare "id"'),
        (pc.field("id") + 1, None, "expected a condition"),
    ],
    ids=str,
)
def test_mistakes_are_named(ds, filter, params, message):
    for _ in ("scanned", "indexed"):
        with pytest.raises(pilum.InvalidInput, match=message):
            ds.count_rows(filter, params=params)
        ds.create_scalar_index("id", replace=True)


def test_division(one_column):
    find = one_column([-7, 0, 2])
    assert find("x / 2 = -3.5") == find("x % 2 = -1") == [0]
    assert find("7 % x IS NULL") == find("1 / x > 1e308") == [1]
    assert find("x % 0 IS NULL") == [0, 1, 2]


def test_a_deleted_row_causes_no_overflow(uri):
    ds = pilum.write_dataset({"id": [1, 2**63 - 1, 2]}, uri)
    ds.delete("id > 2")
    assert matching(ds, "id + 1 = 3") == [2]


def test_long_filters(one_column):
    find = one_column(range(-5, 5))
    evens = range(0, 200_000, 2)
    assert find(f"x IN {tuple(evens)}") == find("x IN ?", [list(evens)]) == [5, 7, 9]
    assert find(pc.field("x").isin(evens)) == [5, 7, 9]
    assert find(" OR ".join(f"x = {n}" for n in evens)) == [5, 7, 9]
    assert find(" AND ".join(f"(x != {n} OR id < 0)" for n in evens[:5000])) == [*range(5), 6, 8]
    chain = functools.reduce(operator.or_, (pc.field("x") == n for n in evens[:2000]))
    assert find(chain) == [5, 7, 9]


def test_limits(ds):
    assert matching(ds, "id" + " + 1" * 250 + " = 251") == [1]
    assert matching(ds, "(" * 250 + "id < 1" + ") IS TRUE" * 250) == [0]
    for filter, message in [
        ("(" * 1_000_000 + "id = 1", "nested more than 256"),
        ("id IN (" + "1," * 3_000_000 + "1)", "more than 2000000 terms"),
        ("id = 1" + " " * 2**24, "limit is 16777216"),
        (functools.reduce(operator.add, [pc.field("id")] * 300) > 0, "nested more than 256"),
        (functools.reduce(operator.or_, [pc.field("id") > 0] * 2100), "nested more than 2048"),
    ]:
        with pytest.raises(pilum.InvalidInput, match=message):
            ds.count_rows(filter)
    with pytest.raises(pilum.InvalidInput, match="more than 2000000 terms"):
        ds.count_rows("id IN ?", params=[np.arange(2_000_001)])


def test_long_patterns_on_long_texts(uri):
    ds = pilum.write_dataset({"s": ["a" * 100_000] * 20 + ["a" * 100_000 + "b"]}, uri)
    for pattern in ["%a" * 8000 + "b", "%" + "a_" * 8000 + "b%"]:
        assert ds.count_rows("s LIKE ?", [pattern]) == ds.count_rows("s ILIKE ?", [pattern]) == 1
        assert ds.count_rows(pc.match_like(pc.field("s"), pattern)) == 1


def test_like_matches_what_a_regular_expression_does(uri):
    generator = random.Random(0)
    texts = ["".join(generator.choices("aaaaaAéÉσςΣ\n", k=size)) for size in range(200)]
    table = pa.table({"s": [*texts, None]})
    ds = pilum.write_dataset(table, uri)
    for text in texts:
        share = generator.choice([0.01, 0.1, 0.5])
        wildcards = ["_", "_", "%", "%", "%_", "%a"]
        pattern = "".join(
            generator.choice(wildcards) if generator.random() < share else c for c in text
        )
        for word, given in [("LIKE", pattern), ("ILIKE", pattern.upper())]:
            regex = "(?s)^" + given.replace("%", ".*").replace("_", ".") + "$"
            found = pc.match_substring_regex(table["s"], regex, ignore_case=word == "ILIKE")
            assert ds.to_table(filter=f"s {word} ?", params=[given]) == table.filter(found)


def test_patterns_have_a_limit_and_log_nothing(ds, capfd):
    tag, longest = pc.field("tag"), 16 * 1024
    for pattern in ["_" * longest, "%a" * (longest // 2), "é%" * (longest // 3), "%" * longest]:
        expected = 1000 if set(pattern) == {"%"} else 0
        assert ds.count_rows("tag LIKE ?", [pattern]) == expected
        assert ds.count_rows("tag ILIKE ?", [pattern]) == expected
    for huge in ["%a" * (longest // 2 + 1), "_" * (8 << 20)]:
        for filter in ["tag LIKE ?", "tag ILIKE ?", "contains(tag, ?)", "ends_with(tag, ?)"]:
            with pytest.raises(pilum.InvalidInput, match="pattern is .* the limit is 16384"):
                ds.count_rows(filter, [huge])
        for expression in [
            pc.match_like(tag, huge),
            pc.match_substring_regex(tag, huge),
            pc.count_substring_regex(tag, huge) > 0,
            pc.replace_substring_regex(tag, huge, "") == "",
            pc.extract_regex(tag, huge).is_valid(),
            pc.split_pattern_regex(tag, huge).is_valid(),
        ]:
            with pytest.raises(pilum.InvalidInput, match="pattern is .* the limit is 16384"):
                ds.count_rows(expression)
    with pytest.raises(pilum.InvalidInput, match="patterns together"):
        ds.count_rows(" OR ".join(["tag LIKE $1"] * 65), ["_" * longest])
    with pytest.raises(pilum.InvalidInput, match="too large|too big|repetition|repeats"):
        ds.count_rows(pc.match_substring_regex(tag, r"\pL{2,999}x" * 1400))
    assert capfd.readouterr().err == ""


def test_mangled_filters_are_answered_or_refused(mixed):
    ds, table = mixed
    rng, answered = random.Random(1), 0
    for _ in range(2000):
        words = random_filter(rng, 1).replace("(", " ( ").replace(")", " ) ").split()
        words[rng.randrange(len(words))] = rng.choice([*table.column_names, *words, ""])
        try:
            answered += ds.count_rows(" ".join(words)) <= len(table)
        except pilum.InvalidInput as error:
            assert re.search("at position|overflow|not in range|not a value of", str(error)), words
    assert answered > 200
