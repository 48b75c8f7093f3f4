"""Scalar indexes: their life cycle, and that they spare the column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pilum
from helpers import files_under


def rows(first, count):
    ids = np.arange(first, first + count)
    return {"id": ids, "tenant": ids % 7, "key": [f"key-{i * 7919 % 100003:06}" for i in ids]}


def ids_of(ds, filter):
    return ds.to_table(columns=["id"], filter=filter)["id"].to_pylist()


def segment_rows(ds, name="tenant_idx"):
    return [segment["num_rows"] for segment in ds.stats.index_stats(name)["segments"]]


def optimize(ds, **options):
    (report,) = ds.optimize.optimize_indices(**options)
    return report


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


def test_ranges_across_blocks_and_segments(uri):
    table = pa.table(rows(0, 30_000))
    ds = pilum.write_dataset(table[:20_000], uri)
    for column in table.column_names:
        ds.create_scalar_index(column)
    ds.insert(table[20_000:])
    rng = np.random.default_rng(0)
    for merge in [0, 2]:
        ds.optimize.optimize_indices(num_indices_to_merge=merge)
        for column in table.column_names * 10:
            values = table[column].take(np.sort(rng.integers(30_000, size=50)))
            field = pc.field(column)
            for filter in [
                field.isin(values),
                field != values[0],
                (field > values[10]) & (field <= values[30]),
                (field < values[3]) | (field >= values[40]) | (field == values[20]),
            ]:
                found = ds.to_table(columns=["id"], filter=filter)["id"]
                assert found.equals(table.filter(filter)["id"]), filter


def test_new_rows_are_found_before_and_after_optimize(indexed):
    indexed.insert(rows(10_000, 14))
    expected = list(range(2, 10_014, 7))
    assert indexed.stats.index_stats("tenant_idx")["num_unindexed_rows"] == 14
    assert ids_of(indexed, "tenant = 2") == expected
    report = optimize(indexed)
    assert (report["action"], report["rows_rewritten"]) == ("append", 14)
    assert 0 < report["bytes_written"] < 10_000
    assert segment_rows(indexed) == [10_000, 14]
    assert ids_of(indexed, "tenant = 2") == expected


def test_nothing_is_written_without_need_or_in_a_dry_run(indexed, uri):
    before = files_under(uri)
    assert optimize(indexed)["action"] == "none"
    assert optimize(indexed, num_indices_to_merge=5)["action"] == "none"
    assert files_under(uri) == before
    indexed.insert(rows(10_000, 5_000))
    before = files_under(uri)
    report = optimize(indexed, dry_run=True)
    assert (report["action"], report["rows_rewritten"]) == ("merge", 15_000)
    assert files_under(uri) == before


def test_many_small_appends_keep_few_segments_and_rewrite_little(indexed):
    rewritten = 0
    for first in range(10_000, 10_400, 10):
        indexed.insert(rows(first, 10))
        rewritten += optimize(indexed)["rows_rewritten"]
        assert len(segment_rows(indexed)) <= 4
    assert rewritten < 10_000
    assert ids_of(indexed, "tenant = 0") == list(range(0, 10_400, 7))


def test_a_full_merge_erases_deleted_values(uri):
    keys = [f"key-{i}" for i in range(100)]
    ds = pilum.write_dataset({"key": ["a-secret", *keys]}, uri)
    ds.create_scalar_index("key")
    ds.delete("key = 'a-secret'")
    old_files = set((uri / "indexes").iterdir())
    assert any(b"a-secret" in path.read_bytes() for path in old_files)
    assert optimize(ds)["action"] == "none"
    assert optimize(ds, num_indices_to_merge=1)["action"] == "merge"
    new_files = set((uri / "indexes").iterdir()) - old_files
    assert new_files
    assert not any(b"a-secret" in path.read_bytes() for path in new_files)
    assert ds.count_rows("key >= ''") == 100


def test_an_index_of_no_rows(indexed):
    indexed.delete("true")
    assert optimize(indexed)["action"] == "merge"
    indexed.create_scalar_index("tenant", replace=True)
    assert ids_of(indexed, "tenant >= 0") == []
    indexed.insert(rows(0, 7))
    optimize(indexed)
    assert segment_rows(indexed) == [7]
    assert ids_of(indexed, "tenant >= 5") == [5, 6]


def test_sorting_under_a_memory_limit(uri, tmp_path):
    ds = pilum.write_dataset(rows(0, 1), uri)
    ds.create_scalar_index("key")
    ds.insert(rows(1, 300_000))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    optimize(ds, memory_limit=16 << 20, scratch_dir=scratch)
    assert ids_of(ds, "key = 'key-000000'") == [0, 100_003, 200_006]
    assert list(scratch.iterdir()) == []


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
