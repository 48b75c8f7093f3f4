"""The HNSW sub-index. Small runs are scanned, so these data are large enough to be walked."""

import numpy as np
import pytest

import pilum
from helpers import clustered, exact_distances, exact_neighbors, recall

ROWS = 8000


def indexed(uri, vectors, index_type="IVF_HNSW_FLAT", **options):
    ds = pilum.write_dataset({"id": np.arange(len(vectors)), "vector": vectors}, uri)
    return ds.create_index("vector", index_type, **options)


def walk(ds, queries, **options):
    """The rows found and the work done, by a search that must not have scanned the index."""
    _, found, work = ds.searcher(adapt=False, **options).search(queries, stats=True)
    assert work["rows_scanned"] < 0.4 * len(found) * ds.count_rows()
    return found, work


def fingerprint(ds):
    return ds.stats.index_stats("vector_idx")["fingerprint"]


@pytest.fixture(scope="module")
def base():
    return clustered(ROWS, 48, clusters=8)


@pytest.fixture(scope="module")
def queries():
    return clustered(400, 48, clusters=8, seed=1)


@pytest.fixture(scope="module", params=[1, 3])
def graph(request, tmp_path_factory, base):
    return indexed(tmp_path_factory.mktemp("graph") / "ds", base, num_partitions=request.param)


@pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])
@pytest.mark.parametrize("codes", ["FLAT", "SQ", "PQ", "RQ"])
def test_graph_finds_what_a_scan_of_its_codes_finds(uri, codes, metric):
    vectors, queries = clustered(5000, 24), clustered(100, 24, seed=1)
    ds = indexed(uri, vectors, f"IVF_HNSW_{codes}", metric=metric)
    scanned = ds.searcher(ef=len(vectors), refine_factor=0).search(queries)[1]
    assert recall(walk(ds, queries, ef=80, refine_factor=0)[0], scanned) > 0.9
    truth = exact_neighbors(vectors, queries, metric=metric)
    assert recall(ds.searcher().search(queries)[1], truth) > 0.93


def test_hamming_counts_tied_rows_as_found(uri):
    projection = np.random.default_rng(0).normal(size=(16, 64))
    bits = np.packbits(clustered(6200) @ projection > 0, axis=1)
    ds = indexed(uri, bits[200:], metric="hamming")
    found, _ = walk(ds, bits[:200], recall=0.95)
    exact = exact_distances(bits[200:], bits[:200], "hamming")
    tenth = np.sort(exact, axis=1)[:, 9:10]
    assert np.mean(np.take_along_axis(exact, found, axis=1) <= tenth) >= 0.94


def test_dot_finds_rows_of_very_different_lengths(uri):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(ROWS, 24)) * rng.lognormal(size=(ROWS, 1))).astype(np.float32)
    vectors[5] = 0
    queries = rng.normal(size=(100, 24)).astype(np.float32)
    found, _ = walk(indexed(uri, vectors, metric="dot"), queries, ef=40)
    assert recall(found, exact_neighbors(vectors, queries, metric="dot")) > 0.95


def test_tight_clusters_and_a_wild_row_do_not_blur_the_graph(uri):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(4, 40)) * 1000
    points = centres[rng.integers(4, size=ROWS + 100)]
    points[:, :8] += rng.normal(size=(len(points), 8))
    points[100] = 1e9
    vectors, queries = points[100:].astype(np.float32), points[:100].astype(np.float32)
    found, _ = walk(indexed(uri, vectors), queries, ef=32)
    assert recall(found, exact_neighbors(vectors, queries)) > 0.97


@pytest.mark.parametrize("k", [1, 10, 100, 250])
@pytest.mark.parametrize("target", [0.9, 0.95, 0.99])
def test_recall_targets_hold_on_new_queries(graph, base, queries, k, target):
    found = graph.searcher(k=k, recall=target).search(queries)[1]
    slack = 0.03 if k == 1 else 0.01  # 400 single neighbours measure recall only so well
    assert recall(found, exact_neighbors(base, queries, k)) >= target - slack


def test_a_low_target_is_not_overshot(graph, base, queries):
    found, _ = walk(graph, queries, recall=0.9)
    assert recall(found, exact_neighbors(base, queries)) < 0.97


