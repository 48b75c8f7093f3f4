"""Multi-stage residual quantization."""

import numpy as np
import pytest

import pilum
from helpers import clustered, exact_distances, exact_neighbors, recall


def estimates(ds, queries, k=10, **options):
    """Distances and rows from the codes alone."""
    ds.create_index("vector", num_partitions=4, replace=True, **options)
    return ds.searcher(k=k, nprobes=4, refine_factor=0).search(queries)


def estimate_error(ds, vectors, queries, **options):
    distances, found = estimates(ds, queries, k=len(vectors), **options)
    exact = np.take_along_axis(exact_distances(vectors, queries), found, axis=1)
    return np.sqrt(np.mean((distances - exact) ** 2))


@pytest.mark.parametrize("num_bits", [4, 8])
def test_each_stage_makes_the_estimates_better(uri, num_bits):
    vectors, queries = clustered(3000, 12), clustered(10, 12, seed=1)
    ds = pilum.write_dataset(vectors, uri)
    errors = [
        estimate_error(
            ds, vectors, queries, index_type="IVF_RVQ", num_sub_vectors=stages, num_bits=num_bits
        )
        for stages in (1, 2, 4, 9)
    ]
    assert all(more < 0.85 * fewer for fewer, more in zip(errors, errors[1:], strict=False))


def test_stages_beat_sub_vectors_on_correlated_dimensions(uri):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(3010, 4)) @ rng.normal(size=(4, 32))).astype(np.float32)
    ds = pilum.write_dataset(points[10:], uri)
    rvq, pq = (
        estimate_error(ds, points[10:], points[:10], index_type=kind, num_sub_vectors=4, num_bits=4)
        for kind in ("IVF_RVQ", "IVF_PQ")
    )
    assert rvq < 0.5 * pq


@pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])
def test_default_codes_alone_find_many_neighbours(uri, metric):
    vectors, queries = clustered(3000, 37), clustered(50, 37, seed=1)
    ds = pilum.write_dataset(vectors, uri)
    _, found = estimates(ds, queries, index_type="IVF_RVQ", metric=metric)
    assert recall(found, exact_neighbors(vectors, queries, metric=metric)) > 0.35


def test_retraining_from_the_old_codebooks_follows_new_data(uri):
    old, new = clustered(2000), 5 * clustered(2050, clusters=7)
    ds = pilum.write_dataset(old, uri).create_index("vector", "IVF_RVQ", num_partitions=4)
    ds.delete("true")
    ds.insert(new[50:])
    ds.optimize.optimize_indices(retrain=True)
    truth = len(old) + exact_neighbors(new[50:], new[:50])
    warm = recall(ds.searcher(nprobes=4, refine_factor=0).search(new[:50])[1], truth)
    assert warm > recall(estimates(ds, new[:50], index_type="IVF_RVQ")[1], truth) - 0.08


@pytest.mark.parametrize(("dimension", "stages"), [(1, None), (1, 4), (2, None), (10, 3), (13, 13)])
def test_any_dimension_works(uri, dimension, stages):
    vectors, queries = clustered(1000, dimension), clustered(50, dimension, seed=1)
    ds = pilum.write_dataset(vectors, uri).create_index("vector", "IVF_RVQ", num_sub_vectors=stages)
    assert recall(ds.searcher().search(queries)[1], exact_neighbors(vectors, queries)) > 0.92


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_bits": 6}, "num_bits must be 4 or 8 for RVQ"),
        ({"num_sub_vectors": 0}, "stages, must be 1 to 16"),
        ({"num_sub_vectors": 17}, "stages, must be 1 to 16"),
    ],
)
def test_bad_options_are_refused(ds, options, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.create_index("vector", "IVF_RVQ", **options)
