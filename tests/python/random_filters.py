"""A table with a column of every kind, and random filters that DuckDB reads as Pilum does."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pyarrow as pa

DAY = dt.date(2024, 2, 27)
NOON = dt.datetime(2024, 2, 28, 12)
WORDS = ["", "a", "ab", "abc", "Ab", "a%", "a_c", "a\\", "a\nb", "é", "É", "it's", "007", "b"]
WORDS += ["long common prefix", "long common prefix 1", "long common prefix 2"]
CENTS = [Decimal(n) / 100 for n in (-99999, -250, -1, 0, 1, 10, 150, 300, 99999)]
COLUMNS = {
    "i8": (pa.int8(), [-128, -3, -1, 0, 1, 2, 3, 127]),
    "i32": (pa.int32(), list(range(-20, 20))),
    "i64": (pa.int64(), [-(2**63), -1, 0, 1, 2, 2**53, 2**53 + 1, 2**63 - 1]),
    "u64": (pa.uint64(), [0, 1, 3, 2**63 - 1, 2**63, 2**64 - 1]),
    "f32": (pa.float32(), [-2.5, -0.0, 0.0, 0.1, 1.5, 3.0, float("inf")]),
    "f64": (pa.float64(), [float("-inf"), -2.5, -0.0, 0.0, 0.1, 1.5, 2.0, 1e300]),
    "price": (pa.decimal128(5, 2), CENTS),
    "flag": (pa.bool_(), [False, True]),
    "text": (pa.string(), WORDS),
    "big": (pa.large_string(), WORDS),
    "day": (pa.date32(), [DAY + dt.timedelta(days=n) for n in range(4)] + [dt.date(1969, 12, 31)]),
    "seen": (pa.timestamp("ms"), [NOON + dt.timedelta(hours=12 * n) for n in range(-3, 4)]),
    "tags": (pa.list_(pa.string()), [[], ["a"], ["a", "b"], ["ab", None], [None], ["b", "é", "b"]]),
    "nums": (pa.large_list(pa.int16()), [[], [1], [1, 2, 3], [None, 2], [-1]]),
}
SCALAR_COLUMNS = [name for name, (type, _) in COLUMNS.items() if not pa.types.is_nested(type)]
NUMERIC_COLUMNS = ["i8", "i32", "i64", "u64", "f32", "f64", "price"]
NUMBERS = [str(n) for n in (-1000, -129, -128, -1, 0, 1, 2, 3, 127, 1000)]
NUMBERS += [str(n) for n in (-2.5, -0.005, 0.0, 0.1, 0.101, 1.5, 127.5, 999.99)]
LARGE = [str(n) for n in (2**53 + 1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 2**64 - 1, 2**64)]
TIMES = ["DATE '2024-02-28'", "'2024-02-29'", "'1969-12-31'", "TIMESTAMP '2024-02-28 12:00:00'"]
TIMES += ["TIMESTAMP '2024-02-28T00:00:00.0005'", "TIMESTAMP '9999-12-31 23:59:59'"]
OPERATORS = ["=", "==", "!=", "<>", "<", "<=", ">", ">="]


def random_table(first_id, rows):
    rng = random.Random(first_id)
    columns = {"id": pa.array(range(first_id, first_id + rows))}
    for name, (type, values) in COLUMNS.items():
        columns[name] = pa.array(rng.choices([*values, None], k=rows), type)
    pairs = [{"n": 1, "s": "a"}, {"n": None, "s": "b"}, {"n": 3, "s": None}, None]
    return pa.table(columns | {"pair": pa.array(rng.choices(pairs, k=rows))})


def oracle(table):
    """A function from a filter to the ids that DuckDB finds for it."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    connection.from_arrow(table).create("t")

    def matching(filter):
        rows = connection.execute(f"SELECT id, ({filter}) FROM t ORDER BY id").fetchall()
        return [id for id, matches in rows if matches]

    return matching


def quote(text):
    return "'" + text.replace("'", "''") + "'"


def random_literal(rng, column):
    if rng.random() < 0.04:
        return "NULL"
    if column in ("i64", "u64"):
        return rng.choice(NUMBERS + LARGE * 2)
    if column in ("text", "big", "pair.s"):
        return quote(rng.choice([*WORDS, "aa", "zz"]))
    if column in ("day", "seen"):
        return rng.choice(TIMES)
    return rng.choice(["TRUE", "false"] if column == "flag" else NUMBERS)


def random_comparison(rng):
    column = rng.choice([*SCALAR_COLUMNS, "pair.n", "pair.s"])
    a, b, c = (random_literal(rng, column) for _ in range(3))
    operator, no = rng.choice(OPERATORS), rng.choice(["", "NOT "])
    return rng.choice(
        [
            f"{column} {operator} {a}",
            f"{a} {operator} {column}",
            f"{column} {no}IN ({a}, {b}, {c})",
            f"{column} {no}BETWEEN {a} AND {b}",
            f"({column} {operator} {a} {rng.choice(['AND', 'OR'])} {column} <= {b})",
        ]
    )


