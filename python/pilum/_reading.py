"""The half of Dataset that reads rows and searches."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import pyarrow as pa

from pilum import _core
from pilum._checks import integer_from, public, wrong_value
from pilum._core import Searcher, Stream
from pilum._types import Columns, Filter, Fragment, Params
from pilum.errors import InvalidInput


class DatasetReader:
    """A filter is SQL text, with `params` for its placeholders, or a pyarrow expression."""

    _core: _core.Dataset
    _chosen_version: int | None = None  # if the caller asked for one by its number

    def _scan(self, **options: Any) -> Stream:
        return self._core.scan(chosen_version=self._chosen_version, **options)

    @property
    def schema(self) -> pa.Schema:
        return self._core.schema()

    @public
    def count_rows(self, filter: Filter | None = None, params: Params | None = None) -> int:
        return self._core.count_rows(filter=filter, params=params)

    @public
    def get_fragments(self) -> list[Fragment]:
        return self._core.fragments()

    @public
    def take_rows(
        self, row_ids: Any, columns: Columns | None = None, *, with_row_id: bool = False
    ) -> pa.Table:
        """One row for each id, in the order given. An id of -1 gives a row of nulls."""
        return self._core.take_rows(row_ids=row_ids, columns=columns, with_row_id=with_row_id)

    @public
    def to_batches(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        *,
        with_row_id: bool = False,
        params: Params | None = None,
        batch_size: int | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Streams rows in the order of their ids, at most `batch_size` at a time."""
        stream = self._scan(
            columns=columns,
            filter=filter,
            params=params,
            limit=limit,
            offset=offset,
            with_row_id=with_row_id,
        )
        # A generator refuses a second thread, which the stream itself would not survive.
        if batch_size is None:
            return (batch for batch in stream)
        size = integer_from(1, "batch_size", batch_size)
        return (batch.slice(i, size) for batch in stream for i in range(0, len(batch), size))

    @public
    def to_table(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        with_row_id: bool = False,
        prefilter: bool = True,
        nearest: Mapping[str, Any] | None = None,
        *,
        params: Params | None = None,
    ) -> pa.Table:
        """Reads rows in the order of their ids, or with `nearest` the result of a search.

        `nearest` holds `q` and any options of `search`. The filter always applies before the top
        k, whatever `prefilter` says. The pages that `limit` and `offset` cut from one search
        share no row.
        """
        if prefilter not in (True, False, None):
            raise wrong_value("prefilter", "True or False", prefilter)
        shared = dict(columns=columns, filter=filter, params=params, with_row_id=with_row_id)
        if nearest is None:
            stream = self._scan(limit=limit, offset=offset, **shared)
            return pa.Table.from_batches(list(stream), stream.schema)
        offset = 0 if offset is None else integer_from(0, "offset", offset)
        limit = None if limit is None else integer_from(0, "limit", limit)
        options = _search_options(nearest, shared)
        k = options.get("k", None if limit else 10)
        is_whole = not offset and (not limit or (isinstance(k, Integral) and k <= limit))
        if limit and k is None:
            k = min(offset + limit, _core.EVERY_ROW)
        options["k"] = _rows_wanted(k, options)
        table = self._core.search(not is_whole, **options)
        return table.slice(offset, limit) if offset or limit is not None else table

    @public
    def search(
        self,
        q: Any,
        k: int | None = 10,
        column: str | None = None,
        columns: Columns | None = None,
        filter: Filter | None = None,
        params: Params | None = None,
        with_row_id: bool = False,
        **options: Any,
    ) -> pa.Table:
        """The `k` rows nearest to `q` among those that match `filter`, with their `_distance`.

        For a batch of queries the result starts with a `query_index` column. The `options` are
        recall, adapt, nprobes, minimum_nprobes, maximum_nprobes, refine_factor, ef, metric,
        distance_range, use_index, fast_search and num_threads. With a `distance_range`, `k=None`
        asks for every row in it.
        """
        return self._core.search(
            False,
            q=q,
            k=_rows_wanted(k, options),
            column=column,
            columns=columns,
            filter=filter,
            params=params,
            with_row_id=with_row_id,
            **options,
        )

    @public
    def searcher(
        self,
        column: str | None = None,
        k: int = 10,
        filter: Filter | None = None,
        params: Params | None = None,
        **options: Any,
    ) -> Searcher:
        """Plans a search and evaluates its filter once, for many queries on this version."""
        if k is None and options.get("distance_range") is not None:
            raise InvalidInput(
                "a searcher's arrays have k columns, so it needs a k; "
                "for every row in a distance_range, use search(q, k=None)"
            )
        return self._core.searcher(column=column, k=k, filter=filter, params=params, **options)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Every row, as a new stream at each call. The consumer casts, if it has to."""
        return self._scan().export()


def _rows_wanted(k: int | None, options: Mapping[str, Any]) -> int | None:
    return _core.EVERY_ROW if k is None and options.get("distance_range") is not None else k


def _search_options(nearest: Any, shared: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(nearest, Mapping) or not all(isinstance(key, str) for key in nearest):
        raise wrong_value("nearest", "a dict of search options", nearest)
    if "q" not in nearest:
        raise InvalidInput("nearest needs a query under the key 'q'")
    if misplaced := nearest.keys() & shared.keys():
        raise InvalidInput(f"{min(misplaced)} is an argument of to_table, not a key of nearest")
    return {**nearest, **shared}
