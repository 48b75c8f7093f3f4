"""The command that prints rows."""

import re
from typing import Annotated

import typer
from typer import Option

import pilum
from pilum._types import ColumnOrdering
from pilum._values import vector_columns
from pilum.cli import options, output

_USUAL_ROWS = 20
_SORT_KEY = re.compile(
    r"(.*?)(?: +(asc|desc))?(?: +nulls +(first|last))?", re.IGNORECASE | re.DOTALL
)

Columns = Annotated[
    list[str] | None,
    Option(metavar="A,B.C", help="Columns or paths to print. Default: all but vectors."),
]


def chosen_columns(ds: pilum.Dataset, columns: list[str] | None) -> list[str]:
    if (names := options.split_names(columns)) is not None:
        return names
    vectors = vector_columns(ds.schema)
    return [name for name in ds.schema.names if name not in vectors]


def _ordering(ds: pilum.Dataset, text: str) -> ColumnOrdering:
    match = _SORT_KEY.fullmatch(text.strip())
    if text in ds.schema.names or match is None:
        return ColumnOrdering(text)
    name, direction, nulls = match.groups("")
    return ColumnOrdering(name, direction.lower() != "desc", nulls.lower() == "first")


def rows(
    uri: options.DatasetUri,
    columns: Columns = None,
    filter: Annotated[str | None, Option("--filter", help='Such as "year >= 2020".')] = None,
    params: options.Params = None,
    order_by: Annotated[
        list[str] | None, Option(metavar="KEYS", help='Such as "year desc nulls first,title".')
    ] = None,
    limit: Annotated[
        int | None, Option(min=0, help=f"Default: {_USUAL_ROWS}; all with --json.")
    ] = None,
    offset: Annotated[int, Option(min=0, help="Rows to skip.")] = 0,
    sample: Annotated[int | None, Option(min=0, metavar="N", help="N random rows.")] = None,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same sample.")] = None,
    version: options.Version = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Print rows."""
    if sample is not None and (order_by or offset or limit is not None):
        raise typer.BadParameter("--sample does not go with --order-by, --limit or --offset")
    if sample is None and seed is not None:
        raise typer.BadParameter("--seed needs --sample")
    ds = options.open_dataset(uri, storage, version)
    names, values = chosen_columns(ds, columns), options.parse_params(params)
    is_cut = sample is None and limit is None and not as_json
    if sample is not None:
        table = ds.sample(sample, names, seed=seed, filter=filter, params=values, with_row_id=True)
    else:
        table = ds.to_table(
            names,
            filter,
            _USUAL_ROWS + 1 if is_cut else limit,
            offset,
            with_row_id=True,
            params=values,
            order_by=[_ordering(ds, key) for key in options.split_names(order_by) or ()],
        )
    if as_json:
        output.print_json(output.table_rows(table))
        return
    shown = table.slice(0, _USUAL_ROWS) if is_cut else table
    output.print_table(table.column_names, output.table_rows(shown))
    if len(shown) < len(table):
        output.say("There are more rows; see --limit and --offset.")
