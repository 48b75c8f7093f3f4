"""The options for reading files, which `import` and `upsert` share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from typer import Option

from pilum.cli import options


def _option(kind: Any, help: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(*names, metavar=metavar, help=help)]


_OPTIONS = {
    "format": _option(str, "Default: by the file's extension.", "--format"),
    "vector_column": _option(str, "The name for vectors that have none, or the path to them."),
    "encoding": _option(str, "Of text that is not UTF-8, such as utf-16 or cp1252."),
    "delimiter": _option(str, r"CSV: the separator; \t or tab for a tab."),
    "decimal": _option(str, "CSV: the decimal mark, . or ,"),
    "quoting": _option(
        Literal["double", "single", "backslash", "postgres", "none"], "CSV: how cells are quoted."
    ),
    "date_order": _option(Literal["dmy", "mdy", "ymd"], "Of dates such as 01/02/2024."),
    "header": _option(bool, "CSV: whether the first row names columns.", "--header/--no-header"),
    "skip_rows": _option(int, "Lines above the header."),
    "skip_lines": _option(list[int], "Leave out this line.", "--skip-lines", metavar="N"),
    "column_names": _option(list[str], "Names for the first columns.", metavar="A,B"),
    "text_columns": _option(
        list[str], "Keep this column as text.", "--text-column", metavar="NAME"
    ),
    "source_storage_options": _option(
        list[str],
        "For s3:// files. Default: the dataset's.",
        "--source-storage-option",
        metavar="KEY=VALUE",
    ),
}


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows these options to Typer in place of the command's `**file_options`."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        if given["delimiter"] in (r"\t", "tab"):
            given["delimiter"] = "\t"
        given["column_names"] = options.split_names(given["column_names"])
        given["source_storage_options"] = (
            options.storage_options(given["source_storage_options"]) or None
        )
        command(**given)

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run
