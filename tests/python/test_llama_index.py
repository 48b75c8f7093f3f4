"""The LlamaIndex vector store, under a real index and its retrievers."""

from frameworks import AWKWARD, TEXTS, cosine, embed, no_network  # noqa: F401

# isort: split
import datetime
import pickle

import pytest
from llama_index.core import Document, StorageContext, VectorStoreIndex, load_index_from_storage
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import MockLLM
from llama_index.core.retrievers import VectorIndexRetriever
from llama_index.core.schema import (
    ImageNode,
    IndexNode,
    MediaResource,
    Node,
    NodeRelationship,
    RelatedNodeInfo,
    TextNode,
)
from llama_index.core.vector_stores import (
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
    VectorStoreQuery,
)

from pilum import InvalidInput
from pilum.integrations.llama_index import PilumVectorStore


class Words(BaseEmbedding):
    def _get_text_embedding(self, text):
        return embed(text)

    def _get_query_embedding(self, query):
        return embed(query)

    async def _aget_query_embedding(self, query):
        return embed(query)


@pytest.fixture
def store(uri):
    return PilumVectorStore(uri=uri)


@pytest.fixture
def index(store):
    """A document d0, d1, ... of one node for each text."""
    documents = [
        Document(text=text, id_=f"d{n}", metadata={"n": n}, excluded_embed_metadata_keys=["n"])
        for n, text in enumerate(TEXTS)
    ]
    context = StorageContext.from_defaults(vector_store=store)
    return VectorStoreIndex.from_documents(documents, context, embed_model=Words())


def retrieve(index, query, k=5, mode="default", **options):
    retriever = index.as_retriever(similarity_top_k=k, vector_store_query_mode=mode, **options)
    return retriever.retrieve(query)


def numbers(nodes):
    return [node.metadata["n"] for node in nodes]


def where(key, operator, value=None):
    return group("and", MetadataFilter(key=key, operator=operator, value=value))


def group(condition, *filters):
    return MetadataFilters(filters=list(filters), condition=condition)


def add(store, metadata_by_id):
    nodes = [TextNode(id_=id_, metadata=m, embedding=[1.0]) for id_, m in metadata_by_id.items()]
    store.add(nodes)


def matching(store, filters):
    query = VectorStoreQuery(query_embedding=[1.0], similarity_top_k=100, filters=filters)
    found = set(store.query(query).ids)
    assert found == {node.node_id for node in store.get_nodes(filters=filters)}
    return found


def test_a_retriever_gives_nodes_with_their_cosines(index):
    found = retrieve(index, "cold wings")
    assert (found[0].text, found[0].node.ref_doc_id) == (TEXTS[2], "d2")
    expected = sorted((cosine("cold wings", text) for text in TEXTS), reverse=True)
    assert [node.score for node in found] == pytest.approx(expected, abs=1e-5)
    answer = index.as_query_engine(llm=MockLLM(), similarity_top_k=1).query("apple pie")
    assert TEXTS[3] in str(answer)


def test_reopening(index, uri, tmp_path):
    reopened = VectorStoreIndex.from_vector_store(PilumVectorStore(uri), Words())
    index.insert(Document(text="fresh news", metadata={"n": 5}))
    assert numbers(retrieve(reopened, "fresh news", 1)) == [5]
    index.storage_context.persist(tmp_path / "saved")
    context = StorageContext.from_defaults(
        vector_store=PilumVectorStore.from_dict(index.vector_store.to_dict()),
        persist_dir=tmp_path / "saved",
    )
    assert len(retrieve(load_index_from_storage(context, embed_model=Words()), "a", 10)) == 6


def test_before_the_first_node(store, uri):
    index = VectorStoreIndex.from_vector_store(store, Words())
    for mode in ("default", "hybrid", "text_search", "sparse", "mmr"):
        assert retrieve(index, "wings", mode=mode) == []
    store.delete("d0")
    store.delete_nodes(["a"])
    store.clear()
    assert store.add([]) == store.get_nodes() == [] and store.client is None and not uri.exists()


