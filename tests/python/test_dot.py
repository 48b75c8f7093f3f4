"""Under dot, codes are as good as under l2, however much the vectors have in common."""

import numpy as np
import pytest

from helpers import exact_neighbors, indexed, recall


def offset_points(count, mean_cosine):
    """Unit vectors near a subspace, moved in one direction. Dot and l2 rank them alike."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((count, 24)) @ rng.standard_normal((24, 64))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points += np.sqrt(mean_cosine / (1 - mean_cosine) / 64)
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("index_type", ["IVF_RQ", "IVF_PQ", "IVF_RVQ", "IVF_HNSW_RQ"])
@pytest.mark.parametrize("mean_cosine", [0.79, 0.999])
def test_dot_reranks_about_as_many_rows_as_l2(tmp_path, index_type, mean_cosine):
    queries, rows = np.split(offset_points(6200, mean_cosine), [200])
    truth = exact_neighbors(rows, queries)
    alone, reranked = {}, {}
    for metric in ("l2", "dot"):
        ds = indexed(tmp_path / metric, rows, index_type, metric=metric, num_partitions=16)
        _, found = ds.searcher(nprobes=16, refine_factor=0).search(queries)
        alone[metric] = recall(found, truth)
        ds.calibrate_index("vector_idx", queries)
        _, found, work = ds.searcher(adapt=False).search(queries, stats=True)
        assert recall(found, truth) >= 0.93
        reranked[metric] = work["rows_reranked"]
    assert alone["dot"] > alone["l2"] - 0.04
    assert reranked["dot"] < 1.3 * reranked["l2"]


@pytest.mark.parametrize("index_type", ["IVF_RQ", "IVF_PQ"])
def test_a_given_effort_reranks_enough_for_queries_across_the_common_direction(uri, index_type):
    queries, rows = np.split(offset_points(6200, 0.79), [200])
    queries = queries - rows.mean(axis=0) + np.random.default_rng(1).normal(0, 0.1, queries.shape)
    ds = indexed(uri, rows, index_type, metric="dot", num_partitions=16)
    _, found = ds.searcher(nprobes=16, recall=0.95).search(queries)
    assert recall(found, exact_neighbors(rows, queries, metric="dot")) >= 0.99


@pytest.mark.parametrize("index_type", ["IVF_RQ", "IVF_PQ"])
def test_the_length_of_a_query_changes_no_result(uri, index_type):
    queries, rows = np.split(offset_points(3050, 0.79), [50])
    searcher = indexed(uri, rows, index_type, metric="dot").searcher(nprobes=8, refine_factor=0)
    # In any order, since small products round to ties once they are taken from 1.
    expected = np.sort(searcher.search(queries)[1])
    for factor in (2.0**-10, 2.0**10):
        assert (np.sort(searcher.search(factor * queries)[1]) == expected).all()
