"""The commands that change rows: import, upsert and delete."""

import contextlib
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import pyarrow as pa
import typer
from typer import Argument, Option

import pilum
from pilum import _core, _files
from pilum._columns import empty_batch
from pilum._values import vector_columns
from pilum.cli import options, output
from pilum.cli.file_options import with_file_options

Files = Annotated[
    list[str], Argument(metavar="FILES", help="Files, folders or quoted glob patterns.")
]
OnBadVectors = Annotated[
    Literal["error", "drop", "null"],
    Option(help="For a vector with the wrong length or a missing element."),
]

_MOST_NOTES_SHOWN = 20


@dataclass
class _Reading:
    """The rows of files as they will be stored. Reading them fills in the last three fields."""

    files: list[str]
    target: pa.Schema | None
    file_options: dict[str, Any]
    storage_options: dict[str, str]
    on_bad_vectors: str
    schema: pa.Schema = None
    num_rows: int = 0
    skipped: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        given = self.file_options | {"on_bad_vectors": self.on_bad_vectors}
        rows, self.skipped = _files.open_files(self.files, self.target, given, self.storage_options)
        rows, count_read = _core.counted(rows)
        rows = _core.as_stored(rows, schema=self.target, on_bad_vectors=self.on_bad_vectors)
        self.schema = rows.schema
        yield empty_batch(self.schema)
        for batch in rows:
            self.num_rows += batch.num_rows
            yield batch
        if dropped := count_read() - self.num_rows:
            self.skipped.append(f"{output.count(dropped, 'row')} with a bad vector")


def _warn_if_no_vectors(schema: pa.Schema) -> None:
    if not vector_columns(schema):
        shown = [f"{column.name} ({column.type})" for column in list(schema)[:8]]
        warnings.warn(
            f"no column was read as vectors; the first are {', '.join(shown)}. Vectors are lists "
            "of numbers of one length. --vector-column joins the numeric columns of a CSV, or "
            "gives the path to nested ones.",
            stacklevel=1,
        )


def _say_skipped(skipped: list[str]) -> None:
    for note in skipped[:_MOST_NOTES_SHOWN]:
        output.say(f"Skipped {note}")
    if len(skipped) > _MOST_NOTES_SHOWN:
        output.say(f"Skipped {len(skipped) - _MOST_NOTES_SHOWN:,} more, which --json lists")


@with_file_options
def import_files(
    files: Files,
    uri: options.DatasetUri,
    mode: Annotated[
        Literal["create", "append", "overwrite"], Option(help="append creates if need be.")
    ] = "create",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Read the files and report, but write nothing.")
    ] = False,
    on_bad_vectors: OnBadVectors = "error",
    max_rows_per_file: Annotated[int | None, Option(help="The size of a fragment.")] = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
    **file_options: Any,
) -> None:
    """Import files into a dataset."""
    start = time.perf_counter()
    storage_options = options.storage_options(storage)
    target = None
    if mode == "append":
        with contextlib.suppress(pilum.NotFound):
            target = options.open_dataset(uri, storage).schema
    reading = _Reading(files, target, file_options, storage_options, on_bad_vectors)
    if dry_run:
        for _batch in reading:
            pass
        result: dict[str, Any] = {}
        summary = f"{output.count(reading.num_rows, 'row')} would be imported; nothing was written"
    else:
        with output.progress_bars() as progress:
            ds = pilum.write_dataset(
                reading,
                uri,
                mode=mode,
                max_rows_per_file=max_rows_per_file,
                storage_options=storage_options,
                progress_callback=progress,
            )
        seconds, total = time.perf_counter() - start, ds.count_rows()
        result = {"uri": ds.uri, "version": ds.version, "num_rows": total, "seconds": seconds}
        summary = (
            f"{uri} has {output.count(total, 'row')} at version {ds.version} ({seconds:.2f} s)"
        )
    _warn_if_no_vectors(reading.schema)
    columns = [{"name": x.name, "type": str(x.type)} for x in reading.schema]
    if not as_json:
        output.print_table(["name", "type"], columns)
        _say_skipped(reading.skipped)
    found = {"num_imported_rows": reading.num_rows, "columns": columns, "skipped": reading.skipped}
    output.report(as_json, result | found, summary)


@with_file_options
def upsert(
    files: Files,
    uri: options.DatasetUri,
    on: Annotated[
        list[str] | None, Option(metavar="A,B", help="The key columns. Default: id.")
    ] = None,
    delete_missing: Annotated[
        str | None, Option(metavar="FILTER", help="Delete matching rows whose key is not given.")
    ] = None,
    params: options.Params = None,
    on_bad_vectors: OnBadVectors = "error",
    storage: options.Storage = None,
    as_json: options.Json = False,
    **file_options: Any,
) -> None:
    """Update the rows that have the same keys, and insert the others."""
    ds = options.open_dataset(uri, storage)
    file_options |= {"on_bad_vectors": on_bad_vectors, "mark_absent": True}
    storage_options = options.storage_options(storage)
    rows, skipped = _files.open_files(files, ds.schema, file_options, storage_options)
    with output.progress_bars() as progress:
        counts = ds.upsert(
            rows,
            on=options.split_names(on or ["id"]) or [],
            delete_missing=delete_missing,
            params=options.parse_params(params),
            on_bad_vectors=on_bad_vectors,
            progress_callback=progress,
        )
    if not as_json:
        _say_skipped(skipped)
    summary = (
        f"Inserted {output.count(counts['num_inserted_rows'], 'row')}, updated "
        f"{counts['num_updated_rows']:,} and deleted {counts['num_deleted_rows']:,}; "
        f"now at version {ds.version}"
    )
    output.report(as_json, {**counts, "version": ds.version}, summary)


def delete(
    uri: options.DatasetUri,
    predicate: Annotated[str | None, Argument(metavar="FILTER", help='Such as "id < 10".')] = None,
    filter: Annotated[str | None, Option("--filter", help="The filter, as an option.")] = None,
    params: options.Params = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Delete the rows that match a filter."""
    given = [text for text in (predicate, filter) if text is not None]
    if len(given) != 1:
        raise typer.BadParameter("give one filter, which says what to delete")
    ds = options.open_dataset(uri, storage)
    counts = ds.delete(given[0], options.parse_params(params))
    deleted = output.count(counts["num_deleted_rows"], "row")
    summary = f"Deleted {deleted}; now at version {ds.version}"
    output.report(as_json, {**counts, "version": ds.version}, summary)
