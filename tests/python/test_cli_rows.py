"""`pilum rows`."""

import json

import pytest

import pilum
from pilum.cli import app


@pytest.fixture
def rows(capsys):
    def run(ds, *arguments):
        status = app.run(["rows", ds.uri, *map(str, arguments)])
        printed = capsys.readouterr()
        assert (status, printed.err) == (0, "")
        return json.loads(printed.out) if "--json" in arguments else printed.out.splitlines()

    return run


def test_a_terminal_gets_the_first_rows_and_json_gets_all(ds, rows):
    lines = rows(ds)
    assert [line.split() for line in lines[:2]] == [["id", "tag", "_rowid"], ["0", "t0", "0"]]
    assert (len(lines), lines[-1]) == (22, "There are more rows; see --limit and --offset.")
    assert len(rows(ds, "--filter", "id < 20")) == 21
    assert len(rows(ds, "--limit", 30)) == 31
    assert rows(ds, "--filter", "false") == ["id  tag  _rowid"]
    assert len(rows(ds, "--json")) == 1000


def test_filter_order_and_page(ds, rows):
    ds.delete("id = 19")
    options = ["--filter", "id < ?", "--param", 40, "--order-by", "tag DESC, id", "--json"]
    page = [*options, "--columns", "id", "--limit", 2, "--offset", 1]
    assert rows(ds, *page) == [{"id": 29, "_rowid": 29}, {"id": 39, "_rowid": 39}]
    assert [row["id"] for row in rows(ds, *page, "--version", 1)] == [19, 29]


def test_paths_nulls_and_awkward_names(uri, rows):
    data = {"a": [{"b": 2}, None, {"b": 1}], "x desc": ["b", "c", "\x1b[2Ja"]}
    ds = pilum.write_dataset(data, uri)
    found = rows(ds, "--columns", "a.b", "--order-by", "a.b asc nulls first", "--json")
    assert [row["a.b"] for row in found] == [None, 1, 2]
    assert rows(ds, "--columns", "x desc", "--order-by", "x desc")[1].split() == [r"\x1b[2Ja", "2"]


def test_sample(ds, rows):
    found = rows(ds, "--sample", 30, "--seed", 4, "--filter", "tag = 't1'", "--json")
    expected = ds.sample(30, ["id", "tag"], seed=4, filter="tag = 't1'", with_row_id=True)
    assert found == expected.to_pylist()
    assert len(rows(ds, "--sample", 30)) == 31


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sample 1 --limit 1", "--sample does not go with"),
        ("--sample 1001", "1001 rows out of 1000"),
        ("--seed 1", "--seed needs --sample"),
        ("--order-by nothing", "no column 'nothing'"),
        ("--limit -1", "--limit"),
    ],
)
def test_mistakes(ds, capsys, arguments, message):
    assert app.run(["rows", ds.uri, *arguments.split()]) != 0
    assert message in capsys.readouterr().err
