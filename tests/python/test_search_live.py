"""Searching under filters, deletes and upserts, with every index type."""

from datetime import timedelta

import numpy as np
import pytest

import pilum
from helpers import (
    INDEX_TYPES,
    clustered,
    exact_neighbors,
    files_under,
    found_ids,
    index_stats,
    indexed,
    recall,
)

pytestmark = pytest.mark.parametrize("index_type", INDEX_TYPES)

VECTORS, QUERIES = clustered(8000, 24, 3), clustered(200, 24, 3, seed=1)


def recall_among(ds, allowed, **options):
    found = found_ids(ds, QUERIES, **options)[:, : min(10, len(allowed))]
    assert np.isin(found, allowed).all()
    return recall(found, allowed[exact_neighbors(VECTORS[allowed], QUERIES)])


def test_the_recall_target_holds_under_filters(uri, index_type):
    ranks = {
        "unrelated": np.random.default_rng(0).permutation(len(VECTORS)),
        "related": np.argsort(np.argsort(VECTORS[:, 0])),
    }
    ds = pilum.write_dataset(ranks | {"vector": VECTORS}, uri).create_index("vector", index_type)
    for column, rank in ranks.items():
        for count in (7000, 4000, 400, 40, 3):
            allowed = np.flatnonzero(rank < count)
            assert recall_among(ds, allowed, filter=f"{column} < {count}") >= 0.94, (column, count)
    assert ds.search(QUERIES[0], filter="related < 0").num_rows == 0


def test_the_recall_target_holds_with_many_rows_deleted(uri, index_type):
    ds = indexed(uri, VECTORS, index_type)
    ds.delete("id % 10 < 3")
    live = np.flatnonzero(np.arange(len(VECTORS)) % 10 >= 3)
    assert recall_among(ds, live) >= 0.94
    assert index_stats(ds)["num_indexed_rows"] == len(live)


@pytest.mark.parametrize("options", [{}, {"refine_factor": 0}])
def test_a_filter_far_from_the_query_still_gives_k_rows(uri, index_type, options):
    vectors = np.concatenate([clustered(2000), clustered(2000, seed=1) + 100])
    ds = indexed(uri, vectors, index_type, num_partitions=16)
    found = ds.search(vectors[0], filter="id >= 2000", nprobes=1, **options)["id"].to_numpy()
    assert len(set(found)) == 10
    assert (found >= 2000).all()


def test_deleting_the_nearest_rows_gives_the_next_nearest(uri, index_type):
    vectors, query = clustered(2000, 8), clustered(1, 8, seed=1)[0]
    ds = indexed(uri, vectors, index_type, num_partitions=2)
    order = exact_neighbors(vectors, query, 20)[0]
    ds.delete("id IN ?", params=[order[:10].tolist()])
    found = found_ids(ds, query, nprobes=2, ef=10, refine_factor=10)
    np.testing.assert_array_equal(found[0], order[10:])


def test_an_upserted_vector_counts_once_at_its_new_place(uri, vectors, index_type):
    ds = indexed(uri, vectors, index_type)
    ds.upsert({"id": [5], "vector": vectors[500:501] + 0.01}, on="id")
    for _ in ("unindexed", "indexed"):
        assert ds.search(vectors[5], k=1)["_distance"][0].as_py() > 0
        found = ds.search(vectors[500] + 0.01, k=1000)["id"].to_pylist()
        assert found[0] == 5
        assert sorted(found) == list(range(1000))
        ds.optimize.optimize_indices()
    before = (ds.version, files_under(uri))
    assert ds.optimize.optimize_indices()[0]["action"] == "none"
    assert (ds.latest_version, files_under(uri)) == before


def test_compaction_changes_no_result_and_no_index_file(uri, ds, vectors, index_type):
    ds.create_index("vector", index_type)
    ds.delete("id BETWEEN 250 AND 499 OR id % 7 = 0")
    before = (ds.search(vectors[::20], with_row_id=True), files_under(uri / "indexes"))
    ds.optimize.compact_files()
    ds.cleanup_old_versions(older_than=timedelta(0))
    reopened = pilum.dataset(uri)
    assert len(reopened.get_fragments()) == 1
    assert (
        reopened.search(vectors[::20], with_row_id=True),
        files_under(uri / "indexes"),
    ) == before


def test_a_searcher_keeps_its_version(uri, vectors, index_type):
    ds = indexed(uri, vectors, index_type)
    searcher = ds.searcher(filter="id < 900")
    ds.delete("id = 3")
    assert searcher.search(vectors[3])[1][0, 0] == 3
    assert 3 not in found_ids(ds, vectors[3])


def test_the_erasure_recipe_leaves_no_value_or_code(uri, index_type):
    vectors = clustered(1200, 64)
    names = [f"person-{i:04}" for i in range(1200)]
    ds = pilum.write_dataset({"name": names[:1000], "vector": vectors[:1000]}, uri)
    ds.create_index("vector", index_type).create_scalar_index("name")
    ds.insert({"name": names[1000:], "vector": vectors[1000:]})
    ds.optimize.optimize_indices(num_indices_to_merge=0)
    erased = [5, 1100]  # one in each segment
    ds.delete("name IN ?", params=[[names[i] for i in erased]])

    ds.optimize.compact_files(materialize_deletions_threshold=0)
    ds.optimize.optimize_indices(num_indices_to_merge=1_000_000)
    ds.cleanup_old_versions(timedelta(0), delete_unverified=True)

    stored = b"".join((uri / path).read_bytes() for path in files_under(uri))
    for i in [*erased, 6, 1101]:
        assert (
            (names[i].encode() in stored) == (vectors[i].tobytes() in stored) == (i not in erased)
        )
    # The only index files left are the merged ones, whose runs hold just the live rows.
    index_bytes = [(uri / "indexes" / path).read_bytes() for path in files_under(uri / "indexes")]
    assert sum(map(len, index_bytes)) == sum(
        ds.stats.index_stats(name)["size_bytes"] for name in ("vector_idx", "name_idx")
    )
    assert sum(index_stats(ds)["partition_sizes"]) == 1198
