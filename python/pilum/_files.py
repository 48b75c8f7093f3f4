"""Opens files for the engine."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from pilum import _core, _hdf5
from pilum._values import vector_columns

OPTIONS = ("format", "vector_column", "delimiter", "decimal", "skip_rows", "header", "text_columns")


def open_files(
    paths: list[Any],
    target: pa.Schema | None,
    options: Mapping[str, Any],
    storage_options: Mapping[str, Any] | None,
) -> Any:
    if not all(_hdf5.is_hdf5(path, options.get("format")) for path in paths):
        return _core.read_files(paths=paths, schema=target, **options)
    from pilum._sources import open_source

    stored = [] if target is None else vector_columns(target)
    names = options.get("vector_column"), stored[0] if len(stored) == 1 else "vector"
    batches = (batch for path in paths for batch in _hdf5.hdf5_batches(path, target, *names))
    return open_source(batches, target, {})
