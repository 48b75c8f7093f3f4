"""One sheet of an Excel workbook, through openpyxl."""

import contextlib
import csv
import datetime
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pilum._libraries.table import LibraryTable, require
from pilum.errors import InvalidInput, NotFound


def read(file: Path, sheet_name: str) -> LibraryTable:
    with _sheets(file, values=True) as sheets:
        filled = [name for name, sheet in sheets.items() if any(map(_has_value, _rows(sheet)))]
        if sheet_name and sheet_name not in sheets:
            raise NotFound(f"it has no sheet {sheet_name!r}; it has {', '.join(sheets)}")
        if not sheet_name and len(filled) != 1:
            raise InvalidInput(
                f"its sheets with cells are {', '.join(filled) or 'none'}; "
                f"name one, as in {file.name}/NAME"
            )
        chosen = sheet_name or filled[0]
        rows = list(_rows(sheets[chosen]))
    width = max(map(len, rows), default=0)
    rows = [row + (None,) * (width - len(row)) for row in rows]
    if any(None in row for row in rows):
        _check_formulas_have_values(file, chosen)
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    skipped = [f"the sheet {name!r}" for name in filled if name != chosen]
    return LibraryTable(skipped, csv=text.getvalue().encode())


@contextlib.contextmanager
def _sheets(file: Path, values: bool) -> Iterator[dict[str, Any]]:
    """With `values`, a formula gives the value that was saved with it."""
    openpyxl = require("openpyxl", "xlsx")
    with file.open("rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
        book = openpyxl.load_workbook(stream, read_only=True, data_only=values)
        yield {sheet.title: sheet for sheet in book.worksheets}


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs save wrong ones, which would cut rows off
    return map(tuple, sheet.iter_rows(values_only=True))


def _has_value(row: tuple[Any, ...]) -> bool:
    return any(value is not None for value in row)


def _check_formulas_have_values(file: Path, sheet_name: str) -> None:
    with _sheets(file, values=False) as sheets, _sheets(file, values=True) as saved:
        for sheet in (sheets[sheet_name], saved[sheet_name]):
            sheet.reset_dimensions()
        for written, results in zip(sheets[sheet_name], saved[sheet_name], strict=True):
            for cell, result in zip(written, results, strict=True):
                # A formula that gave the empty text has the type "str" and no value.
                if cell.data_type == "f" and result.value is None and result.data_type != "str":
                    raise InvalidInput(
                        f"cell {cell.coordinate} is a formula with no saved value; "
                        "open the workbook in a spreadsheet program and save it"
                    )


def _as_text(value: Any) -> Any:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()  # Excel has no type for a date alone
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")  # the file's escape, which openpyxl leaves in
    return value