def random_computation(rng):
    operator, no = rng.choice(OPERATORS), rng.choice(["", "NOT "])
    pattern = "".join(rng.choices(["a", "b", "É", "%", "%", "_", "\\", "!%", "!_"], k=3))
    like = f"{rng.choice(['LIKE', 'ILIKE'])} '{pattern}'" + rng.choice(["", " ESCAPE '!'"])
    step = rng.choice(["+ i8", "- i8", "* i8", "% pair.n"])
    left, right = rng.sample(NUMERIC_COLUMNS, 2)
    return rng.choice(
        [
            f"{rng.choice([*COLUMNS, 'pair', 'pair.n'])} IS {no}NULL",
            rng.choice(["flag", "NULL", "TRUE", "1 < 2"]),
            f"{rng.choice(['text', 'big', 'pair.s'])} {no}{like}",
            f"{rng.choice(['lower', 'upper'])}(text) {operator} {random_literal(rng, 'text')}",
            f"{left.replace('f32', 'f64')} {operator} {right.replace('f32', 'f64')}",
            f"{rng.choice(['text', 'pair.s'])} {operator} big",
            f"day {operator} seen",
            f"i32 {no}IN (i8, 4, pair.n)",
            f"i32 {step} {operator} {rng.choice(NUMBERS)}",
            f"{rng.choice(['u64', 'i32', 'price'])} % 3 {operator} 1",
            f"-price * 2 + i32 / 4 {operator} 0.77",
            f"i32 * 0.1 {operator} 0.3",
            f"array_has(tags, {random_literal(rng, 'text')})",
            f"array_contains(nums, {rng.choice(['i8', '2', '1.5', '100000'])})",
            f"array_has_{rng.choice(['any', 'all'])}(tags, {rng.sample(['a', 'b', 'é'], 2)})",
            f"(nums IS NOT NULL AND {rng.choice(['i8', '2', 'NULL'])} = ANY(nums))",
        ]
    )


def random_function(rng):
    operator, no = rng.choice(OPERATORS), rng.choice(["", "NOT "])
    small, word = rng.randint(-3, 4), quote(rng.choice(WORDS))
    unit = rng.choice(["year", "quarter", "month", "week", "day", "hour"])
    part = rng.choice([unit, "dow", "isodow", "doy"])
    moment, time = rng.choice(["day", "seen"]), rng.choice(TIMES[:1] + TIMES[3:5])
    step = f"{rng.choice('+-')} INTERVAL '{small} {unit.replace('quarter', 'minute')}s'"
    return rng.choice(
        [
            f"coalesce(i8, pair.n, price, 1.5) {operator} {rng.choice(NUMBERS)}",
            f"nullif(text, {word}) IS {no}NULL",
            f"CASE WHEN flag THEN i8 WHEN i32 > 0 THEN u64 END {operator} {small}",
            f"CASE i8 WHEN 1 THEN text WHEN 2 THEN big ELSE 'a' END {operator} {word}",
            f"i8 IS {no}DISTINCT FROM {rng.choice(['pair.n', 'NULL', '1'])}",
            f"CAST(i32 AS varchar) {operator} '{small}'",
            f"TRY_CAST({rng.choice(['text', 'i64', 'u64'])} AS tinyint) {operator} {small}",
            f"price::decimal(5, 1) {operator} {rng.choice(NUMBERS)}",
            f"i32 {operator} CAST('{small}' AS int) + 1",
            f"{moment} {step} {operator} {time}",
            f"{moment} {operator} {time} {step}",
            f"date_part('{part}', {moment}) {operator} {small}",
            f"date_trunc('{unit}', {'seen' if unit == 'hour' else moment}) {operator} {time}",
            f"substr(text, {rng.randint(1, 3)}, {rng.randint(0, 2)}) {operator} {word}",
            f"{rng.choice(['left', 'right'])}(big, i8) {operator} {word}",
            f"{rng.choice(['concat(text, pair.s)', '(big || pair.s)'])} {operator} {word}",
            f"strpos(replace(text, 'a', 'éb'), 'b') {operator} {small}",
            f"{rng.choice(['round', 'floor', 'ceil'])}({rng.choice(['f64', 'price'])}) = {small}",
            f"greatest(i8, i32) {operator} least(pair.n, 2)",
            f"tags[{small}] {operator} {word}",
            f"nums[i8] {operator} pair['n']",
        ]
    )


def random_filter(rng, depth=3):
    choice = rng.random()
    if depth == 0 or choice < 0.3:
        return rng.choice([random_comparison] * 2 + [random_computation, random_function])(rng)
    terms = [f"({random_filter(rng, depth - 1)})" for _ in range(rng.randint(2, 3))]
    if choice < 0.45:
        return f"NOT {terms[0]}"
    if choice < 0.55:
        return f"{terms[0]} IS {rng.choice(['', 'NOT '])}{rng.choice(['TRUE', 'FALSE', 'NULL'])}"
    return rng.choice([" AND ", " or "]).join(terms)
