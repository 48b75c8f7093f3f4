"""Turns columns held in Python, NumPy or pandas into Arrow batches, a slice at a time."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pilum._checks import wrong_value
from pilum._values import CONVERSION_ERRORS
from pilum.errors import InvalidInput

# Bounds the copy that is made of an array which is not already laid out as Arrow needs.
SLICE_BYTES = 16 << 20


def is_pandas(value: object, class_name: str) -> bool:
    """isinstance, without importing pandas: if it is not loaded, `value` cannot be from it."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, class_name))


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


def row_columns(rows: Sequence[Any]) -> dict[str, Any]:
    """Rows given as dicts, as columns. A key that a row lacks is null there."""
    for row in rows:
        if not isinstance(row, Mapping):
            raise wrong_value("every row of data", "a dict", row)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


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
    try:
        if is_pandas(values, "Series") or is_pandas(values, "Index"):
            array = _from_pandas(values)
        elif hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
            array = pa.chunked_array(values)
        elif is_array(values) and np.asarray(values[:0]).dtype.kind != "O":
            return values
        else:
            array = _from_cells(list(values))
    except CONVERSION_ERRORS as error:
        raise InvalidInput(f"column {name!r} cannot be converted: {error}") from None
    if pa.types.is_null(array.type) and target is not None and name in target.names:
        return pa.nulls(len(array), target.field(name).type)
    return array


def _from_pandas(series: Any) -> Any:
    if series.dtype != object:
        return pa.array(series)
    # To pandas a cell that is NaN is missing, but NaN inside a vector is a value.
    cells = zip(series, np.asarray(series.isna()), strict=True)
    return _from_cells([None if missing else cell for cell, missing in cells])


def _from_cells(cells: list[Any]) -> Any:
    cells = [_plain_cell(cell) if hasattr(cell, "__array__") else cell for cell in cells]
    try:
        return pa.array(cells)
    except OverflowError:  # Arrow tries only int64
        return pa.array(cells, pa.uint64())
    except CONVERSION_ERRORS:  # Arrow refuses arrays of several types in one column
        return pa.array([cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells])


def _plain_cell(cell: Any) -> Any:
    """Arrow reads a cell only if it is 1-D, and would ignore its byte order."""
    if isinstance(cell, np.generic):
        return cell
    array = _native(np.asarray(cell))
    return list(array) if array.ndim > 1 else array


def _native(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _slice(name: str, values: Any, start: int, stop: int) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values[start:stop]
    array = _native(np.asanyarray(values[start:stop]))
    if array.ndim > 3 or 0 in array.shape[1:]:
        raise InvalidInput(
            f"column {name!r} has shape {tuple(values.shape)}, but vectors are (rows, dimension) "
            "and multi-vectors (rows, vectors, dimension)"
        )
    try:
        flat = _from_flat(array.ravel())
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
