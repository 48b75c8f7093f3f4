"""Projection, limit, offset, batches, taking rows, and the dicts that describe a dataset."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import exact_neighbors, to_matrix


def ids(table):
    return table["id"].to_pylist()


def test_projection_keeps_the_order_asked_for(ds):
    assert ds.to_table(["tag", "id"]).column_names == ["tag", "id"]
    assert ds.to_table(["tag"], with_row_id=True).column_names == ["tag", "_rowid"]
    assert ds.to_table(["_rowid"])["_rowid"].to_pylist() == list(range(1000))
    assert ds.to_table([]).shape == (1000, 0)


@pytest.mark.parametrize(
    ("limit", "offset"), [(0, 0), (3, None), (None, 890), (300, 120), (5, 898), (5, 5000)]
)
def test_limit_and_offset_count_live_matching_rows(ds, limit, offset):
    ds.delete("tag = 't3'")
    for filter, step in ((None, 1), ("tag IN ('t0', 't5')", 5)):
        expected = [i for i in range(0, 1000, step) if i % 10 != 3][offset:][:limit]
        table = ds.to_table(filter=filter, limit=limit, offset=offset)
        assert (ids(table), table.schema) == (expected, ds.schema)


@pytest.mark.parametrize("name", ["limit", "offset"])
@pytest.mark.parametrize("nearest", [None, {"q": np.ones(16)}])
def test_limit_and_offset_are_not_negative(ds, name, nearest):
    with pytest.raises(pilum.InvalidInput, match=name):
        ds.to_table(nearest=nearest, **{name: -1})


def test_batches_keep_their_version(ds):
    expected = ds.to_table(["id"], "id >= 100")
    batches = ds.to_batches(["id"], "id >= 100", batch_size=64)
    first = next(batches)
    ds.delete("id > 500")
    rest = list(batches)
    assert max(map(len, rest)) == 64
    assert pa.Table.from_batches([first, *rest]) == expected


def test_rows_outlive_their_handle(uri, vectors):
    table = pilum.write_dataset(vectors, uri).to_table()
    pilum.write_dataset(vectors[:1], uri, mode="overwrite").cleanup_old_versions(timedelta(0))
    np.testing.assert_array_equal(to_matrix(table["vector"]), vectors)


def test_take_rows(ds, vectors):
    table = ds.take_rows([999, -1, 3, 3])
    assert ids(table) == [999, None, 3, 3]
    assert table["vector"].to_pylist()[:2] == [vectors[999].tolist(), None]
    assert ds.take_rows(pa.array([7], pa.uint64()), ["tag"]).to_pydict() == {"tag": ["t7"]}
    assert ds.take_rows([]).schema == ds.schema
    with pytest.raises(pilum.PilumError, match="1000"):
        ds.take_rows([1000])


def test_take_rows_takes_what_a_searcher_returns(ds, vectors):
    _, row_ids = ds.searcher(k=3, filter="id IN (4, 8)").search(vectors[8])
    assert ids(ds.take_rows(row_ids)) == [8, 4, None]


def test_nearest_is_a_search_cut_by_limit_and_offset(ds, vectors):
    q, truth = vectors[0], exact_neighbors(vectors, vectors[0], 30)[0].tolist()
    assert ds.to_table(nearest={"column": "vector", "q": q, "k": 4}) == ds.search(q, 4)
    assert ids(ds.to_table(nearest={"q": q, "k": 5}, limit=2, offset=1)) == truth[1:3]
    assert ids(ds.to_table(nearest={"q": q}, limit=20, offset=10)) == truth[10:30]
    filtered = ds.to_table(["id", "_distance"], "id > 900", prefilter=False, nearest={"q": q})
    assert (filtered.column_names, filtered.num_rows) == (["id", "_distance"], 10)


def test_a_distance_bound_need_not_be_a_float32(uri):
    ds = pilum.write_dataset(np.array([[1.0]], np.float32), uri)
    assert ds.search([0], distance_range=(None, 1 + 1e-12)).num_rows == 1
    assert ds.search([0], distance_range=(1 + 1e-12, None)).num_rows == 0


def test_counts_versions_and_fragments(ds):
    nothing = {"num_inserted_rows": 0, "num_updated_rows": 0, "num_deleted_rows": 0}
    assert ds.delete("id < ?", [10]) == nothing | {"num_deleted_rows": 10}
    assert ds.upsert({"id": [10]}) == nothing | {"num_updated_rows": 1}
    assert ds.get_fragments()[0] == pilum.Fragment(0, num_rows=239, num_deleted_rows=11)
    versions = ds.versions()
    assert [version["version"] for version in versions] == [1, 2, 3]
    assert abs(versions[-1]["timestamp"] - datetime.now()) < timedelta(minutes=10)
    assert ds.checkout_version(1).count_rows() == 1000
    assert (ds.version, ds.latest_version, ds.count_rows()) == (3, 3, 990)
    assert ds.cleanup_old_versions(timedelta.max)["old_versions"] == 0


def test_indices_are_described_with_the_keys_of_lance(ds):
    assert ds.create_index("vector", "ivf_flat") is ds
    assert ds.list_indices() == [
        {
            "name": "vector_idx",
            "column": "vector",
            "index_type": "IVF_FLAT",
            "type": "IVF_FLAT",
            "fields": ["vector"],
        }
    ]
    assert ds.optimize.optimize_indices([]) == []
    (report,) = ds.optimize.optimize_indices()
    assert (report["index_name"], report["action"]) == ("vector_idx", "none")
