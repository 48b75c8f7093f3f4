"""Turns every kind of `data` into a stream of Arrow batches for the engine."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from pilum import _columns, _core, _files, _shapes
from pilum._checks import unknown_option, wrong_value
from pilum._values import default_vector_name
from pilum.errors import InvalidInput

# A new dataset takes the columns of the schema. A batch may have others: the engine judges each.
Source: TypeAlias = _core.Stream | tuple[pa.Schema, Iterator[pa.RecordBatch]]

_ROWS_PER_BATCH = 8192
_KINDS_OF_DATA = "a table, a stream, a dict of columns, a 2-D array, a list of rows or a path"
_END = object()
# Its stream gives their inner bytes, wraps large values around, or drops the zone.
_CHANGED_BY_DUCKDB = ("BIT", "UHUGEINT", "TIME WITH TIME ZONE")


def open_source(
    data: Any,
    target: pa.Schema | None,
    file_options: Mapping[str, Any],
    others: Iterable[str] = (),
    storage_options: Mapping[str, Any] | None = None,
    on_bad_vectors: str = "error",
    mark_absent: bool = False,
) -> Source:
    """Opens `data` for rows of the schema `target`, if that is known.

    `others` names the caller's own options, which are suggested for a misspelt one. The
    dataset's `storage_options` also reach files on object storage. With `mark_absent`, as for an
    upsert, a value that a row lacks is told apart from a null.
    """
    for name in file_options:
        if name not in _files.OPTIONS:
            raise unknown_option(name, [*_files.OPTIONS, *others])
    if paths := _as_paths(data):
        options = {**file_options, "on_bad_vectors": on_bad_vectors, "mark_absent": mark_absent}
        return _files.open_files(paths, target, options, storage_options)[0]
    for name, value in file_options.items():
        if value is not None:
            raise InvalidInput(f"{name} applies only when data is a path")
    if isinstance(data, _core.Stream):
        return data
    batches = _batches(data, target, mark_absent)
    first = next(batches, None)
    if first is not None:
        return first.schema, _put_back([first], batches)
    if target is None:
        raise InvalidInput("data is empty, so it has no columns; give a schema")
    return target, iter(())


def _put_back(first: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    """Unlike itertools.chain, it lets go of the first item, which may be large."""
    yield first.pop()
    yield from rest


def _as_paths(data: Any) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
        return list(data)
    return []


def _batches(data: Any, target: pa.Schema | None, mark_absent: bool) -> Iterator[pa.RecordBatch]:
    if isinstance(data, pa.RecordBatch):
        return iter([data])
    if _columns.is_pandas(data, "DataFrame"):
        return _columns.column_batches(_columns.frame_columns(data), target)
    if _columns.is_from(data, "polars", "DataFrame") and any(
        map(_columns.holds_polars_objects, data)
    ):
        return _columns.column_batches(data.to_dict(), target)
    if isinstance(data, Mapping):
        return _columns.column_batches(data, target)
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return _columns.column_batches({name: data[name] for name in names}, target)
    if _is_bare_column(data):
        _shapes.refuse_series_as_row(data, target)
        return _columns.column_batches({default_vector_name(target): data}, target)
    if any(hasattr(data, name) for name in ("__arrow_c_stream__", "scanner", "to_reader")):
        return _stream_batches(data)
    if _columns.is_array(data):
        if len(data.shape) == 1 and data.dtype != object:
            raise InvalidInput(f"a bare array must be 2-D, but data has shape {tuple(data.shape)}")
        return _columns.column_batches({default_vector_name(target): data}, target)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return _iterable_batches(data, target, mark_absent)
    raise wrong_value("data", _KINDS_OF_DATA, data)


def _is_bare_column(data: Any) -> bool:
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return not pa.types.is_struct(data.type)
    return _columns.is_pandas(data, "Series")


def _stream_batches(data: Any) -> Iterator[pa.RecordBatch]:
    try:
        if isinstance(data, pa.RecordBatchReader):
            reader = data  # read directly, it keeps the exceptions of a Python generator
        elif hasattr(data, "__arrow_c_stream__"):
            reader = pa.RecordBatchReader.from_stream(data)
        else:
            reader = (data.scanner() if hasattr(data, "scanner") else data).to_reader()
        yield _columns.empty_batch(_declared_schema(data, reader.schema))
        yield from reader
    except pa.ArrowException as error:
        if _columns.is_from(data, "polars", "DataFrame"):
            _columns.refuse_wide_integers(data.schema)
        raise InvalidInput(f"cannot read the data: {error}") from error


def _iterable_batches(
    data: Iterable[Any], target: pa.Schema | None, mark_absent: bool
) -> Iterator[pa.RecordBatch]:
    """The items are all rows (dicts or vectors) or all batches (any other kind of data)."""
    iterator = iter(data)
    first = next(iterator, _END)
    if first is _END:
        return
    items = itertools.chain([first], iterator)
    if not _shapes.is_row(first, target):
        for item in items:
            yield from _batches(item, target, mark_absent)
        return
    # A list is converted whole, so that the types of its columns follow from all the rows.
    size = len(data) if isinstance(data, list | tuple) else _ROWS_PER_BATCH
    while rows := list(itertools.islice(items, size)):
        is_dict = isinstance(first, Mapping)
        columns = (
            _columns.row_columns(rows, target, mark_absent)
            if is_dict
            else {default_vector_name(target): rows}
        )
        yield from _columns.column_batches(columns, target)


def _declared_schema(data: Any, exported: pa.Schema) -> pa.Schema:
    if not _columns.is_from(data, "duckdb", "DuckDBPyRelation"):
        return exported
    columns = zip(exported, data.types, strict=True)
    return pa.schema([f.with_type(_declared_type(f.name, f.type, t)) for f, t in columns])


def _declared_type(name: str, exported: pa.DataType, declared: Any) -> pa.DataType:
    """The type of a DuckDB column, whose stream gives its UUIDs and JSON as plain text."""
    if str(declared) in _CHANGED_BY_DUCKDB:
        raise InvalidInput(
            f"column {name!r}: values of type {declared} would lose their meaning; "
            "cast them first, as to VARCHAR"
        )
    if pa.types.is_string(exported) or pa.types.is_large_string(exported):
        return {"UUID": pa.uuid(), "JSON": pa.json_(exported)}.get(str(declared), exported)
    if declared.id not in ("list", "array", "struct", "map"):
        return exported
    is_map = isinstance(exported, pa.MapType)
    fields = [exported.field(i) for i in range(exported.num_fields)]
    parts = zip(fields[0].type if is_map else fields, declared.children, strict=False)
    fields = [f.with_type(_declared_type(name, f.type, child)) for f, (_, child) in parts]
    if is_map:
        return pa.map_(*fields)
    if isinstance(exported, pa.StructType):
        return pa.struct(fields)
    if isinstance(exported, pa.LargeListType):
        return pa.large_list(fields[0])
    return pa.list_(fields[0], getattr(exported, "list_size", -1))
