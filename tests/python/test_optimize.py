"""optimize_indices: deltas, merges, purges, reports and racing writers."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import INDEX_TYPES, SCAN_TYPES, clustered, exact_neighbors, files_under, recall

MOST_SEGMENTS = 32


def rows(vectors, first=0):
    return {"id": np.arange(first, first + len(vectors)), "vector": vectors}


def indexed(uri, vectors, index_type="IVF_FLAT", **options):
    return pilum.write_dataset(rows(vectors), uri).create_index("vector", index_type, **options)


def optimize(ds, **options):
    [report] = ds.optimize.optimize_indices(**options)
    return report


def stats(ds):
    return ds.stats.index_stats("vector_idx")


def with_deltas(uri, count, index_type="IVF_FLAT"):
    ds = indexed(uri, clustered(3000), index_type, num_partitions=8)
    for i in range(count):
        ds.insert(rows(clustered(100, seed=i + 1), 3000 + 100 * i))
        assert optimize(ds, num_indices_to_merge=0)["action"] == "append"
    return ds


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_new_rows_become_a_delta(uri, index_type):
    ds = indexed(uri, clustered(4000), index_type)
    new = clustered(200, seed=1)
    ds.insert(rows(new, 4000))
    before = files_under(uri / "indexes")
    report = optimize(ds)
    written = sum(files_under(uri / "indexes").values()) - sum(before.values())
    assert (report["action"], report["rows_rewritten"]) == ("append", 200)
    assert report["bytes_written"] == written
    assert report["loss_ratio"] == pytest.approx(stats(ds)["loss_ratio"])
    assert [segment["num_rows"] for segment in stats(ds)["segments"]] == [4000, 200]
    assert stats(ds)["num_unindexed_rows"] == 0
    _, ids = ds.searcher(k=1, fast_search=True).search(new)
    assert (ids[:, 0] == np.arange(4000, 4200)).all()
    ds.validate()


def test_nothing_new_and_dry_runs_write_nothing(uri):
    ds = indexed(uri, clustered(2000))
    before = files_under(uri)
    assert optimize(ds)["action"] == "none"
    assert optimize(ds, retrain=True, dry_run=True)["action"] == "retrain"
    assert files_under(uri) == before

    ds.insert(rows(clustered(50, seed=1), 2000))
    before = files_under(uri)
    planned = optimize(ds, dry_run=True)
    assert files_under(uri) == before
    done = optimize(ds)
    for key in ("action", "reason", "loss_ratio", "rows_rewritten"):
        assert planned[key] == done[key]


@pytest.mark.parametrize("index_type", ["IVF_PQ", "IVF_HNSW_PQ"])
def test_bytes_written_follow_the_new_rows(uri, index_type):
    ds = indexed(uri, clustered(100_000, 32), index_type)
    ds.insert(rows(clustered(1, 32, seed=1), 100_000))
    assert optimize(ds)["bytes_written"] < 16_000 < stats(ds)["size_bytes"] / 100


@pytest.mark.parametrize("index_type", ["IVF_SQ", "IVF_HNSW_SQ"])
def test_many_small_appends_stay_in_few_segments(uri, index_type):
    vectors = clustered(6000)
    ds = indexed(uri, vectors[:5000], index_type)
    rewritten = 0
    for first in range(5000, 6000, 10):
        ds.insert(rows(vectors[first : first + 10], first))
        rewritten += optimize(ds)["rows_rewritten"]
        assert stats(ds)["num_segments"] <= MOST_SEGMENTS
    # With one graph there is one delta, which each call extends: 10 + 20 + ... + 1,000 rows.
    assert rewritten == 50_500 if "HNSW" in index_type else rewritten < 0.1 * 100 * 5000
    reopened = pilum.dataset(uri)
    assert stats(reopened) == stats(ds)
    assert sum(stats(ds)["partition_sizes"]) == 6000
    queries = clustered(100, seed=1)
    _, ids, work = reopened.searcher().search(queries, stats=True)
    assert recall(ids, exact_neighbors(vectors, queries)) > 0.93
    fresh = reopened.create_index("vector", index_type, replace=True)
    _, _, least = fresh.searcher().search(queries, stats=True)
    assert work["rows_scanned"] < 2 * least["rows_scanned"]  # two runs to a partition at most


@pytest.mark.parametrize(
    ("count", "segments"), [(0, [3000, 100, 100, 100]), (2, [3000, 100, 200]), (4, [3300])]
)
def test_num_indices_to_merge_takes_the_newest_segments(uri, count, segments):
    ds = with_deltas(uri, 3)
    before = stats(ds)
    optimize(ds, num_indices_to_merge=count)
    assert [segment["num_rows"] for segment in stats(ds)["segments"]] == segments
    assert stats(ds)["fingerprint"] == before["fingerprint"]
    assert stats(ds)["avg_loss"] == pytest.approx(before["avg_loss"])


@pytest.mark.parametrize("index_type", SCAN_TYPES)
@pytest.mark.parametrize("where", [None, "id % 3 = 1"])
def test_deltas_answer_as_they_do_once_merged(uri, index_type, where):
    ds = with_deltas(uri, 3, index_type)
    ds.delete("id % 7 = 0")
    queries = clustered(200, seed=9)
    options = {"nprobes": 8, "refine_factor": 0, "filter": where, "num_threads": 2}
    cold, prewarmed = pilum.dataset(uri), pilum.dataset(uri)
    prewarmed.prewarm_index("vector_idx")
    answers = [each.searcher(**options).search(queries) for each in (cold, prewarmed)]
    optimize(ds, num_indices_to_merge=4)
    assert stats(ds)["num_segments"] == 1
    merged_distances, merged_ids = ds.searcher(**options).search(queries)
    for distances, ids in answers:
        np.testing.assert_allclose(distances, merged_distances, rtol=1e-5)
        assert recall(ids, merged_ids) > 0.99  # equal estimates may come in either order


def test_the_policy_catches_up_after_plain_appends(uri):
    ds = with_deltas(uri, MOST_SEGMENTS + 2)
    assert optimize(ds)["action"] != "none"
    assert stats(ds)["num_segments"] <= MOST_SEGMENTS
    assert optimize(ds)["action"] == "none"


@pytest.mark.parametrize("compact", [False, True])
def test_statistics_leave_deleted_rows_out(uri, compact):
    vectors = clustered(4000)
    ds = pilum.write_dataset(rows(vectors), uri)
    model = ds.train_index_model("vector", "IVF_SQ", num_partitions=8)
    ds.create_index("vector", model=model)
    for divisor in (50, 31, 3):
        ds.delete(f"id % {divisor} = 0")
        if compact:
            ds.optimize.compact_files(materialize_deletions_threshold=0)
        optimize(ds)
        ds.create_index("vector", name="fresh", model=model)
        fresh = ds.stats.index_stats("fresh")
        ds.drop_index("fresh")
        assert stats(ds)["partition_sizes"] == fresh["partition_sizes"]
        assert stats(ds)["avg_loss"] == pytest.approx(fresh["avg_loss"], rel=1e-5)
        assert optimize(pilum.dataset(uri))["action"] == "none"
    assert stats(ds)["fingerprint"] == fresh["fingerprint"]  # a third deleted: all are purged


def test_mostly_dead_files_are_given_up(uri):
    vectors = clustered(8000, 32)
    ds = indexed(uri, vectors[np.argsort(vectors[:, 0])], num_partitions=40)
    before = stats(ds)["size_bytes"]
    ds.delete("id < 6400")
    optimize(ds, retrain=False)
    assert stats(ds)["size_bytes"] < 0.3 * before


@pytest.mark.parametrize("index_type", INDEX_TYPES)
@pytest.mark.parametrize("size", [1, 3, 40, 3000])
def test_a_full_merge_leaves_no_trace_of_deleted_rows(uri, index_type, size):
    vectors = clustered(size)
    vectors[0] += 1000  # far enough to be a centroid by itself
    ds = indexed(uri, vectors, index_type, ivf_centroids=vectors[:8])
    ds.delete("id = 0")
    optimize(ds, num_indices_to_merge=0)
    assert optimize(ds, num_indices_to_merge=1)["action"] != "none"
    ds.cleanup_old_versions(timedelta(0))
    for path in (uri / "indexes").iterdir():
        assert vectors[0, :4].tobytes() not in path.read_bytes()
    assert stats(ds)["num_indexed_rows"] == size - 1


def test_a_full_merge_rewrites_with_nothing_new(uri):
    ds = indexed(uri, clustered(1000))
    report = optimize(ds, num_indices_to_merge=1)
    assert (report["action"], report["rows_rewritten"]) == ("merge", 1000)


def test_only_the_new_vector_of_an_upsert_counts(uri):
    vectors = clustered(2000)
    ds = indexed(uri, vectors, "IVF_PQ")
    moved = clustered(1, seed=1)
    ds.upsert(rows(moved, 7), on="id")
    optimize(ds)
    assert ds.search(moved[0])["id"].to_pylist().count(7) == 1
    assert ds.search(vectors[7], k=1)["_distance"][0].as_py() > 0


@pytest.mark.parametrize("index_type", INDEX_TYPES)
@pytest.mark.parametrize("size", [0, 1, 100])
def test_a_tiny_index_trains_itself_later(uri, index_type, size):
    vectors = clustered(4000)
    ds = indexed(uri, vectors[:size], index_type)
    ds.insert(rows(vectors[size:], size))
    assert optimize(ds)["action"] == "retrain"
    assert stats(ds)["num_partitions"] == (1 if "HNSW" in index_type else 62)
    assert optimize(ds)["action"] == "none"


@pytest.mark.parametrize("index_type", INDEX_TYPES)
@pytest.mark.parametrize("left", [0, 100])
def test_an_index_deleted_down_answers_exactly(uri, index_type, left):
    vectors, queries = clustered(4000), clustered(200, seed=1)
    ds = indexed(uri, vectors, index_type, num_partitions=20)
    ds.delete(f"id >= {left}")
    optimize(ds)
    _, ids = ds.searcher().search(queries)
    assert (ids == (exact_neighbors(vectors[:left], queries) if left else -1)).all()
    assert optimize(ds)["action"] == "none"


def test_rows_without_a_vector_are_covered_too(uri):
    ds = indexed(uri, clustered(1000))
    ds.insert(pa.table({"id": [1000, 1001]}))
    assert optimize(ds)["action"] == "append"
    assert (stats(ds)["num_skipped_rows"], stats(ds)["num_unindexed_rows"]) == (2, 0)
    assert optimize(ds)["action"] == "none"


def test_names_pick_among_vector_and_scalar_indexes(uri):
    ds = indexed(uri, clustered(1000))
    ds.create_scalar_index("id")
    ds.insert(rows(clustered(10, seed=1), 1000))
    assert optimize(ds, index_names=["id_idx"])["action"] == "append"
    reports = ds.optimize.optimize_indices()
    assert {r["index_name"]: r["action"] for r in reports} == {
        "vector_idx": "append",
        "id_idx": "none",
    }
    with pytest.raises(pilum.NotFound, match="nope"):
        optimize(ds, index_names=["vector_idx", "nope"])


@pytest.mark.parametrize(
    "option",
    [{"num_indices_to_merge": -1}, {"drift_threshold": 0.5}, {"drift_threshold": float("nan")}],
)
def test_bad_options_are_refused(uri, option):
    with pytest.raises(pilum.InvalidInput, match=next(iter(option))):
        optimize(indexed(uri, clustered(100)), **option)


def optimize_against(uri, rival):
    """Optimizes 100 new rows, while `rival` writes through another handle in the middle of it."""
    ds = indexed(uri, clustered(2000))
    ds.insert(rows(clustered(100, seed=1), 2000))
    waiting = [rival]

    def interfere(_progress):
        while waiting:
            waiting.pop()(pilum.dataset(uri))

    return ds, optimize(ds, progress_callback=interfere)


def test_other_writes_do_not_conflict(uri):
    def write(other):
        other.insert(rows(clustered(5, seed=2), 2100))
        other.delete("id >= 1990 AND id < 2010")
        other.optimize.compact_files(materialize_deletions_threshold=0)

    ds, report = optimize_against(uri, write)
    assert report["action"] == "append"
    assert (stats(ds)["num_indexed_rows"], stats(ds)["num_unindexed_rows"]) == (2080, 5)
    optimize(ds)
    assert sum(stats(ds)["partition_sizes"]) == 2085


@pytest.mark.parametrize(
    "rival", [optimize, lambda other: other.create_index("vector", "IVF_SQ", replace=True)]
)
def test_the_loser_of_a_race_plans_again(uri, rival):
    ds, report = optimize_against(uri, rival)
    assert report["action"] == "none"
    assert sum(stats(ds)["partition_sizes"]) == 2100


def test_a_dropped_index_is_a_conflict(uri):
    with pytest.raises(pilum.CommitConflict, match="dropped"):
        optimize_against(uri, lambda other: other.drop_index("vector_idx"))
    assert pilum.dataset(uri).list_indices() == []


def test_writers_that_all_optimize_index_each_row_once(uri):
    indexed(uri, clustered(2000))

    def work(worker):
        ds = pilum.dataset(uri)
        for step in range(4):
            number = 4 * worker + step
            ds.insert(rows(clustered(25, seed=1 + number), 2000 + 25 * number))
            optimize(ds)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert sum(stats(pilum.dataset(uri))["partition_sizes"]) == 2300
