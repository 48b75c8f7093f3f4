"""Files of named arrays: HDF5 through h5py, .npz through NumPy, and safetensors."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pilum import _columns
from pilum._libraries.table import LibraryTable, require
from pilum._values import default_vector_name
from pilum.errors import InvalidInput, NotFound

# The arrays by name, and notes on whatever else the file holds. The library closes the file once
# the arrays are let go.
Contents = tuple[dict[str, Any], list[str]]


def read(
    file: Path, format: str, part: str, target: pa.Schema | None, vector_column: str | None
) -> LibraryTable:
    if format == "npy":
        columns, skipped = _labels(file)
    else:
        vector_name = vector_column or default_vector_name(target)
        arrays, skipped = _OPENERS[format](file, part)
        columns = _choose(arrays, file)
        skipped += [f"the array {name!r}" for name in arrays if name not in columns]
        columns = _rename(columns, target, vector_name, vector_column is not None)
    batches = _columns.column_batches(columns, target)
    first = next(batches)
    num_rows = len(next(iter(columns.values())))
    return LibraryTable(skipped, None, first.schema, itertools.chain([first], batches), num_rows)


class _Slices:
    """An array that is read a slice of rows at a time."""

    def __init__(self, shape: tuple[int, ...], rows: Callable[[slice], Any]) -> None:
        self.shape = shape
        self._rows = rows

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Any:
        return self._rows(slice(*rows.indices(len(self))[:2]))

    def __iter__(self) -> Iterator[Any]:
        yield from self[:]

    def __array__(self, *_args: object, **_options: object) -> Any:
        return self[:]


def _hdf5(file: Path, part: str) -> Contents:
    h5py = require("h5py", "hdf5")
    root = h5py.File(file, "r")
    node = root.get(part or "/")
    if node is None:
        raise NotFound(f"it has no {part!r}; it has {', '.join(root)}")
    members = {"": node} if isinstance(node, h5py.Dataset) else dict(node.items())
    arrays = {name: x for name, x in members.items() if isinstance(x, h5py.Dataset)}
    for name, array in arrays.items():
        if array.ndim == 1 and h5py.check_string_dtype(array.dtype) is not None:
            arrays[name] = _decoded(array)
    return arrays, [f"the group {name!r}" for name in members if name not in arrays]


def _decoded(array: Any) -> _Slices:
    """h5py would give bytes."""
    return _Slices(array.shape, lambda rows: array.asstr("utf-8")[rows].astype(str))


def _npz(file: Path, part: str) -> Contents:
    with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
        names = _wanted(archive.files, part)
        return {"" if part else name: _unpickled(archive.get, name) for name in names}, []


def _labels(file: Path) -> Contents:
    array = _unpickled(lambda path: np.load(path, mmap_mode="r"), str(file))
    if array.ndim != 1 or array.dtype.names:
        raise InvalidInput(f"labels have one axis, but the array has the shape {array.shape}")
    return {file.stem: array}, []


def _unpickled(load: Callable[[str], Any], name: str) -> Any:
    """Loading a pickle would run code from the file."""
    try:
        return load(name)
    except ValueError as error:
        raise InvalidInput(
            f"{name!r} is damaged or holds pickled objects; save text as astype(str) ({error})"
        ) from None


def _safetensors(file: Path, part: str) -> Contents:
    safetensors = require("safetensors", "safetensors")
    tensors = safetensors.safe_open(file, framework="numpy")

    def as_array(name: str) -> Any:
        tensor = tensors.get_slice(name)
        shape = tuple(tensor.get_shape())
        if tensor.get_dtype() == "BF16":  # NumPy has no such type, so its bytes are widened here
            bits = np.frombuffer(
                dict(safetensors.deserialize(file.read_bytes()))[name]["data"], "<u2"
            )
            return _Slices(shape, lambda rows: _from_bfloat16(bits.reshape(shape)[rows]))
        return _Slices(shape, tensor.__getitem__)

    arrays = {"" if part else name: as_array(name) for name in _wanted(tensors.keys(), part)}
    return arrays, [f"the metadata {name!r}" for name in tensors.metadata() or ()]


def _from_bfloat16(bits: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _wanted(names: list[str], part: str) -> list[str]:
    if part and part not in names:
        raise NotFound(f"it has no {part!r}; it has {', '.join(names)}")
    return [part] if part else names


_OPENERS = {"hdf5": _hdf5, "npz": _npz, "safetensors": _safetensors}


def _choose(arrays: dict[str, Any], file: Path) -> dict[str, Any]:
    """The arrays that make one table."""
    arrays = {name: array for name, array in arrays.items() if array.shape}
    if "" in arrays:
        return arrays
    if "train" in arrays and len(arrays["train"].shape) == 2:  # the layout of ann-benchmarks
        return {"train": arrays["train"]}
    if len({len(array) for array in arrays.values()}) != 1 or not _matrices(arrays):
        listing = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InvalidInput(
            f"its arrays ({listing or 'none'}) are not one table of vectors; "
            f"name one, as in {file.name}/NAME"
        )
    return arrays


def _matrices(arrays: dict[str, Any]) -> list[str]:
    return [name for name, array in arrays.items() if len(array.shape) > 1 or not name]


def _rename(
    arrays: dict[str, Any], target: pa.Schema | None, vector_name: str, asked: bool
) -> dict[str, Any]:
    """The only vectors keep a name of their own, unless the caller or the dataset has another."""
    names = _matrices(arrays)
    if len(names) != 1 or vector_name in arrays:
        return arrays
    unnamed = names[0] in ("", "train") or names[0].startswith("arr_")
    if not asked and not unnamed and (target is None or names[0] in target.names):
        return arrays
    return {vector_name if name == names[0] else name: array for name, array in arrays.items()}
