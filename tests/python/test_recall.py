"""Search measures its own recall, on whatever queries it is given."""

import ast
import re
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pilum
from benchmarks import recipes
from benchmarks.truth import Judge, exact_neighbours
from helpers import files_under, found_ids, indexed

TYPES = ["AUTO", "IVF_SQ", "IVF_HNSW_SQ"]
NAME = "vector_idx"


def topics(count, seed, mixed=1):
    """Points near a topic, or with `mixed` between several, whose neighbours then lie apart."""
    centres = np.random.default_rng(0).standard_normal((400, 48), np.float32)
    rng = np.random.default_rng(seed)
    points = centres[rng.integers(400, size=(count, mixed))].mean(axis=1)
    return points + 0.6 * rng.standard_normal(points.shape, np.float32)


ROWS = topics(20_000, 1)
QUERIES = {"like": topics(2000, 2), "unlike": topics(2000, 3, mixed=6)}
LIKE, UNLIKE = QUERIES.values()


@cache
def truth(kind):
    return exact_neighbours(ROWS, QUERIES[kind], 100, "l2")


def recall_of(found, kind="unlike", first=0):
    wanted = truth(kind)[first:, : found.shape[1]]
    return Judge(ROWS, QUERIES[kind][first:], wanted, "l2").recall(found)


def one_by_one(ds, queries, **options):
    searcher = ds.searcher(**options)
    return np.concatenate([searcher.search(query)[1] for query in queries])


def audits(ds):
    return ds.stats.search_stats(NAME)["audited_queries"]


@pytest.fixture(scope="module", params=TYPES)
def each(request, tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("each") / "ds", ROWS, request.param).uri


@pytest.fixture
def auto(uri):
    return indexed(uri, ROWS)


def test_the_stored_effort_alone_falls_short_for_the_unlike_queries(each):
    ds = pilum.dataset(each)
    assert recall_of(found_ids(ds, LIKE, adapt=False), "like") > 0.94
    assert recall_of(found_ids(ds, UNLIKE, adapt=False)) < 0.9


@pytest.mark.parametrize("kind", QUERIES)
@pytest.mark.parametrize("k", [1, 10, 100])
def test_the_target_holds_in_a_stream_and_in_a_batch(each, kind, k):
    for target in (0.9, 0.95, 0.99):
        for search in (one_by_one, found_ids):
            found = search(pilum.dataset(each), QUERIES[kind][:1000], k=k, recall=target)
            assert recall_of(found, kind) >= target - 0.01, (target, search)


@pytest.mark.parametrize(("k", "target"), [(1, 0.99), (10, 0.9), (100, 0.99)])
def test_the_target_holds_with_a_new_handle_for_each_query(each, k, target):
    found = [found_ids(pilum.dataset(each), query, k=k, recall=target) for query in UNLIKE[:150]]
    assert recall_of(np.concatenate(found)) >= target - 0.01


@pytest.mark.parametrize("search", [one_by_one, found_ids])
@pytest.mark.parametrize("before", [100, 2000])
def test_the_target_holds_when_the_queries_turn(each, search, before):
    ds = pilum.dataset(each)
    search(ds, LIKE[:before])
    assert recall_of(search(ds, UNLIKE[:1000])) >= 0.93


def test_effort_comes_down_again_for_easier_queries(auto):
    one_by_one(auto, UNLIKE)
    one_by_one(auto, topics(4000, 5))
    work = [auto.searcher(adapt=a).search(LIKE, stats=True)[2] for a in (True, False)]
    assert work[0]["rows_scanned"] < 2 * work[1]["rows_scanned"]


def test_filters_related_to_the_vectors_are_measured_apart(uri):
    side = np.argsort(np.argsort(ROWS[:, :8].sum(axis=1)))
    ds = pilum.write_dataset({"side": side, "any": np.arange(len(ROWS)), "vector": ROWS}, uri)
    ds.create_index("vector")
    found_ids(ds, LIKE)
    one_by_one(ds, LIKE, filter="any < 9000")
    kept = np.flatnonzero(side < 9000)
    judge = Judge(ROWS, LIKE, kept[exact_neighbours(ROWS[kept], LIKE, 10, "l2")], "l2")
    assert judge.recall(one_by_one(ds, LIKE[:200], filter="side < 9000")) >= 0.94


