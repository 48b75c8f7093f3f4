"""Every index type, metric and value type, end to end against NumPy."""

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import (
    INDEX_TYPES,
    METRICS,
    clustered,
    exact_distances,
    found_ids,
    index_stats,
    indexed,
    tied_recall,
)

ROWS, DIMENSION, PARTITIONS = 1500, 32, 6
VALUE_TYPES = [np.float16, np.float32, np.float64, np.int8, np.uint8]

# Recall from estimates alone, with every partition probed. A quantizer that ignored its codes
# would rank by centroid and get about 0.04.
FLOORS = {"FLAT": 0.99, "SQ": 0.95, "PQ": 0.45, "RQ": 0.25, "RVQ": 0.45}


def make(rows, dtype, seed):
    points = clustered(rows, DIMENSION, seed=seed, dtype=np.float64)
    if np.issubdtype(dtype, np.integer):
        info = np.iinfo(dtype)
        points = np.clip(np.rint(points * 9 + (info.min + info.max) / 2), info.min, info.max)
    return points.astype(dtype)


def estimated_recall(ds, queries, truth):
    return tied_recall(found_ids(ds, queries, nprobes=PARTITIONS, refine_factor=0), truth)


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_type_metric_and_value_type(uri, index_type, metric, dtype):
    vectors, queries = make(ROWS, dtype, 0), make(100, dtype, 1)
    ds = indexed(uri, vectors, index_type, metric=metric, num_partitions=PARTITIONS)
    assert ds.schema.field("vector").type.value_type == pa.from_numpy_dtype(dtype)
    truth = exact_distances(vectors, queries, metric)

    distances, ids, work = ds.searcher().search(queries, stats=True)
    assert work["partitions_probed"] > 0
    assert tied_recall(ids, truth) >= 0.92
    np.testing.assert_allclose(distances, np.take_along_axis(truth, ids, 1), rtol=1e-4, atol=1e-4)
    assert estimated_recall(ds, queries, truth) >= FLOORS[index_type.split("_")[-1]]

    stats = index_stats(ds)
    assert (stats["index_type"], stats["metric"]) == (index_type, metric)
    assert stats["num_indexed_rows"] == sum(stats["partition_sizes"]) == ROWS


@pytest.mark.parametrize("metric", METRICS)
def test_each_bit_of_rabitq_adds_recall(uri, metric):
    vectors, queries = make(ROWS, np.float32, 0), make(100, np.float32, 1)
    truth = exact_distances(vectors, queries, metric)
    ds = pilum.write_dataset(vectors, uri)
    floors = [0.25, 0.45, 0.64, 0.78, 0.87, 0.92, 0.95, 0.96, 0.97]
    for bits, floor in enumerate(floors, start=1):
        ds.create_index(
            "vector", "IVF_RQ", metric=metric, num_bits=bits, num_partitions=6, replace=True
        )
        assert index_stats(ds)["parameters"]["num_bits"] == bits
        assert estimated_recall(ds, queries, truth) >= floor, bits


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("bits", "sub_vectors", "floor"), [(4, 32, 0.75), (4, 7, 0.2), (8, 16, 0.75), (8, 5, 0.4)]
)
def test_product_quantizer_shapes(uri, metric, bits, sub_vectors, floor):
    vectors, queries = make(ROWS, np.float32, 0), make(100, np.float32, 1)
    options = {"num_bits": bits, "num_sub_vectors": sub_vectors, "num_partitions": PARTITIONS}
    ds = indexed(uri, vectors, "IVF_PQ", metric=metric, **options)
    assert estimated_recall(ds, queries, exact_distances(vectors, queries, metric)) >= floor


@pytest.mark.parametrize("index_type", ["AUTO", "IVF_FLAT", "IVF_HNSW_FLAT"])
def test_hamming(uri, index_type):
    vectors, queries = (np.packbits(clustered(n, 104, seed=n) > 0, axis=1) for n in (ROWS, 100))
    ds = indexed(uri, vectors, index_type, metric="hamming", num_partitions=PARTITIONS)
    truth = exact_distances(vectors, queries, "hamming")
    for options, floor in [({}, 0.92), ({"nprobes": PARTITIONS, "refine_factor": 0}, 0.98)]:
        distances, ids = ds.searcher(**options).search(queries)
        assert tied_recall(ids, truth) >= floor
        np.testing.assert_array_equal(distances, np.take_along_axis(truth, ids, 1))


