"""The part of Dataset that changes rows and columns."""

from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa

from pilum._checks import public
from pilum._reading import DatasetReader
from pilum._sources import Source, open_source
from pilum._types import Filter, Params, ProgressCallback, StorageOptions

BadVectors = Literal["error", "drop", "null"]

_WRITE_OPTIONS = ("max_rows_per_file", "on_bad_vectors", "progress_callback")


class DatasetEditor(DatasetReader):
    _storage_options: dict[str, Any] | None

    @public
    def insert(
        self,
        data: Any,
        *,
        max_rows_per_file: int | None = None,
        on_bad_vectors: BadVectors = "error",
        progress_callback: ProgressCallback | None = None,
        **file_options: Any,
    ) -> dict[str, int]:
        """Appends `data`, as `write_dataset` does, and returns the counts of rows."""
        return self._core.insert(
            data=open_data(data, self.schema, file_options, self._storage_options, on_bad_vectors),
            max_rows_per_file=max_rows_per_file,
            on_bad_vectors=on_bad_vectors,
            progress_callback=progress_callback,
        )

    @public
    def delete(self, filter: Filter, params: Params | None = None) -> dict[str, int]:
        """Deletes the rows that match `filter`, which must not be empty."""
        return self._core.delete(filter=filter, params=params)

    @public
    def upsert(
        self,
        data: Any,
        on: str | Sequence[str] = "id",
        delete_missing: Filter | bool | None = None,
        *,
        params: Params | None = None,
        max_rows_per_file: int | None = None,
        on_bad_vectors: BadVectors = "error",
        progress_callback: ProgressCallback | None = None,
        **file_options: Any,
    ) -> dict[str, int]:
        """Updates the rows whose `on` columns match a row of `data`, and inserts the others.

        A column or key that `data` lacks keeps its stored value; only a null clears one. Rows that
        match `delete_missing` and have no key in `data` are deleted in the same commit. True
        matches every row.
        """
        if isinstance(delete_missing, bool):
            delete_missing = "TRUE" if delete_missing else None
        return self._core.upsert(
            data=open_data(
                data,
                self.schema,
                file_options,
                self._storage_options,
                on_bad_vectors,
                "on",
                "delete_missing",
                "params",
                mark_absent=True,
            ),
            on=on,
            delete_missing=delete_missing,
            params=params,
            max_rows_per_file=max_rows_per_file,
            on_bad_vectors=on_bad_vectors,
            progress_callback=progress_callback,
        )


def open_data(
    data: Any,
    target: pa.Schema | None,
    options: dict[str, Any],
    storage_options: StorageOptions | None,
    on_bad_vectors: BadVectors,
    *others: str,
    mark_absent: bool = False,
) -> Source:
    if isinstance(data, DatasetReader):
        data = data._scan()  # unlike an exported stream, it keeps the kind of an error
    return open_source(
        data,
        target,
        options,
        (*_WRITE_OPTIONS, *others),
        storage_options,
        on_bad_vectors,
        mark_absent,
    )