def test_a_new_filter_with_each_query_settles_too(auto):
    for number, query in enumerate(UNLIKE[:1500]):
        found = auto.search(query, columns=["id"], filter="id != ?", params=[number])
        assert found.num_rows == 10
    assert audits(auto) < 400


def test_the_same_queries_get_the_same_answers_on_any_number_of_threads(each):
    def answers(threads):
        ds = pilum.dataset(each)
        steps = [(one_by_one, UNLIKE[:100]), (found_ids, UNLIKE[100:900]), (found_ids, LIKE[:500])]
        return np.concatenate([search(ds, some, num_threads=threads) for search, some in steps])

    np.testing.assert_array_equal(answers(1), answers(3))


@pytest.mark.parametrize(
    "options", [{"adapt": False}, {"nprobes": 5}, {"refine_factor": 3}, {"maximum_nprobes": 50}]
)
def test_fixed_effort_does_not_depend_on_earlier_queries(auto, options):
    before = found_ids(auto, UNLIKE[:300], **options)
    found_ids(auto, UNLIKE)
    np.testing.assert_array_equal(one_by_one(auto, UNLIKE[:300][::-1], **options)[::-1], before)


def test_many_threads_share_what_is_measured_and_write_nothing(each):
    ds, before = pilum.dataset(each), files_under(each)
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(lambda query: found_ids(ds, query), UNLIKE)))
    assert recall_of(found) >= 0.94
    assert ds.stats.search_stats(NAME)["queries"] == 2000 > 2 * audits(ds)
    assert files_under(each) == before


def test_search_stats_tell_the_recall(auto):
    assert auto.stats.search_stats(NAME) == {
        "queries": 0,
        "audited_queries": 0,
        "measured_recall": None,
    }
    found_ids(auto, UNLIKE[:5], adapt=False)
    assert auto.stats.search_stats(NAME)["measured_recall"] is None
    found = one_by_one(auto, UNLIKE, recall=0.8)
    stats = auto.stats.search_stats(NAME)
    assert stats["queries"] == 2005
    assert stats["measured_recall"] == pytest.approx(recall_of(found), abs=0.03)
    assert stats["measured_recall"] < 0.9


def test_what_was_learned_outlasts_writes_and_checkout_latest(auto):
    one_by_one(auto, UNLIKE[:1500])
    other = pilum.dataset(auto.uri)
    other.insert({"id": np.arange(300), "vector": topics(300, 4)})
    other.delete("id % 500 = 7")
    other.optimize.optimize_indices()
    auto.checkout_latest()
    before = audits(auto)
    one_by_one(auto, UNLIKE[1500:1700])
    assert audits(auto) - before <= 3


@pytest.mark.parametrize("index_type", TYPES)
def test_a_stored_sample_lets_new_handles_start_cheap(uri, index_type):
    ds = indexed(uri, ROWS, index_type)
    fingerprint = ds.stats.index_stats(NAME)["fingerprint"]
    ds.calibrate_index(NAME, UNLIKE[:500])
    assert ds.stats.index_stats(NAME)["fingerprint"] == fingerprint
    for options in ({}, {"adapt": False}, {"k": 7}, {"k": 100, "recall": 0.9}):
        new = pilum.dataset(uri)
        found = one_by_one(new, UNLIKE[1000:], **options)
        assert recall_of(found, first=1000) >= options.get("recall", 0.95) - 0.01
        assert audits(new) < 20
    stored = b"".join((uri / path).read_bytes() for path in files_under(uri))
    assert not any(query[:4].tobytes() in stored for query in UNLIKE[:50])


def test_a_handle_from_before_the_index_calibrates_it(auto):
    stale = auto.checkout_version(1)
    stale.calibrate_index(NAME, LIKE[:10])
    assert stale.version == 3


def test_a_stored_sample_of_other_queries_is_noticed(auto):
    auto.calibrate_index(NAME, LIKE[:500])
    assert recall_of(one_by_one(pilum.dataset(auto.uri), UNLIKE[:1000])) >= 0.93


def test_a_sample_serves_its_own_filter_until_the_index_is_trained_again(auto):
    def is_audited(**options):
        new = pilum.dataset(auto.uri)
        new.search(UNLIKE[-1], **options)
        return audits(new) == 1

    half = {"filter": "id < ?", "params": [12_000]}
    auto.calibrate_index(NAME, UNLIKE[:300], **half)
    assert not is_audited(**half)
    assert is_audited() and is_audited(filter="id < ?", params=[12_001])
    auto.calibrate_index(NAME, UNLIKE[:300])
    auto.insert({"id": np.arange(100), "vector": topics(100, 4)})
    auto.optimize.optimize_indices()
    assert not is_audited() and not is_audited(**half)
    auto.optimize.optimize_indices(retrain=True)
    assert is_audited()


