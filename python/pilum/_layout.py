"""Text for a terminal: tables, sizes, and escapes in place of control codes."""

import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

# Controls, direction overrides and other invisible characters, line breaks, and lone surrogates.
_UNPRINTABLE = ("Cc", "Cf", "Zl", "Zp", "Cs")
_GAP = "  "
_NARROWEST_TEXT = 8


def printable(text: str) -> str:
    """`text` on one line, with escapes in place of what a terminal would act on or not encode."""
    if not text.isprintable():
        text = "".join(
            ascii(c)[1:-1] if unicodedata.category(c) in _UNPRINTABLE else c for c in text
        )
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def size(num_bytes: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if num_bytes < 1024 or unit == "TiB":
            break
        num_bytes /= 1024
    return f"{num_bytes:,.{0 if unit == 'bytes' else 1}f} {unit}"


class Column(NamedTuple):
    cells: list[str]  # the heading first
    is_numeric: bool = False


def lay_out(columns: Sequence[Column], width: int | None = None) -> list[str]:
    """One line a row. To fit `width`, the widest columns of text are cut, but no number is."""
    from rich.cells import cell_len, set_cell_size  # slow to import

    texts = [[printable(cell) for cell in column.cells] for column in columns]
    widths = [max(map(cell_len, cells)) for cells in texts]
    cuttable = [i for i, column in enumerate(columns) if not column.is_numeric]
    excess = 0 if width is None else sum(widths) + len(_GAP) * (len(widths) - 1) - width
    while (
        excess > 0
        and cuttable
        and widths[widest := max(cuttable, key=widths.__getitem__)] > _NARROWEST_TEXT
    ):
        widths[widest] -= 1
        excess -= 1

    def fit(cell: str, room: int, is_numeric: bool) -> str:
        if cell_len(cell) > room:
            return set_cell_size(cell, room - 3) + "..."
        padding = " " * (room - cell_len(cell))
        return padding + cell if is_numeric else cell + padding

    fitted = [
        [fit(cell, room, column.is_numeric) for cell in cells]
        for cells, room, column in zip(texts, widths, columns, strict=True)
    ]
    return [_GAP.join(line).rstrip() for line in zip(*fitted, strict=True)]
