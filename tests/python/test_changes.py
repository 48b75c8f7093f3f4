"""Deleting, upserting, compacting, restoring and cleaning up."""

import os
import random
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import clustered, files_under

NOW = timedelta(0)

SAMPLES = [
    (pa.null(), [None]),
    (pa.bool_(), [True, False]),
    (pa.int8(), [1, -7]),
    (pa.float64(), [0.5, -1e300]),
    (pa.date32(), [date(2020, 2, 29)]),
    (pa.timestamp("us", "Europe/Paris"), [1, 10**15]),
    (pa.decimal128(20, 2), [Decimal("1.25"), Decimal("-3.00")]),
    (pa.binary(3), [b"abc", b"\0\1\2"]),
    (pa.string(), ["", "é", "x" * 100]),
    (pa.large_binary(), [b"", b"\xff"]),
    (pa.list_(pa.string()), [[], ["a", None], ["bc"] * 5]),
    (pa.large_list(pa.list_(pa.bool_())), [[], [[True], None, []], [[False, None]]]),
    (pa.list_(pa.int32(), 2), [[1, None], [3, 4]]),
    (pa.list_(pa.float32(), 3), [[1, 2, 3], [4, 5, 6]]),
    (pa.list_(pa.list_(pa.float32(), 2)), [[[1, 2]], [[3, 4], [5, 6]]]),
    (pa.map_(pa.string(), pa.int64()), [[], [("a", 1), ("b", None)]]),
    (
        pa.struct([("a", pa.list_(pa.string())), ("b", pa.null()), ("c", pa.int16())]),
        [{"a": ["x"], "c": 1}, {"a": None, "c": 2}],
    ),
]


def ids_of(ds):
    return ds.to_table(columns=["id"])["id"].to_pylist()


def rows(ids, tag="new"):
    ids = list(ids)
    return {"id": ids, "tag": [tag] * len(ids), "vector": clustered(len(ids), seed=1)}


def counts(inserted=0, updated=0, deleted=0):
    return {"num_inserted_rows": inserted, "num_updated_rows": updated, "num_deleted_rows": deleted}


def test_every_type_survives_scans_takes_deletes_and_compaction(uri):
    rng = random.Random(0)
    columns = {
        f"c{i}": pa.array(rng.choices([*values, None], k=400), kind)
        for i, (kind, values) in enumerate(SAMPLES)
    }
    table = pa.table({"id": range(-3, 397), **columns}).slice(3)
    stream = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(max_chunksize=37))
    ds = pilum.write_dataset(stream, uri, schema=table.schema, max_rows_per_file=75)
    assert ds.to_table().equals(table)

    gone = rng.sample(range(397), 100)
    ds.delete("id IN ?", params=[gone])
    kept = sorted(set(range(397)) - set(gone))
    wanted = [*rng.choices(kept, k=50), -1, *kept[:30], -1]
    for _ in ("before compaction", "after"):
        assert ds.to_table().equals(table.take(kept))
        assert ds.to_table(offset=70, limit=40).equals(table.take(kept[70:110]))
        taken = ds.take_rows(wanted)
        taken.validate(full=True)
        assert taken.equals(table.take([None if i < 0 else i for i in wanted]))
        assert ds.take_rows([]).schema == table.schema
        ds.validate()
        ds.optimize.compact_files()


def test_every_file_opens_in_arrow(ds, uri):
    table = ds.to_table()
    ds.create_scalar_index("id")
    ds.optimize.compact_files()
    ds.cleanup_old_versions(NOW)
    for path in files_under(uri):
        pa.ipc.open_file(uri / path).read_all().validate(full=True)
    (fragment,) = (uri / "data").iterdir()
    assert pa.ipc.open_file(fragment).read_all().equals(table)


def test_delete_keeps_row_ids_and_old_versions(ds):
    assert ds.delete("id < 10 OR id = 500") == counts(deleted=11)
    table = ds.to_table(columns=["id"], with_row_id=True)
    assert table["_rowid"].to_pylist() == ids_of(ds) == [i for i in range(10, 1000) if i != 500]
    assert ds.checkout_version(1).count_rows() == 1000
    with pytest.raises(pilum.InvalidInput, match="500: it was deleted"):
        ds.take_rows([500])


