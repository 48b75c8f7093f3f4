"""optimize_indices on drifting data: what it detects, and how it repairs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import INDEX_TYPES, clustered, exact_neighbors, files_under, recall
from test_optimize import indexed, optimize, rows, stats

NO_RETRAIN = {"drift_threshold": 1e12}
SMALL_GRAPHS = {"target_partition_size": 64}  # By default, one graph would hold all these rows.


def append(ds, vectors):
    ds.insert(rows(vectors, ds.count_rows()))


def near(point, count, spread=0.7, seed=1):
    noise = np.random.default_rng(seed).normal(size=(count, len(point))) * spread
    return (point + noise).astype(np.float32)


def assert_holds_each_row_once(ds):
    count = ds.count_rows()
    assert sum(stats(pilum.dataset(ds.uri))["partition_sizes"]) == count
    query = ds.to_table(limit=1)["vector"][0].as_py()
    found = ds.search(query, k=count, fast_search=True, refine_factor=0, with_row_id=True)
    assert sorted(found["_rowid"].to_pylist()) == ds.to_table([], with_row_id=True)[0].to_pylist()


def scanned_at_recall(ds, vectors, queries):
    truth = exact_neighbors(vectors, queries)
    before = (0, 0)
    for nprobes in range(1, 100):
        _, ids, work = ds.searcher(nprobes=nprobes).search(queries, stats=True)
        now = (recall(ids, truth), work["rows_scanned"])
        if now[0] >= 0.95:
            return np.interp(0.95, *zip(before, now, strict=True))
        before = now
    pytest.fail("the recall is never reached")


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_a_drift_past_the_threshold_retrains_once(uri, index_type):
    vectors = np.concatenate([clustered(3000), clustered(1000, clusters=7)])
    ds = indexed(uri, vectors[:3000], index_type, num_partitions=30)
    append(ds, vectors[3000:])
    report = optimize(ds)
    assert (report["action"], report["rows_rewritten"]) == ("retrain", 4000)
    assert report["loss_ratio"] > 1.1 and "drift threshold" in report["reason"]
    assert (stats(ds)["loss_ratio"], stats(ds)["num_partitions"]) == (1, 30)
    assert optimize(ds)["action"] == "none"
    queries = clustered(100, clusters=7, seed=1)
    assert recall(ds.searcher().search(queries)[1], exact_neighbors(vectors, queries)) > 0.92


def test_a_retrain_starts_from_the_existing_centroids(uri):
    ds = indexed(uri, clustered(3000), num_partitions=30)
    start = ds.train_index_model("vector", "IVF_FLAT", num_partitions=30).centroids
    append(ds, clustered(1000, clusters=7))
    assert optimize(ds)["action"] == "retrain"
    retrained = stats(ds)["partition_sizes"]

    def rebuilt(**options):
        ds.create_index("vector", "IVF_FLAT", num_partitions=30, replace=True, **options)
        return stats(ds)["partition_sizes"]

    assert retrained == rebuilt(ivf_centroids=start, warm_start=True) != rebuilt()


def test_splitting_does_not_mask_a_drift(uri):
    ds = indexed(uri, clustered(3000))
    append(ds, clustered(1000, clusters=7))
    report = optimize(ds, retrain=False)
    assert report["action"] == "rebalance" and "retrain is due" in report["reason"]
    assert stats(ds)["loss_ratio"] == pytest.approx(report["loss_ratio"])
    before = files_under(uri)
    assert "retrain is due" in optimize(ds, retrain=False)["reason"]
    assert optimize(ds, **NO_RETRAIN)["action"] == "none"
    assert files_under(uri) == before
    assert optimize(ds)["action"] == "retrain"


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_only_a_stale_quantizer_retrains_under_a_high_threshold(uri, index_type):
    rng = np.random.default_rng(0)
    ds = indexed(uri, rng.uniform(0, 10, (3000, 16)).astype(np.float32), index_type)
    append(ds, rng.uniform(0, 50, (1000, 16)).astype(np.float32))
    report = optimize(ds, **NO_RETRAIN)
    trained = index_type.endswith(("SQ", "PQ", "RVQ"))
    assert (report["action"] == "retrain") == ("stale" in report["reason"]) == trained
    assert optimize(ds, **NO_RETRAIN)["action"] == "none"


def test_one_stray_row_does_not_make_the_quantizer_stale(uri):
    ds = indexed(uri, clustered(3000), "IVF_SQ")
    append(ds, clustered(1) + 100)
    assert optimize(ds, **NO_RETRAIN)["action"] == "append"


@pytest.mark.parametrize(
    ("index_type", "options"), [("IVF_SQ", {}), ("IVF_PQ", {}), ("IVF_HNSW_SQ", SMALL_GRAPHS)]
)
def test_growth_without_drift_never_retrains_and_matches_a_fresh_build(uri, index_type, options):
    vectors, queries = clustered(20_000, clusters=3), clustered(300, clusters=3, seed=1)
    ds = indexed(uri, vectors[:2000], index_type, **options)
    actions = set()
    for first in range(2000, 20_000, 900):
        append(ds, vectors[first : first + 900])
        actions.add(optimize(ds)["action"])
    assert "rebalance" in actions and "retrain" not in actions
    assert_holds_each_row_once(ds)
    assert recall(ds.searcher().search(queries)[1], exact_neighbors(vectors, queries)) > 0.93
    maintained = stats(ds)["num_partitions"], scanned_at_recall(ds, vectors, queries)
    ds.create_index("vector", index_type, replace=True, **options)
    assert 0.89 <= maintained[0] / stats(ds)["num_partitions"] <= 1.25
    assert maintained[1] < 1.15 * scanned_at_recall(ds, vectors, queries)


@pytest.mark.parametrize("partitions_per_row", [1, 2])
def test_many_small_changes_rewrite_a_few_entries_each(uri, partitions_per_row):
    vectors = clustered(13_000, clusters=3)
    ds = indexed(uri, vectors[:10_000], "IVF_RQ", partitions_per_row=partitions_per_row)
    rewritten = 0
    for first in range(10_000, 13_000, 30):
        ds.insert(rows(vectors[first : first + 30], first))
        ds.delete(f"id < {first + 30 - 10_000}")
        rewritten += optimize(ds)["rows_rewritten"]
    assert rewritten < 15 * 6000
    assert_holds_each_row_once(ds)


def test_a_new_topic_is_as_cheap_to_search_as_after_a_fresh_build(uri):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(12, 48))
    old = (rng.normal(size=(12_000, 12)) @ directions).astype(np.float32)
    # It differs along directions that the old centroids ignore, so its rows scatter among them.
    topic = rng.normal(size=(1100, 12)) @ directions * 0.7 + 2 * rng.normal(size=48)
    new, queries = np.split(topic.astype(np.float32), [600])
    ds = indexed(uri, old)
    for first in range(0, 600, 50):
        append(ds, new[first : first + 50])
        assert optimize(ds, **NO_RETRAIN)["rows_rewritten"] < 0.2 * len(old)
    assert_holds_each_row_once(ds)
    assert stats(pilum.dataset(uri)) == stats(ds)
    vectors = np.concatenate([old, new])
    maintained = scanned_at_recall(ds, vectors, queries)
    ds.create_index("vector", "IVF_FLAT", replace=True)
    assert maintained < 1.15 * scanned_at_recall(ds, vectors, queries)


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_one_call_splits_a_crowded_partition_to_size(uri, index_type):
    vectors = clustered(10_000)
    ds = indexed(uri, vectors, index_type, target_partition_size=100)
    centroid = ds.train_index_model("vector", target_partition_size=100).centroids[0]
    append(ds, near(centroid, 5000, 0.5))
    report = optimize(ds)
    assert report["action"] == "rebalance" and report["rows_rewritten"] < 7000
    assert max(stats(ds)["partition_sizes"]) <= 300
    assert_holds_each_row_once(ds)
    assert optimize(ds)["action"] == "none"


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_identical_rows_are_not_tried_again(uri, index_type):
    vectors = clustered(5000)
    ds = indexed(uri, vectors, index_type, target_partition_size=100)
    append(ds, np.tile(vectors[0], (5000, 1)))
    optimize(ds)
    assert_holds_each_row_once(ds)
    assert optimize(ds)["action"] == "none"
    append(ds, np.concatenate([np.tile(vectors[0], (20, 1)), clustered(50, seed=1)]))
    assert optimize(ds)["action"] == "append"


@pytest.mark.parametrize("index_type", ["IVF_FLAT", "IVF_HNSW_SQ"])
def test_a_fixed_number_of_partitions_stays_and_follows_the_rows(uri, index_type):
    vectors = clustered(6000, clusters=1)
    ds = indexed(uri, vectors, index_type, num_partitions=60)
    append(ds, near(vectors[0], 2000))
    assert optimize(ds, **NO_RETRAIN)["action"] == "rebalance"
    assert stats(ds)["num_partitions"] == 60
    assert max(stats(ds)["partition_sizes"]) < 500
    assert_holds_each_row_once(ds)


@pytest.mark.parametrize(
    ("index_type", "options"), [("IVF_FLAT", {}), ("IVF_HNSW_SQ", SMALL_GRAPHS)]
)
def test_partitions_are_joined_as_rows_leave(uri, index_type, options):
    ds = indexed(uri, clustered(16_000, clusters=3), index_type, **options)
    ds.delete("id % 4 > 0")
    assert optimize(ds)["action"] == "rebalance"
    assert stats(ds)["num_partitions"] == pytest.approx(4000 / 64, rel=0.2)
    assert_holds_each_row_once(ds)


def test_the_result_does_not_depend_on_resources(tmp_path):
    fingerprints = set()
    pool = ThreadPoolExecutor(2)
    choices = [{"num_threads": 1}, {"memory_limit": 12 << 20}, {"executor": pool}]
    for number, resources in enumerate(choices):
        ds = indexed(tmp_path / str(number), clustered(8000), "IVF_PQ", metric="cosine")
        append(ds, near(clustered(1, seed=2)[0], 300))
        assert optimize(ds, **NO_RETRAIN, **resources)["action"] == "rebalance"
        append(ds, clustered(8000, seed=1))
        ds.delete("id % 7 = 0")
        assert optimize(ds, **NO_RETRAIN, **resources)["action"] == "rebalance"
        fingerprints.add(stats(ds)["fingerprint"])
    assert len(fingerprints) == 1


@pytest.mark.parametrize("metric", ["dot", "hamming"])
def test_other_metrics_rebalance(uri, metric):
    vectors = clustered(6000, 64)
    if metric == "hamming":
        vectors = np.packbits(vectors > 0, axis=1)
    ds = indexed(uri, vectors[:2000], metric=metric)
    append(ds, vectors[2000:])
    ds.delete("id % 9 = 0")
    assert optimize(ds, **NO_RETRAIN)["action"] == "rebalance"
    assert max(stats(ds)["partition_sizes"]) < 200
    assert_holds_each_row_once(ds)


def test_multi_vector_rows_keep_each_vector_once(uri):
    def table(vectors, first):
        flat = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 16)
        lists = pa.ListArray.from_arrays(np.arange(0, len(vectors) + 1, 4, dtype=np.int32), flat)
        return pa.table({"id": np.arange(first, first + len(lists)), "vector": lists})

    vectors = clustered(4000)
    ds = pilum.write_dataset(table(vectors, 0), uri).create_index("vector", "IVF_FLAT")
    new = near(vectors[0], 1200)
    ds.insert(table(new, 1000))
    ds.delete("id % 100 = 1")
    assert optimize(ds, **NO_RETRAIN)["action"] == "rebalance"
    assert sum(stats(ds)["partition_sizes"]) == 4 * ds.count_rows()
    assert ds.search(new[:4], k=1)["id"].to_pylist() == [1000]
    assert optimize(ds, **NO_RETRAIN)["action"] == "none"
