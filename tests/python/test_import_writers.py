"""Random tables, as real writers save them as CSV, come back equal or are refused."""

import contextlib
import csv
import json
import os
import random

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pilum

SEEDS = int(os.environ.get("PILUM_CSV_SEEDS", "40"))
PIECES = [
    *'"",,;\t|\n  \\#\'[]{}',
    "\r\n",
    "\\n",
    '""',
    ", ",
    "a",
    "the",
    "id",
    "é",
    "x7",
    "[draft",
]
TITLES = ["Export", "Vectors of May, 2024", "Sheet 1; page 2", "# made by a script", '"Best" rows']


def random_table(rng):
    rows = rng.choice([1, 2, 3, 5, 20, 100])
    dimension = rng.choice([2, 3, 8])

    def text():
        return "".join(rng.choices(PIECES, k=rng.randint(1, 6)))

    def texts():
        # One cell is sure to be a word, so that the column is text.
        cells = [text() if rng.random() < 0.7 else None for _ in range(rows)]
        cells[rng.randrange(rows)] = f"{text()}word"
        return cells

    makers = {
        "id": lambda: rng.choice([list(range(rows)), [f"k{i}" for i in range(rows)]]),
        "body": texts,
        "note": texts,
        "price": lambda: [rng.randint(-999, 999) / 4 + 0.25 / 4 for _ in range(rows)],
    }
    names = [name for name in makers if rng.random() < 0.7]
    names.insert(rng.randint(0, len(names)), "vector")
    makers["vector"] = lambda: [
        [rng.randint(-99, 99) / 8 + 1 / 16 for _ in range(dimension)] for _ in range(rows)
    ]
    return {name: makers[name]() for name in names}


def with_vectors_as(table, spell):
    return table | {"vector": [spell(vector) for vector in table["vector"]]}


def by_pandas(table, path, header, rng, **dialect):
    spell = rng.choice([list, np.array, json.dumps])
    pd.DataFrame(with_vectors_as(table, spell)).to_csv(path, index=False, header=header, **dialect)


def by_polars(table, path, header, rng, **dialect):
    frame = pl.DataFrame(with_vectors_as(table, json.dumps))
    frame.write_csv(path, include_header=header, **dialect)


def by_duckdb(table, path, header, rng, **dialect):
    duckdb.from_arrow(pa.table(table)).write_csv(str(path), header=header, **dialect)


def by_csv(table, path, header, rng, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = list(zip(*table.values(), strict=True))
        csv.writer(file, **dialect).writerows([list(table)] * header + rows)


DIALECTS = {
    by_pandas: [
        {"sep": "\t"},
        {"sep": ";", "decimal": ","},
        {"sep": "|"},
        {"sep": " "},
        {"quoting": csv.QUOTE_ALL},
        {"quoting": csv.QUOTE_NONNUMERIC, "sep": "\t"},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
    ],
    by_polars: [
        {"separator": "\t"},
        {"separator": ";", "decimal_comma": True},
        {"quote_style": "always"},
        {"quote_style": "non_numeric", "separator": ";"},
    ],
    by_duckdb: [{"sep": "\t"}, {"sep": "|"}, {"quoting": "all"}],
    by_csv: [{"dialect": "excel-tab"}, {"dialect": "unix"}, {"delimiter": ";"}],
}


def assert_equal(found, table, header):
    if header:
        assert found.column_names == list(table)
    assert [column.to_pylist() for column in found.columns] == list(table.values())


@pytest.mark.parametrize("write", DIALECTS, ids=lambda write: write.__name__)
@pytest.mark.parametrize("header", [True, False])
def test_an_import_is_equal_to_the_table_or_refused(tmp_path, load_text, write, header):
    path, accepted, tried = tmp_path / "written.csv", 0, 0
    for seed in range(SEEDS):
        rng = random.Random(f"{write.__name__} {header} {seed}")
        table = random_table(rng)
        write(table, path, header, rng)
        assert_equal(load_text(path.read_bytes()), table, header)

        write(table, path, header, rng, **rng.choice([{}, *DIALECTS[write]]))
        plain = path.read_bytes()
        title = (rng.choice(TITLES) + "\n" * rng.randint(1, 2)).encode()
        for content in (plain, title + plain.removeprefix(b"\xef\xbb\xbf")):
            tried += 1
            with contextlib.suppress(pilum.InvalidInput):
                assert_equal(load_text(content), table, header)
                accepted += 1
    assert accepted > tried / 2
