"""Recall on awkward rows, and for pages, ranges and stored rows as queries."""

import numpy as np
import pyarrow as pa
import pytest

import pilum
from benchmarks.truth import Judge, exact_neighbours, unit
from helpers import exact_distances, found_ids, index_stats, indexed

TYPES = ["AUTO", "IVF_RQ", "IVF_SQ", "IVF_HNSW_SQ"]


def points(count, seed=0):
    """Unit vectors near a subspace, as embeddings are."""
    basis = np.random.default_rng(0).standard_normal((12, 64), np.float32)
    rng = np.random.default_rng([1, seed])
    flat = rng.standard_normal((count, 12), np.float32) @ basis
    return unit(flat + 0.5 * rng.standard_normal(flat.shape, np.float32))


def noise(shape, size):
    return size * np.random.default_rng(9).standard_normal(shape, np.float32)


QUERIES = points(1000, seed=1)
REPEATED = {
    "twice": lambda: np.tile(points(10_000), (2, 1)),
    "ten times": lambda: np.tile(points(3000), (10, 1)),
    "near-copies": lambda: np.tile(points(3000), (10, 1)) + noise((30_000, 64), 0.003),
    "mostly zero": lambda: points(30_000) * (np.arange(30_000) % 10 == 0)[:, None],
}


def judge_of(rows, k, metric="l2", queries=QUERIES, kept=None):
    kept = np.arange(len(rows)) if kept is None else kept
    return Judge(rows, queries, kept[exact_neighbours(rows[kept], queries, k, metric)], metric)


def assert_meets_the_target(ds, judge, k, queries=QUERIES, **options):
    """In a first batch, and once the handle has settled."""
    for _ in range(4):
        found = found_ids(ds, queries, k=k, **options)
        assert judge.recall(found) >= (0.93 if k == 1 else 0.94), k


@pytest.mark.parametrize("index_type", TYPES)
@pytest.mark.parametrize("kind", REPEATED)
def test_repeated_rows_fool_neither_the_search_nor_its_estimate(uri, kind, index_type):
    rows = REPEATED[kind]()
    ds = indexed(uri, rows, index_type)
    for k in (1, 10):
        judge = judge_of(rows, k)
        assert_meets_the_target(ds, judge, k)
        assert judge.recall(found_ids(ds, QUERIES, k=k, adapt=False)) >= 0.92
        effort = {"ef": 2 * k} if "HNSW" in index_type else {"nprobes": 2}
        actual = judge.recall(found_ids(ds, QUERIES, k=k, **effort))
        # Hiding a row with its copies leaves a hole in a graph, so the estimate may be low.
        assert actual - 0.2 < ds.stats.estimate_recall("vector_idx", k, **effort) < actual + 0.1


@pytest.mark.parametrize("index_type", TYPES)
@pytest.mark.parametrize("value", [1e5, 1e7])
@pytest.mark.parametrize("metric", ["l2", "dot"])
def test_an_outlier_leaves_the_index_as_good(tmp_path, index_type, value, metric):
    def cost(ds):
        work = ds.searcher(adapt=False).search(QUERIES, stats=True)[2]
        return np.array([work["rows_scanned"], work["rows_reranked"]])

    rows = points(10_000)
    clean = indexed(tmp_path / "clean", rows, index_type, metric=metric)
    rows[7, 3] = value
    ds = indexed(tmp_path / "ds", rows, index_type, metric=metric)
    assert_meets_the_target(ds, judge_of(rows, 10, metric), 10)
    assert ds.search(rows[7], k=1)["id"].to_pylist() == [7]
    ds.delete("id = 7")
    largest = [max(index_stats(one)["partition_sizes"]) for one in (ds, clean)]
    assert largest[0] < 1.5 * largest[1]
    assert (cost(pilum.dataset(ds.uri)) < [1.2, 1.5] * cost(clean)).all()


def test_a_model_with_an_outlier_is_saved_whole(uri, tmp_path):
    rows = points(10_000)
    rows[7, 3] = 1e7
    ds = pilum.write_dataset(rows, uri)
    model = ds.train_index_model("vector")
    assert model.centroids[-1, 3] == 1e7
    model.save(tmp_path / "model")
    loaded = pilum.load_model(tmp_path / "model")
    assert loaded.fingerprint == model.fingerprint
    ds.create_index("vector", model=loaded).validate()
    # Readers that know nothing of outliers take the mean of `centroids` for the codes' origin.
    stored = pa.ipc.open_file(tmp_path / "model").read_all()
    assert np.abs(stored["centroids"][0].as_py()).max() <= 1


@pytest.mark.parametrize("index_type", TYPES)
def test_an_outlier_that_arrives_later_does_no_harm(uri, index_type):
    rows = points(10_001)
    rows[-1, 3] = 1e7
    ds = indexed(uri, rows[:-1], index_type)
    before = ds.searcher(adapt=False).search(QUERIES, stats=True)[2]["bytes_read"]
    ds.insert({"id": [10_000], "vector": rows[-1:]})
    ds.optimize.optimize_indices()
    assert ds.searcher(adapt=False).search(QUERIES, stats=True)[2]["bytes_read"] < 1.3 * before
    assert_meets_the_target(ds, judge_of(rows, 10), 10)


