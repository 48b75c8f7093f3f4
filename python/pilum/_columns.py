"""Turns columns held in Python, NumPy or pandas into Arrow batches, a slice at a time."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pilum import _cells, _core
from pilum._checks import wrong_value
from pilum._values import CONVERSION_ERRORS
from pilum.errors import InvalidInput

# Bounds the copy that is made of an array which is not already laid out as Arrow needs.
SLICE_BYTES = 16 << 20
# As kMaxOptionalColumns in src/ingest/json_keys.h. Every row takes room in every column.
_MAX_OPTIONAL_COLUMNS = 1024


def is_from(value: object, library: str, class_name: str) -> bool:
    """isinstance, without importing the library: if it is not loaded, `value` cannot be from it."""
    module = sys.modules.get(library)
    # Another thread may be half-way through importing it.
    return isinstance(value, getattr(module, class_name, ()))


def is_pandas(value: object, class_name: str) -> bool:
    return is_from(value, "pandas", class_name)


def holds_polars_objects(value: Any) -> bool:
    """Polars keeps UUIDs as Python objects, and its Arrow stream would give their addresses."""
    return is_from(value, "polars", "Series") and value.dtype == sys.modules["polars"].Object


def refuse_wide_integers(polars_types: Mapping[str, Any]) -> None:
    """Explains why Arrow could not read columns of Polars, if this is why."""
    for name, dtype in polars_types.items():
        if "Int128" in str(dtype):
            raise InvalidInput(
                f"column {name!r} has type {dtype}, and Arrow has no 128-bit integers; "
                "cast them first, as to Int64 or Decimal(38, 0)"
            ) from None


def is_array(value: object) -> bool:
    """Whether `value` can be sliced into NumPy arrays, as can an HDF5 dataset or a tensor."""
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) > 0


def frame_columns(frame: Any) -> dict[str, Any]:
    """The columns of a pandas frame, after those levels of its index that have a name."""
    columns = {str(name): series for name, series in frame.items()}
    if len(columns) < frame.shape[1]:
        repeated = frame.columns[frame.columns.astype(str).duplicated()][0]
        raise InvalidInput(f"column {str(repeated)!r} appears twice")
    levels = [name for name in frame.index.names if name is not None and name not in columns]
    return {str(name): frame.index.get_level_values(name).to_series() for name in levels} | columns


def row_columns(rows: Sequence[Any], target: pa.Schema | None, mark_absent: bool) -> dict[str, Any]:
    """Rows given as dicts, as columns. A key that a row lacks is null there, and may be marked."""
    for row in rows:
        if not isinstance(row, Mapping):
            raise wrong_value("every row of data", "a dict", row)
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > max(len(target or ()), *map(len, rows)) + _MAX_OPTIONAL_COLUMNS:
        raise InvalidInput(
            f"each key of a row is a column, and the rows have over {_MAX_OPTIONAL_COLUMNS} more "
            "keys than any one of them; put keys that vary under one, as in "
            '{"id": 1, "metadata": {...}}'
        )
    columns = {name: [row.get(name) for row in rows] for name in names}
    if mark_absent and any(len(row) < len(names) for row in rows):
        for name in names:
            columns[f"{_core.ABSENT_PREFIX}{name}"] = [name not in row for row in rows]
    return columns


def column_batches(
    columns: Mapping[Any, Any], target: pa.Schema | None
) -> Iterator[pa.RecordBatch]:
    """Yields at least one batch, so that there is always a schema."""
    prepared = {name: _prepare(name, values, target) for name, values in columns.items()}
    if not prepared:
        raise InvalidInput("data has no columns")
    (first_name, first), *others = prepared.items()
    for name, values in others:
        if len(values) != len(first):
            raise InvalidInput(
                f"column {name!r} has {len(values)} rows, but {first_name!r} has {len(first)}"
            )
    row_values = sum(math.prod(getattr(values, "shape", ())[1:]) for values in prepared.values())
    step = max(1, SLICE_BYTES // (4 * max(1, row_values)))
    for start in range(0, max(1, len(first)), step):
        arrays = [_slice(name, values, start, start + step) for name, values in prepared.items()]
        table = pa.Table.from_arrays(arrays, names=list(prepared))
        yield from table.to_batches() or [empty_batch(table.schema)]


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _prepare(name: Any, values: Any, target: pa.Schema | None) -> Any:
    """An Arrow array, or an array of fixed type that is left to be converted by the slice."""
    if not isinstance(name, str):
        raise wrong_value("a column name", "a string", name)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise wrong_value(f"column {name!r}", "a list or an array", values)
    if is_pandas(values, "DataFrame"):
        values = values.to_numpy()
    position = -1 if target is None else target.get_field_index(name)
    column_type = None if target is None or position < 0 else target.field(position).type
    try:
        if is_pandas(values, "Series") or is_pandas(values, "Index"):
            return _from_pandas(values, column_type)
        if holds_polars_objects(values):
            return _cells.to_column(values.to_list(), column_type)
        if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
            return pa.chunked_array(values)
        if is_array(values) and np.asarray(values[:0]).dtype.kind != "O":
            return values
        return _cells.to_column(list(values), column_type)
    except CONVERSION_ERRORS as error:
        if is_from(values, "polars", "Series"):
            refuse_wide_integers({name: values.dtype})
        raise InvalidInput(f"column {name!r} cannot be converted: {error}") from None


def _from_pandas(series: Any, column_type: pa.DataType | None) -> Any:
    if series.dtype != object:
        return pa.array(series)
    # To pandas a cell that is NaN is missing, but NaN inside a vector is a value.
    cells = zip(series, np.asarray(series.isna()), strict=True)
    return _cells.to_column([None if missing else cell for cell, missing in cells], column_type)


def _slice(name: str, values: Any, start: int, stop: int) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values[start:stop]
    array = np.asanyarray(values[start:stop])
    if array.ndim > 3 or 0 in array.shape[1:]:
        raise InvalidInput(
            f"column {name!r} has shape {tuple(values.shape)}, but vectors are (rows, dimension) "
            "and multi-vectors (rows, vectors, dimension)"
        )
    try:
        flat = _from_flat(_cells.native(array).ravel())
    except CONVERSION_ERRORS as error:
        raise InvalidInput(f"column {name!r} cannot be converted: {error}") from None
    if array.ndim == 1:
        return flat
    vectors = pa.FixedSizeListArray.from_arrays(flat, array.shape[-1])
    if array.ndim == 2:
        return vectors
    offsets = np.arange(len(array) + 1, dtype=np.int32) * np.int32(array.shape[1])
    return pa.ListArray.from_arrays(_from_flat(offsets), vectors)


def _from_flat(array: NDArray[Any]) -> pa.Array:
    if hasattr(array, "mask"):
        return pa.array(array)
    array = np.asarray(array).reshape(-1)
    if array.dtype.kind not in "fiu":
        return pa.array(array)
    # The same as pa.array, which would import pandas.
    buffers = [None, pa.py_buffer(array)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), buffers)
