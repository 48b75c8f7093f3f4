"""Search options, results and recall targets."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import pilum
from helpers import (
    INDEX_TYPES,
    METRICS,
    clustered,
    exact_distances,
    exact_neighbors,
    found_ids,
    indexed,
    recall,
)

# Few clusters for the rows, so that neighbours spread over many partitions.
VECTORS, QUERIES = clustered(12000, 24, 3), clustered(500, 24, 3, seed=1)


@pytest.fixture(scope="module", params=INDEX_TYPES)
def each(request, tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("each") / "ds", VECTORS, request.param)


@pytest.fixture(scope="module")
def auto(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("auto") / "ds", VECTORS, num_partitions=200)


@pytest.fixture(scope="module")
def truth():
    return exact_neighbors(VECTORS, QUERIES)


@cache
def queries_with_truth(count):
    queries = clustered(count, 24, 3, seed=2)
    return queries, exact_neighbors(VECTORS, queries, 300).copy()


def work_of(ds, **options):
    return ds.searcher(**options).search(QUERIES[0], stats=True)[2]


@pytest.mark.parametrize(("k", "count"), [(1, 2000), (10, 500), (30, 500), (300, 100)])
def test_recall_targets_hold_for_any_k(each, k, count):
    queries, truth = queries_with_truth(count)
    for target in (0.8, 0.95, 0.99):
        assert recall(found_ids(each, queries, k=k, recall=target), truth[:, :k]) >= target - 0.01


def test_clusters_that_lie_about_at_random_are_found_in_a_few_probes(uri):
    """The centre of a group of such centroids says little about which group has the nearest."""
    rng = np.random.default_rng(0)
    centres = 1.5 * rng.standard_normal((1000, 48), np.float32)
    points = centres[rng.integers(1000, size=60_200)] + rng.standard_normal((60_200, 48), "f4")
    vectors, queries = points[200:], points[:200]
    ds = indexed(uri, vectors, "IVF_FLAT", num_partitions=1500)
    assert recall(found_ids(ds, queries, nprobes=4), exact_neighbors(vectors, queries)) > 0.97


def test_a_recall_target_probes_further_for_a_query_between_partitions(uri):
    ds = indexed(uri, clustered(20_000), "IVF_FLAT")
    searcher = ds.searcher(recall=0.95, adapt=False)

    def probes(queries):
        return searcher.search(queries, stats=True)[2]["partitions_probed"] / len(queries)

    at_centroids = ds.train_index_model("vector").centroids
    assert 2 * probes(at_centroids) < probes(clustered(300, seed=1))


def test_the_recall_target_holds_if_a_filter_hides_the_partitions_around_the_query(uri):
    rng = np.random.default_rng(0)
    centres = 30 * rng.normal(size=(200, 64))
    vectors = (centres.repeat(150, axis=0) + rng.normal(size=(30_000, 64))).astype(np.float32)
    queries = centres[:25].repeat(4, axis=0) + rng.normal(size=(100, 64))
    ds = indexed(uri, vectors, "IVF_SQ")
    truth = 7500 + exact_neighbors(vectors[7500:], queries, 100)
    for k in (1, 10, 100):
        assert recall(found_ids(ds, queries, k=k, filter="id >= 7500"), truth[:, :k]) >= 0.94


def test_a_recall_target_does_not_overshoot(auto, truth):
    assert recall(found_ids(auto, QUERIES, recall=0.8, adapt=False), truth) < 0.9
    found_ids(auto, clustered(2000, 24, 3, seed=3), recall=0.8)  # settles the handle
    assert recall(found_ids(auto, QUERIES, recall=0.8), truth) < 0.9
    assert work_of(auto, adapt=False) == work_of(auto, recall=0.95, adapt=False)
    assert work_of(pilum.dataset(auto.uri)) == work_of(pilum.dataset(auto.uri), recall=0.95)
    np.testing.assert_array_equal(found_ids(auto, QUERIES, recall=1), truth)


def test_estimate_recall(each, truth):
    measured = recall(found_ids(each, QUERIES, recall=0.7), truth)
    given = each.stats.estimate_recall("vector_idx", queries=QUERIES, recall=0.7)
    assert given == pytest.approx(measured, abs=1e-3)
    assert each.stats.estimate_recall("vector_idx", recall=0.7) == pytest.approx(measured, abs=0.05)


def test_effort_options_set_the_work(auto):
    assert work_of(auto, nprobes=7)["partitions_probed"] == 7
    assert work_of(auto, nprobes=10**6)["rows_scanned"] == len(VECTORS)
    assert work_of(auto, minimum_nprobes=150)["partitions_probed"] == 150
    assert work_of(auto, maximum_nprobes=2)["partitions_probed"] == 2
    assert work_of(auto, refine_factor=3)["rows_reranked"] == 30
    assert work_of(auto, refine_factor=0)["rows_reranked"] == 0
    assert work_of(auto, use_index=False) == {
        "partitions_probed": 0,
        "rows_scanned": len(VECTORS),
        "rows_reranked": 0,
        "bytes_read": VECTORS.nbytes,
    }


def test_probes_widen_until_there_are_k_rows(each):
    assert len(set(found_ids(each, QUERIES[0], k=5000, nprobes=1)[0]) - {-1}) == 5000


def test_maximum_nprobes_may_leave_padding(auto):
    distances, ids = auto.searcher(k=5000, maximum_nprobes=1).search(QUERIES[0])
    count = np.count_nonzero(ids >= 0)
    assert 0 < count < 5000
    assert (ids[0, count:] == -1).all()
    assert np.isposinf(distances[0, count:]).all()


def test_batches_threads_and_single_queries_agree(each):
    searcher = each.searcher(num_threads=3, adapt=False)
    distances, ids = searcher.search(QUERIES[:100])
    assert (np.diff(distances, axis=1) >= 0).all()
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(searcher.search, QUERIES[:100]))
    np.testing.assert_array_equal(np.concatenate([single[0] for single in singles]), distances)
    np.testing.assert_array_equal(np.concatenate([single[1] for single in singles]), ids)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("threads", [1, 3])
def test_exact_search_without_an_index(uri, metric, threads):
    vectors = np.tile(clustered(20000, 32), (2, 1))  # every distance is tied
    ds = pilum.write_dataset(vectors, uri, max_rows_per_file=7000)
    searcher = ds.searcher(metric=metric, num_threads=threads)
    for queries in (vectors[:1] + 1, vectors[:40] + 1):
        nearest = exact_neighbors(vectors[:20000], queries, 5, metric)
        expected = np.stack([nearest, nearest + 20000], axis=2).reshape(-1, 10)
        np.testing.assert_array_equal(searcher.search(queries)[1], expected)


@pytest.mark.parametrize(("first", "last"), [(0, 4), (25, 400), (700, 705)])
def test_distance_range(each, first, last):
    hits = 0
    for query, distances in zip(QUERIES, exact_distances(VECTORS, QUERIES[:20]), strict=False):
        order = np.argsort(distances)
        edges = np.concatenate([[0], (distances[order][1:] + distances[order][:-1]) / 2])
        found = each.search(query, distance_range=(edges[first], edges[last]))["id"].to_pylist()
        assert set(found) <= set(order[first:last])
        hits += len(set(found) & set(order[first:last][:10]))
    assert hits >= 0.8 * 20 * min(10, last - first)


def test_distance_range_includes_its_lower_end_only(auto):
    distances = auto.search(QUERIES[0], nprobes=200)["_distance"].to_pylist()
    within = auto.search(QUERIES[0], nprobes=200, distance_range=(distances[2], distances[5]))
    assert within["_distance"].to_pylist() == distances[2:5]


@pytest.mark.parametrize("index_type", INDEX_TYPES)
@pytest.mark.parametrize("rows", [100, 1000])
def test_unindexed_rows_are_included_unless_fast_search(uri, vectors, index_type, rows):
    ds = indexed(uri, vectors[:rows], index_type)
    ds.insert({"id": [-5], "vector": vectors[:1] + 50})
    assert ds.search(vectors[0] + 50)["id"][0].as_py() == -5
    found = ds.search(vectors[0] + 50, fast_search=True)["id"].to_pylist()
    assert len(found) == 10
    assert -5 not in found


def test_result_columns(auto):
    assert auto.search(QUERIES[0]).column_names == ["id", "vector", "_distance"]
    batch = auto.search(QUERIES[:3], k=2, columns=["id"], with_row_id=True)
    assert batch.column_names == ["query_index", "id", "_distance", "_rowid"]
    assert batch["query_index"].to_pylist() == [0, 0, 1, 1, 2, 2]
    assert batch["id"].to_pylist() == batch["_rowid"].to_pylist()
    nearest = {"column": "vector", "q": QUERIES[:3], "k": 2}
    assert auto.to_table(columns=["id"], with_row_id=True, nearest=nearest) == batch
    assert auto.search(QUERIES[0], columns=["_rowid", "_distance"]).num_columns == 2
    assert auto.search(QUERIES[:0]).num_rows == 0


@pytest.mark.parametrize(
    "options",
    [
        {"nprobes": 0},
        {"minimum_nprobes": 5, "maximum_nprobes": 4},
        {"refine_factor": -1},
        {"ef": 0},
        {"recall": 0},
        {"recall": 1.5},
        {"recall": float("nan")},
        {"metric": "manhattan"},
        {"distance_range": (2, 1)},
        {"num_threads": 0},
    ],
)
def test_bad_options_are_named(auto, options):
    with pytest.raises(pilum.InvalidInput, match=list(options)[-1]):
        auto.search(QUERIES[0], **options)