@pytest.mark.parametrize("index_type", TYPES)
@pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])
def test_stored_rows_as_a_sample_stand_in_for_new_queries(uri, index_type, metric):
    rows = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)
    indexed(uri, rows, index_type, metric=metric).calibrate_index(NAME, rows[:500])
    queries = LIKE / np.linalg.norm(LIKE, axis=1, keepdims=True)
    judge = Judge(rows, queries, exact_neighbours(rows, queries, 1, metric), metric)
    assert judge.recall(found_ids(pilum.dataset(uri), queries, k=1, adapt=False)) >= 0.93


def test_queries_that_come_several_times_in_a_row_settle(auto):
    one_by_one(auto, UNLIKE[:1500].repeat(5, axis=0))
    before = audits(auto)
    assert recall_of(one_by_one(auto, UNLIKE[1500:].repeat(5, axis=0))[::5], first=1500) >= 0.94
    assert audits(auto) - before < 25
    same = pilum.dataset(auto.uri)
    one_by_one(same, UNLIKE[[0] * 3000])
    assert audits(same) < 900


@pytest.mark.parametrize("index_type", TYPES)
def test_multi_vector_rows_meet_the_target_for_the_nearest_row(uri, index_type):
    rows, queries = ROWS.reshape(-1, 8, 48), UNLIKE[:1200].reshape(-1, 4, 48)
    ds = indexed(uri, rows, index_type)
    nearest = found_ids(ds, queries, k=1, use_index=False)
    assert np.mean(found_ids(ds, queries, k=1, recall=0.99) == nearest) >= 0.97


@pytest.mark.parametrize("sample", [LIKE[0], LIKE[[0] * 300]], ids=["one", "one repeated"])
def test_a_sample_too_small_to_go_by_leaves_searches_cautious(auto, sample):
    auto.calibrate_index(NAME, sample)
    assert recall_of(found_ids(pilum.dataset(auto.uri), UNLIKE[:200], adapt=False)) >= 0.95


@pytest.mark.parametrize(
    ("name", "queries", "options", "message"),
    [
        ("other", LIKE, {}, "other"),
        (NAME, LIKE[:0], {}, "at least one query"),
        (NAME, LIKE[:, :5], {}, "dimension 5"),
        (NAME, LIKE.reshape(-1, 2, 48), {}, "one vector"),
        (NAME, LIKE * np.nan, {}, "not finite"),
        (NAME, LIKE, {"filter": "id < 0"}, "no row that the filter keeps"),
    ],
)
def test_a_bad_sample_is_refused(auto, name, queries, options, message):
    with pytest.raises((pilum.InvalidInput, pilum.NotFound), match=message):
        auto.calibrate_index(name, queries, **options)
    assert auto.latest_version == 2


@pytest.fixture(scope="module")
def embedded():
    """Sentences from the standard library's docstrings, and names of its functions."""
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache(recipes.TEXT_MODEL, "onnx/model.onnx"):
        pytest.skip("the embedding model is not downloaded; `make model` does that")
    sentences, names = set(), set()
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                names.add(node.name.replace("_", " ").strip())
                lines = (ast.get_docstring(node) or "").splitlines()
                sentences |= {line.strip() for line in lines if re.fullmatch(r"[\w ,.]{25,}", line)}
    rng = np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        return [
            recipes.embed(rng.permutation(sorted(texts))[:count].tolist())
            for texts, count in ((sentences, 6000), (names, 1000))
        ]


@pytest.mark.parametrize("index_type", TYPES)
def test_the_target_holds_for_names_against_real_sentence_embeddings(uri, embedded, index_type):
    sentences, names = embedded
    assert sentences.shape[1] == 384 and len(sentences) > 3000
    indexed(uri, sentences, index_type, metric="cosine")
    nearest = exact_neighbours(sentences, names, 100, "cosine")
    for k in (1, 10, 100):
        judge = Judge(sentences, names, nearest[:, :k], "cosine")
        for target in (0.9, 0.95, 0.99):
            found = one_by_one(pilum.dataset(uri), names, k=k, recall=target)
            assert judge.recall(found) >= target - 0.01, (k, target)
