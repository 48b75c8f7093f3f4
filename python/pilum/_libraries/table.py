"""What the readers of this package share."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from pilum.errors import InvalidInput


@dataclass
class LibraryTable:
    """Either batches, or CSV text whose title, header and types are for the engine to find."""

    skipped: list[str]
    csv: bytes | None = None
    schema: pa.Schema | None = None
    batches: Iterator[pa.RecordBatch] | None = None
    num_rows: int = 0


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InvalidInput(f"reading it needs {module}: pip install 'pilum[{extra}]'") from None