def test_writes_that_change_nothing_write_nothing(ds, uri):
    before = files_under(uri)
    assert ds.delete("id < 0") == counts()
    assert ds.insert(ds.schema.empty_table()) == counts()
    assert ds.upsert(ds.schema.empty_table(), on="id") == counts()
    assert ds.optimize.compact_files(target_rows_per_fragment=300)["fragments_removed"] == 0
    assert ds.cleanup_old_versions(NOW)["files_removed"] == 0
    assert (ds.version, files_under(uri)) == (1, before)


def test_many_scattered_deletes(uri):
    ds = pilum.write_dataset({"id": np.arange(200_000), "group": np.arange(200_000) % 97}, uri)
    for group in range(40):
        ds.delete(f"`group` = {group}")
    assert ids_of(pilum.dataset(uri)) == [i for i in range(200_000) if i % 97 >= 40]
    ds.cleanup_old_versions(NOW)
    assert 1 <= len(files_under(uri / "deletions")) <= 4


@pytest.mark.parametrize("indexed", [False, True])
def test_upsert_replaces_and_inserts(ds, indexed):
    if indexed:
        ds.create_scalar_index("id")
    assert ds.upsert(rows([5, 1000]), on="id") == counts(inserted=1, updated=1)
    assert ds.upsert(rows([1000], "newer"), on="id") == counts(updated=1)
    found = ds.to_table(columns=["id", "tag"], filter="id IN (5, 1000)", with_row_id=True)
    assert found.to_pydict() == {"id": [5, 1000], "tag": ["new", "newer"], "_rowid": [1000, 1002]}


@pytest.mark.parametrize(("delete_missing", "left"), [(True, 2), (False, 1001)])
def test_delete_missing_may_be_all_or_nothing(ds, delete_missing, left):
    ds.upsert({"id": [5, 2000]}, on="id", delete_missing=delete_missing)
    assert (ds.count_rows(), ds.count_rows("id IN (5, 2000)")) == (left, 2)


def test_upsert_replaces_a_documents_chunks_in_one_commit(ds):
    result = ds.upsert(rows([3, 2000], "t3"), on=["tag", "id"], delete_missing="tag = 't3'")
    assert (result, ds.version) == (counts(inserted=1, updated=1, deleted=99), 2)
    assert ds.to_table(filter="tag = 't3'")["id"].to_pylist() == [3, 2000]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda ds: ds.upsert(rows([1, 2, 1]), on="id"), "rows 0 and 2"),
        (lambda ds: ds.upsert(rows([1, None]), on="id"), "null"),
        (lambda ds: ds.upsert(rows([1]), on="key"), "key"),
        (lambda ds: ds.upsert(rows([1]), on="id", delete_missing="key = 1"), "key"),
        (lambda ds: ds.delete(""), "empty"),
        (lambda ds: ds.optimize.compact_files(target_rows_per_fragment=0), "positive"),
        (lambda ds: ds.optimize.compact_files(materialize_deletions_threshold=-1), "0 to 1"),
    ],
)
def test_a_refused_write_leaves_no_trace(ds, uri, write, message):
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        write(ds)
    assert files_under(uri) == before


def test_a_failed_create_leaves_no_folder(uri):
    def batches():
        for _ in range(3):
            yield pa.record_batch({"id": np.arange(200_000)})
        raise OSError("the source broke")

    stream = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64()}), batches())
    with pytest.raises((OSError, pilum.PilumError), match="the source broke"):
        pilum.write_dataset(stream, uri, max_rows_per_file=150_000)
    assert not uri.exists()


def test_compaction_rewrites_only_what_it_must(ds):
    ds.delete("id < 250 OR id BETWEEN 250 AND 259 OR id BETWEEN 500 AND 599")
    before = ds.to_table(with_row_id=True)
    report = ds.optimize.compact_files(target_rows_per_fragment=250)
    assert (report["fragments_removed"], report["rows_rewritten"]) == (2, 150)
    assert [fragment.fragment_id for fragment in ds.get_fragments()] == [1, 4, 3]
    assert ds.to_table(with_row_id=True).equals(before)


