"""Reads the formats that have a library of their own. The engine asks for one file at a time."""

import os
from pathlib import Path

import pyarrow as pa

from pilum._libraries import arrays, workbook
from pilum._libraries.table import LibraryTable


def read(
    target: pa.Schema | None, vector_column: str | None, path: bytes, format: str, part: str
) -> LibraryTable:
    """`part` names an array, group or sheet in the file, or is empty."""
    file = Path(os.fsdecode(path))
    if format == "xlsx":
        return workbook.read(file, part)
    return arrays.read(file, format, part, target, vector_column)
