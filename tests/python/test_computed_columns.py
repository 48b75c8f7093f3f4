"""Paths and SQL in `columns`, in every call that returns rows."""

import json
from types import MappingProxyType

import lance
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pilum
from pilum.cli import app

Q = [0.0, 0.0]
META = [{"author": {"name": "ann"}, "a b": 1}, None, {"author": None, "a b": 3}]
TABLE = pa.table(
    {
        "id": [0, 1, 2],
        "meta": META,
        "doc": pa.array(['{"a": {"b": "x"}, "n": 10}', None, '{"n": 9}'], pa.json_()),
        "counts": pa.array([[("k", 5)], None, [("z", 1)]], pa.map_(pa.string(), pa.int64())),
        "vector": pa.array([[0, 0], [1, 0], [2, 0]], pa.list_(pa.float32(), 2)),
    }
)

# Each gives all three rows in order.
READS = {
    "to_table": lambda ds, columns: ds.to_table(columns),
    "ordered": lambda ds, columns: ds.to_table(columns, order_by="id"),
    "to_batches": lambda ds, columns: pa.Table.from_batches(ds.to_batches(columns, batch_size=1)),
    "scanner": lambda ds, columns: pa.table(ds.scanner(columns)),
    "take": lambda ds, columns: ds.take([0, 1, 2], columns),
    "take_rows": lambda ds, columns: ds.take_rows([0, 1, 2], columns),
    "head": lambda ds, columns: ds.head(3, columns=columns),
    "sample": lambda ds, columns: ds.sample(3, columns, False),
    "search": lambda ds, columns: ds.search(Q, columns=columns).drop_columns("_distance"),
    "ordered search": lambda ds, columns: ds.search(Q, columns=columns, order_by="id").drop_columns(
        "_distance"
    ),
}


@pytest.fixture
def ds(uri):
    return pilum.write_dataset(TABLE, uri, max_rows_per_file=2)


@pytest.fixture(params=READS)
def read(request, ds):
    """Gives the names and values of the columns, in order."""
    return lambda columns: list(READS[request.param](ds, columns).to_pydict().items())


def test_paths_into_structs(read):
    assert read(["meta.author.name", "id", "meta.a b", "`meta`.`a b`", "meta", "_rowid"]) == [
        ("meta.author.name", ["ann", None, None]),
        ("id", [0, 1, 2]),
        ("meta.a b", [1, None, 3]),
        ("`meta`.`a b`", [1, None, 3]),
        ("meta", META),
        ("_rowid", [0, 1, 2]),
    ]


def test_paths_into_maps_and_json(read):
    counts, (name, found) = read(["counts.k", "doc.a.b"])
    assert counts == ("counts.k", [5, None, None])
    assert (name, json.loads(found[0]), found[1:]) == ("doc.a.b", "x", [None, None])
    assert read({"n": "json_get_int(doc, 'n')"}) == [("n", [10, None, 9])]


def test_sql(read):
    assert read({"z": "id * 2", "id": "meta.author.name", "one": "1", "next": "_rowid + 1"}) == [
        ("z", [0, 2, 4]),
        ("id", ["ann", None, None]),
        ("one", [1, 1, 1]),
        ("next", [1, 2, 3]),
    ]
    assert read(MappingProxyType({"one": "1"})) == [("one", [1, 1, 1])]
    assert read({"_rowid": "_rowid"}) == [("_rowid", [0, 1, 2])]
    assert read(pd.Series(["id"])) == [("id", [0, 1, 2])]


def test_a_star_is_every_column(read):
    assert read(["*", "meta.a b"]) == [*TABLE.to_pydict().items(), ("meta.a b", [1, None, 3])]


def test_a_column_keeps_its_type(ds):
    renamed = {name.upper(): name for name in TABLE.column_names}
    assert ds.to_table(renamed).schema.types == ds.schema.types
    assert ds.take([], renamed).schema.types == ds.schema.types
    assert ds.to_table({}).shape == (3, 0)