@pytest.mark.parametrize("index_type", TYPES)
@pytest.mark.parametrize("by", ["filter", "delete"])
def test_the_query_s_own_small_cluster_is_hidden(uri, index_type, by):
    centres = 3 * np.random.default_rng(0).standard_normal((1500, 32), np.float32)
    rows = centres.repeat(20, axis=0) + noise((30_000, 32), 1)
    queries = np.tile(centres[:50], (20, 1)) + noise((1000, 32), 1)[::-1]
    ds = indexed(uri, rows, index_type)
    if by == "delete":
        ds.delete("id < 1000")
    options = {"filter": "id >= 1000"} if by == "filter" else {}
    for k in (1, 10):
        judge = judge_of(rows, k, queries=queries, kept=np.arange(1000, 30_000))
        assert_meets_the_target(ds, judge, k, queries, **options)


@pytest.mark.parametrize("index_type", TYPES)
@pytest.mark.parametrize("shape", [1.2, 3])
def test_dot_with_pareto_norms(uri, index_type, shape):
    rows = points(20_000) * (1 + np.random.default_rng(0).pareto(shape, (20_000, 1)).astype("f4"))
    ds = indexed(uri, rows[:18_000], index_type, metric="dot")
    ds.insert({"id": np.arange(18_000, 20_000), "vector": rows[18_000:]})
    ds.optimize.optimize_indices()
    for k in (1, 10):
        assert_meets_the_target(ds, judge_of(rows, k, "dot"), k, fast_search=True)


@pytest.mark.parametrize("index_type", TYPES)
def test_dot_with_too_many_long_rows_to_scan_them_all(uri, index_type):
    rows = points(8000) * np.exp(noise((8000, 1), 3))
    ds = indexed(uri, rows, index_type, metric="dot")
    found = found_ids(ds, QUERIES, recall=0.99)
    assert judge_of(rows, 10, "dot").recall(found) >= 0.98


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    rows = points(300_000)
    return rows, indexed(tmp_path_factory.mktemp("large") / "ds", rows)


def test_a_k_of_100_000(large):
    rows, ds = large
    for query, found in zip(QUERIES, found_ids(ds, QUERIES[:3], k=100_000), strict=False):
        nearest = np.argsort(exact_distances(rows, query)[0])[:100_000]
        assert np.isin(nearest, found).mean() >= 0.95


def test_every_row_in_a_range_at_a_cost_that_follows_their_number(large):
    rows, ds = large
    distances = exact_distances(rows, QUERIES[:8])
    for count in (0, 5, 3500):
        hits = 0
        for query, row in zip(QUERIES, distances, strict=False):
            upper = np.sort(row)[count] - 1e-5
            table = ds.search(query, k=None, distance_range=(None, upper), columns=["id"])
            assert (row[table["id"]] < upper + 1e-6).all()
            assert (np.diff(table["_distance"]) >= 0).all()
            hits += len(set(table["id"].to_pylist()))
        assert hits >= 0.95 * 8 * count
    everything = ds.searcher(k=len(rows), distance_range=(None, np.sort(distances[0])[5]))
    work = everything.search(QUERIES[0], stats=True)[2]
    assert work["rows_scanned"] < len(rows) / 3 and work["rows_reranked"] < 2000
    assert ds.search(QUERIES[0], k=None).num_rows == 10
    with pytest.raises(pilum.InvalidInput, match="k=None"):
        ds.searcher(k=None, distance_range=(None, 1))


def test_nearly_all_rows_deleted(large, uri):
    rows = large[0][:100_000]
    ds = indexed(uri, rows)
    ds.delete("id % 100 != 0")
    assert_meets_the_target(ds, judge_of(rows, 10, kept=np.arange(0, 100_000, 100)), 10)


@pytest.mark.parametrize("index_type", ["AUTO", "IVF_HNSW_SQ"])
@pytest.mark.parametrize(
    "options", [{}, {"k": 50}, {"recall": 0.5, "adapt": False}, {"nprobes": 2}]
)
def test_pages_share_no_row(uri, index_type, options):
    rows = points(20_100)
    ds = indexed(uri, rows[:20_000], index_type)
    ds.insert({"id": np.arange(20_000, 20_100), "vector": rows[20_000:]})
    found = []
    for query in QUERIES[:60]:
        pages = pa.concat_tables(
            ds.to_table(["id"], limit=10, offset=offset, nearest={"q": query} | options)
            for offset in (None, 10, 20, 30, 40)
        )
        assert len(set(pages["id"].to_pylist())) == 50
        assert (np.diff(pages["_distance"]) >= 0).all()
        found.append(pages["id"].to_numpy())
    if options.keys() <= {"k"}:
        assert judge_of(rows, 50, queries=QUERIES[:60]).recall(np.array(found)) >= 0.95


def test_paging_to_the_end_gives_every_row_once(uri):
    ds = indexed(uri, points(2000))
    nearest = {"q": QUERIES[0], "nprobes": 1}
    pages = [ds.to_table(["id"], limit=70, offset=o, nearest=nearest) for o in range(0, 2100, 70)]
    assert sorted(pa.concat_tables(pages)["id"].to_pylist()) == list(range(2000))


@pytest.mark.parametrize("index_type", ["IVF_PQ", "IVF_RQ"])
@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_a_stored_row_finds_itself(uri, index_type, metric):
    rows = points(20_000)
    ds = indexed(uri, rows, index_type, metric=metric)
    for options in ({"nprobes": 1}, {"maximum_nprobes": 1}, {}):
        assert (found_ids(ds, rows, k=1, **options)[:, 0] == np.arange(20_000)).all(), options


def test_a_stored_row_finds_itself_in_a_heap_of_near_copies(uri):
    rows = np.concatenate([points(4000), noise((8000, 64), 1e-3)])
    found = found_ids(indexed(uri, rows), rows[4000::10], k=1, nprobes=1)
    assert (found[:, 0] == np.arange(4000, 12_000, 10)).all()
