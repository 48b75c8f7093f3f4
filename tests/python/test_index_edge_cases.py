"""Small, awkward and bad inputs, for every index type."""

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import (
    INDEX_TYPES,
    METRICS,
    clustered,
    exact_distances,
    exact_neighbors,
    found_ids,
    index_stats,
    indexed,
    recall,
    tied_recall,
)

every_type = pytest.mark.parametrize("index_type", INDEX_TYPES)
every_metric = pytest.mark.parametrize("metric", METRICS)


def assert_good_recall(ds, vectors, queries, metric="l2", floor=0.92, **options):
    found = found_ids(ds, queries, **options)
    assert tied_recall(found, exact_distances(vectors, queries, metric)) >= floor


@every_type
@pytest.mark.parametrize("rows", [0, 1, 100])
def test_a_tiny_index_answers_exactly_and_trains_later(uri, index_type, rows):
    vectors, queries = clustered(3000), clustered(50, seed=1)
    ds = indexed(uri, vectors[:rows], index_type)
    assert index_stats(ds)["index_type"] == index_type
    found = found_ids(ds, queries)
    np.testing.assert_array_equal(found[:, :rows], exact_neighbors(vectors[:rows], queries))
    assert (found[:, rows:] == -1).all()

    ds.insert({"id": np.arange(rows, 3000), "vector": vectors[rows:]})
    ds.optimize.optimize_indices()
    assert index_stats(ds)["num_indexed_rows"] == 3000
    assert_good_recall(ds, vectors, queries)
    assert ds.searcher().search(queries, stats=True)[2]["rows_scanned"] < 50 * 1500


@every_type
def test_an_index_deleted_down_to_few_rows_answers_exactly(uri, index_type):
    vectors, queries = clustered(2000), clustered(50, seed=1)
    ds = indexed(uri, vectors, index_type)
    ds.delete("id >= 100")
    ds.optimize.optimize_indices()
    np.testing.assert_array_equal(found_ids(ds, queries), exact_neighbors(vectors[:100], queries))


@every_type
@pytest.mark.parametrize("dimension", [1, 3, 37, 100])
def test_defaults_suit_every_dimension(uri, index_type, dimension):
    vectors = clustered(1200, dimension)
    assert_good_recall(
        indexed(uri, vectors, index_type), vectors, clustered(100, dimension, seed=1)
    )


@pytest.mark.parametrize("index_type", ["AUTO", "IVF_PQ", "IVF_SQ"])
def test_thousands_of_dimensions(uri, index_type):
    vectors = clustered(600, 4099)
    ds = indexed(uri, vectors, index_type)
    np.testing.assert_array_equal(found_ids(ds, vectors[:20], refine_factor=0)[:, 0], range(20))


@pytest.mark.parametrize("bits", [4, 8])
def test_sub_vectors_need_not_divide_the_dimension(uri, bits):
    vectors = clustered(1200, 10)
    ds = indexed(uri, vectors, "IVF_PQ", num_sub_vectors=3, num_bits=bits)
    assert_good_recall(ds, vectors, clustered(100, 10, seed=1))


@every_type
@pytest.mark.parametrize("noise", [0, 1e-6, 1e-3])
def test_duplicates_give_fewer_partitions_and_stay_findable(uri, index_type, noise):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=16) + noise * rng.normal(size=(1500, 16))).astype(np.float32)
    ds = indexed(uri, vectors, index_type, num_partitions=472)
    assert index_stats(ds)["num_partitions"] < (472 if noise else 2)
    assert sorted(found_ids(ds, vectors[0], k=1500, nprobes=1)[0]) == list(range(1500))
    distances, _ = ds.searcher(k=1).search(vectors)
    assert np.mean(distances == 0) > 0.99