def test_work_grows_with_ef_and_counts_only_what_is_touched(graph, queries):
    narrow, wide = (walk(graph, queries, ef=ef, refine_factor=0)[1] for ef in (10, 60))
    assert narrow["rows_scanned"] < wide["rows_scanned"]
    code_bytes = 48 * 4 * wide["rows_scanned"]
    assert code_bytes < wide["bytes_read"] < 1.5 * code_bytes


@pytest.mark.parametrize("modulus", [2, 10, 500])
def test_filters_keep_the_recall(graph, base, queries, modulus):
    allowed = np.arange(0, ROWS, modulus)
    condition = f"id IN ({', '.join(map(str, allowed))})"
    found = graph.searcher(filter=condition).search(queries)[1]
    assert np.isin(found, allowed).all()
    assert recall(found, allowed[exact_neighbors(base[allowed], queries)]) >= 0.94


def test_a_filter_for_a_distant_cluster_still_gives_k_rows(uri):
    vectors = clustered(12000, 8, clusters=1)
    vectors[6000:] += 100
    found = indexed(uri, vectors).searcher(filter="id >= 6000", ef=10).search(vectors[:20])[1]
    assert recall(found, 6000 + exact_neighbors(vectors[6000:], vectors[:20])) > 0.9


@pytest.mark.parametrize("rows", [300, ROWS])
def test_deleting_the_nearest_rows_gives_the_next_nearest(uri, rows):
    vectors = clustered(rows, 8)
    ds = indexed(uri, vectors)
    nearest = exact_neighbors(vectors, vectors[0], 20)[0]
    ds.delete(f"id IN ({', '.join(map(str, nearest[:10]))})")
    assert ds.search(vectors[0], ef=10)["id"].to_pylist() == nearest[10:].tolist()


@pytest.mark.parametrize("rows", [100, 5000])
def test_an_outlier_is_found(uri, rows):
    vectors = np.vstack([clustered(rows, clusters=1), np.full((1, 16), 1e4, np.float32)])
    assert indexed(uri, vectors).search(vectors[-1], k=1, ef=10)["id"].to_pylist() == [rows]


@pytest.mark.parametrize("distinct", [5, 60])
def test_every_copy_of_a_repeated_vector_is_found(uri, distinct):
    vectors = np.tile(clustered(distinct), (100, 1))
    found = indexed(uri, vectors).searcher(k=100, ef=200).search(vectors[:distinct])[1]
    assert np.array_equal(found, np.arange(len(vectors)).reshape(100, distinct).T)


def test_a_merged_graph_holds_new_rows_and_drops_deleted_ones(uri, base, queries):
    ds = indexed(uri, base[:6000], "IVF_HNSW_SQ")
    ds.insert({"id": np.arange(6000, ROWS), "vector": base[6000:]})
    ds.delete("id < 1500")
    ds.optimize.optimize_indices(num_indices_to_merge=10, retrain=False)
    assert ds.stats.index_stats("vector_idx")["num_segments"] == 1
    found, _ = walk(ds, queries, fast_search=True)
    assert recall(found, 1500 + exact_neighbors(base[1500:], queries)) >= 0.94


def test_the_graph_depends_on_options_but_not_on_resources(uri, base):
    ds = indexed(uri, base[:4000], "IVF_HNSW_SQ", num_partitions=2, num_threads=1)
    first = fingerprint(ds)

    def rebuilt(**options):
        ds.create_index("vector", "IVF_HNSW_SQ", num_partitions=2, replace=True, **options)
        return fingerprint(ds)

    assert rebuilt(num_threads=5) == first
    assert rebuilt(num_threads=4, partition_concurrency=2) == first
    assert len({first, rebuilt(m=6), rebuilt(ef_construction=20)}) == 3


@pytest.mark.parametrize("rows", [1, 2, 33, 700])
def test_few_rows_and_extreme_options(uri, rows):
    vectors = clustered(rows, 3)
    ds = indexed(uri, vectors, m=2, ef_construction=1)
    found = ds.searcher(k=rows).search(vectors[0])[1]
    assert sorted(found[0]) == list(range(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 1}, "m must be 2 to 256, not 1"),
        ({"m": 257}, "m must be 2 to 256, not 257"),
        ({"ef_construction": 0}, "ef_construction must be positive, not 0"),
    ],
)
def test_bad_options_are_refused(ds, options, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.create_index("vector", "IVF_HNSW_SQ", **options)
