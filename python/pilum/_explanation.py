"""What Dataset.explain returns."""

from typing import Any

from pilum._layout import Column, lay_out, printable, size


class Explanation(dict[str, Any]):
    """How a search went: its `steps`, `advice` on what would make it faster, `rows` and `seconds`.

    Each step has a `name`, the `index` that served it or None, a `detail`, `rows_in`, `rows_out`,
    `bytes` and `seconds`. It prints as a table.
    """

    def __str__(self) -> str:
        return self.as_table()

    def as_table(self, width: int | None = None) -> str:
        """To fit `width`, the table's text is cut."""
        steps = self["steps"]
        columns = [
            Column(["step", *(step["name"] for step in steps)]),
            Column(["index", *(step["index"] or "-" for step in steps)]),
            Column(["rows in", *(f"{step['rows_in']:,}" for step in steps)], True),
            Column(["rows out", *(f"{step['rows_out']:,}" for step in steps)], True),
            Column(["read", *(size(step["bytes"]) for step in steps)], True),
            Column(["ms", *(f"{step['seconds'] * 1e3:.3f}" for step in steps)], True),
            Column(["detail", *(step["detail"] for step in steps)]),
        ]
        total = f"{self['rows']:,} rows in {self['seconds'] * 1e3:.3f} ms"
        advice = [printable(f"Faster: {line}") for line in self["advice"]]
        return "\n".join([*lay_out(columns, width), total, *advice])

    __repr__ = __str__