@every_type
def test_empty_partitions_use_up_no_probe(uri, index_type):
    vectors = clustered(1000) + 100
    centroids = np.concatenate([clustered(200), vectors[:2]])
    ds = indexed(uri, vectors, index_type, ivf_centroids=centroids)
    assert np.count_nonzero(index_stats(ds)["partition_sizes"]) == 2
    _, ids, work = ds.searcher(nprobes=1, maximum_nprobes=1).search(centroids[0], stats=True)
    assert work["partitions_probed"] == 1
    assert (ids >= 0).all()


@every_type
@every_metric
def test_bad_rows_are_stored_counted_and_never_returned(uri, index_type, metric):
    vectors = clustered(3000)
    null = np.random.default_rng(0).random(3000) < 0.7
    null[:4] = False
    vectors[0, 3], vectors[1, 0], vectors[2, 15], vectors[3] = np.nan, np.inf, -np.inf, 0
    good = ~null
    good[: 4 if metric == "cosine" else 3] = False
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 16, mask=pa.array(null))
    table = pa.table({"id": np.arange(3000), "vector": column})
    ds = pilum.write_dataset(table, uri).create_index("vector", index_type, metric=metric)
    stats = index_stats(ds)
    assert (stats["num_indexed_rows"], stats["num_skipped_rows"]) == (good.sum(), (~good).sum())

    ds.insert(table)  # the same again, unindexed
    assert ds.count_rows() == 6000
    expected = np.flatnonzero(np.tile(good, 2)).tolist()
    for options in [{}, {"use_index": False}, {"refine_factor": 0}, {"filter": "id >= 0"}]:
        found = ds.search(vectors[10], k=6000, with_row_id=True, **options)
        assert sorted(found["_rowid"].to_pylist()) == expected
        assert np.isfinite(found["_distance"].to_numpy()).all()
    ds.optimize.optimize_indices()
    assert index_stats(ds)["num_skipped_rows"] == 2 * (~good).sum()


@every_type
def test_a_column_of_only_bad_rows(uri, index_type):
    ds = indexed(uri, np.full((500, 4), np.nan, np.float32), index_type)
    assert index_stats(ds)["num_skipped_rows"] == 500
    assert ds.search([1, 2, 3, 4]).num_rows == 0


@pytest.mark.parametrize("use_index", [True, False])
@pytest.mark.parametrize(
    ("query", "k", "message"),
    [
        ([np.nan] + [1] * 15, 10, "not finite"),
        ([np.inf] * 16, 10, "not finite"),
        ([1] * 15, 10, "dimension 15.*dimension 16"),
        ([1] * 32, 10, "dimension 32.*dimension 16"),
        ([0] * 16, 10, "zero"),
        ([[1] * 16, [0] * 16], 10, "query 1 is a zero"),
        ([1] * 16, 0, "k must be"),
        ([1] * 16, -3, "k must be"),
    ],
)
def test_bad_queries(uri, vectors, query, k, message, use_index):
    ds = indexed(uri, vectors, metric="cosine")
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.search(query, k=k, use_index=use_index)


@every_type
def test_large_float16_values_keep_their_recall(uri, index_type):
    vectors = clustered(1500, 64)
    scale = 1000 / np.abs(vectors).max()
    vectors = (vectors * scale).astype(np.float16)
    ds = indexed(uri, vectors, index_type)
    assert_good_recall(ds, vectors, clustered(100, 64, seed=1) * scale)


@every_type
def test_the_scale_of_the_values_does_not_matter(tmp_path, index_type):
    vectors, queries = clustered(1500), clustered(100, seed=1)
    estimated = []
    for scale in (1, 1e-12, 1e10):
        ds = indexed(tmp_path / str(scale), vectors * scale, index_type)
        assert_good_recall(ds, vectors * scale, queries * scale)
        found = found_ids(ds, queries * scale, refine_factor=0)
        estimated.append(recall(found, exact_neighbors(vectors, queries)))
    assert estimated == pytest.approx([estimated[0]] * 3, abs=0.04)


