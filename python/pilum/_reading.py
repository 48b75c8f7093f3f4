"""The half of Dataset that reads rows and searches."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pilum import _core
from pilum._checks import integer_from, public, wrong_value
from pilum._core import Searcher, Stream
from pilum._explanation import Explanation
from pilum._scanner import (
    RowScanner,
    Scanner,
    SearchScanner,
    as_orderings,
    check_lance_options,
    read_all,
    read_batches,
)
from pilum._searching import search_arguments, search_page
from pilum._types import Columns, Filter, Fragment, OrderBy, Params, TextQuery
from pilum._values import as_row_ids
from pilum.errors import InvalidInput

_FLAG_TYPES = (int, np.bool_, np.integer)


class DatasetReader:
    """A filter is SQL text, with `params` for its placeholders, or a pyarrow expression."""

    _core: _core.Dataset
    _chosen_version: int | None = None  # if the caller asked for one by its number

    def _stream_options(
        self, batch_size: int | None = None, strict_batch_size: bool = False
    ) -> dict[str, Any]:
        return {
            "chosen_version": self._chosen_version,
            "batch_size": batch_size,
            "strict_batch_size": strict_batch_size,
        }

    def _scan(self) -> Stream:
        return self._core.scan(**self._stream_options())

    def __len__(self) -> int:
        return self._core.count_rows()

    def __bool__(self) -> bool:
        """A handle is true, also if it has no rows."""
        return True

    @property
    def has_index(self) -> bool:
        """Whether there is an index of any kind."""
        return bool(self._core.list_indices())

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
    def take(
        self,
        indices: Any,
        columns: Columns | None = None,
        *,
        with_row_id: bool = False,
        **lance_options: Any,
    ) -> pa.Table:
        """The rows at these positions among the live rows, in the order given."""
        check_lance_options(lance_options, self.take)
        try:
            positions = as_row_ids(indices)
        except InvalidInput:
            raise wrong_value("indices", "a list of 64-bit integers", indices) from None
        return self._core.take(positions=positions, columns=columns, with_row_id=with_row_id)

    @public
    def head(self, num_rows: int, **options: Any) -> pa.Table:
        """The first rows of `to_table(**options)`."""
        options["limit"] = integer_from(0, "num_rows", num_rows)
        return self.to_table(**options)

    @public
    def sample(
        self,
        num_rows: int,
        columns: Columns | None = None,
        randomize_order: bool = True,
        *,
        seed: int | None = None,
        filter: Filter | None = None,
        params: Params | None = None,
        with_row_id: bool = False,
        **lance_options: Any,
    ) -> pa.Table:
        """Distinct rows, each of those that match `filter` being as likely as any other.

        Without a `seed` it draws from the `random` module. Without `randomize_order` the rows come
        in the order of their ids.
        """
        check_lance_options(lance_options, self.sample)
        _check_flag("randomize_order", randomize_order)
        count = integer_from(0, "num_rows", num_rows)
        source = random if seed is None else random.Random(integer_from(0, "seed", seed))
        core = self._core.fixed()

        def draw(total: int) -> list[int]:
            if count > total:
                raise InvalidInput(f"cannot sample {count} rows out of {total}")
            positions: list[int] = source.sample(range(total), count)
            return positions if randomize_order else sorted(positions)

        shared = dict(columns=columns, with_row_id=with_row_id)
        if filter is None and not params:
            return core.take(positions=draw(core.count_rows()), **shared)
        ids = read_all(core.scan(columns=["_rowid"], filter=filter, params=params))["_rowid"]
        return core.take_rows(row_ids=ids.to_numpy()[draw(len(ids))], **shared)

    @public
    def scanner(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        nearest: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        *,
        prefilter: bool = True,
        with_row_id: bool = False,
        fast_search: bool | None = None,
        strict_batch_size: bool = False,
        order_by: OrderBy | None = None,
        params: Params | None = None,
        full_text_query: TextQuery | None = None,
        **lance_options: Any,
    ) -> Scanner:
        """What `to_table` would read now, as an object that keeps this version.

        A search is run at once; other rows are read at each use.
        """
        check_lance_options(lance_options, self.scanner)
        read = _read_options(columns, filter, params, with_row_id, order_by, prefilter, fast_search)
        stream = self._stream_options(batch_size, strict_batch_size)
        if nearest is None and full_text_query is None:
            return RowScanner(
                self._core.fixed(), dict(limit=limit, offset=offset, **read, **stream)
            )
        stream["version"] = self._core.version()
        found = search_page(self._core, nearest, full_text_query, fast_search, read, limit, offset)
        return SearchScanner(self._core, found, stream)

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
        nearest: Mapping[str, Any] | None = None,
        prefilter: bool = True,
        fast_search: bool | None = None,
        strict_batch_size: bool = False,
        order_by: OrderBy | None = None,
        full_text_query: TextQuery | None = None,
        **lance_options: Any,
    ) -> Iterator[pa.RecordBatch]:
        """Streams the rows of `to_table`, at most `batch_size` at a time.

        With `strict_batch_size`, only the last batch has fewer.
        """
        check_lance_options(lance_options, self.to_batches)
        read = _read_options(columns, filter, params, with_row_id, order_by, prefilter, fast_search)
        stream = self._stream_options(batch_size, strict_batch_size)
        if nearest is None and full_text_query is None:
            return read_batches(self._core.scan(limit=limit, offset=offset, **read, **stream))
        stream["version"] = self._core.version()
        found = search_page(self._core, nearest, full_text_query, fast_search, read, limit, offset)
        return read_batches(self._core.stream_table(table=found, **stream))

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
        batch_size: int | None = None,
        fast_search: bool | None = None,
        order_by: OrderBy | None = None,
        full_text_query: TextQuery | None = None,
        **lance_options: Any,
    ) -> pa.Table:
        """Reads rows in the order of their ids, or the result of a search.

        `nearest` holds `q` and any options of `search`, and `full_text_query` is its `text`. The
        filter always applies before the top k, whatever `prefilter` says. `order_by` sorts the rows
        before `limit` and `offset` cut them. The pages that those cut from one search share no row.
        """
        check_lance_options(lance_options, self.to_table)
        read = _read_options(columns, filter, params, with_row_id, order_by, prefilter, fast_search)
        if nearest is None and full_text_query is None:
            stream = self._stream_options(batch_size)
            return read_all(self._core.scan(limit=limit, offset=offset, **read, **stream))
        found = search_page(self._core, nearest, full_text_query, fast_search, read, limit, offset)
        if batch_size is None:
            return found
        stream = self._stream_options(batch_size)
        return read_all(
            self._core.stream_table(table=found, version=self._core.version(), **stream)
        )

    @public
    def search(
        self,
        q: Any = None,
        k: int | None = 10,
        column: str | None = None,
        columns: Columns | None = None,
        filter: Filter | None = None,
        params: Params | None = None,
        with_row_id: bool = False,
        *,
        text: str | Sequence[str] | None = None,
        **options: Any,
    ) -> pa.Table:
        """The `k` best rows among those that match `filter`: for the vector `q`, a `text`, or both.

        A vector gives each row a `_distance`, and a text a `_score`: BM25, or with both their ranks
        fused. For a batch of queries the result starts with a `query_index` column. `k=None` asks
        for every row that has a word of the text, or that is in a `distance_range`.

        The `options` are text_column, text_weight, group_by, group_size, diversity, candidates,
        order_by, fast_search and num_threads, and for vectors recall, adapt, nprobes,
        minimum_nprobes, maximum_nprobes, refine_factor, ef, metric, distance_range and use_index.
        """
        options.update(
            q=q,
            text=text,
            column=column,
            columns=columns,
            filter=filter,
            params=params,
            with_row_id=with_row_id,
        )
        return self._core.search(False, **search_arguments(k, options))

    @public
    def explain(
        self,
        q: Any = None,
        k: int | None = 10,
        column: str | None = None,
        columns: Columns | None = None,
        filter: Filter | None = None,
        params: Params | None = None,
        with_row_id: bool = False,
        **options: Any,
    ) -> Explanation:
        """Runs `search` with these arguments, and says how it went. Print the result to see it."""
        options.update(
            q=q,
            column=column,
            columns=columns,
            filter=filter,
            params=params,
            with_row_id=with_row_id,
        )
        return Explanation(self._core.explain(**search_arguments(k, options)))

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


def _check_flag(name: str, value: object) -> None:
    if value is not None and (not isinstance(value, _FLAG_TYPES) or value not in (True, False)):
        raise wrong_value(name, "True or False", value)


def _read_options(
    columns: Columns | None,
    filter: Filter | None,
    params: Params | None,
    with_row_id: bool,
    order_by: OrderBy | None,
    prefilter: bool,
    fast_search: bool | None,
) -> dict[str, Any]:
    """The arguments that a scan and a search have in common. The last two are only checked."""
    _check_flag("prefilter", prefilter)
    _check_flag("fast_search", fast_search)
    return {
        "columns": columns,
        "filter": filter,
        "params": params,
        "with_row_id": with_row_id,
        "order_by": as_orderings(order_by),
    }
