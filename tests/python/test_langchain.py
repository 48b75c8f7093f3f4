"""The LangChain vector store, and what it shares with that of LlamaIndex."""

from frameworks import AWKWARD, TEXTS, cosine, embed, no_network  # noqa: F401

# isort: split
import datetime
import pickle
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_core.vectorstores.utils import maximal_marginal_relevance
from langchain_tests.integration_tests.vectorstores import VectorStoreIntegrationTests

import pilum
from helpers import run_python
from pilum import InvalidInput
from pilum.integrations import _collection
from pilum.integrations.langchain import PilumVectorStore


class TestStandardSuite(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, uri):
        return PilumVectorStore(uri, self.get_embeddings())


class Words(Embeddings):
    def embed_documents(self, texts):
        return list(map(embed, texts))

    def embed_query(self, text):
        return embed(text)


@pytest.fixture
def empty(uri):
    return PilumVectorStore(uri, Words())


@pytest.fixture
def store(empty):
    empty.add_texts(TEXTS, [{"n": n} for n in range(5)], ids=list("01234"))
    return empty


def ids(documents):
    return [document.id for document in documents]


def matching(store, filter, **options):
    return set(ids(store.similarity_search("wings", 1000, filter, **options)))


# Opening


def test_ways_to_construct(uri):
    PilumVectorStore.from_texts(["a"], Words(), metadatas=[{"n": 1}], ids=["1"], uri=uri)
    PilumVectorStore.from_documents([Document("b", id="2")], Words(), uri=str(uri))
    for store in (
        PilumVectorStore(uri, Words()),
        PilumVectorStore(Words(), uri),
        PilumVectorStore(Words(), uri=uri),
        PilumVectorStore(uri, embedding=Words()),
        PilumVectorStore(embedding=Words(), uri=uri),
    ):
        assert store.get_by_ids(["2", "3", "1", "2"]) == [
            Document("b", id="2"),
            Document("a", id="1", metadata={"n": 1}),
        ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda uri: PilumVectorStore.from_texts(["a"], Words()), "needs a uri"),
        (lambda uri: PilumVectorStore(uri), "embedding must be"),
        (lambda uri: PilumVectorStore(uri, embed), "one uri and one embedding"),
        (lambda uri: PilumVectorStore(7, Words()), "uri must be"),
        (lambda uri: PilumVectorStore(uri, Words(), metric="cos"), "metric must be"),
        (lambda uri: PilumVectorStore(uri, Words(), mode="both"), "mode must be"),
        (lambda uri: PilumVectorStore(uri, Words(), metrik="l2"), "did you mean 'metric'"),
    ],
)
def test_bad_construction(uri, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(uri)


def test_nothing_is_created_before_the_first_rows(empty, uri):
    assert empty.add_texts([]) == empty.get_by_ids(["1"]) == []
    assert empty.hybrid_search("a") == empty.max_marginal_relevance_search("a") == []
    assert empty.delete(filter={"n": 1})
    empty.clear()
    with pytest.raises(pilum.NotFound, match="first rows"):
        empty.create_indexes()
    assert not uri.exists()


def test_a_relative_path_stays_where_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = PilumVectorStore("here", Words())
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    store.add_texts(["a"])
    assert len(pilum.dataset(tmp_path / "here")) == 1


def test_a_dataset_that_was_written_directly(uri, tmp_path):
    data = {"id": ["1"], "text": ["a"], "vector": [embed("a")]}
    ds = pilum.write_dataset(data, uri)
    with pytest.raises(InvalidInput, match="no column 'metadata'"):
        PilumVectorStore(uri, Words())
    ds.add_columns({"metadata": pa.json_()})
    store = PilumVectorStore(uri, Words())
    store.add_texts(["b"], ids=["2"])
    assert store.similarity_search("a") == [Document("a", id="1"), Document("b", id="2")]
    with pytest.raises(InvalidInput, match="'id' has type int64"):
        PilumVectorStore(pilum.write_dataset({"id": [1]}, tmp_path / "other").uri, Words())


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [("langchain", "langchain_core", "langchain"), ("llama_index", "llama_index", "llama-index")],
)
def test_a_framework_is_needed_only_by_its_store(module, package, extra):
    program = f"""if True:
        import sys, pilum, pilum.integrations
        assert {package!r} not in sys.modules
        sys.modules[{package!r}] = None
        import pilum.integrations.{module}"""
    last_line = run_python("-c", program).stderr.splitlines()[-1]
    assert last_line.startswith("ModuleNotFoundError") and f"'pilum[{extra}]'" in last_line


