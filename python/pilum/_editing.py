"""The part of Dataset that changes rows and columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from pilum._checks import public, wrong_value
from pilum._fill import Workers
from pilum._merge_insert import MergeInsertBuilder
from pilum._reading import DatasetReader
from pilum._scanner import Scanner
from pilum._sources import Source, open_source
from pilum._types import BadVectors, Filter, Params, ProgressCallback, StorageOptions
from pilum.errors import InvalidInput

_WRITE_OPTIONS = ("max_rows_per_file", "on_bad_vectors", "progress_callback")


class DatasetEditor(DatasetReader):
    _storage_options: dict[str, Any] | None

    def _open_rows(
        self,
        data: Any,
        options: dict[str, Any],
        on_bad_vectors: BadVectors,
        *others: str,
        mark_absent: bool = False,
    ) -> Source:
        schema, storage = self.schema, self._storage_options
        source = open_data(
            data, schema, options, storage, on_bad_vectors, *others, mark_absent=mark_absent
        )
        if isinstance(source, tuple) and source[0] is schema:
            # Empty data has no columns of its own, and this handle's may be out of date.
            latest = self._core.fixed()
            latest.checkout_latest()
            return latest.schema(), source[1]
        return source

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
            data=self._open_rows(data, file_options, on_bad_vectors),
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

        A column that `data` or one of its rows lacks keeps its stored value; only a null clears
        one, and a struct is replaced whole. Rows that match `delete_missing` and have no key in
        `data` are deleted in the same commit. True matches every row.
        """
        if isinstance(delete_missing, bool):
            delete_missing = "TRUE" if delete_missing else None
        return self._core.upsert(
            data=self._open_rows(
                data,
                file_options,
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

    @public
    def merge_insert(self, on: str | Sequence[str] = "id") -> MergeInsertBuilder:
        """Starts a write that matches rows by the columns `on`, like SQL's MERGE."""

        def write(data: Any, file_options: dict[str, Any], **options: Any) -> dict[str, int]:
            source = self._open_rows(
                data, file_options, options["on_bad_vectors"], mark_absent=True
            )
            return self._core.merge_insert(data=source, **options)

        return MergeInsertBuilder(on, write)

    @public
    def update(
        self, updates: Mapping[str, str], where: Filter | None = None, params: Params | None = None
    ) -> dict[str, int]:
        """Sets each column of `updates` to its SQL, in the rows that match `where` or in all.

        The `?` take their `params` in the order of `updates`, and then in `where`.
        """
        if not isinstance(updates, Mapping):
            raise wrong_value("updates", "a dict from column names to SQL", updates)
        counts = self._core.update(assignments=dict(updates), where=where, params=params)
        return {**counts, "num_rows_updated": counts["num_updated_rows"]}

    @public
    def add_columns(
        self,
        transforms: Any,
        read_columns: Sequence[str] | None = None,
        batch_size: int | None = None,
        *,
        schema: pa.Schema | None = None,
        params: Params | None = None,
        executor: object = None,
        num_workers: int | None = None,
        progress_callback: ProgressCallback | None = None,
    ) -> None:
        """Adds columns, and writes nothing else. `transforms` is one of:

        - a dict from names to SQL, whose `?` take `params`;
        - a field, fields or a schema, for columns of nulls;
        - a function from a record batch of `read_columns` to the new columns for those rows, as
          any kind of data. It may run on an `executor`. If the call fails, the same call goes on
          from the finished batches;
        - any kind of data with one row for each row of this version.

        For the last two, `schema` gives the types to store.
        """
        schema = as_schema(getattr(transforms, "output_schema", None) if schema is None else schema)
        given = dict(read_columns=read_columns, executor=executor, num_workers=num_workers)
        given |= dict(schema=schema, params=params)

        def allow(kind: str, *names: str) -> None:
            for name, value in given.items():
                if value is not None and name not in names:
                    raise InvalidInput(f"{name} does not apply to columns that are given as {kind}")

        if (fields := _as_fields(transforms)) is not None:
            allow("fields")
            self._core.add_null_columns(schema=fields)
        elif callable(transforms):
            allow("a function", "read_columns", "executor", "num_workers", "schema")
            workers = Workers(transforms, schema, executor, num_workers)
            try:
                self._core.fill_columns(
                    workers=workers,
                    read_columns=read_columns,
                    batch_size=batch_size,
                    schema=schema,
                    progress_callback=progress_callback,
                )
            finally:
                workers.cancel()
        elif _is_sql(transforms):
            allow("SQL", "params", "read_columns")
            self._core.add_sql_columns(
                assignments=dict(transforms), params=params, progress_callback=progress_callback
            )
        else:
            allow("data", "schema")
            data = open_data(transforms, schema, {}, self._storage_options, "error")
            self._core.add_columns(data=data, schema=schema, progress_callback=progress_callback)

    @public
    def merge(
        self,
        data: Any,
        left_on: str,
        right_on: str | None = None,
        schema: pa.Schema | None = None,
        *,
        progress_callback: ProgressCallback | None = None,
        **file_options: Any,
    ) -> None:
        """Adds the other columns of `data` to the rows whose `left_on` equals its `right_on`.

        Rows that match nothing get nulls. No key may be in `data` twice.
        """
        schema = as_schema(schema)
        self._core.merge(
            data=open_data(data, schema, file_options, self._storage_options, "error"),
            left_on=left_on,
            right_on=left_on if right_on is None else right_on,
            schema=schema,
            progress_callback=progress_callback,
        )

    @public
    def drop_columns(self, columns: str | Sequence[str]) -> None:
        """Drops columns with their indexes, or fields of structs. Compaction frees their space."""
        self._core.drop_columns(columns=columns)

    @public
    def alter_columns(
        self, *alterations: Mapping[str, Any], progress_callback: ProgressCallback | None = None
    ) -> None:
        """Gives the column at each "path" another "name", "data_type" or "nullable", all at once.

        Only a new type writes the column again, and is refused while it has an index.
        """
        if len(alterations) == 1 and isinstance(alterations[0], list | tuple):
            alterations = tuple(alterations[0])
        self._core.alter_columns(
            alterations=[_alteration(one) for one in alterations],
            progress_callback=progress_callback,
        )


def as_schema(schema: Any) -> pa.Schema | None:
    if schema is None or isinstance(schema, pa.Schema):
        return schema
    if not hasattr(schema, "__arrow_c_schema__"):
        raise wrong_value("schema", "an Arrow schema", schema)
    return pa.schema(schema)


def _as_fields(given: Any) -> pa.Schema | None:
    if isinstance(given, pa.Schema):
        return given
    if isinstance(given, Mapping) and given:
        are_types = all(isinstance(value, pa.DataType) for value in given.values())
        return pa.schema(given) if are_types else None
    fields = [given] if isinstance(given, pa.Field) else given
    if isinstance(fields, list | tuple) and fields and all(isinstance(f, pa.Field) for f in fields):
        return pa.schema(fields)
    return None


def _is_sql(given: Any) -> bool:
    return isinstance(given, Mapping) and (
        not given or any(isinstance(value, str) for value in given.values())
    )


def _alteration(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise wrong_value("an alteration", 'a dict such as {"path": "a", "name": "b"}', given)
    if (data_type := given.get("data_type")) is None:
        return dict(given)
    if not isinstance(data_type, pa.DataType):
        raise wrong_value("data_type", "a pyarrow type, such as pa.int32()", data_type)
    return {**given, "data_type": pa.schema({"": data_type})}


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
    elif isinstance(data, Scanner):
        data = data._stream()
    return open_source(
        data,
        target,
        options,
        (*_WRITE_OPTIONS, *others),
        storage_options,
        on_bad_vectors,
        mark_absent,
    )
