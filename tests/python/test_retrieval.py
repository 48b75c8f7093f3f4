"""Hybrid search, groups, diversity and explanations."""

import json

import numpy as np
import pyarrow as pa
import pytest

import pilum
from bm25 import random_query, random_texts
from helpers import METRICS, clustered, exact_distances

ROWS = 3000
VECTORS = clustered(ROWS)
QUERIES = clustered(8, seed=1)


@pytest.fixture(scope="module")
def chunks(tmp_path_factory):
    """`doc` is skewed: some documents have hundreds of chunks, and others one."""
    random = np.random.default_rng(0)
    docs = [None if doc == 3 else int(doc) for doc in random.zipf(1.3, ROWS) % 400]
    mixed = [{"doc": [doc, str(doc // 3), [doc]][doc % 3]} if doc else {} for doc in docs]
    mixed = [row | {"n": doc, "s": f'é"{doc}'} for row, doc in zip(mixed, docs, strict=True)]
    data = {
        "id": range(ROWS),
        "doc": docs,
        "name": [doc and f"d'{doc}" for doc in [doc or None for doc in docs]],
        "real": [np.nan if doc == 7 else doc for doc in docs],
        "meta": pa.array(map(json.dumps, mixed), pa.json_()),
        "text": random_texts(random, ROWS),
        "vector": VECTORS,
    }
    ds = pilum.write_dataset(data, tmp_path_factory.mktemp("chunks") / "dataset")
    ds.create_index("vector").create_scalar_index("text", "INVERTED")
    return ds


def ids(table):
    return table["id"].to_pylist()


@pytest.mark.parametrize("where", [None, "id % 7 = 0", "id < 4"])
@pytest.mark.parametrize(("depth", "weight"), [(10, 0.5), (50, 0.5), (20, 0.75)])
def test_hybrid_search_fuses_the_ranks_of_the_rows_that_match(chunks, where, depth, weight):
    random = np.random.default_rng(1)
    for q in QUERIES:
        text, shared = random_query(random), dict(filter=where, recall=1.0)
        scores = {}
        nearest = chunks.search(q, depth, **shared)
        matching = chunks.search(text=text, k=depth, **shared)
        for side, share in ((nearest, 1 - weight), (matching, weight)):
            for rank, row in enumerate(ids(side), 1):
                scores[row] = scores.get(row, 0) + np.float32(2 * share / (60 + rank))
        best = sorted(scores, key=lambda row: (-scores[row], row))[:10]
        found = chunks.search(q, text=text, candidates=depth, text_weight=weight, **shared)
        assert ids(found) == best
        assert found["_score"].to_pylist() == [scores[row] for row in best]
        np.testing.assert_allclose(
            found["_distance"], exact_distances(VECTORS[best], q)[0], rtol=1e-4
        )


def test_a_row_without_a_vector_or_a_word_is_found_by_the_other(uri):
    vectors = pa.array([[0.0, 1.0], None, [5.0, 5.0]], pa.list_(pa.float32(), 2))
    ds = pilum.write_dataset({"id": [0, 1, 2], "text": [None, "wing", "jet"], "v": vectors}, uri)
    for options in ({}, {"diversity": 0.1}):
        found = ds.search([0, 0], text="wing", columns=["id"], **options)
        assert found.column_names == ["id", "_distance", "_score"]
        assert dict(zip(ids(found), found["_distance"].to_pylist(), strict=True)) == {
            0: 1,
            1: None,
            2: 50,
        }
    assert ids(ds.search([0, 0], text="")) == [0, 2]


def test_a_hybrid_batch(chunks):
    texts = [f"w{i} wing" for i in range(len(QUERIES))]
    options = dict(recall=1.0, columns=["id"], group_by="doc", group_size=2, diversity=0.2)
    singles = [
        chunks.search(q, text=text, **options) for q, text in zip(QUERIES, texts, strict=True)
    ]
    assert chunks.search(QUERIES, text=texts, **options).drop_columns(
        "query_index"
    ) == pa.concat_tables(singles)
    with pytest.raises(pilum.InvalidInput, match="8 vectors and 1 texts"):
        chunks.search(QUERIES, text="wing")


@pytest.mark.parametrize("text", [None, "w5 jet"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"group_by": "doc"},
        {"group_by": "doc", "group_size": 3, "k": 200},
        {"diversity": 0.3, "k": 300},
    ],
)
def test_pages_are_full_and_share_no_row(chunks, options, text):
    def page(offset, limit):
        search = dict(nearest={"q": QUERIES[0], **options}, full_text_query=text)
        return ids(chunks.to_table(["id"], limit=limit, offset=offset, **search))

    pages = [row for offset in range(0, 140, 7) for row in page(offset, 7)]
    assert pages == page(0, 140)
    assert len(set(pages)) == 140


@pytest.mark.parametrize("options", [{"diversity": 0.3}, {"group_by": "doc", "group_size": 2}])
def test_pages_whose_rows_depend_on_k_need_it(chunks, options):
    nearest = {"q": QUERIES[0], **options}
    assert len(chunks.to_table(nearest=nearest, limit=50)) == 50
    with pytest.raises(pilum.InvalidInput, match="give its k"):
        chunks.to_table(nearest=nearest, limit=10, offset=10)


def best_groups(table, key, k, size):
    groups = {}
    for row, value in zip(ids(table), table[key].to_pylist(), strict=True):
        groups.setdefault(repr(value), []).append(row)
    return [row for rows in list(groups.values())[:k] for row in rows[:size]]


@pytest.mark.parametrize("key", ["doc", "name", "real", "meta.doc", "meta.n", "meta.s"])
@pytest.mark.parametrize(("k", "size"), [(10, 1), (25, 3), (3, 500), (1000, 2)])
def test_groups_are_those_of_the_whole_ranking(chunks, key, k, size):
    shared = dict(columns=["id", key], filter="id % 5 != 0", recall=1.0)
    for query in ({"q": QUERIES[0]}, {"q": QUERIES[1]}, {"text": "wing w4"}):
        every_row = chunks.search(k=ROWS, **query, **shared)
        found = chunks.search(k=k, group_by=key, group_size=size, **query, **shared)
        assert ids(found) == best_groups(every_row, key, k, size)


def test_a_document_with_all_the_nearest_chunks_does_not_crowd_out_the_others(uri):
    vectors = np.concatenate([clustered(5000, clusters=1), 100 + clustered(50)])
    ds = pilum.write_dataset({"doc": [-1] * 5000 + list(range(50)), "vector": vectors}, uri)
    ds.create_index("vector")
    docs = ds.search(vectors[0], group_by="doc")["doc"].to_pylist()
    assert (docs[0], len(set(docs))) == (-1, 10)


def test_hybrid_groups_are_full_and_in_order(chunks):
    found = chunks.search(QUERIES[0], text="w9", k=12, group_by="doc", group_size=4).to_pydict()
    docs = list(dict.fromkeys(found["doc"]))
    every_doc = chunks.to_table(["doc"])["doc"].to_pylist()
    assert len(docs) == 12
    assert found["doc"] == [doc for doc in docs for _ in range(min(4, every_doc.count(doc)))]
    scores = [
        [s for d, s in zip(found["doc"], found["_score"], strict=True) if d == doc] for doc in docs
    ]
    for ranking in (*scores, [group[0] for group in scores]):
        assert ranking == sorted(ranking, reverse=True)


def test_groups_change_no_hybrid_score(chunks):
    query = dict(q=QUERIES[0], text="w9 jet", columns=["id"], recall=1.0)
    assert chunks.search(group_by="id", **query) == chunks.search(**query)
    fused = chunks.search(k=ROWS, **query)
    grouped = chunks.search(group_by="doc", group_size=3, candidates=ROWS, **query)
    scores = dict(zip(ids(fused), fused["_score"], strict=True))
    assert list(grouped["_score"]) == [scores[row] for row in ids(grouped)]

    sides = [{"q": QUERIES[0]}, {"text": "w9 jet"}]
    ranked = {row for side in sides for row in ids(chunks.search(k=20, recall=1.0, **side))}
    grouped = chunks.search(k=3, group_by="doc", group_size=30, **query)
    assert len(set(ids(grouped)) - ranked) > 10
    assert [score > 0 for score in grouped["_score"].to_pylist()] == [
        row in ranked for row in ids(grouped)
    ]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("diversity", [0, 0.3, 0.7, 1])
def test_diversity_is_maximal_marginal_relevance(chunks, metric, diversity):
    shared = dict(columns=["id"], metric=metric, use_index=False)
    pool = ids(chunks.search(QUERIES[0], 40, **shared))
    to_query = exact_distances(VECTORS[pool], QUERIES[0], metric)[0]
    between = exact_distances(VECTORS[pool], VECTORS[pool], metric)
    chosen = [0]
    while len(chosen) < 10:
        costs = (1 - diversity) * to_query - diversity * between[chosen].min(axis=0)
        costs[chosen] = np.inf
        chosen.append(costs.argmin())
    found = chunks.search(QUERIES[0], diversity=diversity, candidates=40, **shared)
    assert ids(found) == [pool[i] for i in chosen]
    np.testing.assert_allclose(found["_distance"], to_query[chosen], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "query", [{"q": [1, 0.1, 0.1]}, {"text": "wing"}, {"q": [1, 0.1, 0.1], "text": "wing"}]
)
def test_diversity_passes_over_copies(uri, query):
    rows = {
        "id": range(12),
        "text": ["wing"] * 12,
        "v": np.float32([[1, 0, 0]] * 10 + [[0.7, 0.7, 0], [0.7, 0, 0.7]]),
    }
    ds = pilum.write_dataset(rows, uri)
    assert ids(ds.search(k=3, **query)) == [0, 1, 2]
    assert sorted(ids(ds.search(k=3, diversity=0.6, **query))) == [0, 10, 11]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": "nope"}, "no column 'nope'"),
        ({"group_by": "vector"}, "single values"),
        ({"group_by": "doc", "group_size": 0}, "at least 1"),
        ({"group_size": 2}, "needs group_by"),
        ({"text": "wing", "text_weight": 1}, "leave out q or text"),
        ({"diversity": 1.5}, "from 0 to 1"),
        ({"diversity": float("nan")}, "from 0 to 1"),
        ({"diversity": 0.5, "candidates": 0}, "at least 1"),
    ],
)
def test_mistakes_are_named(chunks, options, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        chunks.search(QUERIES[0], **options)


def test_explain_says_which_index_served_what_and_what_is_missing(uri):
    count = 30_000
    texts = [f"row w{i % 100}" for i in range(count)]
    rows = {"odd": np.arange(count) % 2, "text": texts, "vector": clustered(count)}
    ds = pilum.write_dataset(rows, uri)

    def explain():
        plan = ds.explain(
            QUERIES[0], text="w7", k=5, filter="odd = ?", params=[1], columns=["odd"], nprobes=3
        )
        assert plan["rows"] == 5
        assert 0 < sum(step["seconds"] for step in plan["steps"]) <= plan["seconds"]
        return plan, {step["name"]: step for step in json.loads(json.dumps(plan))["steps"]}

    plan, steps = explain()
    assert [step["index"] for step in steps.values()] == [None] * len(steps)
    assert (steps["vectors"]["rows_in"], steps["vectors"]["bytes"]) == (15_000, 15_000 * 64)
    assert (steps["filter"]["rows_in"], steps["filter"]["rows_out"]) == (count, 15_000)
    for call in (
        "create_index('vector')",
        "create_scalar_index('text', 'INVERTED')",
        "create_scalar_index('odd'",
    ):
        assert call in str(plan)

    ds.create_index("vector").create_scalar_index("odd")
    ds.create_scalar_index("text", "INVERTED")
    plan, steps = explain()
    assert {name: step["index"] for name, step in steps.items() if step["index"]} == {
        "filter": "odd_idx",
        "vectors": "vector_idx",
        "keywords": "text_idx",
    }
    assert plan["advice"] == []
    assert (steps["keywords"]["rows_in"], steps["fuse"]["rows_out"], steps["read"]["rows_out"]) == (
        300,
        5,
        5,
    )
    ds.insert({name: values[:4000] for name, values in rows.items()})
    assert "optimize_indices() would add 4000 rows to 'text_idx'" in explain()[0]["advice"]


@pytest.fixture
def tagged(uri):
    rows = (
        json.dumps({"tags": [i % 9], "Org": i % 7, "src": f"f{i % 999}", "n": i})
        for i in range(20_000)
    )
    return pilum.write_dataset({"text": ["wing"] * 20_000, "m": pa.array(rows, pa.json_())}, uri)


def filter_steps(ds, where):
    return [
        step for step in ds.explain(text="jet", filter=where)["steps"] if step["name"] == "filter"
    ]


@pytest.mark.parametrize("first", [None, "BTREE", "LABEL_LIST"])
def test_advice_can_be_followed_to_the_letter(tagged, first):
    tagged.create_scalar_index("text", "INVERTED")
    if first:
        tagged.create_scalar_index("m.tags", first)
    where = "m.tags = 3 OR array_has(m.tags, 3)"
    for line in tagged.explain(text="jet", filter=where)["advice"]:
        eval("ds." + line.split(" would ")[0], {"ds": tagged})
    assert [bool(step["index"]) for step in filter_steps(tagged, where)] == [True, True]

    tagged.create_scalar_index("m.org")
    (line,) = tagged.explain(text="jet", filter="m.org = 3")["advice"]
    assert "leaves 20000 rows to a scan" in line and "letter case" in line


def test_a_long_or_of_pairs_is_still_looked_up(tagged):
    tagged.create_scalar_index("m.src")
    tagged.create_scalar_index("m.n")
    where = " OR ".join(f"(m.src = 'f{i}' AND m.n = {i})" for i in range(2000))
    assert all(step["index"] for step in filter_steps(tagged, where))
    assert tagged.count_rows(where) == 999


def test_an_explanation_prints_names_as_text(uri):
    ds = pilum.write_dataset({"a\x1b[2J\n": ["wing"]}, uri)
    printed = str(ds.explain(text="wing"))
    assert "\x1b" not in printed
    assert "'a\\x1b[2J\\n'" in printed