def test_on_s3_and_in_a_pickle(minio):
    options = minio.storage_options()
    store = PilumVectorStore(minio.new_uri(), Words(), storage_options=options)
    assert store.similarity_search("apple") == []
    store.add_texts(TEXTS, ids=list("01234"))
    pickled = pickle.dumps(store)
    assert not any(v.encode() in pickled for name, v in options.items() if "secret" in name)
    assert ids(pickle.loads(pickled).hybrid_search("apple", 1)) == ["3"]


# Writing


def test_other_writers_are_seen(empty, uri):
    other = PilumVectorStore(uri, Words())
    other.add_texts(["a", "b"], ids=["1", "2"])
    assert matching(empty, None) == {"1", "2"}
    other.delete(["1"])
    assert matching(empty, None) == {"2"} and len(empty.dataset) == 1
    shutil.rmtree(uri)
    assert matching(empty, None) == set()


def test_the_loser_of_a_race_to_create_adds_its_rows(empty, uri, monkeypatch):
    def come_second(*arguments, **options):
        monkeypatch.undo()
        PilumVectorStore(uri, Words()).add_texts(["first", "old"], ids=["1", "2"])
        return pilum.write_dataset(*arguments, **options)

    monkeypatch.setattr(_collection, "write_dataset", come_second)
    empty.add_texts(["new", "second"], ids=["2", "3"])
    assert empty.dataset.to_table()["text"].to_pylist() == ["first", "new", "second"]


@pytest.mark.parametrize("shared", [False, True])
def test_writers_that_start_together_lose_no_row(empty, uri, shared):
    start = threading.Barrier(6)

    def add(n):
        store = empty if shared else PilumVectorStore(uri, Words())
        start.wait()
        store.add_texts(["own", "common"], ids=[str(n), "common"])
        assert ids(store.get_by_ids([str(n)])) == [str(n)]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(6)))
    assert sorted(empty.dataset.to_table()["id"].to_pylist()) == [*"012345", "common"]


def test_an_id_that_comes_again_replaces_the_whole_document(empty):
    assert empty.add_texts(iter("abc"), [{"x": 1}, None, {"y": 2}], ids=[1, 2, 1]) == list("121")
    assert empty.get_by_ids(["1"]) == [Document("c", id="1", metadata={"y": 2})]
    empty.add_texts(["d"], ids=["1"])
    assert empty.get_by_ids(["1"]) == [Document("d", id="1")] and len(empty.dataset) == 2


def test_metadata_comes_back_exactly(store):
    values = [1, 1.0, -0.0, 0.1, 1e300, 10**50, True, None, "2024-01-01", [], {}, [1, "a", [{}]]]
    given = [{"z": value, "a": {"b": value}} for value in values]
    given.append({key: key for key in [*AWKWARD, "id", "text", "vector", "ID"]})
    added = store.add_texts(["a"] * len(given), given)
    store.dataset.optimize.compact_files()
    assert repr([document.metadata for document in store.get_by_ids(added)]) == repr(given)
    added = store.add_texts(["a"], [{"n": np.int64(3), "x": np.float32(0.5), "b": np.True_}])
    assert repr(store.get_by_ids(added)[0].metadata) == "{'n': 3, 'x': 0.5, 'b': True}"


@pytest.mark.parametrize(
    "metadata",
    [{"a": v} for v in (b"x", datetime.date.min, float("nan"), (1, 2), {1}, {1: 2}, "\ud800")]
    + [{1: 2}, "a"],
    ids=ascii,
)
def test_what_json_cannot_hold_is_refused_before_it_is_embedded(store, metadata, monkeypatch):
    monkeypatch.setattr(Words, "embed_documents", None)
    with pytest.raises(InvalidInput, match="metadata"):
        store.add_texts(["a", "b"], [{}, metadata])
    assert store.dataset.version == 1