def test_routing_is_as_precise_for_tiny_values(tmp_path):
    rng = np.random.default_rng(0)
    points = 100 * rng.normal(size=(10, 32))[rng.integers(10, size=12_400)]
    points = (points + rng.normal(size=points.shape)).astype(np.float32)
    vectors, queries = points[:12_000], points[12_000:12_100]
    errors = []
    for scale in (1, 2.0**-43):
        ds = indexed(tmp_path / str(scale), vectors * scale, "IVF_RQ", num_bits=4)
        estimates, found = ds.searcher(refine_factor=0).search(queries * scale)
        exact = np.take_along_axis(exact_distances(vectors, queries), found, axis=1)
        errors.append(np.abs(estimates / scale**2 / exact - 1).mean())
    assert errors[1] == pytest.approx(errors[0], rel=0.2)


@every_type
@every_metric
def test_huge_rows_harm_neither_themselves_nor_the_others(uri, index_type, metric):
    vectors = clustered(1500)
    vectors[100:110] *= np.logspace(6, 36, 10, dtype=np.float32)[:, None]
    ds = indexed(uri, vectors, index_type, metric=metric, num_partitions=24)
    assert index_stats(ds)["num_skipped_rows"] == 0
    assert_good_recall(ds, vectors, clustered(100, seed=1), metric)
    assert len(set(found_ids(ds, vectors[105], k=1500)[0]) - {-1}) == 1500


@every_type
def test_clusters_far_from_each_other_lose_no_precision(uri, index_type):
    def near_and_far(rows, seed):
        return clustered(rows, seed=seed) + 3000 * (np.arange(rows, dtype=np.float32) % 2)[:, None]

    vectors, queries = near_and_far(4000, 0), near_and_far(100, 1)
    ds = indexed(uri, vectors, index_type, num_partitions=160)
    assert_good_recall(ds, vectors, queries)
    assert_good_recall(ds, vectors, queries, floor=0.35, refine_factor=0)
    assert ds.searcher().search(queries, stats=True)[2]["rows_scanned"] < 100 * 400


@every_type
@every_metric
def test_a_row_has_one_distance_on_every_path(uri, index_type, metric):
    vectors, query = clustered(1000), clustered(1, seed=1)[0]
    ds = indexed(uri, vectors, index_type, metric=metric)
    ds.insert({"id": np.arange(1000), "vector": vectors})  # each row again, unindexed
    seen = {}
    for options in [{}, {"use_index": False}, {"filter": "id % 5 > 0"}, {"filter": "id < 20"}]:
        for row in ds.search(query, k=40, columns=["id"], **options).to_pylist():
            assert seen.setdefault(row["id"], row["_distance"]) == row["_distance"]


def test_sq_under_dot_on_unnormalised_vectors(tmp_path):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(3000, 32)) * rng.uniform(0.1, 10, (3000, 1))).astype(np.float32)
    queries = rng.normal(size=(100, 32))
    truth = exact_neighbors(vectors, queries, metric="dot")
    flat, sq = (
        recall(found_ids(ds, queries, nprobes=8, refine_factor=0), truth)
        for ds in (
            indexed(tmp_path / name, vectors, name, metric="dot", num_partitions=16)
            for name in ("IVF_FLAT", "IVF_SQ")
        )
    )
    assert flat > 0.7
    assert sq >= flat - 0.03


@every_type
def test_another_metric_is_searched_exactly_with_a_warning(uri, vectors, index_type):
    ds = indexed(uri, vectors, index_type, metric="dot")
    with pytest.warns(UserWarning, match="built for the dot metric"):
        distances, ids = ds.searcher(metric="L2").search(vectors[:20])
    np.testing.assert_array_equal(ids, exact_neighbors(vectors, vectors[:20]))
    assert (distances[:, 0] == 0).all()
    by_dot = found_ids(ds, vectors[:20], use_index=False)
    np.testing.assert_array_equal(by_dot, exact_neighbors(vectors, vectors[:20], metric="dot"))
