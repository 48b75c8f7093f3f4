"""Random filters find the same rows with and without indexes, over random histories."""

import datetime as dt
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pilum

UUID = uuid.UUID("123e4567-e89b-12d3-a456-42661417400f")
TEXTS = ["", "a", "ab", "abc", "a%", "a_c", "Ab", "b", "é", "7", "2.5", "true", "yes", "null"]
TEXTS += [str(UUID), str(UUID).upper(), UUID.hex, "123e4567-e89b-12d3-a456-426614174000"]
TEXTS += ["2024-01-01", "2024-01-01T00:00:00", "2024-01-01 10:00", "2024-01-02", "2024-13-45"]
TEXTS += ["2023-12-31T23:30:00-01:00", "2024-01-02T00:30:00+23:00", "2024-01-01T00:30:00Z"]
TEXTS += ["2024-01-01T00:00:00.000000001", "2024-01-09", "0000-01-01", "9999-12-31"]
TEXTS += ["08:30", "08:30:00", "08:30:00.000000", "08:31:00"]
INTEGERS = [0, 1, 2, 3, 7, -1, 2**53 + 1, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 1.0, 2.5, 6.5, -0.5, 0.1, 2.0**53, 2.0**63, 1e300]
JSON_VALUES = [f'"{text}"' for text in TEXTS] + [str(number) for number in INTEGERS + REALS]
JSON_VALUES += ["true", "false", "null", "{}", '{"a": 1}', "[]", "[1]", '"\\u0061"', "-0", "1E0"]
JSON_VALUES += [str(2**63), str(10**36), str(10**40), "1e999", "-1e999", "1e-999"]
ODD_CONSTANTS = [None, True, False, 2**63, 10**36, Decimal("2.50"), float("nan"), float("inf")]
ODD_CONSTANTS += [b"a", b"\xff", UUID, UUID.bytes, dt.timedelta(1), dt.time(8, 30)]
MOMENTS = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 10), dt.date.min, dt.date.max]
MOMENTS += [dt.datetime(2024, 1, 1, 0, 30, tzinfo=dt.UTC)]
PATTERNS = ["a%", "ab%%", "a", "", "%", "%b", "a_", "a%c", "a!%%", "a!", "é%", "2024-01%"]

STRUCT = pa.struct(
    {
        "n": pa.int32(),
        "s": pa.string(),
        "f": pa.float64(),
        "b": pa.bool_(),
        "day": pa.date32(),
        "l": pa.list_(pa.string()),
        "j": pa.json_(),
    }
)
# The ways to read each indexed place.
VALUES = {
    "text": ["text"],
    "doc.k": ["doc.k", "doc['k']", "doc.K", "json_get(doc, 'k')", "json_get_*(doc, 'k')"],
    "doc.in_.k": ["doc.in_.k", "doc['in_'].k", "doc.in_['k']", "json_get_*(doc.in_, 'k')"],
    "map.k": ["map.k", "map['k']", "json_get_*(map, 'k')"],
    "st.j": ["st.j", "st['j']", "json_get_*(st, 'j')"],
} | {
    f"st.{key}": [f"st.{key}", f"st.{key.upper()}", f"st['{key}']", f"json_get_*(st, '{key}')"]
    for key in ["n", "s", "f", "b", "day"]
}
LISTS = {
    "tags": ["tags"],
    "numbers": ["numbers"],
    "array": ["array"],
    "doc.l": ["doc.l", "doc['l']", "json_get(doc, 'l')"],
    "st.l": ["st.l", "st['l']"],
}


def some(rng, values):
    return None if rng.random() < 0.15 else rng.choice(values)


def some_list(rng, values):
    return some(rng, [[some(rng, values) for _ in range(rng.randrange(4))]])


def json_list(rng):
    return rng.choice(
        [f"[{', '.join(rng.choices(JSON_VALUES, k=rng.randrange(4)))}]"] * 4 + ["1", "null"]
    )


def document(rng):
    members = [f'"{rng.choice("kkkK")}": {rng.choice(JSON_VALUES)}' for _ in range(2)]
    members.append(f'"{rng.choice("lllL")}": {json_list(rng)}')
    members.append(f'"{rng.choice(["in_", "in_", "IN_"])}": {{{rng.choice(members[:2])}}}')
    return some(rng, ["{" + ", ".join(rng.sample(members, rng.randrange(5))) + "}"] * 9 + ["[1]"])


def random_rows(rng, first, count):
    def column(type, make):
        return pa.array([make() for _ in range(count)], type)

    fields = [
        column(pa.int32(), lambda: some(rng, INTEGERS[:6])),
        column(pa.string(), lambda: some(rng, TEXTS)),
        column(pa.float64(), lambda: some(rng, [*REALS, float("nan")])),
        column(pa.bool_(), lambda: some(rng, [True, False])),
        column(pa.date32(), lambda: some(rng, [dt.date(2024, 1, 1), dt.date(2024, 1, 2)])),
        column(pa.list_(pa.string()), lambda: some_list(rng, TEXTS)),
        column(pa.json_(), lambda: some(rng, JSON_VALUES)),
    ]
    missing = column(pa.bool_(), lambda: rng.random() < 0.1)
    entries = pa.map_(pa.string(), pa.string())
    return pa.table(
        {
            "id": range(first, first + count),
            "text": column(pa.string(), lambda: some(rng, TEXTS)),
            "tags": column(pa.list_(pa.string()), lambda: some_list(rng, TEXTS[:6])),
            "numbers": column(pa.large_list(pa.int64()), lambda: some_list(rng, INTEGERS)),
            "array": column(pa.json_(), lambda: some(rng, [json_list(rng)])),
            "doc": column(pa.json_(), lambda: document(rng)),
            "map": column(entries, lambda: some(rng, [{rng.choice("kkK"): some(rng, TEXTS)}])),
            "st": pa.StructArray.from_arrays(fields, fields=list(STRUCT), mask=missing),
        }
    )


