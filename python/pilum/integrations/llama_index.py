"""A LlamaIndex vector store."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

try:
    from llama_index.core.bridge.pydantic import BaseModel, PrivateAttr
    from llama_index.core.schema import BaseNode, Document, MetadataMode, TextNode
    from llama_index.core.storage.docstore.utils import doc_to_json, json_to_doc
    from llama_index.core.vector_stores.types import (
        BasePydanticVectorStore,
        FilterCondition,
        FilterOperator,
        MetadataFilter,
        MetadataFilters,
        VectorStoreQuery,
        VectorStoreQueryMode,
        VectorStoreQueryResult,
    )
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "this vector store needs LlamaIndex: pip install 'pilum[llama-index]'", name=error.name
    ) from error

from pilum._checks import public, wrong_value
from pilum._dataset import Dataset
from pilum._types import StorageOptions, Uri
from pilum.errors import InvalidInput
from pilum.integrations import _conditions
from pilum.integrations._collection import (
    Collection,
    Row,
    as_id,
    as_ids,
    as_json,
    as_list,
    diversity_options,
    has_id,
    in_order,
    refuse_others,
)
from pilum.integrations._conditions import EVERYTHING, Sql, all_of, any_of, negation

__all__ = ["PilumVectorStore"]

# `node` has the rest of a node, such as its class, templates and relationships.
_EXTRA_COLUMNS = {"ref_doc_id": pa.string(), "node": pa.json_()}

# By the names of FilterOperator. The others have the same name in lower case.
_OPERATORS = {"TEXT_MATCH": "text", "TEXT_MATCH_INSENSITIVE": "itext"}

# Other stores copy a node's `ref_doc_id` into its metadata, also under these keys.
_DOCUMENT_KEYS = ("doc_id", "document_id")


class PilumVectorStore(BasePydanticVectorStore):
    """Nodes in the dataset at `uri`, which the first write creates.

    The `metric` is cosine, l2 or dot; by default the one that the store was created with, or
    cosine. A retriever's `vector_store_kwargs` may have `mmr_threshold`, `mmr_prefetch_k` and the
    options of `Dataset.search`, such as `recall` and `group_by`.
    """

    stores_text: bool = True
    uri: str
    metric: str | None = None

    # Storage options may hold keys, so they stay out of the fields, which are printed and saved.
    _collection: Collection = PrivateAttr()

    @public
    def __init__(
        self,
        uri: Uri,
        *,
        metric: str | None = None,
        storage_options: StorageOptions | None = None,
        stores_text: bool = True,
        is_embedding_query: bool = True,
    ) -> None:
        collection = Collection(uri, metric, storage_options, _EXTRA_COLUMNS)
        own: Row = {"uri": collection.uri, "metric": metric}
        super().__init__(stores_text=stores_text, is_embedding_query=is_embedding_query, **own)
        self._collection = collection

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The base class would construct it from the fields alone, without the storage options.
        BaseModel.__setstate__(self, state)

    @classmethod
    def class_name(cls) -> str:
        return "PilumVectorStore"

    @property
    def client(self) -> Dataset | None:
        """As `dataset`, but None before the first write."""
        return self._collection.latest()

    @property
    def dataset(self) -> Dataset:
        """The latest version, for indexes and maintenance. NotFound before the first write."""
        return self._collection.existing()

    def create_indexes(self, **options: Any) -> None:
        """Indexes the vectors, texts and both kinds of id, or brings those indexes up to date.

        The `options` are those of `Dataset.create_index`, for a vector index that it builds.
        """
        self._collection.create_indexes(["id", "ref_doc_id"], options)

    def add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        """Adds the nodes in one commit, replacing those that have their ids."""
        nodes = as_list("nodes", nodes)
        for node in nodes:
            if not isinstance(node, BaseNode):
                raise wrong_value("a node", "a BaseNode", node)
            if node.embedding is None:
                raise InvalidInput(f"node {node.node_id!r} has no embedding")
        ids = [node.node_id for node in nodes]
        if nodes:
            columns: Row = {
                "id": ids,
                "text": [node.get_content(MetadataMode.NONE) for node in nodes],
                "metadata": [node.metadata for node in nodes],
                "ref_doc_id": list(map(_document_id, nodes)),
                "node": list(map(_rest_as_json, nodes)),
            }
            vectors = [node.embedding for node in nodes]
            self._collection.add(self._collection.table(columns), vectors)
        return ids

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        """The nodes that have these ids and match the filters, with their embeddings."""
        ids = None if node_ids is None else as_ids(node_ids)
        rows = self._collection.read(all_of([has_id("id", ids), _condition(filters)]), "vector")
        return list(map(_node, rows if ids is None else in_order(rows, ids)))

    def delete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        """Deletes the nodes of a document."""
        refuse_others(delete_kwargs, "ref_doc_id")
        self._collection.delete_chosen(has_id("ref_doc_id", [as_id(ref_doc_id)]))

    def delete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        """Deletes the nodes that have these ids and match the filters. One must be given."""
        refuse_others(delete_kwargs, "node_ids", "filters")
        self._collection.delete_chosen(all_of([has_id("id", node_ids), _condition(filters)]))

    def clear(self) -> None:
        """Deletes every node. The columns and indexes stay."""
        self._collection.delete(*EVERYTHING)

    def query(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        # An index that leaves its nodes to the store passes no node ids, and means all of them.
        node_ids = has_id("id", query.node_ids or None)
        where = all_of([node_ids, has_id("ref_doc_id", query.doc_ids), _condition(query.filters)])
        filter, params = (None, None) if where is EVERYTHING else where
        vector, text, k, options = _search_for(query, kwargs)
        rows = self._collection.search(vector, text, k, filter, params, options)
        similarity = self._collection.similarity
        return VectorStoreQueryResult(
            nodes=list(map(_node, rows)),
            similarities=[
                similarity(row["_distance"]) if text is None else row["_score"] for row in rows
            ],
            ids=[row["id"] for row in rows],
        )

    # The base class would run these on the event loop, and block it.

    async def async_add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return await asyncio.to_thread(self.add, nodes, **kwargs)

    async def aget_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        return await asyncio.to_thread(self.get_nodes, node_ids, filters)

    async def adelete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        await asyncio.to_thread(self.delete, ref_doc_id, **delete_kwargs)

    async def adelete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        await asyncio.to_thread(self.delete_nodes, node_ids, filters, **delete_kwargs)

    async def aclear(self) -> None:
        await asyncio.to_thread(self.clear)

    async def aquery(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        return await asyncio.to_thread(self.query, query, **kwargs)


def _search_for(query: VectorStoreQuery, options: Row) -> tuple[Any, str | None, int, Row]:
    """The vector, the text, k and the other options of `Dataset.search`."""
    modes, k = VectorStoreQueryMode, query.similarity_top_k
    threshold = options.pop("mmr_threshold", query.mmr_threshold)
    prefetch = options.pop("mmr_prefetch_k", None)
    if isinstance(factor := options.pop("mmr_prefetch_factor", None), int | float):
        prefetch = prefetch or round(factor * k)
    if query.mode == modes.DEFAULT:
        by_vector, by_text = True, False
    elif query.mode == modes.MMR:
        by_vector, by_text = True, False
        relevance = 0.5 if threshold is None else threshold
        options = diversity_options("mmr_threshold", relevance, prefetch) | options
    elif query.mode in (modes.TEXT_SEARCH, modes.SPARSE):
        by_vector, by_text = False, True
        k = query.sparse_top_k or k
    elif query.mode == modes.HYBRID:
        by_vector, by_text = query.alpha != 0, query.alpha != 1
        if by_vector and by_text and query.alpha is not None:
            options = {"text_weight": 1 - query.alpha, **options}
        if query.sparse_top_k is not None or query.hybrid_top_k is not None:
            options = {"candidates": max(k, query.sparse_top_k or k), **options}
        k = query.hybrid_top_k or k
    else:
        raise wrong_value("the mode", "default, mmr, hybrid, text_search or sparse", query.mode)
    if by_vector and query.query_embedding is None:
        raise InvalidInput("this query needs a query_embedding")
    if by_text and query.query_str is None:
        raise InvalidInput("this query needs a query_str")
    vector = query.query_embedding if by_vector else None
    return vector, query.query_str if by_text else None, k, options


def _condition(filters: MetadataFilters | MetadataFilter | None) -> Sql:
    if filters is None:
        return EVERYTHING
    if isinstance(filters, MetadataFilter):
        return _single_condition(filters)
    if not isinstance(filters, MetadataFilters):
        raise wrong_value("filters", "MetadataFilters", filters)
    # A group without filters is left out, whatever its condition.
    parts = [part for part in map(_condition, filters.filters) if part is not EVERYTHING]
    if not parts:
        return EVERYTHING
    if filters.condition == FilterCondition.OR:
        return any_of(parts)
    return negation(any_of(parts)) if filters.condition == FilterCondition.NOT else all_of(parts)


def _single_condition(filter: MetadataFilter) -> Sql:
    column, field = Sql("ref_doc_id"), _conditions.metadata_at([filter.key])
    name, value = FilterOperator(filter.operator).name, filter.value
    if name == "IS_EMPTY":
        is_column = filter.key == "ref_doc_id"
        return column.within("{} IS NULL") if is_column else _conditions.is_empty(field)
    test = _conditions.OPERATORS[_OPERATORS.get(name, name.lower())]
    if filter.key == "ref_doc_id":
        return test(column, value)
    values = value if isinstance(value, list) else [value]
    names_ids = name in ("EQ", "NE", "IN", "NIN") and all(isinstance(v, str) for v in values)
    if filter.key not in _DOCUMENT_KEYS or not names_ids:
        return test(field, value)
    own = all_of([field.within("{} IS NOT NULL"), test(field, value)])
    return any_of([own, all_of([field.within("{} IS NULL"), test(column, value)])])


def _document_id(node: BaseNode) -> str | None:
    """A document that no splitter has cut is its own node."""
    return node.ref_doc_id or (node.node_id if isinstance(node, Document) else None)


def _rest_as_json(node: BaseNode) -> str:
    """What the other columns do not hold."""
    blanks: Row = {"embedding": None, "metadata": {}}
    if isinstance(node, TextNode):
        blanks["text"] = ""
    return as_json(doc_to_json(node.model_copy(update=blanks)), f"node {node.node_id!r}")


def _node(row: Row) -> BaseNode:
    node = TextNode() if row["node"] is None else json_to_doc(json.loads(row["node"]))
    values = {"id_": row["id"], "metadata": row["metadata"], "embedding": row.get("vector")}
    if isinstance(node, TextNode):
        values["text"] = row["text"]
    return node.model_copy(update=values)
