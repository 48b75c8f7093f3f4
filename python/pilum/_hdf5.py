"""Streams HDF5 files through h5py, which is an optional dependency."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from pilum import _columns
from pilum.errors import InvalidInput, NotFound

_EXTENSIONS = (".h5", ".hdf5")


def is_hdf5(path: Any, format: object) -> bool:
    """Whether `path` is an HDF5 file, or something inside one such as `data.h5/test`."""
    if format is not None:
        return str(format).lower() in ("h5", "hdf5")
    return _split(path)[0].suffix.lower() in _EXTENSIONS


def hdf5_batches(
    path: Any, target: pa.Schema | None, vector_column: str | None, default_name: str
) -> Iterator[pa.RecordBatch]:
    """Yields at least one batch. `default_name` is for vectors that have no useful name."""
    vector_name = vector_column or default_name
    file_path, inner = _split(path)
    try:
        import h5py
    except ImportError:
        raise InvalidInput(f"{path}: reading HDF5 needs h5py: pip install 'pilum[hdf5]'") from None
    if not file_path.exists():
        raise NotFound(f"{path}: no such file")
    try:
        with h5py.File(file_path, "r") as file:
            node = file.get(inner or "/")
            if node is None:
                raise NotFound(f"{file_path} has no {inner!r}; it has {', '.join(file)}")
            if isinstance(node, h5py.Dataset):
                arrays = {vector_name: node}
            else:
                found = {name: x for name, x in node.items() if isinstance(x, h5py.Dataset)}
                arrays = _choose(found, path, vector_name)
            arrays = _rename(arrays, target, vector_name, vector_column is not None)
            columns = {name: _as_column(array, h5py) for name, array in arrays.items()}
            yield from _columns.column_batches(columns, target)
    except NotFound:
        raise
    except (OSError, ValueError) as error:
        raise InvalidInput(f"{file_path}: {error}") from None


def _split(path: Any) -> tuple[Path, str]:
    """The file, and the path inside it."""
    whole = Path(os.fsdecode(path))
    for parent in whole.parents:
        if parent.is_file():
            return parent, str(whole.relative_to(parent))
    return whole, ""


def _choose(arrays: dict[str, Any], path: Any, vector_name: str) -> dict[str, Any]:
    """The arrays of a group that make one table."""
    arrays = {name: array for name, array in arrays.items() if array.shape}
    if "train" in arrays and arrays["train"].ndim == 2:  # the layout of ann-benchmarks
        return {vector_name: arrays["train"]}
    lengths = {len(array) for array in arrays.values() if array.ndim > 1}
    if len(lengths) != 1:
        listing = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InvalidInput(
            f"its arrays ({listing or 'none'}) are not one table of vectors; "
            f"name an array or a group, as in {os.fsdecode(path)}/NAME"
        )
    (rows,) = lengths
    for name, array in arrays.items():
        if len(array) != rows:
            raise InvalidInput(
                f"{name!r} has {len(array)} rows, but the vectors have {rows}; "
                f"name one array, as in {os.fsdecode(path)}/NAME"
            )
    return arrays


def _rename(
    arrays: dict[str, Any], target: pa.Schema | None, vector_name: str, asked: bool
) -> dict[str, Any]:
    """The only vectors keep their name, unless the caller or the dataset has another."""
    names = [name for name, array in arrays.items() if array.ndim > 1]
    if len(names) != 1 or vector_name in arrays:
        return arrays
    if not asked and (target is None or names[0] in target.names):
        return arrays
    return {vector_name if name == names[0] else name: array for name, array in arrays.items()}


def _as_column(array: Any, h5py: Any) -> Any:
    is_text = array.ndim == 1 and h5py.check_string_dtype(array.dtype) is not None
    return _TextColumn(array) if is_text else array


class _TextColumn:
    """Decodes strings a slice at a time; h5py would give bytes."""

    def __init__(self, array: Any) -> None:
        self._text = array.asstr("utf-8")
        self.shape = array.shape

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> Any:
        return self._text[rows].astype(str)

    def __iter__(self) -> Iterator[str]:
        yield from self[:]

    def __array__(self, *_args: object, **_options: object) -> Any:
        return self[:]