def test_compaction_across_fragment_lists(uri):
    ds = pilum.write_dataset({"id": range(400)}, uri, max_rows_per_file=4)
    ds.insert({"id": range(400, 480)}, max_rows_per_file=4)
    ds.insert({"id": range(480, 490)}, max_rows_per_file=4)
    assert len(files_under(uri / "lists")) == 2
    expected = set(range(490))
    for gone, target in [({1}, 4), ({485}, 4), (set(range(397, 403)), 4), ({9}, 7), ({0}, 1000)]:
        ds.delete("id IN ?", params=[sorted(gone)])
        expected -= gone
        ds.optimize.compact_files(target_rows_per_fragment=target)
        ds.cleanup_old_versions(NOW)
        ds.validate()
        assert ids_of(pilum.dataset(uri)) == sorted(expected)
        assert len(files_under(uri / "data")) == len(ds.get_fragments())


def test_row_ids_are_not_reused_after_overwrite_or_restore(ds, uri):
    ds.create_scalar_index("id")
    other = pilum.write_dataset({"name": ["a", "b"]}, uri, mode="overwrite")
    assert other.to_table(with_row_id=True)["_rowid"].to_pylist() == [1000, 1001]
    assert other.list_indices() == []
    ds.restore()
    ds.insert(rows([1000]))
    assert ds.to_table(with_row_id=True)["_rowid"].to_pylist() == [*range(1000), 1002]
    assert (ds.version, len(ds.list_indices())) == (5, 1)
    ds.validate()


@pytest.mark.parametrize("erased", [0, 9, 10, 11, 29])
def test_erasure_leaves_no_byte_of_a_deleted_row(uri, erased):
    names = [f"person-{i:02}" for i in range(30)]
    vectors = clustered(30, dimension=3)
    data = {"id": range(30), "name": names, "vector": vectors}
    ds = pilum.write_dataset(data, uri, max_rows_per_file=10)
    ds.create_scalar_index("name")
    ds.delete(f"id = {erased}")
    ds.optimize.compact_files(target_rows_per_fragment=10, materialize_deletions_threshold=0)
    ds.create_scalar_index("name", replace=True)
    ds.cleanup_old_versions(NOW, delete_unverified=True)
    stored = b"".join((uri / path).read_bytes() for path in files_under(uri))
    for i in range(30):
        assert (names[i].encode() in stored) == (vectors[i].tobytes() in stored) == (i != erased)


def test_cleanup_removes_superseded_versions_and_their_files(ds, uri):
    old = pilum.dataset(uri)
    ds.optimize.compact_files()
    assert ds.cleanup_old_versions()["old_versions"] == 0
    size = sum(files_under(uri / "data").values())
    report = ds.cleanup_old_versions(NOW)
    size -= sum(files_under(uri / "data").values())
    assert report == {"old_versions": 1, "files_removed": 4, "bytes_removed": size}
    assert [version["version"] for version in ds.versions()] == [2]
    for action in (lambda: pilum.dataset(uri, version=1), old.to_table, old.restore):
        with pytest.raises(pilum.NotFound, match="removed by clean-up"):
            action()


def test_cleanup_removes_only_abandoned_files_that_pilum_named(ds, uri):
    name = "0" * 32 + ".arrow"
    foreign = ["notes.txt", name, "data/mine.arrow", f"data/data/{name}", f"backup/{name}"]
    for path in [*foreign, f"data/{name}", f"indexes/{name}"]:
        (uri / path).parent.mkdir(exist_ok=True)
        (uri / path).write_bytes(b"x")
    for path in files_under(uri):
        os.utime(uri / path, (0, 0))
    os.utime(uri / "indexes" / name)
    assert ds.cleanup_old_versions(NOW)["files_removed"] == 1
    assert (uri / "indexes" / name).exists()
    assert ds.cleanup_old_versions(NOW, delete_unverified=True)["files_removed"] == 1
    assert all((uri / path).exists() for path in foreign)
    ds.validate()
