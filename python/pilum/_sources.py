"""Turns every kind of `data` into a stream of Arrow batches for the engine."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any, TypeAlias

import pyarrow as pa

from pilum import _columns, _core, _files
from pilum._checks import unknown_option, wrong_value
from pilum._values import CONVERSION_ERRORS, vector_columns
from pilum.errors import InvalidInput

Source: TypeAlias = _core.Stream | tuple[pa.Schema, Iterator[pa.RecordBatch]]

_ROWS_PER_BATCH = 8192
_KINDS_OF_DATA = "a table, a stream, a dict of columns, a 2-D array, a list of rows or a path"
_END = object()


def open_source(
    data: Any,
    target: pa.Schema | None,
    file_options: Mapping[str, Any],
    others: Iterable[str] = (),
    storage_options: Mapping[str, Any] | None = None,
) -> Source:
    """Opens `data` for rows of the schema `target`, if that is known.

    `others` names the caller's own options, which are suggested for a misspelt one. The
    dataset's `storage_options` also reach files on object storage.
    """
    for name in file_options:
        if name not in _files.OPTIONS:
            raise unknown_option(name, [*_files.OPTIONS, *others])
    if paths := _as_paths(data):
        return _files.open_files(paths, target, file_options, storage_options)
    for name, value in file_options.items():
        if value is not None:
            raise InvalidInput(f"{name} applies only when data is a path")
    if isinstance(data, _core.Stream):
        return data
    batches = _batches(data, target)
    first = next(batches, None)
    if first is not None:
        return first.schema, _with_schema(first, batches)
    if target is None:
        raise InvalidInput("data is empty, so it has no columns; give a schema")
    return target, iter(())


def _as_paths(data: Any) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        return [data]
    if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
        return list(data)
    return []


def _batches(data: Any, target: pa.Schema | None) -> Iterator[pa.RecordBatch]:
    if isinstance(data, pa.RecordBatch):
        return iter([data])
    if _columns.is_pandas(data, "DataFrame"):
        return _columns.column_batches(_columns.frame_columns(data), target)
    if isinstance(data, Mapping):
        return _columns.column_batches(data, target)
    if names := getattr(getattr(data, "dtype", None), "names", None):
        return _columns.column_batches({name: data[name] for name in names}, target)
    if _is_bare_column(data):
        return _columns.column_batches({_vector_name(target): data}, target)
    if any(hasattr(data, name) for name in ("__arrow_c_stream__", "scanner", "to_reader")):
        return _stream_batches(data)
    if _columns.is_array(data):
        if len(data.shape) == 1 and data.dtype != object:
            raise InvalidInput(f"a bare array must be 2-D, but data has shape {tuple(data.shape)}")
        return _columns.column_batches({_vector_name(target): data}, target)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return _iterable_batches(data, target)
    raise wrong_value("data", _KINDS_OF_DATA, data)


def _is_bare_column(data: Any) -> bool:
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return not pa.types.is_struct(data.type)
    return _columns.is_pandas(data, "Series")


def _vector_name(target: pa.Schema | None) -> str:
    names = [] if target is None else vector_columns(target)
    return names[0] if len(names) == 1 else "vector"


def _stream_batches(data: Any) -> Iterator[pa.RecordBatch]:
    try:
        if isinstance(data, pa.RecordBatchReader):
            reader = data  # read directly, it keeps the exceptions of a Python generator
        elif hasattr(data, "__arrow_c_stream__"):
            reader = pa.RecordBatchReader.from_stream(data)
        else:
            reader = (data.scanner() if hasattr(data, "scanner") else data).to_reader()
        yield _columns.empty_batch(reader.schema)
        yield from reader
    except pa.ArrowException as error:
        raise InvalidInput(f"cannot read the data: {error}") from error


def _iterable_batches(data: Iterable[Any], target: pa.Schema | None) -> Iterator[pa.RecordBatch]:
    """The items are all rows (dicts or vectors) or all batches (any other kind of data)."""
    iterator = iter(data)
    first = next(iterator, _END)
    if first is _END:
        return
    items = itertools.chain([first], iterator)
    if not _is_row(first):
        for item in items:
            yield from _batches(item, target)
        return
    # A list is converted whole, so that the types of its columns follow from all the rows.
    size = len(data) if isinstance(data, list | tuple) else _ROWS_PER_BATCH
    while rows := list(itertools.islice(items, size)):
        is_dict = isinstance(first, Mapping)
        columns = _columns.row_columns(rows) if is_dict else {_vector_name(target): rows}
        yield from _columns.column_batches(columns, target)


def _is_row(item: Any) -> bool:
    if isinstance(item, Mapping):
        values = item.values()
        return any(_is_scalar(value) for value in values) or all(map(_is_vector, values))
    return item is None or _is_vector(item)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes | Mapping) or not hasattr(value, "__len__")


def _is_vector(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and isinstance(value[0], Number)
    return _columns.is_array(value) and len(value.shape) == 1 and value.dtype.kind in "fiu"


def _with_schema(first: pa.RecordBatch, rest: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Gives every batch the schema of the first: the engine reads their buffers by it."""
    schema, row = first.schema, first.num_rows
    yield first
    del first
    for batch in rest:
        if batch.num_rows:
            yield batch if batch.schema.equals(schema) else _cast(batch, schema, row)
            row += batch.num_rows


def _cast(batch: pa.RecordBatch, schema: pa.Schema, row: int) -> pa.RecordBatch:
    names = batch.schema.names
    for name in names:
        if name not in schema.names or names.count(name) > 1:
            raise InvalidInput(f"the batch at row {row} has an extra column {name!r}")
    arrays = []
    for field in schema:
        array = batch[field.name] if field.name in names else pa.nulls(len(batch), field.type)
        arrays.append(_cast_column(array, field, row))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _cast_column(array: pa.Array, field: pa.Field, row: int) -> pa.Array:
    """Casts only if casting back gives the same values."""
    if array.type == field.type:
        return array
    try:
        cast = array.cast(field.type)
        if array.null_count == len(array) or cast.cast(array.type).equals(array):
            return cast
    except CONVERSION_ERRORS:
        pass
    raise InvalidInput(
        f"column {field.name!r} is {field.type} in the first batch, but {array.type} in the batch "
        f"at row {row}"
    )