@pytest.mark.parametrize(
    "vectors", [[[1.0] * 3] * 2, [[1.0] * 64], [[1.0], []], [[float("nan")] * 64] * 2, None]
)
def test_bad_embeddings_change_nothing(store, vectors, monkeypatch):
    monkeypatch.setattr(Words, "embed_documents", lambda self, texts: vectors)
    with pytest.raises(InvalidInput):
        store.add_texts(["a", "b"], ids=["0", "1"])
    assert store.dataset.version == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.add_texts("abc"),
        lambda store: store.add_texts([None]),
        lambda store: store.add_texts(["a", "b"], ids=["1"]),
        lambda store: store.add_texts(["a", "b"], [{}]),
        lambda store: store.add_texts(["a"], ids=[1.5]),
        lambda store: store.add_texts(["a"], metadata=[{"n": 1}]),
        lambda store: store.delete(),
        lambda store: store.delete(filter={}),
        lambda store: store.delete(filter={"$and": []}),
        lambda store: store.delete(filter=""),
        lambda store: store.delete(["1"], where={"n": 2}),
        lambda store: store.delete(["1"], filter="TRUE"),
        lambda store: store.similarity_search(None),
        lambda store: store.similarity_search("a", columns=["id"]),
        lambda store: store.similarity_search("a", filters={"n": 1}),
        lambda store: store.similarity_search("a", filter={"n": 1}, params=[1]),
        lambda store: store.similarity_search("a", filter=lambda document: True),
        lambda store: store.similarity_search_by_vector([embed("a")] * 2),
        lambda store: store.similarity_search_by_vector(embed("a"), mode="hybrid"),
        lambda store: store.max_marginal_relevance_search("a", lambda_mult=2),
    ],
)
def test_bad_calls_change_nothing(store, call):
    with pytest.raises(InvalidInput):
        call(store)
    assert store.dataset.version == 1


def test_deletes(store):
    store.delete([])
    store.delete("01")
    store.delete(["0", "1"], filter={"n": {"$gt": 0}})
    assert matching(store, None) == set("0234")
    store.delete(filter={"n": 2})
    store.delete(filter="metadata.n = :n", params={"n": 3})
    assert matching(store, {}) == set("04")
    store.clear()
    assert store.hybrid_search("wings") == []


def test_langchains_indexing_keeps_the_store_in_step(empty):
    records = InMemoryRecordManager("test")
    for texts in (TEXTS, TEXTS[3:] + ["new"]):
        index(list(map(Document, texts)), records, empty, cleanup="full", key_encoder="sha256")
        assert empty.dataset.to_table()["text"].to_pylist() == texts


# Filters

MIXED = {
    "missing": {"A": 1},
    "null": {"a": None},
    "one": {"a": 1},
    "half": {"a": 2.5},
    "digit": {"a": "1"},
    "word": {"a": "Wing tip"},
    "true": {"a": True},
    "list": {"a": [1, "tip"]},
    "nested": {"a": {"b": 1}},
    "dotted": {"a.b": 1},
}
CASES = [
    ({"a": 1}, "one"),
    ({"a": 1.0}, "one"),
    ({"a": "1"}, "digit"),
    ({"a": True}, "true"),
    ({"a": None}, "missing null dotted"),
    ({"a": [1, "1"]}, "one digit"),
    ({"a": {"b": 1}}, "nested"),
    ({"a.b": 1}, "dotted"),
    ({"a": {"$eq": [1, "tip"]}}, "list"),
    ({"a": {"$gt": 1}}, "half"),
    ({"a": {"$gte": 1, "$lt": 2.5}}, "one"),
    ({"a": {"$lte": "2"}}, "digit"),
    ({"a": {"$between": [1, 2.5]}}, "one half"),
    ({"a": {"$in": [2.5, True, None]}}, "half true missing null dotted"),
    ({"a": {"$in": np.array([1, 2])}}, "one"),
    ({"a": {"$in": []}}, ""),
    ({"a": {"$exists": False}}, "missing dotted"),
    ({"a": {"b": {"$exists": True}}}, "nested"),
    ({"a": {"$contains": "tip"}}, "word list"),
    ({"a": {"$contains": 1}}, "list"),
    ({"a": {"$any": ["tip", 7]}}, "list"),
    ({"a": {"$all": ["tip", 7]}}, ""),
    ({"a": {"$text": "wing"}}, ""),
    ({"a": {"$itext": "WING"}}, "word"),
    ({"a": {"$like": "W%"}}, "word"),
    ({"a": {"$ilike": "w_ng%"}}, "word"),
    ({"a": {"$ne": 1}}, "missing null half digit word true list nested dotted"),
    ({"a": {"$nin": [1, "1", None]}}, "half word true list nested"),
    ({"a": {"$not": {"$ne": 1}}}, "one"),
    ({"$or": []}, ""),
]


