"""Prints results. Stored text is only ever shown as text, never as markup or control codes."""

import base64
import contextlib
import json
import math
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time
from typing import Any
from uuid import UUID

import pyarrow as pa

import pilum
from pilum._layout import Column, lay_out
from pilum._layout import printable as printable
from pilum._layout import size as size
from pilum._types import ProgressCallback

_CELL_CHARACTERS = 60
_CELL_ITEMS = 3


def say(line: str = "") -> None:
    print(printable(line), flush=True)


def report(as_json: bool, result: Any, summary: str) -> None:
    if as_json:
        print_json(result)
    else:
        say(summary)


def print_json(result: Any) -> None:
    print(json.dumps(_jsonable(result)), flush=True)


def _jsonable(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def table_rows(table: pa.Table) -> list[dict[str, Any]]:
    columns = {name: _python_values(table[name]) for name in table.column_names}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _python_values(column: pa.ChunkedArray) -> Any:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # a time with nanoseconds, or past the year 9999
        return [
            chunk[i : i + 1].to_string(window=1, skip_new_lines=True)[1:-1]
            for chunk in column.chunks
            for i in range(len(chunk))
        ]


def print_table(names: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """One line a row. On a terminal, text is cut to fit its width, but never a digit."""
    width = terminal_width()
    longest = width or _CELL_CHARACTERS
    columns = [
        Column(
            [name, *(_cell(row[name], longest) for row in rows)],
            is_numeric=any(isinstance(row[name], int | float) for row in rows),
        )
        for name in names
    ]
    for line in lay_out(columns, width):
        say(line)


def terminal_width() -> int | None:
    """None for a pipe or a file, unless COLUMNS is set."""
    return shutil.get_terminal_size((0, 0)).columns or None


def _cell(value: Any, longest: int = _CELL_CHARACTERS) -> str:
    if value is None:
        return "null"
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, list):
        more = [f"... {len(value)} in all"] if len(value) > _CELL_ITEMS else []
        return f"[{', '.join([*map(_cell, value[:_CELL_ITEMS]), *more])}]"
    text = str(_with_uuids_as_text(value))
    return text if len(text) <= longest else text[: longest - 3] + "..."


def _with_uuids_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_uuids_as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_with_uuids_as_text, value))
    return str(value) if isinstance(value, UUID) else value


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextlib.contextmanager
def progress_bars() -> Iterator[ProgressCallback | None]:
    """A progress callback that draws a bar per stage on stderr, or None if that is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,}"),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.TaskID] = {}

    def update(now: pilum.Progress) -> None:
        if now.stage not in tasks:
            tasks[now.stage] = bars.add_task(printable(now.stage), total=now.total or None)
        bars.update(tasks[now.stage], completed=now.completed, total=now.total or None)

    with bars:
        yield update