class RandomFilter:
    def __init__(self, rng):
        self.rng, self.params = rng, []
        self.sql = self.junction(2) if rng.random() < 0.3 else self.term()

    def constants(self, count):
        pools = [TEXTS, TEXTS, TEXTS, INTEGERS, REALS, MOMENTS, ODD_CONSTANTS]
        own = self.rng.choice(pools)
        for _ in range(count):
            pool = own if self.rng.random() < 0.8 else self.rng.choice(pools)
            self.params.append(self.rng.choice(pool))
        return ", ".join("?" * count)

    def junction(self, depth):
        place = self.rng.choice([None, *VALUES, *LISTS])
        terms = [
            self.junction(depth - 1) if depth and self.rng.random() < 0.2 else self.term(place)
            for _ in range(2)
        ]
        return f"{self.rng.choice(['', 'NOT '])}({self.rng.choice([' AND ', ' OR ']).join(terms)})"

    def term(self, place=None):
        rng = self.rng
        place = place or rng.choice([*VALUES, *LISTS, "doc.k", "doc.k", "doc.k", "doc.l"])
        subject = rng.choice((VALUES | LISTS)[place])
        subject = subject.replace("*", rng.choice(["int", "float", "string", "bool"]))
        if place in LISTS:
            forms = [
                lambda: f"array_has({subject}, {self.constants(1)})",
                lambda: f"{self.constants(1)} = ANY({subject})",
                lambda: f"array_has_any({subject}, [{self.constants(rng.randrange(4))}])",
                lambda: f"array_has_all({subject}, [{self.constants(rng.randrange(3))}])",
                lambda: f"json_array_contains({subject}, '$', '{rng.choice(TEXTS)}')",
            ]
        else:
            operator = rng.choice(["=", "!=", "<", "<=", ">", ">="])
            escape = rng.choice(["", " ESCAPE '!'"])
            forms = [lambda: f"{subject} {operator} {self.constants(1)}"] * 5 + [
                lambda: f"{subject} IN ({self.constants(rng.randrange(4))})",
                lambda: f"{subject} IN ({self.constants(2)})",
                lambda: f"{subject} BETWEEN {self.constants(2).replace(',', ' AND')}",
                lambda: f"{subject} LIKE '{rng.choice(PATTERNS)}'{escape}",
                lambda: f"starts_with({subject}, '{rng.choice(TEXTS)}')",
                lambda: subject,
            ]
        return rng.choice(["", "NOT "]) + rng.choice([*forms, lambda: f"{subject} IS NULL"])()


def outcome(ds, filter, params=None):
    try:
        return ds.to_table(columns=["id"], filter=filter, params=params)["id"].to_pylist()
    except pilum.InvalidInput:
        return "refused"


def arrow_filters():
    for field in [pc.field("text"), pc.field("st", "s")]:
        yield from [field.is_null(), field.is_valid(), field > "a", field.isin(["a", None])]
        yield from [pc.starts_with(field, "a"), pc.starts_with(field, "a", ignore_case=True)]
    yield from [pc.field("st", "f").is_null(nan_is_null=both) for both in (True, False)]
    yield from [pc.field("tags").is_null(), pc.field("st", "j").is_null(), pc.field("st", "b")]


@pytest.mark.parametrize("seed", range(3))
def test_indexes_change_no_result(tmp_path, seed):
    rng = random.Random(seed)
    first = random_rows(rng, 0, 400)
    plain, indexed = (pilum.write_dataset(first, tmp_path / name) for name in "ab")
    for place in VALUES:
        indexed.create_scalar_index(place, rng.choice(["BTREE", "BITMAP"]))
    for place in LISTS:
        indexed.create_scalar_index(place, "LABEL_LIST")
    indexed.create_scalar_index("doc.k", "LABEL_LIST", name="second")
    found = 0
    for step in range(1, 5):
        for _ in range(400):
            filter = RandomFilter(rng)
            expected = outcome(plain, filter.sql, filter.params)
            assert outcome(indexed, filter.sql, filter.params) == expected, vars(filter)
            found += expected not in ("refused", [])
        for expression in arrow_filters():
            for filter in (expression, ~expression):
                assert outcome(indexed, filter) == outcome(plain, filter) != "refused", filter
        rows, gone = random_rows(rng, 350 * step, 100), f"id % 11 = {rng.randrange(11)}"
        for ds in (plain, indexed):
            ds.upsert(rows, on="id")
            ds.delete(gone)
        if rng.random() < 0.7:
            indexed.optimize.optimize_indices(num_indices_to_merge=rng.choice([0, 1, 9]))
        if rng.random() < 0.3:
            indexed.optimize.compact_files()
    assert found > 600
