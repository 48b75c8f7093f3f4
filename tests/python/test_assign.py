"""`model.assign`, and the model of a built index."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import METRICS, clustered, exact_neighbors, found_ids, index_stats, indexed, recall


def model_of(ds):
    return ds.stats.index_model("vector_idx")


def sizes(model, vectors):
    homes = model.assign(vectors).ravel()
    return np.bincount(homes[homes >= 0], minlength=model.num_partitions).tolist()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8"])
def test_it_agrees_with_a_build(uri, metric, dtype):
    vectors = (clustered(3000, dtype=np.float64) * 5 + 50).clip(0, 127).astype(dtype)
    ds = indexed(uri, vectors, "IVF_SQ", metric=metric, num_partitions=150)
    assert sizes(model_of(ds), vectors) == index_stats(ds)["partition_sizes"]


@pytest.mark.parametrize("partitions_per_row", [1, 3])
def test_it_agrees_with_a_build_of_bits_where_ties_abound(uri, partitions_per_row):
    bits = np.random.default_rng(0).integers(256, size=(3000, 2), dtype=np.uint8)
    centroids = np.unpackbits(np.unique(bits, axis=0)[::10], axis=1, bitorder="little")
    options = {"ivf_centroids": centroids, "partitions_per_row": partitions_per_row}
    ds = indexed(uri, bits, "IVF_FLAT", metric="hamming", **options)
    model = model_of(ds)
    assert sizes(model, bits) == index_stats(ds)["partition_sizes"]
    assert np.array_equal(model.centroids, centroids)
    assert model.assign(bits[7].tobytes()) == model.assign(bits)[7]
    with pytest.raises(pilum.InvalidInput, match="vector 1 holds 256"):
        model.assign([[1, 2], [256, 0]])
    with pytest.raises(pilum.InvalidInput, match="dimension 16, but the model takes 2 bytes"):
        model.assign(np.zeros(16))


def test_each_vector_goes_to_its_nearest_centroid(uri, vectors):
    centroids = clustered(5, seed=3)
    model = model_of(indexed(uri, vectors, "IVF_FLAT", ivf_centroids=centroids))
    nearest = exact_neighbors(centroids, vectors, 1)[:, 0]
    assert model.assign(vectors).dtype == np.int64
    for threads in (1, 3):
        assert np.array_equal(model.assign(vectors, num_threads=threads), nearest)
    assert model.assign(vectors[4].tolist()).tolist() == [nearest[4]]
    assert np.array_equal(model.assign(vectors[::-2]), nearest[::-2])
    assert np.array_equal(model.assign(vectors.reshape(10, 100, 16)), nearest.reshape(10, 100))
    assert model.assign([]).shape == model.assign(vectors[:0]).shape == (0,)


def test_vectors_are_rounded_as_a_float16_column_would_store_them(uri):
    stored = np.array([[2048, 0], [2050, 0]] * 200, np.float16)
    ds = indexed(uri, stored, "IVF_FLAT", ivf_centroids=[[2040, 0], [2057, 0]])
    assert model_of(ds).assign([[2048.9, 0], [2049.1, 0], [1e6, 0]]).tolist() == [0, 1, -1]


def test_a_multi_vector_model_assigns_each_vector(uri):
    rows = clustered(2400).reshape(600, 4, 16)
    column = pa.array(rows.tolist(), pa.list_(pa.list_(pa.float32(), 16)))
    ds = indexed(uri, column, "IVF_SQ", num_partitions=8)
    assert model_of(ds).assign(column).shape == (600, 4)
    assert sizes(model_of(ds), rows) == index_stats(ds)["partition_sizes"]


def test_what_an_index_skips_gets_minus_one(uri, vectors):
    rows = [None, [0.0] * 16, *vectors.tolist()]
    ds = indexed(uri, pa.array(rows, pa.list_(pa.float32(), 16)), "IVF_SQ", metric="cosine")
    model, column = model_of(ds), ds.to_table()["vector"]
    assert np.flatnonzero(model.assign(column) == -1).tolist() == [0, 1]
    assert sizes(model, column) == index_stats(ds)["partition_sizes"]
    assert model.assign(column[:1]).tolist() == [-1]
    assert model.assign([[np.nan] * 16, [np.inf] * 16, [1e300] * 16]).tolist() == [-1] * 3


@pytest.mark.parametrize(
    "bad",
    [
        np.zeros(15),
        np.zeros((16, 2)),
        np.zeros((3, 0)),
        [[0] * 16, [0]],
        1.0,
        "text",
        None,
        pa.array([1.0] * 16 + [None]),
    ],
)
def test_anything_but_vectors_of_its_dimension_is_refused(ds, bad):
    with pytest.raises(pilum.InvalidInput):
        ds.train_index_model("vector", "IVF_FLAT").assign(bad)


def test_only_a_vector_index_has_a_model(ds):
    ds.create_scalar_index("tag")
    with pytest.raises(pilum.NotFound, match="no index 'vector_idx'"):
        model_of(ds)
    with pytest.raises(pilum.InvalidInput, match="not a vector index"):
        ds.stats.index_model("tag_idx")
    with pytest.raises(pilum.InvalidInput, match="name"):
        ds.stats.index_model(3)


def test_the_model_of_an_index_builds_the_same_index(ds, tmp_path):
    trained = ds.train_index_model("vector", "IVF_PQ")
    before = index_stats(ds.create_index("vector", "IVF_PQ"))["fingerprint"]
    assert model_of(ds).fingerprint == trained.fingerprint
    model_of(ds).save(tmp_path / "model")
    ds.create_index("vector", model=pilum.load_model(tmp_path / "model"), replace=True)
    assert index_stats(ds)["fingerprint"] == before


@pytest.mark.parametrize("index_type", ["IVF_SQ", "IVF_PQ", "IVF_RQ"])
@pytest.mark.parametrize("outliers", [0, 100])
def test_after_a_rebalance_it_has_the_new_centroids(uri, index_type, outliers):
    old = np.concatenate([clustered(4000), np.full((outliers, 16), 1e7, np.float32)])
    ds = indexed(uri, old, index_type, target_partition_size=100)
    trained = model_of(ds)
    new = clustered(2500, clusters=3, seed=1)
    ds.insert({"id": np.arange(len(new)) + len(old), "vector": new})
    assert ds.optimize.optimize_indices(retrain=False)[0]["action"] == "rebalance"
    vectors, stored = np.concatenate([old, new]), index_stats(ds)["partition_sizes"]

    model = pickle.loads(pickle.dumps(model_of(ds)))
    assert model.num_partitions == len(stored) > trained.num_partitions
    # Rows of partitions that were left alone stay there, even if a new centroid is nearer.
    assert np.abs(np.subtract(sizes(model, vectors), stored)).sum() < 0.05 * len(vectors)
    if outliers:
        assert stored[model.assign(old[-1]).item()] == outliers

    ds.create_index("vector", model=model, replace=True)
    assert sizes(model, vectors) == index_stats(ds)["partition_sizes"]
    queries = new[:100] + 0.1
    assert recall(found_ids(ds, queries), exact_neighbors(vectors, queries)) > 0.9