@pytest.mark.parametrize("indexed", [False, True])
def test_modes(index, store, indexed):
    if indexed:
        store.create_indexes()
        columns = {one["column"] for one in store.dataset.list_indices()}
        assert columns == {"id", "ref_doc_id", "text", "vector"}
    bm25 = store.dataset.search(text="wing", text_column="text")["_score"].to_pylist()
    for mode in ("text_search", "sparse"):
        assert [node.score for node in retrieve(index, "wing", mode=mode)] == bm25
    assert len(bm25) == 3 and len(retrieve(index, "wing", mode="sparse", sparse_top_k=2)) == 2

    assert numbers(retrieve(index, "XK42", 1)) != [4]
    assert numbers(retrieve(index, "XK42", 1, "hybrid")) == [4]
    assert len(retrieve(index, "XK42", 4, "hybrid", hybrid_top_k=2, sparse_top_k=3)) == 2
    assert numbers(retrieve(index, "XK42", mode="hybrid", alpha=0)) == [4]
    assert retrieve(index, "XK42", mode="hybrid", alpha=1) == retrieve(index, "XK42")
    leaning = (retrieve(index, "XK42", 5, "hybrid", alpha=alpha) for alpha in (0.001, 0.999))
    assert [numbers(found)[0] for found in leaning] == [4, numbers(retrieve(index, "XK42"))[0]]

    def mmr(**options):
        return set(numbers(retrieve(index, "heated wings", 2, "mmr", vector_store_kwargs=options)))

    assert mmr(mmr_threshold=1) == mmr(mmr_prefetch_k=2) == {0, 1} != mmr()


@pytest.mark.parametrize("mode", ["default", "hybrid", "text_search", "mmr"])
def test_restrictions_apply_before_the_top_k(index, store, mode):
    (cold,) = store.get_nodes(filters=where("n", "==", 2))

    def found(**options):
        retriever = VectorIndexRetriever(index, 1, mode, **options)
        return numbers(retriever.retrieve("heated wings"))

    assert found(filters=where("n", ">", 1)) == found(doc_ids=["d2"]) == [2]
    assert found(node_ids=[cold.node_id]) == found(filters=where("ref_doc_id", "==", "d2")) == [2]
    assert found(doc_ids=[]) == found(node_ids=[cold.node_id], doc_ids=["d0"]) == []


def test_deletes_and_updates(index, store):
    index.delete_ref_doc("d0")
    index.update_ref_doc(Document(text="warm wings", id_="d1", metadata={"n": 11}))
    assert numbers(store.get_nodes()) == [2, 3, 4, 11]
    two, three, four, _ = (node.node_id for node in store.get_nodes())
    assert numbers(store.get_nodes([four, "unknown", two])) == [4, 2]
    assert store.get_nodes([]) == []
    store.delete_nodes([])
    index.delete_nodes([two])
    store.delete_nodes([three, four], where("n", ">", 3))
    store.delete_nodes(filters=where("n", ">", 10))
    assert numbers(retrieve(index, "wings")) == [3]
    store.clear()
    assert retrieve(index, "wings") == []


async def test_coroutines(index, store):
    await index.ainsert_nodes([TextNode(id_="new", text="fresh", metadata={"n": 5})])
    retriever = index.as_retriever(vector_store_query_mode="hybrid", similarity_top_k=1)
    assert numbers(await retriever.aretrieve("fresh")) == [5]
    await index.adelete_ref_doc("d0")
    await index.adelete_nodes(["new"])
    assert numbers(await store.aget_nodes()) == [1, 2, 3, 4]
    await store.aclear()
    assert await store.aget_nodes() == []


@pytest.mark.parametrize("key", ["doc_id", "document_id"])
def test_other_keys_for_the_document_of_a_node(index, store, key):
    index.insert_nodes(
        [TextNode(metadata={key: "d1", "n": 5}), TextNode(metadata={key: 7, "n": 6})]
    )
    for filters, expected in [
        (where(key, "==", "d1"), [1, 5]),
        (where(key, "in", ["d0", "d2"]), [0, 2]),
        (where(key, "!=", "d1"), [0, 2, 3, 4, 6]),
        (where(key, "==", 7), [6]),
    ]:
        assert sorted(numbers(store.get_nodes(filters=filters))) == expected


def test_a_document_that_is_its_own_node(store):
    store.add([Document(text="a", id_="a", embedding=[1.0]), TextNode(id_="b", embedding=[1.0])])
    with pytest.raises(InvalidInput, match="unknown option 'filters'"):
        store.delete("a", filters=where("tenant", "==", "other"))
    store.delete("a")
    assert [node.node_id for node in store.get_nodes()] == ["b"]


