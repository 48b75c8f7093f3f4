"""The commands that change rows: import, upsert and delete."""

import time
import warnings
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import pilum
from pilum._values import vector_columns
from pilum.cli import options, output

Files = Annotated[
    list[str], Argument(metavar="FILES", help="Files, folders or quoted glob patterns.")
]
OnBadVectors = Annotated[
    Literal["error", "drop", "null"],
    Option(help="For a vector with the wrong length or a missing element."),
]
Format = Annotated[str | None, Option("--format", help="Default: by the file's extension.")]
VectorColumn = Annotated[str | None, Option(help="The name for vectors that have none.")]
Delimiter = Annotated[str | None, Option(help=r"CSV: the separator; \t or tab for a tab.")]
Decimal = Annotated[str | None, Option(help="CSV: the decimal mark, . or ,")]
SkipRows = Annotated[int | None, Option(help="CSV: lines above the header.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="CSV: whether the first row names columns.")
]
TextColumns = Annotated[
    list[str] | None, Option("--text-column", metavar="NAME", help="CSV: keep this column as text.")
]


def _file_options(delimiter: str | None, **others: Any) -> dict[str, Any]:
    return {"delimiter": "\t" if delimiter in (r"\t", "tab") else delimiter, **others}


def _warn_if_no_vectors(ds: pilum.Dataset) -> None:
    if not vector_columns(ds.schema):
        shown = [f"{field.name} ({field.type})" for field in list(ds.schema)[:8]]
        warnings.warn(
            f"no column was read as vectors; the first are {', '.join(shown)}. Vectors are lists "
            "of numbers of one length. --vector-column NAME joins the numeric columns of a CSV.",
            stacklevel=1,
        )


def import_files(
    files: Files,
    uri: options.DatasetUri,
    mode: Annotated[
        Literal["create", "append", "overwrite"], Option(help="append creates if need be.")
    ] = "create",
    on_bad_vectors: OnBadVectors = "error",
    max_rows_per_file: Annotated[int | None, Option(help="The size of a fragment.")] = None,
    format: Format = None,
    vector_column: VectorColumn = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    skip_rows: SkipRows = None,
    header: Header = None,
    text_columns: TextColumns = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Import files into a dataset."""
    start = time.perf_counter()
    with output.progress_bars() as progress:
        ds = pilum.write_dataset(
            files,
            uri,
            mode=mode,
            max_rows_per_file=max_rows_per_file,
            on_bad_vectors=on_bad_vectors,
            storage_options=options.storage_options(storage),
            progress_callback=progress,
            **_file_options(
                delimiter,
                format=format,
                vector_column=vector_column,
                decimal=decimal,
                skip_rows=skip_rows,
                header=header,
                text_columns=text_columns,
            ),
        )
    seconds, rows = time.perf_counter() - start, ds.count_rows()
    _warn_if_no_vectors(ds)
    result = {"uri": ds.uri, "version": ds.version, "num_rows": rows, "seconds": seconds}
    summary = f"{uri} has {output.count(rows, 'row')} at version {ds.version} ({seconds:.2f} s)"
    output.report(as_json, result, summary)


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
    format: Format = None,
    vector_column: VectorColumn = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    skip_rows: SkipRows = None,
    header: Header = None,
    text_columns: TextColumns = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Replace the rows that have the same keys, and insert the others."""
    ds = options.open_dataset(uri, storage)
    with output.progress_bars() as progress:
        counts = ds.upsert(
            files,
            on=options.split_names(on or ["id"]) or [],
            delete_missing=delete_missing,
            params=options.parse_params(params),
            on_bad_vectors=on_bad_vectors,
            progress_callback=progress,
            **_file_options(
                delimiter,
                format=format,
                vector_column=vector_column,
                decimal=decimal,
                skip_rows=skip_rows,
                header=header,
                text_columns=text_columns,
            ),
        )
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
