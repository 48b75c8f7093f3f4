"""Scalar indexes: their life cycle, and that they spare the column."""

import numpy as np
import pyarrow.compute as pc
import pytest

import pilum
from helpers import files_under


def rows(first, count):
    ids = np.arange(first, first + count)
    return {"id": ids, "tenant": ids % 7, "key": [f"key-{i * 7919 % 100003:06}" for i in ids]}


def ids_of(ds, filter):
    return ds.to_table(columns=["id"], filter=filter)["id"].to_pylist()


@pytest.fixture
def indexed(uri):
    ds = pilum.write_dataset(rows(0, 10_000), uri)
    ds.create_scalar_index("tenant")
    return ds


def test_create_list_replace_and_drop(indexed, uri):
    stats = indexed.stats.index_stats("tenant_idx")
    assert (stats["index_type"], stats["num_indexed_rows"]) == ("BTREE", 10_000)
    assert stats["size_bytes"] == sum(files_under(uri / "indexes").values())
    with pytest.raises(pilum.InvalidInput, match="'tenant_idx' already exists"):
        indexed.create_scalar_index("tenant")
    indexed.create_scalar_index("key", name="tenant_idx", replace=True)
    assert [index["column"] for index in indexed.list_indices()] == ["key"]
    indexed.prewarm_index("tenant_idx")
    indexed.validate()
    indexed.drop_index("tenant_idx")
    assert indexed.list_indices() == []


def test_columns_that_cannot_be_indexed(ds):
    for column in ["vector", "nope"]:
        with pytest.raises(pilum.InvalidInput, match=f"'{column}'"):
            ds.create_scalar_index(column)
    assert ds.version == 1


def test_an_index_answers_without_its_column(uri):
    ds = pilum.write_dataset(rows(0, 10_000), uri)
    ds.create_scalar_index("tenant")
    ds.create_scalar_index("id")
    for path in (uri / "data").iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    ds = pilum.dataset(uri)
    assert ds.count_rows("tenant = ?", params=[3]) == 1429
    assert ds.count_rows("tenant IN (1, 2) AND id BETWEEN 7 AND 20 OR id > 9990") == 13
    assert ds.count_rows(pc.field("tenant").isin([0]) & (pc.field("id") < 70)) == 10
    assert ds.count_rows("id = -1 AND key LIKE 'a%'") == 0
    with pytest.raises(pilum.Corrupt):
        ds.count_rows("key = 'a'")


def test_a_damaged_index_is_reported(indexed, uri):
    path = max((uri / "indexes").iterdir(), key=lambda path: path.stat().st_size)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(pilum.Corrupt, match=path.name):
        pilum.dataset(uri).count_rows("tenant >= 0")


@pytest.mark.parametrize("index", [None, "doc", "part"])
def test_upsert_finds_whole_keys(uri, index):
    def chunks(docs, parts, value):
        return {"doc": docs, "part": parts, "value": [value] * len(docs)}

    ds = pilum.write_dataset(chunks(["a", "ab", "a", "a"], ["bc", "c", "c", "c"], 0), uri)
    if index:
        ds.create_scalar_index(index)
    ds.insert(chunks(["z"], ["z"], 0))
    counts = ds.upsert(chunks(["a", "ab", "z"], ["c", "bc", "z"], 1), on=["doc", "part"])
    assert (counts["num_inserted_rows"], counts["num_updated_rows"]) == (1, 2)
    assert ds.to_table(filter="value = 0").to_pydict() == chunks(["a", "ab"], ["bc", "c"], 0)
    for batch, message in [
        (chunks(["x", "y", "x"], ["1"] * 3, 2), 'duplicate key .*"x".* in rows 0 and 2'),
        (chunks(["x", "y"], ["1", None], 2), "'part' is null in row 1"),
    ]:
        with pytest.raises(pilum.InvalidInput, match=message):
            ds.upsert(batch, on=["doc", "part"])
    assert ds.count_rows() == 5
