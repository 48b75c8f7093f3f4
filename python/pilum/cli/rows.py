"""The commands that change rows: import, upsert, merge-insert, update and delete."""

import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Iterator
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
Keys = Annotated[list[str] | None, Option(metavar="A,B", help="The key columns. Default: id.")]
DeleteMissing = Annotated[
    str | None, Option(metavar="FILTER", help="Delete matching rows whose key is not given.")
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
            self.schema = batch.schema  # its types may have widened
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


def say_skipped(skipped: list[str]) -> None:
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
        say_skipped(reading.skipped)
    found = {"num_imported_rows": reading.num_rows, "columns": columns, "skipped": reading.skipped}
    output.report(as_json, result | found, summary)


@with_file_options
def upsert(
    files: Files,
    uri: options.DatasetUri,
    on: Keys = None,
    delete_missing: DeleteMissing = None,
    params: options.Params = None,
    on_bad_vectors: OnBadVectors = "error",
    storage: options.Storage = None,
    as_json: options.Json = False,
    **file_options: Any,
) -> None:
    """Update the rows that have the same keys, and insert the others."""
    ds = options.open_dataset(uri, storage)
    write = functools.partial(
        ds.upsert, on=_keys(on), delete_missing=delete_missing, params=options.parse_params(params)
    )
    _write_by_key(ds, write, files, file_options, on_bad_vectors, storage, as_json)


@with_file_options
def merge_insert(
    files: Files,
    uri: options.DatasetUri,
    on: Keys = None,
    when_matched: Annotated[
        Literal["update", "delete", "fail", "keep"], Option(help="For a key that is stored.")
    ] = "update",
    condition: Annotated[
        str | None, Option(metavar="SQL", help='Update only if, say, "source.time > target.time".')
    ] = None,
    when_not_matched: Annotated[
        Literal["insert", "skip"] | None,
        Option(help="For a new key. Default: insert, but skip where matching rows are deleted."),
    ] = None,
    delete_missing: DeleteMissing = None,
    params: options.Params = None,
    on_bad_vectors: OnBadVectors = "error",
    storage: options.Storage = None,
    as_json: options.Json = False,
    **file_options: Any,
) -> None:
    """Match rows by key, and say what happens in each case."""
    if condition is not None and when_matched != "update":
        raise typer.BadParameter("--condition needs --when-matched update")
    if params and delete_missing is None:
        raise typer.BadParameter("--param serves --delete-missing")
    ds = options.open_dataset(uri, storage)
    merge = ds.merge_insert(_keys(on))
    if when_matched == "update":
        merge.when_matched_update_all(condition)
    elif when_matched == "delete":
        merge.when_matched_delete()
    elif when_matched == "fail":
        merge.when_matched_fail()
    if when_not_matched == "insert" or (when_not_matched is None and when_matched != "delete"):
        merge.when_not_matched_insert_all()
    if delete_missing is not None:
        merge.when_not_matched_by_source_delete(delete_missing, options.parse_params(params))
    _write_by_key(ds, merge.execute, files, file_options, on_bad_vectors, storage, as_json)


def _keys(on: list[str] | None) -> list[str]:
    return options.split_names(on or ["id"]) or []


def _write_by_key(
    ds: pilum.Dataset,
    write: Callable[..., dict[str, int]],
    files: list[str],
    file_options: dict[str, Any],
    on_bad_vectors: str,
    storage: list[str] | None,
    as_json: bool,
) -> None:
    file_options |= {"on_bad_vectors": on_bad_vectors, "mark_absent": True}
    storage_options = options.storage_options(storage)
    rows, skipped = _files.open_files(files, ds.schema, file_options, storage_options)
    with output.progress_bars() as progress:
        counts = write(rows, on_bad_vectors=on_bad_vectors, progress_callback=progress)
    if not as_json:
        say_skipped(skipped)
    summary = (
        f"Inserted {output.count(counts['num_inserted_rows'], 'row')}, updated "
        f"{counts['num_updated_rows']:,} and deleted {counts['num_deleted_rows']:,}; "
        f"now at version {ds.version}"
    )
    output.report(as_json, {**counts, "version": ds.version}, summary)


def update(
    uri: options.DatasetUri,
    assignments: options.Assignments,
    filter: Annotated[
        str, Option("--filter", "--where", help='Which rows to change; "true" for all.')
    ],
    params: options.Params = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Set columns to SQL values in the rows that match a filter."""
    ds = options.open_dataset(uri, storage)
    counts = ds.update(options.parse_assignments(assignments), filter, options.parse_params(params))
    updated = output.count(counts["num_updated_rows"], "row")
    summary = f"Updated {updated}; now at version {ds.version}"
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