def test_a_real_name_wins_and_names_are_not_sql(uri):
    data = {"a": [{"b": 1, "c.d": 2, "`": 3}], "a.b": [4], "*": [5], "x.y": [{"z": 6}], "`": [7]}
    ds = pilum.write_dataset(data, uri)
    wanted = {
        "a.b": [4],
        "a.`b`": [1],
        "a.`c.d`": [2],
        "a.````": [3],
        "*": [5],
        "`x.y`.z": [6],
        "`": [7],
    }
    assert ds.to_table(list(wanted)).to_pydict() == wanted
    for name in ("a.b + 1", "a.`b` + 1", "a.`b", "a.", ".", "``", "1.5"):
        with pytest.raises(pilum.InvalidInput):
            ds.to_table([name])


def test_a_search_has_its_own_columns(ds):
    columns = {"near": "_distance < 2", "_distance": "_distance", "row": "_rowid"}
    assert list(
        ds.search([Q, [2, 0]], 3, columns=columns, with_row_id=True).to_pydict().items()
    ) == [
        ("query_index", [0, 0, 0, 1, 1, 1]),
        ("near", [True, True, False] * 2),
        ("row", [0, 1, 2, 2, 1, 0]),
        ("_distance", [0, 1, 4] * 2),
        ("_rowid", [0, 1, 2, 2, 1, 0]),
    ]
    assert ds.search(Q, columns=columns, filter="false").shape == (0, 3)
    with pytest.raises(pilum.InvalidInput, match="cannot be named '_distance'"):
        ds.search(Q, columns={"_distance": "id"})


def test_a_missing_neighbour_is_a_row_of_nulls(ds):
    columns = {"one": "1", "lacks": "meta IS NULL", "vector": "vector"}
    assert ds.take_rows([-1, 1], columns, with_row_id=True).to_pylist() == [
        {"one": None, "lacks": None, "vector": None, "_rowid": None},
        {"one": 1, "lacks": True, "vector": [1, 0], "_rowid": 1},
    ]
    assert ds.take_rows([-1], ["meta.a b"]).to_pylist() == [{"meta.a b": None}]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["meta.nothing"], "nothing"),
        (["nothing.a"], "nothing"),
        (["meta.a b", "nothing"], "no column 'nothing'"),
        (["id.a"], "id"),
        (["meta.a b", "meta.a b"], "asked for twice"),
        (["*", "id"], "asked for twice"),
        ({"a": "nothing + 1"}, "nothing"),
        ({"a": "id +"}, "expected"),
        ({"a": ""}, "needs SQL text"),
        ({"a": "id + ?"}, "param"),
        ({"a": "id + 9223372036854775807"}, "overflow"),
        ({"a": 1}, r"columns\['a'\] must be a string"),
        ({1: "id"}, "keys of columns must be strings"),
        ({"_rowid": "id"}, "cannot be named '_rowid'"),
    ],
)
@pytest.mark.parametrize("call", ["to_table", "ordered", "take", "search"])
def test_mistakes(ds, call, columns, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        READS[call](ds, columns)


def test_only_the_rows_of_the_result_are_computed(ds):
    columns = {"large": "id + 9223372036854775807"}
    assert ds.to_table(columns, "id = 0")["large"].to_pylist() == [np.iinfo(np.int64).max]
    with pytest.raises(pilum.InvalidInput, match="overflow"):
        ds.scanner(columns).to_reader().read_all()


@pytest.mark.parametrize("nearest", [None, {"column": "vector", "q": Q}])
@pytest.mark.parametrize(
    "columns", [["meta.author", "id", "meta.`a b`"], {"b": "id * 2", "a": "meta.author.name"}]
)
def test_lance_names_the_result_alike(ds, tmp_path, columns, nearest):
    rows = TABLE.select(["id", "meta", "vector"])
    peer = lance.write_dataset(rows, tmp_path / "peer", data_storage_version="2.2")
    own, other = (source.to_table(columns, nearest=nearest) for source in (ds, peer))
    assert list(own.to_pydict().items()) == list(other.to_pydict().items())


def test_the_search_command_takes_paths(ds, capsys):
    command = ["search", ds.uri, "-q", "0, 0", "-k", "1", "--columns", "meta.author.name", "--json"]
    assert app.run(command) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row == {"meta.author.name": "ann", "_distance": 0, "_rowid": 0}
