"""Tells whether an item of an iterable is one row or a batch of rows."""

import re
from collections.abc import Mapping
from numbers import Number
from typing import Any

import pyarrow as pa

from pilum import _columns, _core
from pilum._values import is_list_type
from pilum.errors import InvalidInput

_KEY_NAME = re.compile(r"(.*[_ .-])?(id|key)", re.IGNORECASE)


def is_row(item: Any, target: pa.Schema | None) -> bool:
    if not isinstance(item, Mapping):
        refuse_series_as_row(item, target)
        return item is None or _is_vector(item)
    if not item or any(map(_is_scalar, item.values())):
        return True
    if target is not None:
        known = [name for name in item if name in target.names]
        verdicts = {_is_one_value(item[name], target.field(name).type) for name in known}
        if verdicts - {None}:
            return False not in verdicts
    return _is_row_of_lists(item)


def refuse_series_as_row(item: Any, target: pa.Schema | None) -> None:
    """A pandas Series is a vector or a column of them, unless its labels show that it is a row."""
    if not _columns.is_pandas(item, "Series") or item.index.inferred_type != "string":
        return
    names_columns = target is not None and item.index.isin(target.names).all()
    is_mixed = item.dtype == object and item.dropna().map(type).nunique() > 1
    if names_columns or (is_mixed and any(isinstance(value, str) for value in item)):
        raise InvalidInput("a pandas Series is not taken as a row; give [series.to_dict()]")


def _is_row_of_lists(item: Mapping[Any, Any]) -> bool:
    """For a dict of sequences, when only their names and lengths can tell."""
    vectors = [name for name, values in item.items() if _is_vector(values)]
    named = [name for name in vectors if _core.is_vector_name(name)]
    if not named and len(vectors) < len(item):
        return False
    lengths = {len(values) for values in item.values()}
    if len(lengths) > 1 or len(named) == len(item):
        return True
    if not named and any(_KEY_NAME.fullmatch(name) for name in item):
        return False
    raise InvalidInput(
        f"a dict of {', '.join(map(repr, item))} can be one row of lists or a batch of "
        f"{lengths.pop()} rows; give a schema, or make each batch a table with pyarrow.table"
    )


def _is_one_value(values: Any, column_type: pa.DataType) -> bool | None:
    """Whether a sequence is one value of the type or a column of them. None if it can be either."""
    if isinstance(column_type, pa.BaseExtensionType):
        column_type = column_type.storage_type
    if pa.types.is_null(column_type):
        return None
    is_map = isinstance(column_type, pa.MapType)
    if not is_map and not is_list_type(column_type):
        return False
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values[:1].to_pylist()
    first = next((value for value in values if value is not None), None)
    if first is None:
        return None
    if is_map:  # a pair starts with its key, and a list of pairs with a pair
        return not _is_scalar(first) and len(first) > 0 and _is_scalar(next(iter(first)))
    if _is_scalar(first):
        return True
    if pa.types.is_null(column_type.value_type):
        return False
    return _is_one_value(first, column_type.value_type)


def _is_scalar(value: Any) -> bool:
    return (
        isinstance(value, str | bytes | bytearray | Mapping)
        or not hasattr(value, "__len__")
        or not (hasattr(value, "__iter__") or hasattr(value, "__getitem__"))
        or getattr(value, "shape", None) == ()
    )


def _is_vector(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and isinstance(value[0], Number)
    is_flat = _columns.is_array(value) and len(value.shape) == 1
    return is_flat and getattr(value.dtype, "kind", "O") in "fiu"
