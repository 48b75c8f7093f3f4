"""The commands that change rows and columns in place."""

import json
import sys

import pyarrow as pa
import pytest

import pilum
from pilum.cli import app


@pytest.fixture
def run(uri, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that has the dataset `dataset`."""
    pilum.write_dataset({"id": [1, 2, 3], "rank": [10, 20, 30]}, uri)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments, status=0):
        assert app.run([*arguments, "--json"]) == status
        printed = capsys.readouterr()
        assert bool(printed.err) == bool(status)
        return printed.err or json.loads(printed.out)

    return run


def table(uri):
    return pilum.dataset(uri).to_table(order_by=["id"]).to_pydict()


def test_update_and_merge_insert(run, uri, tmp_path):
    changed = run(
        "update", "dataset", "rank = rank + ?", "--where", "id = ?", "--param", "5", "--param", "2"
    )
    assert (changed["num_updated_rows"], changed["version"]) == (1, 2)
    (tmp_path / "new.csv").write_text("id,rank\n1,99\n2,0\n4,40\n")
    newer = ["--condition", "source.rank > target.rank", "--delete-missing", "true"]
    assert run("merge-insert", "new.csv", "dataset", *newer)["num_deleted_rows"] == 1
    assert table(uri) == {"id": [1, 2, 4], "rank": [99, 25, 40]}
    assert "already" in run(
        "merge-insert", "new.csv", "dataset", "--when-matched", "fail", status=1
    )
    (tmp_path / "gone.csv").write_text("id,rank\n1,0\n2,0\n4,0\n5,0\n")
    run("merge-insert", "gone.csv", "dataset", "--when-matched=delete")
    assert table(uri)["id"] == []


def test_columns(run, uri, tmp_path):
    (tmp_path / "labels.csv").write_text("key,label\n3,c\n1,a\n")
    (tmp_path / "my_model.py").write_text(
        "def embed(rows):\n    return {'vector': [[i, 0.5] for i in rows['id'].to_pylist()]}\n"
    )
    run("column", "add", "dataset", "twice=rank * 2", "top=rank = 30")
    run("column", "add", "dataset", "--null", "meta=json", "tags=string[]", "at=timestamp[us]")
    run("column", "fill", "dataset", "my_model:embed", "--read-columns", "id")
    run("column", "merge", "labels.csv", "dataset", "--right-on", "key")
    run("column", "alter", "dataset", "vector", "--name", "v", "--type", "float16[2]")
    schema = pilum.dataset(uri).schema
    types = [pa.json_(), pa.list_(pa.string()), pa.timestamp("us"), pa.list_(pa.float16(), 2)]
    assert [schema.field(name).type for name in ("meta", "tags", "at", "v")] == types
    assert run("column", "drop", "dataset", "rank", "meta", "tags", "at")["version"] == 7
    assert run("erase", "dataset")["old_versions"] >= 7
    assert table(uri) == {
        "id": [1, 2, 3],
        "twice": [20, 40, 60],
        "top": [False, False, True],
        "v": [[1, 0.5], [2, 0.5], [3, 0.5]],
        "label": ["a", None, "c"],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["update", "dataset", "rank=1"], "--filter"),
        (["update", "dataset", "rank", "--where", "true"], "NAME=VALUE"),
        (["column", "add", "dataset", "--null", "x=integer"], "is not a type such as"),
        (["column", "fill", "dataset", "no_such_module:embed"], "cannot load"),
        (["column", "fill", "dataset", "json"], "is not a function"),
    ],
)
def test_mistakes(run, arguments, message):
    assert message in run(*arguments, status=2)
