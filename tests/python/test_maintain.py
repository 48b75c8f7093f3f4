"""`maintain`, compaction in tiers, and what is left after clean-up."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

import pilum
from helpers import clustered, files_under, index_stats, indexed

NOW = timedelta(0)


def row(key, dimension=16):
    return {"id": [key], "vector": clustered(1, dimension, seed=key)}


def actions(report):
    return [index["action"] for index in report["indices"]]


def test_one_appended_row_is_compacted_without_the_large_fragment(uri):
    rows = {"id": np.arange(115_000), "vector": np.ones((115_000, 16), np.float32)}
    ds = pilum.write_dataset(rows, uri)
    for key in range(3):
        ds.insert(row(key))
        assert ds.optimize.compact_files()["bytes_written"] < 4000
    assert [part.num_rows for part in ds.get_fragments()] == [115_000, 3]
    ds.optimize.compact_files(target_rows_per_fragment=1 << 20)
    assert len(ds.get_fragments()) == 1


@pytest.mark.parametrize("call", ["compact_files", "maintain"])
def test_a_row_is_rewritten_a_logarithmic_number_of_times(uri, call):
    steps, batch = 128, {"vector": np.ones((40, 256), np.float32)}
    ds, rewritten = pilum.write_dataset(batch, uri), 0
    for _ in range(steps - 1):
        ds.insert(batch)
        report = ds.maintain()["compaction"] if call == "maintain" else ds.optimize.compact_files()
        rewritten += report["rows_rewritten"]
        assert len(ds.get_fragments()) <= 2 * math.log2(steps)
    assert 0 < rewritten <= len(ds) * math.log2(steps)


def test_the_many_files_of_a_filled_column_are_joined(ds, uri):
    ds.optimize.compact_files()
    ds.add_columns(lambda rows: {"copy": rows["id"]}, ["id"], batch_size=50)
    before = ds.to_table()
    assert ds.maintain(NOW)["compaction"]["rows_rewritten"] == 0
    assert len(files_under(uri / "data")) == 2
    assert ds.to_table() == before


def test_the_files_after_clean_up_do_not_grow_with_the_commits(uri):
    ds, left = pilum.write_dataset(row(0), uri), []
    stale = pilum.dataset(uri)
    for _ in range(3):
        for key in range(100):
            ds.insert(row(key))
        ds.optimize.compact_files()
        ds.cleanup_old_versions(NOW)
        left.append(len(files_under(uri)))
    assert left == [4, 4, 4]  # a fragment, a manifest, the hint and the cut-off
    stale.insert(row(7))
    assert len(pilum.dataset(uri)) == len(stale) == 302


def test_a_handle_on_a_tagged_version_finds_the_latest_across_removed_ones(ds, uri):
    ds.tags.create("first")
    tagged = pilum.dataset(uri, "first")
    for key in range(40):
        ds.delete(f"id = {key}")
    ds.cleanup_old_versions(NOW)
    assert tagged.latest_version == 41
    tagged.delete("id = 40")
    assert (tagged.version, len(pilum.dataset(uri))) == (42, 959)


def test_maintain_does_what_its_dry_run_says_and_then_nothing(uri, vectors):
    ds = indexed(uri, vectors)
    ds.create_scalar_index("id")
    for first in range(0, 100, 10):
        ds.insert({"id": np.arange(10) + 1000 + first, "vector": vectors[first : first + 10]})
    rows, files, version = ds.to_table(with_row_id=True), files_under(uri), ds.version
    plan = ds.maintain(NOW, dry_run=True)
    assert (files_under(uri), ds.version) == (files, version)
    assert plan["cleanup"]["old_versions"] == version - 1

    report = ds.maintain(NOW)
    assert actions(report) == actions(plan) and "none" not in actions(plan)
    for key in ("fragments_removed", "fragments_added", "rows_rewritten"):
        assert report["compaction"][key] == plan["compaction"][key] > 0
    assert index_stats(ds)["num_unindexed_rows"] == 0
    assert len(ds.versions()) == 1 and ds.stats.storage_stats()["old_bytes"] == 0
    assert ds.to_table(with_row_id=True) == rows

    files = files_under(uri)
    assert actions(ds.maintain(NOW)) == ["none", "none"]
    assert files_under(uri) == files


def test_maintain_leaves_a_few_rows_and_recent_versions(uri, vectors):
    ds = indexed(uri, vectors)
    ds.insert(row(1000))
    ds.delete("id = 3")
    files = files_under(uri)
    (report,) = ds.maintain()["indices"]
    assert (report["action"], files_under(uri)) == ("none", files)
    assert "1 new and 1 deleted" in report["reason"]


def test_rows_that_were_deleted_before_the_build_are_no_backlog(ds):
    ds.delete("id < 500")
    ds.create_index("vector").insert(row(1000))
    assert actions(ds.maintain()) == ["none"]


def test_maintain_makes_a_retrain_that_was_put_off(uri, vectors):
    ds = indexed(uri, vectors)
    ds.insert({"vector": vectors + 50})
    ds.optimize.optimize_indices(retrain=False)
    assert actions(ds.maintain()) == ["retrain"]


def test_maintain_drops_deleted_rows_from_files_and_indexes(uri, vectors):
    ds = indexed(uri, vectors)
    ds.create_scalar_index("id")
    ds.delete("id % 2 = 0")
    before = ds.stats.storage_stats()
    assert "none" not in actions(ds.maintain(NOW))
    after = ds.stats.storage_stats()
    assert after["data_bytes"] < 0.7 * before["data_bytes"]
    assert after["index_bytes"] < before["index_bytes"]


def test_maintain_spares_what_the_handle_still_reads(ds, uri):
    old = ds.checkout_version(1)
    ds.maintain(NOW)
    assert len(ds.get_fragments()) == 1 and old.to_table() == ds.to_table()
    del old
    assert ds.maintain(NOW)["cleanup"]["files_removed"] == 4


def test_storage_stats_account_for_every_byte(uri, vectors):
    ds = indexed(uri, vectors)
    ds.create_index("vector", "IVF_SQ", replace=True)
    stats, files = ds.stats.storage_stats(), files_under(uri)
    assert stats["data_bytes"] + stats["index_bytes"] + stats["old_bytes"] == sum(files.values())
    assert stats["index_bytes"] == index_stats(ds)["size_bytes"]
    assert (stats["num_files"], stats["num_versions"]) == (len(files), 3)


@pytest.mark.parametrize(
    "options",
    [{"older_than": 5}, {"older_than": timedelta(-1)}, {"dry_run": 1}, {"num_threads": 0}],
)
def test_bad_options_are_refused(ds, options):
    with pytest.raises(pilum.InvalidInput, match=next(iter(options))):
        ds.maintain(**options)


def test_threads_share_commits_and_each_gets_its_own_counts(uri):
    ds = pilum.write_dataset(row(0), uri)

    def write(thread):
        for key in range(100 * thread, 100 * thread + 20):
            assert ds.insert(row(key))["num_inserted_rows"] == 1
            assert ds.upsert(row(0))["num_updated_rows"] == 1
            if key % 2:
                assert ds.delete("id = ?", [key])["num_deleted_rows"] == 1
            with pytest.raises(pilum.InvalidInput):
                ds.insert(row(key, dimension=3))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(1, 9)))
    kept = [key for thread in range(1, 9) for key in range(100 * thread, 100 * thread + 20, 2)]
    assert sorted(ds.to_table()["id"].to_pylist()) == [0, *kept]
    assert ds.version < 8 * 50
    ds.validate()
