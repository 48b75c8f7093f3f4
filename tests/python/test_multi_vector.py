"""Searching rows of several vectors through an index that is large enough to be of use."""

import numpy as np
import pytest

import pilum
from benchmarks.truth import unit
from helpers import INDEX_TYPES, METRICS, found_ids, indexed, tied_recall

WORDS = np.random.default_rng(0).standard_normal((600, 32), np.float32)


def passages(count, length, seed):
    """Each has a few subjects, and vectors near those."""
    rng = np.random.default_rng(seed)
    subjects = rng.integers(60, size=(count, 1)) * 10 + rng.integers(30, size=(count, length))
    return WORDS[subjects % 600] + 0.4 * rng.standard_normal((count, length, 32), np.float32)


def noise(*shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


ROWS, QUERIES = passages(3000, 16, 1), passages(200, 4, 2)


def distances_of(rows, queries, metric="l2"):
    """(queries, rows), by the definition."""
    if metric == "cosine":
        rows, queries = unit(rows), unit(queries)
    flat = rows.reshape(-1, rows.shape[-1]).astype(np.float64)
    squares = (flat * flat).sum(1)
    sums = []
    for query in queries.astype(np.float64):
        products = query @ flat.T
        pairs = (
            (query**2).sum(1)[:, None] + squares - 2 * products if metric == "l2" else 1 - products
        )
        sums.append(pairs.reshape(len(query), len(rows), -1).min(2).sum(0))
    return np.array(sums)


@pytest.fixture(scope="module")
def truth():
    return distances_of(ROWS, QUERIES)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("multi") / "dataset", ROWS).uri


@pytest.fixture
def ds(stored):
    return pilum.dataset(stored)


def check(searcher, queries, truth, target=0.95):
    """Returns the share of the rows that a query re-ranks."""
    distances, ids, work = searcher.search(queries, stats=True)
    assert tied_recall(ids, truth) >= target
    assert all(len(set(row)) == ids.shape[1] for row in ids)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, ids, 1), rtol=1e-4, atol=1e-3)
    return work["rows_reranked"] / truth.size


@pytest.mark.parametrize("metric", METRICS)
def test_few_rows_are_re_ranked(uri, metric):
    ds = indexed(uri, ROWS, metric=metric)
    searcher, truth = ds.searcher(), distances_of(ROWS, QUERIES, metric)
    check(searcher, QUERIES[:100], truth[:100])
    audits = ds.stats.search_stats("vector_idx")["audited_queries"]
    assert 32 <= audits < 100
    assert check(searcher, QUERIES[100:], truth[100:]) < 0.25
    assert ds.stats.search_stats("vector_idx")["measured_recall"] >= 0.95


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_every_index_type(uri, index_type, truth):
    ds = indexed(uri, ROWS[:1500], index_type)
    assert check(ds.searcher(), QUERIES[:100], truth[:100, :1500]) < 0.8


def hard_case(kind):
    if kind == "noise":
        return noise(3000, 8, 32, seed=1), noise(100, 4, 32, seed=2), "cosine"
    if kind == "near-copies":
        rows = passages(200, 8, 1)[:, None] + 0.02 * noise(200, 20, 8, 32, seed=2)
        return rows.reshape(-1, 8, 32), noise(100, 8, 32, seed=3), "l2"
    if kind == "copies":
        return np.tile(passages(40, 8, 1), (100, 1, 1)), noise(100, 4, 32, seed=3), "l2"
    if kind == "one vector":
        return ROWS, noise(200, 1, 32, seed=3), "l2"
    return ROWS[:, :8] * np.exp(0.5 * noise(3000, 8, 1, seed=1)), QUERIES[:100], "dot"


@pytest.mark.parametrize("kind", ["noise", "near-copies", "copies", "one vector", "long vectors"])
def test_the_target_holds_where_estimates_say_little(uri, kind):
    rows, queries, metric = hard_case(kind)
    ds, truth = indexed(uri, rows, metric=metric), distances_of(rows, queries, metric)
    for adapt in (True, False):
        for k, target in [(1, 0.9), (10, 0.95), (100, 0.9)]:
            check(ds.searcher(k=k, recall=target, adapt=adapt), queries, truth, target)


def test_queries_of_another_kind_are_measured_again(ds, truth):
    searcher = ds.searcher()
    check(searcher, QUERIES, truth)
    others = noise(200, 6, 32, seed=3)
    check(searcher, others, distances_of(ROWS, others))


@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("matches", ["id % 2 = 0", "id % 5 = 0", "side > 0"])
def test_filters_deletes_and_unindexed_rows(uri, truth, matches, adapt):
    ids, side = np.arange(len(ROWS)), ROWS[:, :, 0].mean(1)
    columns = {"id": ids, "side": side, "vector": ROWS}
    ds = pilum.write_dataset({name: values[:2800] for name, values in columns.items()}, uri)
    ds.create_index("vector")
    ds.insert({name: values[2800:] for name, values in columns.items()})
    ds.delete("id % 7 = 1")
    allowed = {"id % 2 = 0": ids % 2 == 0, "id % 5 = 0": ids % 5 == 0, "side > 0": side > 0}
    truth = np.where(allowed[matches] & (ids % 7 != 1), truth, np.inf)
    check(ds.searcher(filter=matches, adapt=adapt), QUERIES, truth)


def test_pages_share_no_row(ds, truth):
    pages = [
        ds.to_table(nearest={"q": QUERIES[0]}, limit=25, offset=at) for at in range(0, 200, 25)
    ]
    ids = np.concatenate([page["id"].to_numpy() for page in pages])
    assert len(set(ids)) == 200
    assert tied_recall(ids[None], truth[:1]) >= 0.95


def test_a_range_returns_its_rows(ds, truth):
    for query, distances in zip(QUERIES[:5], truth, strict=False):
        order = np.argsort(distances)
        lower, upper = (distances[order[at - 1 : at + 1]].mean() for at in (20, 120))
        ids = ds.search(query, k=None, distance_range=(lower, upper))["id"].to_pylist()
        assert len(ids) == len(set(ids)) >= 95
        assert set(ids) <= set(order[20:120])


def test_given_effort(ds, truth):
    def work_of(**options):
        return ds.searcher(**options).search(QUERIES[0], stats=True)[2]

    assert work_of(refine_factor=3)["rows_reranked"] == 30
    assert work_of(refine_factor=0)["rows_reranked"] == 0
    assert work_of(refine_factor=3, nprobes=5)["partitions_probed"] == 5 * len(QUERIES[0])
    check(ds.searcher(nprobes=10**6), QUERIES[:20], truth[:20], 0.99)
    assert ds.stats.search_stats("vector_idx")["audited_queries"] == 0
    for options in ({}, {"nprobes": 1}, {"refine_factor": 0}, {"refine_factor": 10**15}):
        assert len(set(found_ids(ds, QUERIES[:1], k=len(ROWS), **options)[0])) == len(ROWS)
    assert -1 in found_ids(ds, QUERIES[:1], k=len(ROWS), maximum_nprobes=1)


def test_packed_bits(uri):
    ds = indexed(uri, np.packbits(ROWS > 0, axis=2), metric="hamming")
    truth = distances_of((ROWS > 0) * 1.0, (QUERIES > 0) * 1.0)
    check(ds.searcher(), np.packbits(QUERIES > 0, axis=2), truth)
