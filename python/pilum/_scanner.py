"""A read that is set up once and can be run many times, and the options that reads share."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from pilum import _core
from pilum._checks import integer_from, public, unknown_option, wrong_value
from pilum._types import ColumnOrdering
from pilum.errors import InvalidInput

# Lance's options that Pilum lacks. These only tune how it reads, and are ignored.
_TUNING = (
    "batch_readahead",
    "batch_size_bytes",
    "fragment_readahead",
    "ignored_scalar_indices",
    "io_buffer_size",
    "io_parallelism",
    "late_materialization",
    "scan_in_order",
    "use_scalar_index",
    "use_stats",
)
# These would change the outcome, and are refused unless they are off.
_UNSUPPORTED = (
    "blob_handling",
    "disable_scoring_autoprojection",
    "fragments",
    "include_deleted_rows",
    "index_segments",
    "row_addr_allowlist",
    "row_addr_blocklist",
    "scan_stats_callback",
    "with_row_address",
)


def check_lance_options(options: Mapping[str, Any], method: Callable[..., Any]) -> None:
    """`options` are those that `method` was given beyond its own."""
    for name, value in options.items():
        if name in _UNSUPPORTED:
            if value is not None and value is not False:
                raise InvalidInput(f"Lance's option {name} is not supported")
        elif name not in _TUNING:
            own = inspect.signature(method).parameters.values()
            raise unknown_option(name, [p.name for p in own if p.kind is not p.VAR_KEYWORD])


def as_orderings(order_by: Any) -> list[ColumnOrdering]:
    if order_by is None:
        return []
    is_one = isinstance(order_by, str) or hasattr(order_by, "column_name")
    is_list = isinstance(order_by, list | tuple) and not is_one
    return [_ordering(key) for key in (order_by if is_list else [order_by])]


def _ordering(key: Any) -> ColumnOrdering:
    if isinstance(key, str):
        return ColumnOrdering(key)
    if all(hasattr(key, name) for name in ColumnOrdering._fields):  # as Lance's has
        return ColumnOrdering(key.column_name, key.ascending, key.nulls_first)
    if isinstance(key, tuple) and 1 <= len(key) <= len(ColumnOrdering._fields):
        return ColumnOrdering(*key)
    raise wrong_value("order_by", "a list of column names or ColumnOrdering", key)


def read_all(stream: _core.Stream) -> pa.Table:
    return pa.Table.from_batches(list(stream), stream.schema)


def read_batches(stream: _core.Stream) -> Iterator[pa.RecordBatch]:
    # A generator refuses a second thread, which the stream itself would not survive.
    return (batch for batch in stream)


class Scanner(ABC):
    """A read of one version, from `Dataset.scanner`. Each use starts again at the first row.

    Many threads may use it at once. It is data for `write_dataset`, pyarrow, Polars and DuckDB.
    """

    _dataset_schema: pa.Schema
    _projected_schema: pa.Schema

    @abstractmethod
    def _stream(self, most: int | None = None) -> _core.Stream:
        """A new stream of the first `most` rows, or of all."""

    @abstractmethod
    def count_rows(self) -> int:
        """How many rows `to_table` returns."""

    @property
    def dataset_schema(self) -> pa.Schema:
        return self._dataset_schema

    @property
    def projected_schema(self) -> pa.Schema:
        return self._projected_schema

    @public
    def to_table(self) -> pa.Table:
        return read_all(self._stream())

    @public
    def to_batches(self) -> Iterator[pa.RecordBatch]:
        return read_batches(self._stream())

    @public
    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._projected_schema, self.to_batches())

    @public
    def head(self, num_rows: int) -> pa.Table:
        return read_all(self._stream(integer_from(0, "num_rows", num_rows)))

    def __arrow_c_schema__(self) -> object:
        return self._projected_schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream().export()


class RowScanner(Scanner):
    """Scans a handle that nothing moves, under the arguments of its `scan`."""

    def __init__(self, core: _core.Dataset, options: dict[str, Any]) -> None:
        self._core = core
        self._options = options | {name: _own_copy(options[name]) for name in ("columns", "params")}
        for name in ("limit", "offset"):
            if options[name] is not None:
                self._options[name] = integer_from(0, name, options[name])
        self._dataset_schema = core.schema()
        no_rows = {"filter": None, "params": None, "limit": 0}
        self._projected_schema = core.scan(**self._options | no_rows).schema

    def _stream(self, most: int | None = None) -> _core.Stream:
        return self._core.scan(**self._options | {"limit": _least(self._options["limit"], most)})

    @public
    def count_rows(self) -> int:
        options = self._options
        matches = self._core.count_rows(filter=options["filter"], params=options["params"])
        return _least(max(matches - (options["offset"] or 0), 0), options["limit"]) or 0


class SearchScanner(Scanner):
    """Streams what a search has found, under the arguments of `stream_table`."""

    def __init__(self, core: _core.Dataset, found: pa.Table, options: dict[str, Any]) -> None:
        self._core, self._found, self._options = core, found, options
        self._dataset_schema = core.schema()
        self._projected_schema = self._stream(0).schema

    def _stream(self, most: int | None = None) -> _core.Stream:
        rows = self._found.slice(0, _least(len(self._found), most))
        return self._core.stream_table(table=rows, **self._options)

    @public
    def count_rows(self) -> int:
        return len(self._found)


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _own_copy(value: Any) -> Any:
    """The caller may change a list or dict later, and an iterator can be read only once."""
    if isinstance(value, Mapping):
        return {key: _own_copy(item) for key, item in value.items()}
    if isinstance(value, list | Iterator):
        return [_own_copy(item) for item in value]
    return value
