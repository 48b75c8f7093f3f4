"""Rows in several partitions, and what AUTO chooses."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import (
    METRICS,
    SCAN_TYPES,
    clustered,
    exact_distances,
    exact_neighbors,
    found_ids,
    index_stats,
    indexed,
    recall,
)

GUEST_BIT = 1 << 62


def spread(rows, latent=16, dimension=192, seed=0):
    """A Gaussian of `latent` dimensions. The more there are, the more partitions a query needs."""
    basis = np.random.default_rng([latent, dimension]).normal(size=(latent, dimension))
    return (np.random.default_rng(seed).normal(size=(rows, latent)) @ basis).astype(np.float32)


def append(ds, vectors):
    first = ds.to_table(["id"])["id"].to_numpy().max() + 1
    ds.insert({"id": np.arange(first, first + len(vectors)), "vector": vectors})


def assert_no_row_twice(ids):
    assert all(len(set(row)) == len(row) and min(row) >= 0 for row in ids.tolist())


def entries_in(ds):
    """With the guests."""
    query = ds.to_table(limit=1)["vector"][0].as_py()
    return ds.searcher(nprobes=10**6).search(query, stats=True)[2]["rows_scanned"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("index_type", SCAN_TYPES)
def test_guests_meet_the_target_and_no_row_comes_twice(uri, index_type, metric):
    vectors, queries = spread(4000, dimension=32), spread(200, dimension=32, seed=1)
    ds = indexed(uri, vectors, index_type, metric=metric, partitions_per_row=3)
    stats = index_stats(ds)
    assert stats["parameters"]["partitions_per_row"] == 3
    assert sum(stats["partition_sizes"]) == stats["num_indexed_rows"] == 4000
    assert entries_in(ds) == 3 * 4000
    for k in (1, 10, 150):
        truth = exact_neighbors(vectors, queries, k, metric)
        for options in ({}, {"adapt": False}):
            ids = found_ids(ds, queries, k=k, **options)
            assert_no_row_twice(ids)
            assert recall(ids, truth) >= 0.93
    everything = found_ids(ds, queries, nprobes=10**6, refine_factor=400)
    assert recall(everything, exact_neighbors(vectors, queries, 10, metric)) == 1


@pytest.mark.parametrize("refine_factor", [None, 0, 1])
@pytest.mark.parametrize("k", [10, 200, 3000])
def test_one_probe_goes_on_until_there_are_k_different_rows(uri, k, refine_factor):
    ds = indexed(uri, spread(3000), "IVF_RQ", partitions_per_row=4)
    ids = found_ids(ds, spread(20, seed=1), k=k, nprobes=1, refine_factor=refine_factor)
    assert_no_row_twice(ids)


def test_a_crowd_that_is_met_in_all_its_partitions_takes_nothing_from_the_depth(uri):
    far = spread(1, seed=2) * 2
    vectors = np.concatenate([spread(6000), far + spread(120, seed=3) / 20])
    ds = indexed(uri, vectors, "IVF_RQ", partitions_per_row=3)
    searcher = ds.searcher(k=100, nprobes=10**6, recall=0.95)
    in_crowd, elsewhere = (
        searcher.search(query, stats=True)[2]["rows_reranked"] for query in (far, spread(1, seed=1))
    )
    assert in_crowd == elsewhere > 120


def test_a_stored_row_finds_itself_with_one_probe(uri):
    vectors = spread(6000)
    ds = indexed(uri, vectors, "IVF_RQ", partitions_per_row=3)
    assert (found_ids(ds, vectors, k=1, nprobes=1)[:, 0] == np.arange(6000)).all()


def test_pages_and_ranges_hold_each_row_once(uri):
    vectors, query = spread(4000), spread(1, seed=1)[0]
    ds = indexed(uri, vectors, "IVF_PQ", partitions_per_row=3)
    pages = [ds.to_table(["id"], nearest={"q": query}, limit=20, offset=20 * i) for i in range(8)]
    assert len(set(pa.concat_tables(pages)["id"].to_pylist())) == 160
    bound = np.sort(((vectors - query) ** 2).sum(1))[300]
    within = ds.search(query, k=None, distance_range=(None, bound))["id"].to_pylist()
    assert len(set(within)) == len(within) >= 285


def test_guests_scan_fewer_rows_for_the_same_recall(tmp_path):
    vectors, queries = spread(12_000), spread(300, seed=1)
    truth = exact_neighbors(vectors, queries)

    def scanned(each):
        ds = indexed(tmp_path / str(each), vectors, "IVF_SQ", partitions_per_row=each)
        for nprobes in range(1, 200):
            _, ids, work = ds.searcher(nprobes=nprobes, refine_factor=3).search(queries, stats=True)
            if recall(ids, truth) >= 0.95:
                return work["rows_scanned"]

    assert scanned(3) < 0.7 * scanned(1)


def test_fewer_partitions_than_a_row_may_have(uri):
    ds = indexed(uri, spread(1000), "IVF_FLAT", num_partitions=2, partitions_per_row=4)
    assert entries_in(ds) == 2000


def test_a_filter_hides_guests_too(uri):
    vectors, queries = spread(8000), spread(200, seed=1)
    ds = indexed(uri, vectors, "IVF_RQ", partitions_per_row=3)
    ids = found_ids(ds, queries, filter="id % 2 = 0")
    assert_no_row_twice(ids)
    assert recall(ids, 2 * exact_neighbors(vectors[::2], queries)) >= 0.94


def test_a_deleted_row_stays_hidden_once_only_its_guests_are_left(uri):
    vectors = spread(4000)
    ds = indexed(uri, vectors, "IVF_FLAT", partitions_per_row=3, num_partitions=40)
    centroids = ds.train_index_model(
        "vector", "IVF_FLAT", partitions_per_row=3, num_partitions=40
    ).centroids
    gone = np.flatnonzero(exact_neighbors(centroids, vectors, 1)[:, 0] == 0)[::5]
    ds.delete(f"id IN ({', '.join(map(str, gone))})")
    (report,) = ds.optimize.optimize_indices()
    assert f"purging {len(gone)}" in report["reason"]
    assert entries_in(ds) == 3 * 4000 - len(gone)
    for options in ({}, {"refine_factor": 0, "nprobes": 40}):
        assert not np.isin(found_ids(ds, vectors[gone], **options), gone).any()


def test_a_full_merge_leaves_no_guest_of_a_deleted_row(uri):
    def stored_ids():
        files = (uri / "indexes").iterdir()
        return np.concatenate([np.fromfile(f, np.int64, f.stat().st_size // 8) for f in files])

    vectors = spread(3000)
    ds = indexed(uri, vectors, "IVF_FLAT", partitions_per_row=3)
    assert (stored_ids() == GUEST_BIT + 1234).sum() == 2
    ds.delete("id = 1234")
    ds.optimize.optimize_indices(num_indices_to_merge=1)
    ds.cleanup_old_versions(timedelta(0))
    assert GUEST_BIT + 1234 not in stored_ids()
    for path in (uri / "indexes").iterdir():
        assert vectors[1234, :4].tobytes() not in path.read_bytes()


def drift(ds, **resources):
    """Brings in a new topic, step by step, and returns the vectors that came."""
    topic = spread(3000, seed=2) / 2 + 2 * spread(1, seed=3)
    actions = set()
    for step in np.split(topic, 10):
        append(ds, step)
        (report,) = ds.optimize.optimize_indices(retrain=False, **resources)
        actions.add(report["action"])
    assert "rebalance" in actions
    return topic


def test_repairs_keep_rows_in_about_as_many_partitions(uri):
    old = spread(6000)
    ds = indexed(uri, old, "IVF_RQ", partitions_per_row=3)
    vectors = np.concatenate([old, drift(ds)])
    ds.validate()
    assert sum(index_stats(ds)["partition_sizes"]) == 9000
    assert 2.8 * 9000 < entries_in(ds) < 3.3 * 9000
    queries = np.concatenate([spread(100, seed=4), spread(100, seed=5) / 2 + 2 * spread(1, seed=3)])
    assert recall(found_ids(ds, queries), exact_neighbors(vectors, queries)) >= 0.94
    for k in (1, 9000):
        assert_no_row_twice(found_ids(ds, queries[::20], k=k, nprobes=10**6, refine_factor=0))


def test_guests_are_all_placed_anew_once_many_have_lost_their_partitions(uri):
    vectors = spread(12_000)
    ds = indexed(uri, vectors[:3000], "IVF_RQ", partitions_per_row=3)
    for step in np.split(vectors[3000:], 30):
        append(ds, step)
        (planned,) = ds.optimize.optimize_indices(retrain=False, dry_run=True)
        (report,) = ds.optimize.optimize_indices(retrain=False)
        if "placing all guests anew" in report["reason"]:
            break
    assert planned["rows_rewritten"] == report["rows_rewritten"] == ds.count_rows() < 12_000
    assert entries_in(ds) == 3 * ds.count_rows()
    assert sum(index_stats(ds)["partition_sizes"]) == ds.count_rows()


def test_codes_cover_the_residuals_of_guests(uri):
    # Guests of tight clusters lie many times farther from their centroid than rows at home do.
    vectors = clustered(4000, clusters=40)
    ds = indexed(uri, vectors, "IVF_SQ", num_partitions=40, partitions_per_row=2)
    estimates, ids = ds.searcher(k=500, nprobes=40, refine_factor=0).search(vectors[:20])
    exact = np.take_along_axis(exact_distances(vectors, vectors[:20]), ids, axis=1)
    assert np.abs(estimates - exact).mean() < 0.02 * exact.mean()


def test_workers_threads_and_memory_do_not_change_what_auto_builds_or_repairs(tmp_path):
    def history(name, **resources):
        ds = indexed(tmp_path / name, spread(12_000), **resources)
        built = index_stats(ds)
        assert built["parameters"]["partitions_per_row"] > 1
        drift(ds, **resources)
        return built["fingerprint"], index_stats(ds)["fingerprint"]

    alone = history("alone", num_threads=1)
    assert history("limited", num_threads=2, memory_limit=24 << 20) == alone
    with ThreadPoolExecutor(2) as pool:
        for workers in (1, 3):
            assert history(str(workers), executor=pool, num_workers=workers) == alone


def test_segments_with_guests_join_into_the_same_index(uri):
    ds = pilum.write_dataset(spread(3000), uri, max_rows_per_file=1000)
    model = ds.train_index_model("vector", "IVF_PQ", partitions_per_row=2)
    whole = index_stats(ds.create_index("vector", model=model))["fingerprint"]
    parts = [ds.create_index_uncommitted("vector", model=model, fragment_ids=[i]) for i in range(3)]
    ds.commit_existing_index_segments("vector_idx", "vector", parts, replace=True)
    assert (index_stats(ds)["fingerprint"], entries_in(ds)) == (whole, 6000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partitions_per_row": 0}, "must be 1 to 4, not 0"),
        ({"partitions_per_row": 5}, "must be 1 to 4, not 5"),
        ({"partitions_per_row": 2, "index_type": "IVF_HNSW_SQ"}, "must be 1 for IVF_HNSW"),
    ],
)
def test_impossible_guests_are_refused(uri, options, message):
    ds = pilum.write_dataset(spread(300), uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.create_index("vector", **options)


def chosen(ds):
    stats = index_stats(ds)
    return stats["index_type"], stats["parameters"].get("partitions_per_row", 1)


def test_auto_gives_guests_to_the_one_of_two_sets_of_a_shape_that_gains_by_them(tmp_path):
    assert chosen(indexed(tmp_path / "flat", spread(12_000, latent=2)))[1] == 1
    ds = indexed(tmp_path / "wide", spread(12_000))
    assert chosen(ds)[1] > 1
    assert index_stats(ds)["size_bytes"] <= 12_000 * 192 * 4 / 3


def test_auto_takes_the_quantizer_that_serves_the_data(tmp_path):
    # Signs after a rotation lose as much of any vector. Codebooks lose nothing of a few values.
    bits = np.random.default_rng(0).integers(0, 2, (6000, 192)).astype(np.float32)
    assert chosen(indexed(tmp_path / "bits", bits, num_partitions=4))[0] == "IVF_PQ"
    thin = spread(6000, latent=8)
    assert chosen(indexed(tmp_path / "thin", thin))[0] == "IVF_RQ"


def test_auto_keeps_to_the_options_that_are_given(uri):
    ds = indexed(uri, spread(12_000), partitions_per_row=1, num_bits=2)
    assert chosen(ds) == ("IVF_RQ", 1)
    ds.optimize.optimize_indices(retrain=True)
    assert index_stats(ds)["parameters"] == {"num_bits": 2}
    ds.create_index("vector", num_sub_vectors=8, replace=True)
    assert chosen(ds)[0] == "IVF_PQ"


def test_auto_chooses_again_when_the_rows_have_multiplied(uri):
    vectors = spread(12_000)
    ds = indexed(uri, vectors[:700])
    assert chosen(ds)[1] == 1
    append(ds, vectors[700:])
    (report,) = ds.optimize.optimize_indices(drift_threshold=100)
    assert "AUTO chose the index for 700 vectors" in report["reason"]
    assert chosen(ds)[1] > 1
    assert ds.list_indices()[0]["index_type"] == chosen(ds)[0]


def test_auto_gives_no_guests_that_would_outweigh_a_third_of_the_vectors(uri):
    assert chosen(indexed(uri, clustered(12_000, clusters=1)))[1] == 1
