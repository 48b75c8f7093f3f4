"""The commands that change columns."""

import os
import pkgutil
import re
import sys
from typing import Annotated, Any

import pyarrow as pa
import typer
from typer import Argument, Option

import pilum
from pilum import _files
from pilum.cli import options, output, rows
from pilum.cli.file_options import with_file_options

app = typer.Typer(rich_markup_mode=None, help="Add, fill, merge, alter and drop columns.")

_TYPES = "int32, string, json, timestamp[us], float32[384] or string[]"


def _parse_type(text: str) -> pa.DataType:
    text = text.strip()
    if match := re.fullmatch(r"(.+)\[(\d{0,9})\]", text):
        return pa.list_(_parse_type(match[1]), int(match[2] or -1))
    try:
        if match := re.fullmatch(r"decimal\((\d\d?), *(\d\d?)\)", text.lower()):
            return pa.decimal128(int(match[1]), int(match[2]))
        return {"json": pa.json_(), "uuid": pa.uuid()}.get(text.lower()) or pa.type_for_alias(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a type such as {_TYPES}") from None


def _report(ds: pilum.Dataset, as_json: bool, done: str) -> None:
    result = {"columns": ds.schema.names, "version": ds.version}
    output.report(as_json, result, f"{done}; now at version {ds.version}")


def _report_added(ds: pilum.Dataset, as_json: bool, before: pa.Schema) -> None:
    added = [f"{x.name} ({x.type})" for x in ds.schema if x.name not in before.names]
    _report(ds, as_json, f"Added {', '.join(added)}")


@app.command()
def add(
    uri: options.DatasetUri,
    assignments: options.Assignments,
    null: Annotated[
        bool, Option("--null", help=f"Add empty columns, given as NAME=TYPE: {_TYPES}.")
    ] = False,
    params: options.Params = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Add columns whose values are SQL, or null."""
    given = options.parse_assignments(assignments)
    columns = {name: _parse_type(text) for name, text in given.items()} if null else given
    ds = options.open_dataset(uri, storage)
    before = ds.schema
    with output.progress_bars() as progress:
        values = options.parse_params(params) or None
        ds.add_columns(columns, params=values, progress_callback=progress)
    _report_added(ds, as_json, before)


@app.command()
def fill(
    uri: options.DatasetUri,
    function: Annotated[
        str, Argument(metavar="MODULE:FUNCTION", help="From a record batch to the new columns.")
    ],
    read_columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="What the function needs. Default: all.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Rows for each call. Default: 8,192.")] = None,
    ray: options.Ray = None,
    num_workers: options.Workers = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Add the columns that a Python function computes. Run it again to resume."""
    ds = options.open_dataset(uri, storage)
    before = ds.schema
    sys.path.append(os.getcwd())
    try:
        compute = pkgutil.resolve_name(function)
    except (ImportError, AttributeError, ValueError) as error:
        raise typer.BadParameter(f"cannot load {function!r}: {error}") from error
    if not callable(compute):
        raise typer.BadParameter(f"{function!r} is not a function, as in embedding:embed")
    with output.progress_bars() as progress:
        ds.add_columns(
            compute,
            options.split_names(read_columns),
            batch_size,
            executor=options.executor(ray),
            num_workers=num_workers,
            progress_callback=progress,
        )
    _report_added(ds, as_json, before)


@app.command()
@with_file_options
def merge(
    files: rows.Files,
    uri: options.DatasetUri,
    on: Annotated[str, Option(help="The dataset's key column.")] = "id",
    right_on: Annotated[str | None, Option(help="The files' key column, if it differs.")] = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
    **file_options: Any,
) -> None:
    """Add the other columns of files to the rows that have their keys."""
    ds = options.open_dataset(uri, storage)
    before = ds.schema
    data, skipped = _files.open_files(files, None, file_options, options.storage_options(storage))
    with output.progress_bars() as progress:
        ds.merge(data, on, right_on, progress_callback=progress)
    if not as_json:
        rows.say_skipped(skipped)
    _report_added(ds, as_json, before)


@app.command()
def alter(
    uri: options.DatasetUri,
    path: Annotated[str, Argument(metavar="COLUMN", help="Or a field, such as meta.year.")],
    name: Annotated[str | None, Option(help="The new name.")] = None,
    data_type: Annotated[str | None, Option("--type", help=f"Such as {_TYPES}.")] = None,
    nullable: Annotated[bool | None, Option("--nullable/--not-nullable")] = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Rename a column, convert it, or say whether it can be null."""
    parsed = None if data_type is None else _parse_type(data_type)
    ds = options.open_dataset(uri, storage)
    with output.progress_bars() as progress:
        alteration = {"path": path, "name": name, "data_type": parsed, "nullable": nullable}
        ds.alter_columns(alteration, progress_callback=progress)
    _report(ds, as_json, f"Altered {path}")


@app.command()
def drop(
    uri: options.DatasetUri,
    columns: Annotated[list[str], Argument(metavar="COLUMN...", help="Or fields of structs.")],
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Drop columns, with their indexes."""
    ds = options.open_dataset(uri, storage)
    ds.drop_columns(columns)
    _report(ds, as_json, f"Dropped {', '.join(columns)}")