def test_nodes_come_back_as_they_were(store):
    source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="d", metadata={"a": 1})}
    metadata = {"doc_id": "own", "_node_content": 1, "extra_info": [1.0, None, {"a": 2**70}]}
    shared = {"metadata": metadata, "embedding": [0.5, 1.0], "relationships": source}
    nodes = [
        TextNode(text=" a\n", start_char_idx=3, excluded_llm_metadata_keys=["doc_id"], **shared),
        IndexNode(text="b", index_id="other", **shared),
        ImageNode(text="c", image="aGk=", **shared),
        Node(text_resource=MediaResource(text="d"), **shared),
        Document(text="e", **shared),
    ]
    store.add(nodes)
    assert store.get_nodes() == nodes
    assert store.dataset.to_table()["text"].to_pylist() == [" a\n", *"bcde"]
    nodes[0] = TextNode(id_=nodes[0].node_id, text="new", embedding=[1.0, 0.0])
    store.add(nodes[:1])
    store.delete("d")
    assert store.get_nodes() == nodes[:1]


MIXED = {
    "missing": {},
    "null": {"a": None},
    "one": {"a": 1},
    "half": {"a": 2.5},
    "digit": {"a": "1"},
    "word": {"a": "Wing tip"},
    "blank": {"a": ""},
    "none": {"a": []},
    "list": {"a": ["tip", "root"]},
}
CASES = {
    "==": (1, "one"),
    "!=": (1, "missing null half digit word blank none list"),
    ">": (1, "half"),
    ">=": (1, "one half"),
    "<": (2.5, "one"),
    "<=": ("1", "digit blank"),
    "in": (["1", "tip"], "digit"),
    "nin": ([1.0, 2.5], "missing null digit word blank none list"),
    "any": (["tip", "x"], "list"),
    "all": (["tip", "root"], "list"),
    "contains": ("tip", "word list"),
    "text_match": ("Wing", "word"),
    "text_match_insensitive": ("wING", "word"),
    "is_empty": (None, "missing null blank none"),
}


@pytest.mark.parametrize("operator", FilterOperator)
def test_every_operator_on_missing_keys_and_mixed_types(store, operator):
    add(store, MIXED)
    value, expected = CASES[operator.value]
    filters = where("a", operator, value)
    assert matching(store, filters) == set(expected.split())
    assert matching(store, group("not", filters)) == MIXED.keys() - expected.split()


def test_nested_conditions(store):
    add(store, MIXED)
    small, tip = where("a", "<", 2), where("a", "contains", "tip")
    either = group("or", small, group("and", tip, where("a", "any", ["root"])), group("and"))
    assert matching(store, either) == {"one", "list"}
    assert matching(store, group("not", either, where("a", "is_empty"))) == {
        "half",
        "digit",
        "word",
    }
    assert matching(store, group("or")) == MIXED.keys()


def test_keys_and_values_never_become_sql(store):
    texts = [*AWKWARD, "$and"]
    add(store, {text: {text: text} for text in texts})
    for text in texts:
        for operator in ("==", "text_match", "text_match_insensitive", "in"):
            assert matching(store, where(text, operator, text)) == {text}
        store.delete(text)
    assert len(store.dataset) == len(texts)


@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.add([TextNode(text="no embedding")]),
        lambda store: store.add([TextNode(embedding=[1.0])]),
        lambda store: store.add([TextNode(embedding=embed("a"), metadata={"a": datetime.time()})]),
        lambda store: store.add(["a"]),
        lambda store: store.delete(None),
        lambda store: store.delete_nodes(),
        lambda store: store.delete_nodes(filters=group("or", group("not"))),
        lambda store: store.delete_nodes(filters={"n": 1}),
        lambda store: store.query(VectorStoreQuery(query_str="a")),
        lambda store: store.query(VectorStoreQuery(embed("a"), mode="hybrid")),
        lambda store: store.query(VectorStoreQuery(embed("a"), mode="svm")),
        lambda store: PilumVectorStore(store.uri, metrik="l2"),
    ],
)
def test_bad_calls_change_nothing(index, store, call):
    with pytest.raises(InvalidInput):
        call(store)
    assert store.dataset.version == 1


def test_on_s3_keys_are_neither_shown_nor_saved(minio):
    options = minio.storage_options()
    store = PilumVectorStore(minio.new_uri(), storage_options=options)
    add(store, {"a": {}})
    pickled = pickle.dumps(store)
    (secret,) = (value for name, value in options.items() if "secret" in name)
    assert secret not in repr(store) + store.to_json() and secret.encode() not in pickled
    assert matching(pickle.loads(pickled), None) == {"a"}
