"""A LangChain vector store."""

import asyncio
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, cast

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore, VectorStoreRetriever
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "this vector store needs LangChain: pip install 'pilum[langchain]'", name=error.name
    ) from error

from pilum._checks import public, wrong_value
from pilum._dataset import Dataset
from pilum._types import Filter, Params, StorageOptions, Uri
from pilum.errors import InvalidInput
from pilum.integrations._collection import (
    Collection,
    Row,
    as_id,
    as_ids,
    as_list,
    diversity_options,
    has_id,
    in_order,
    refuse_others,
)
from pilum.integrations._conditions import EVERYTHING, all_of, from_dict

__all__ = ["PilumVectorStore"]

Mode = Literal["vector", "text", "hybrid"]
MetadataFilter = Mapping[str, Any] | Filter | None
Scored = list[tuple[Document, float]]

_TEXT_MODES = ("hybrid", "text")  # which also serve as search types


class PilumVectorStore(VectorStore):
    """`PilumVectorStore(uri, embedding)`: documents in a dataset, which the first write creates.

    The `metric` is cosine, l2 or dot; by default the one that the store was created with, or
    cosine. The `mode` says how a query is searched: by its "vector", by the words of its "text", or
    by both, as "hybrid".

    Every search takes a `mode`, a `filter` (a dict, or SQL with `params`) and the options of
    `Dataset.search`, such as `recall` and `group_by`.
    """

    @public
    def __init__(
        self,
        *uri_and_embedding: Uri | Embeddings,
        uri: Uri | None = None,
        embedding: Embeddings | None = None,
        metric: str | None = None,
        mode: Mode = "vector",
        storage_options: StorageOptions | None = None,
    ) -> None:
        for value in uri_and_embedding:  # in either order, since most stores take the model first
            if embedding is None and hasattr(value, "embed_query"):
                embedding = cast(Embeddings, value)
            elif uri is None:
                uri = cast(Uri, value)
            else:
                raise InvalidInput("a store takes one uri and one embedding, an Embeddings object")
        if uri is None:
            raise InvalidInput("a store needs a uri: the folder or s3:// address of its dataset")
        if embedding is None or not hasattr(embedding, "embed_query"):
            raise wrong_value("embedding", "a LangChain Embeddings", embedding)
        self._embedding = embedding
        self._mode = _checked_mode(mode)
        self._collection = Collection(uri, metric, storage_options)

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Adds to the store at `uri=`. It and the other keywords are those of the constructor."""
        store = cls(embedding=embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def dataset(self) -> Dataset:
        """The latest version, for indexes and maintenance. NotFound before the first write."""
        return self._collection.existing()

    def create_indexes(self, **options: Any) -> None:
        """Indexes the vectors, texts and ids, or brings those indexes up to date.

        The `options` are those of `Dataset.create_index`, for a vector index that it builds.
        """
        self._collection.create_indexes(["id"], options)

    # Writing and reading by id

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Adds the texts in one commit, replacing those that have their ids."""
        kwargs.pop("batch_size", None)  # LangChain's `index` passes it
        refuse_others(kwargs, "metadatas", "ids")
        texts = as_list("texts", texts)
        for text in texts:
            if not isinstance(text, str):
                raise wrong_value("a text", "a string", text)
        given = _one_for_each("ids", ids, texts)
        all_ids = [str(uuid.uuid4()) if id_ is None else as_id(id_) for id_ in given]
        dicts = _one_for_each("metadatas", metadatas, texts)
        metadata: list[Any] = [{} if one is None else one for one in dicts]
        if texts:
            table = self._collection.table({"id": all_ids, "text": texts, "metadata": metadata})
            vectors = self._embedding.embed_documents(texts)
            self._collection.add(table, vectors, ids_are_new=all(id_ is None for id_ in given))
        return all_ids

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        wanted = as_ids(ids)
        return list(map(_document, in_order(self._collection.read(has_id("id", wanted)), wanted)))

    def delete(
        self,
        ids: Sequence[str] | None = None,
        *,
        filter: MetadataFilter = None,
        params: Params | None = None,
        **kwargs: Any,
    ) -> bool:
        """Deletes the documents that have these ids and match the filter. One must be given."""
        refuse_others(kwargs, "ids", "filter", "params")
        if filter is None or isinstance(filter, Mapping):
            _refuse_params(params)
            matches = EVERYTHING if filter is None else from_dict(filter)
            self._collection.delete_chosen(all_of([has_id("id", ids), matches]))
        elif ids is None:
            self._collection.delete(filter, params)
        else:
            raise InvalidInput("give ids or SQL, not both; the SQL can say `id IN ?`")
        return True

    def clear(self) -> None:
        """Deletes every document. The columns and indexes stay."""
        self._collection.delete(*EVERYTHING)

    async def aclear(self) -> None:
        await asyncio.to_thread(self.clear)

    # Searching

    def _search(
        self,
        query: str | None,
        vector: Any,
        k: int,
        filter: MetadataFilter,
        params: Params | None = None,
        mode: Mode | None = None,
        **options: Any,
    ) -> list[Row]:
        """Searches by the `query` in the given mode, or else by the `vector`."""
        if isinstance(filter, Mapping):
            _refuse_params(params)
            condition = from_dict(filter)
            filter, params = (None, None) if condition is EVERYTHING else condition
        if vector is not None:
            if mode not in (None, "vector"):
                raise InvalidInput(f"mode {mode!r} needs a query's text, not its vector")
        elif not isinstance(query, str):
            raise wrong_value("a query", "a string", query)
        else:
            mode = self._mode if mode is None else _checked_mode(mode)
            vector = None if mode == "text" else self._embedding.embed_query(query)
            query = None if mode == "vector" else query
        return self._collection.search(vector, query, k, filter, params, options)

    def similarity_search(
        self, query: str, k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> list[Document]:
        return list(map(_document, self._search(query, None, k, filter, **kwargs)))

    def search(self, query: str, search_type: str, **kwargs: Any) -> list[Document]:
        if search_type in _TEXT_MODES:
            search_type, kwargs = "similarity", kwargs | {"mode": search_type}
        return super().search(query, search_type, **kwargs)

    async def asearch(self, query: str, search_type: str, **kwargs: Any) -> list[Document]:
        return await asyncio.to_thread(self.search, query, search_type, **kwargs)

    def hybrid_search(
        self, query: str, k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> list[Document]:
        """`similarity_search` with `mode="hybrid"`."""
        return self.similarity_search(query, k, filter, **{**kwargs, "mode": "hybrid"})

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> Scored:
        """With distances, lowest first. In the modes text and hybrid, scores, highest first."""
        return list(map(_scored, self._search(query, None, k, filter, **kwargs)))

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> list[Document]:
        return list(map(_document, self._search(None, embedding, k, filter, **kwargs)))

    def similarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> Scored:
        return list(map(_scored, self._search(None, embedding, k, filter, **kwargs)))

    def max_marginal_relevance_search(
        self,
        query: str,
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        filter: MetadataFilter = None,
        **kwargs: Any,
    ) -> list[Document]:
        options = diversity_options("lambda_mult", lambda_mult, fetch_k) | kwargs
        return self.similarity_search(query, k, filter, **options)

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        filter: MetadataFilter = None,
        **kwargs: Any,
    ) -> list[Document]:
        options = diversity_options("lambda_mult", lambda_mult, fetch_k) | kwargs
        return self.similarity_search_by_vector(embedding, k, filter, **options)

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda distance: min(max(self._collection.similarity(distance), 0.0), 1.0)

    def _similarity_search_with_relevance_scores(
        self, query: str, k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> Scored:
        rows = self._search(query, None, k, filter, **kwargs)
        if rows and "_score" in rows[0]:  # such scores have no fixed scale
            best = max(row["_score"] for row in rows)
            return [(_document(row), row["_score"] / best) for row in rows]
        relevance = self._select_relevance_score_fn()
        return [(_document(row), relevance(row["_distance"])) for row in rows]

    async def _asimilarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> Scored:
        search = self._similarity_search_with_relevance_scores
        return await asyncio.to_thread(search, query, k, **kwargs)

    def as_retriever(self, **kwargs: Any) -> VectorStoreRetriever:
        """Takes "hybrid" and "text" as a `search_type`, beside LangChain's own."""
        # The base class would drop such a keyword, and with a `filter` show every tenant's rows.
        if others := kwargs.keys() - VectorStoreRetriever.model_fields.keys():
            raise InvalidInput(
                f"{min(others)} is no argument of as_retriever; put it in search_kwargs"
            )
        if (mode := kwargs.get("search_type")) in _TEXT_MODES:
            options = {**kwargs.get("search_kwargs", {}), "mode": mode}
            kwargs |= {"search_type": "similarity", "search_kwargs": options}
        return super().as_retriever(**kwargs)


def _checked_mode(mode: Mode) -> Mode:
    if mode not in ("vector", "text", "hybrid"):
        raise wrong_value("mode", "'vector', 'text' or 'hybrid'", mode)
    return mode


def _refuse_params(params: Params | None) -> None:
    if params is not None:
        raise InvalidInput("params need a filter in SQL")


def _one_for_each(name: str, values: Any, texts: list[str]) -> list[Any]:
    given = [] if values is None else as_list(name, values)
    if given and len(given) != len(texts):
        raise InvalidInput(f"there are {len(texts)} texts, but {len(given)} {name}")
    return given or [None] * len(texts)


def _document(row: Row) -> Document:
    return Document(id=row["id"], page_content=row["text"], metadata=row["metadata"])


def _scored(row: Row) -> tuple[Document, float]:
    return _document(row), row["_score" if "_score" in row else "_distance"]