@pytest.fixture
def mixed(empty):
    empty.add_texts(["wings"] * len(MIXED), list(MIXED.values()), ids=list(MIXED))
    return empty


@pytest.mark.parametrize(("filter", "expected"), CASES, ids=str)
def test_filters_on_missing_keys_and_mixed_types(mixed, filter, expected):
    for mode in ("vector", "text", "hybrid"):
        assert matching(mixed, filter, mode=mode) == set(expected.split())
    assert matching(mixed, {"$not": filter}) == MIXED.keys() - expected.split()


def test_filters_combine_as_sets_do(mixed):
    rng = random.Random(0)

    def draw(depth):
        if depth == 0:
            filter, expected = rng.choice(CASES)
            return filter, set(expected.split())
        filters, sets = zip(*(draw(rng.randrange(depth)) for _ in range(2)), strict=True)
        either = set.union(*sets)
        choices = {"$and": set.intersection(*sets), "$or": either, "$nor": MIXED.keys() - either}
        operator = rng.choice(list(choices))
        return {operator: list(filters)}, choices[operator]

    for _ in range(200):
        filter, expected = draw(4)
        assert matching(mixed, filter) == expected, filter


def test_keys_values_and_ids_never_become_sql(empty):
    metadatas = [{text: text, "tags": [text]} for text in AWKWARD]
    empty.add_texts(["wings"] * len(AWKWARD), metadatas, ids=AWKWARD)
    for text in AWKWARD:
        for condition in (text, [text], {"$exists": True}, {"$contains": text}, {"$gte": text}):
            assert matching(empty, {text: condition}) == {text}
        assert matching(empty, {"tags": {"$any": [text]}}) == {text}
        assert ids(empty.get_by_ids([text])) == [text]
        assert len(empty.hybrid_search(text, 1)) == 1
    empty.delete(AWKWARD[1:])
    assert matching(empty, None) == {""}


@pytest.mark.parametrize("indexed", [False, True])
def test_a_string_equals_only_itself(empty, indexed):
    usual = "f23e4567-e89b-12d3-a456-426614174000"
    names = [usual, usual.upper(), usual.replace("-", ""), f"{{{usual}}}", f"URN:uuid:{usual}"]
    names += ["08:30", "08:30:00", "2024-01-01", "2024-01-01T00:00:00", "2024-01-01 00:00:00"]
    empty.add_texts(names, [{"tenant": name, "tags": [name]} for name in names], ids=names)
    if indexed:
        empty.dataset.create_scalar_index("metadata.tenant")
        empty.dataset.create_scalar_index("metadata.tags", "LABEL_LIST")
    for name in names:
        for filter in (
            {"tenant": name},
            {"tenant": [name, "other", 7]},
            *({"tags": {operator: [name]}} for operator in ("$eq", "$any", "$all")),
            {"tags": {"$contains": name}},
        ):
            assert matching(empty, filter) == {name}
            assert matching(empty, {"$not": filter}) == set(names) - {name}


def test_a_restriction_is_never_dropped(store):
    with pytest.raises(InvalidInput, match="filter is no argument of as_retriever"):
        store.as_retriever(filter={"n": 1})
    for filter in ({"$nor": []}, {"$or": [{}, {"n": 1}]}, {"$not": {"n": []}}):
        with pytest.raises(InvalidInput, match="a delete needs ids or a filter"):
            store.delete(filter=filter)
    assert ids(store.search("XK42", "text", filter={"n": 4})) == ["4"]


def test_malformed_filters_are_refused(store):
    endless = {}
    endless["$not"] = endless
    operators = [{}, {"$gt": None}, {"$gt": [1]}, {"$in": [[1]]}, {"$eq": {"a": 1}}, {"$is": 1}]
    operators += [{"$between": [1]}, {"$like": 1}, {"$exists": "no"}, {"$eq": object()}]
    for filter in [endless, {1: 1}, {"$gt": 1}, {"$and": [1]}, *({"n": o} for o in operators)]:
        with pytest.raises(InvalidInput):
            matching(store, filter)


def test_a_filter_in_sql(store):
    assert matching(store, "metadata.n > ? AND text LIKE '%wings%'", params=[0]) == {"1", "2"}


