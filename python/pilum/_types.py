"""Small value types, and the names that signatures use."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, Union

if TYPE_CHECKING:
    import pyarrow.compute


class Progress(NamedTuple):
    """How far one stage of an operation has come. A `total` of 0 means that it is not known."""

    stage: str
    completed: int
    total: int


class Fragment(NamedTuple):
    """One data file. `num_rows` counts its live rows."""

    fragment_id: int
    num_rows: int
    num_deleted_rows: int


class ColumnOrdering(NamedTuple):
    """One key of `order_by`: a column, a path into one, or the name of a computed column."""

    column_name: str
    ascending: bool = True
    nulls_first: bool = False


BadVectors: TypeAlias = Literal["error", "drop", "null"]
Uri: TypeAlias = str | os.PathLike[str]
TextQuery: TypeAlias = str | Mapping[str, Any]
StorageOptions: TypeAlias = Mapping[str, str]
Filter: TypeAlias = Union[str, "pyarrow.compute.Expression"]
Params: TypeAlias = list[Any] | tuple[Any, ...] | dict[str, Any]
Columns: TypeAlias = Sequence[str] | Mapping[str, str]
OrderBy: TypeAlias = str | ColumnOrdering | Sequence[str | tuple[Any, ...]]
ProgressCallback: TypeAlias = Callable[[Progress], object]