def test_ties_across_partitions_go_to_the_lowest_row_id(uri):
    vectors = np.random.default_rng(0).integers(256, size=(2000, 2), dtype=np.uint8)
    ds = indexed(uri, vectors, metric="hamming", num_partitions=16)
    order = np.argsort(exact_distances(vectors, vectors[:50], "hamming"), axis=1, kind="stable")
    np.testing.assert_array_equal(found_ids(ds, vectors[:50], nprobes=16), order[:, :10])


def test_hamming_needs_packed_bits_and_a_flat_index(uri, vectors):
    ds = pilum.write_dataset({"floats": vectors, "bits": np.packbits(vectors > 0, axis=1)}, uri)
    with pytest.raises(pilum.InvalidInput, match=r"uint8.*'floats'"):
        ds.create_index("floats", metric="hamming")
    with pytest.raises(pilum.InvalidInput, match="IVF_FLAT or IVF_HNSW_FLAT"):
        ds.create_index("bits", "IVF_PQ", metric="hamming")
    with pytest.raises(pilum.InvalidInput, match="byte of packed bits"):
        ds.search([0.5, 1], column="bits", metric="hamming")


def bags(count, seed, sizes=(2, 9)):
    """Rows of a few vectors each, all near one topic."""
    rng = np.random.default_rng(seed)
    topics = clustered(count, seed=seed)
    noise = (rng.normal(size=(rng.integers(*sizes), 16)) for _ in topics)
    return [(topic + n).astype(np.float32) for topic, n in zip(topics, noise, strict=True)]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_multi_vector_rows(uri, index_type, metric):
    rows, queries = bags(700, 0), np.stack(bags(12, 1, sizes=(3, 4)))
    column = pa.array([r.tolist() for r in rows] + [None, []], pa.list_(pa.list_(pa.float32(), 16)))
    ds = pilum.write_dataset(pa.table({"vector": column}), uri)
    ds.create_index("vector", index_type, metric=metric, num_partitions=PARTITIONS)
    starts = np.cumsum([0] + [len(row) for row in rows[:-1]])
    pairs = [exact_distances(np.concatenate(rows), query, metric) for query in queries]
    truth = np.array([np.minimum.reduceat(pair, starts, axis=1).sum(0) for pair in pairs])

    for options, floor in [({"use_index": False}, 1), ({}, 0.92)]:
        distances, ids = ds.searcher(**options).search(queries)
        assert tied_recall(ids, truth) >= floor
        assert all(len(set(row)) == 10 for row in ids)
        expected = np.take_along_axis(truth, ids, 1)
        np.testing.assert_allclose(distances, expected, rtol=1e-4, atol=1e-3)
    assert estimated_recall(ds, queries, truth) >= 0.85 * FLOORS[index_type.split("_")[-1]]
    stats = index_stats(ds)
    assert (stats["num_indexed_rows"], stats["num_skipped_rows"]) == (700, 2)
    assert ds.stats.estimate_recall("vector_idx") >= 0.9


def test_several_columns_and_indexes(uri):
    a, b = clustered(1000, 8), clustered(1000, 24)
    ds = pilum.write_dataset({"a": a, "b": b}, uri)
    with pytest.raises(pilum.InvalidInput, match="'a', 'b'"):
        ds.search(a[0])
    ds.create_index("a").create_index("b").create_index("b", name="by_angle", metric="cosine")
    assert [index["name"] for index in ds.list_indices()] == ["a_idx", "b_idx", "by_angle"]
    for column, vectors, metric in [("a", a, None), ("b", b, None), ("b", b, "cosine")]:
        _, ids, work = ds.searcher(column, metric=metric).search(vectors[7], stats=True)
        assert ids[0, 0] == 7
        assert work["partitions_probed"] > 0

    ds.prewarm_index("by_angle")
    ds.drop_index("b_idx")
    assert ds.search(2 * b[7], column="b")["_distance"][0].as_py() == pytest.approx(0, abs=1e-6)
    for call in (ds.prewarm_index, ds.drop_index, ds.stats.index_stats):
        with pytest.raises(pilum.NotFound, match="b_idx"):
            call("b_idx")