# Ranking


def test_scores_are_distances_and_relevance_is_the_cosine(store, recwarn):
    query = "cold wings"
    for document, distance in store.similarity_search_with_score(query, 5):
        assert distance == pytest.approx(1 - cosine(query, document.page_content), abs=1e-5)
    expected = sorted((cosine(query, text) for text in TEXTS), reverse=True)
    assert expected[-1] < 0
    found = store.similarity_search_with_relevance_scores(query, 5)
    assert [score for _, score in found] == pytest.approx(np.clip(expected, 0, 1), abs=1e-5)
    options = {"score_threshold": float(expected[0] + expected[1]) / 2}
    retriever = store.as_retriever(search_type="similarity_score_threshold", search_kwargs=options)
    assert ids(retriever.invoke(query)) == ["2"] and not recwarn.list


@pytest.mark.parametrize("metric", ["l2", "dot"])
def test_a_store_keeps_its_metric(uri, metric):
    early = PilumVectorStore(uri, Words())
    PilumVectorStore.from_texts(["a b"], Words(), uri=uri, metric=metric).add_texts(["a b"])
    q, stored = np.array(embed("a")), np.array(embed("a b"))
    distance = np.sum((q - stored) ** 2) if metric == "l2" else 1 - q @ stored
    for store in (early, PilumVectorStore(uri, Words())):
        assert store.similarity_search_with_score("a")[0][1] == pytest.approx(distance, rel=1e-5)
        assert store.similarity_search_with_relevance_scores("a b")[0][1] == 1


@pytest.mark.parametrize("lambda_mult", [0, 0.3, 0.5, 1])
def test_mmr_chooses_as_langchain_does(empty, lambda_mult):
    rng = random.Random(0)
    texts = sorted({" ".join(sorted(rng.sample("abcdefghij", 3))) for _ in range(50)})
    empty.add_texts(texts, ids=texts)
    nearest = ids(empty.similarity_search("a b", 12))
    chosen = maximal_marginal_relevance(
        np.array(embed("a b")), list(map(embed, nearest)), lambda_mult, 5
    )
    options = {"k": 5, "fetch_k": 12, "lambda_mult": lambda_mult}
    found = empty.as_retriever(search_type="mmr", search_kwargs=options).invoke("a b")
    assert ids(found) == [nearest[i] for i in chosen]
    assert empty.max_marginal_relevance_search_by_vector(embed("a b"), **options) == found


async def test_hybrid_search_finds_what_either_side_does(store, uri):
    query = "apple XK42"
    assert set(ids(store.similarity_search(query, 5, mode="text"))) == {"3", "4"}
    assert ids(store.similarity_search("XK42", 1)) != ids(store.hybrid_search("XK42", 1)) == ["4"]
    fused = store.dataset.search(embed(query), text=query, k=3, metric="cosine")
    hybrid = PilumVectorStore(uri, Words(), mode="hybrid")
    scored = [(d.id, score) for d, score in hybrid.similarity_search_with_score(query, 3)]
    assert scored == [(row["id"], row["_score"]) for row in fused.to_pylist()]
    relevant = await hybrid.asimilarity_search_with_relevance_scores(query, 3)
    assert [score for _, score in relevant] == [score / scored[0][1] for _, score in scored]
    retriever = store.as_retriever(search_type="hybrid", search_kwargs={"filter": {"n": [2, 4]}})
    assert ids(await retriever.ainvoke("XK42")) == ["4", "2"]
    assert len(store.max_marginal_relevance_search("wings", 2, mode="text")) == 2


def test_indexes_change_no_result_and_follow_the_rows(store, recwarn):
    before = store.hybrid_search("heated wings")
    store.create_indexes()
    assert store.hybrid_search("heated wings") == before and not recwarn.list
    store.add_texts(["new"], ids=["0"])
    store.create_indexes()
    ds = store.dataset
    stats = {i["column"]: ds.stats.index_stats(i["name"]) for i in ds.list_indices()}
    unindexed = {column: one["num_unindexed_rows"] for column, one in stats.items()}
    assert unindexed == {"id": 0, "text": 0, "vector": 0} and stats["vector"]["metric"] == "cosine"
    store.create_indexes(index_type="IVF_FLAT", replace=True)
    assert store.dataset.stats.index_stats("vector_idx")["index_type"] == "IVF_FLAT"
