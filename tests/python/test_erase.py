"""`erase_deleted` leaves no byte of a deleted row or a dropped column."""

from datetime import timedelta

import numpy as np
import pytest

import pilum
from helpers import clustered, files_under, index_stats

SECRET = "confidential"
MARK = np.float32(12345.678)


def holders(uri, *needles):
    needles = needles or (SECRET.encode(), MARK.tobytes())
    files = (path for path in uri.rglob("*") if path.is_file())
    return [path for path in files if any(needle in path.read_bytes() for needle in needles)]


@pytest.fixture
def ds(uri):
    """Row 7 has secrets in its fragment, in added columns and in indexes."""
    vectors = clustered(2000)
    vectors[7, 3] = MARK
    names = [SECRET if i == 7 else f"name {i}" for i in range(2000)]
    data = {"id": range(2000), "name": names, "vector": vectors}
    ds = pilum.write_dataset(data, uri, max_rows_per_file=500)
    ds.add_columns({"greeting": "concat('dear ', name)", "copy": "vector"})
    ds.create_index("vector", "IVF_FLAT", partitions_per_row=2).create_scalar_index("name")
    ds.create_index("copy", "IVF_HNSW_FLAT").create_scalar_index("greeting")
    return ds


@pytest.mark.parametrize("how", ["delete", "update", "overwrite", "drop"])
def test_no_byte_is_left(ds, uri, how):
    if how == "delete":
        ds.delete("id = 7")
    elif how == "update":
        ds.update({"name": "''", "greeting": "''", "vector": "NULL", "copy": "NULL"}, "id = 7")
    elif how == "overwrite":
        ds = pilum.write_dataset(ds.to_table(filter="id != 7"), uri, mode="overwrite")
    else:
        ds.drop_columns(["name", "greeting", "vector", "copy"])
    table, indexes = ds.to_table(with_row_id=True), ds.list_indices()
    assert len(holders(uri)) >= 6
    assert ds.erase_deleted()["files_removed"] > 0
    assert holders(uri) == []
    assert (ds.to_table(with_row_id=True), ds.list_indices()) == (table, indexes)
    assert [version["version"] for version in ds.versions()] == [ds.version]
    ds.validate()


def test_one_of_several_columns_that_were_added_together(uri):
    ds = pilum.write_dataset({"id": range(100)}, uri)
    ds.add_columns({"kept": "id + 1", "dropped": "?"}, params=[SECRET])
    ds.drop_columns("dropped")
    ds.erase_deleted()
    assert holders(uri) == []
    assert ds.count_rows("kept = id + 1") == 100


def test_files_that_were_never_committed_go_too(ds, uri):
    def fails_later(batch):
        assert batch["id"][0].as_py() == 0
        return {"again": batch["name"]}

    with pytest.raises(AssertionError):
        ds.add_columns(fails_later, batch_size=100)
    segment = ds.create_index_uncommitted(
        "vector", model=ds.train_index_model("vector", "IVF_FLAT")
    )
    ds.delete("id = 7")
    ds.erase_deleted()
    assert holders(uri) == []
    with pytest.raises(pilum.CommitConflict, match="erased since"):
        ds.commit_existing_index_segments("late", "vector", [segment])


def test_tags_that_hold_the_rows_are_named_and_nothing_changes(ds, uri):
    ds.tags.create("before")
    ds.delete("id = 7")
    ds.optimize.compact_files(materialize_deletions_threshold=0)
    ds.tags.create("in-the-indexes")
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=r"'before' \(version 6\), 'in-the-indexes'"):
        ds.erase_deleted()
    assert files_under(uri) == before
    ds.tags.delete("before")
    ds.tags.delete("in-the-indexes")
    ds.erase_deleted()
    ds.tags.create("after")
    ds.drop_columns("greeting")
    with pytest.raises(pilum.InvalidInput, match="'after'"):
        ds.erase_deleted()


def test_a_tag_without_the_rows_stays(ds, uri):
    ds.delete("id = 8")
    ds.erase_deleted()
    ds.tags.create("kept")
    fingerprint = index_stats(ds)["fingerprint"]
    assert ds.erase_deleted()["files_removed"] == 0
    assert index_stats(ds)["fingerprint"] == fingerprint
    ds.insert({"id": [-1], "name": ["latecomer"]})
    ds.delete("id = -1")
    ds.erase_deleted()
    assert holders(uri, b"latecomer") == []
    pilum.dataset(uri, "kept").validate()


def test_a_new_key_is_nothing_to_erase(uri):
    ds = pilum.write_dataset([{"meta": {"a": 1}}], uri)
    ds.tags.create("first")
    ds.insert([{"meta": {"b": 1}}])
    assert ds.erase_deleted()["files_removed"] == 0


def test_it_fails_while_an_old_version_is_being_copied(ds, uri, tmp_path):
    old, outcomes = pilum.dataset(uri), []
    ds.delete("id = 7")

    def erase_once(_):
        if not outcomes:
            with pytest.raises(pilum.CommitConflict, match="version 6 is being") as error:
                ds.erase_deleted()
            outcomes.append(error)
            assert len(ds.versions()) == 7

    old.copy_to(tmp_path / "copy", progress_callback=erase_once).validate()
    assert outcomes
    ds.erase_deleted()
    assert holders(uri) == []


@pytest.mark.parametrize(
    "work",
    [
        lambda ds, report: ds.create_index("vector", "IVF_FLAT", "other", progress_callback=report),
        lambda ds, report: ds.add_columns({"again": "name"}, progress_callback=report),
        lambda ds, report: ds.add_columns(lambda b: report(None) or {"again": b["name"]}),
    ],
)
def test_work_that_began_earlier_cannot_bring_the_rows_back(ds, uri, work):
    other = pilum.dataset(uri)
    ds.to_table()

    def erase(_):
        if other.delete("id = 7")["num_deleted_rows"]:
            other.erase_deleted()

    with pytest.raises(pilum.CommitConflict, match="erased"):
        work(ds, erase)
    assert holders(uri) == []


def test_writers_go_on_through_it(ds, uri):
    other = pilum.dataset(uri)

    def rows():
        other.delete("id = 7")
        other.erase_deleted()
        yield {"id": 7, "name": "someone else"}

    assert ds.upsert(rows())["num_inserted_rows"] == 1
    assert ds.to_table(["greeting"], "id = 7").to_pylist() == [{"greeting": None}]
    ds.cleanup_old_versions(timedelta(0))
    assert holders(uri) == []
