"""The builder that `Dataset.merge_insert` returns."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from pilum._checks import public, wrong_value
from pilum._types import BadVectors, Filter, Params, ProgressCallback
from pilum.errors import InvalidInput


class MergeInsertBuilder:
    """Says what happens to given ("source") and stored ("target") rows, by whether keys match.

    Rows that no clause covers are left as they are, or left out. A null key matches nothing.
    """

    def __init__(self, on: str | Sequence[str], write: Callable[..., dict[str, int]]) -> None:
        self._write = write
        self._clauses: dict[str, Any] = {
            "on": on,
            "condition": {"condition": None},
            "filter": {"filter": None},
        }

    @public
    def when_matched_update_all(
        self, condition: str | None = None, params: Params | None = None
    ) -> Self:
        """Updates stored rows with the columns that the data has, where `condition` holds.

        It names columns as in "source.time > target.time".
        """
        if condition is not None and not isinstance(condition, str):
            raise wrong_value("condition", "SQL text", condition)
        self._when_matched("update")
        self._clauses["condition"] = {"condition": condition, "params": params}
        return self

    @public
    def when_matched_delete(self) -> Self:
        """Deletes the stored rows that match. The data needs only their keys."""
        return self._when_matched("delete")

    @public
    def when_matched_fail(self) -> Self:
        """Raises InvalidInput, and changes nothing, if any row matches."""
        return self._when_matched("fail")

    @public
    def when_not_matched_insert_all(self) -> Self:
        """Inserts the given rows that match no stored one."""
        self._clauses["insert_new"] = True
        return self

    @public
    def when_not_matched_by_source_delete(
        self, expr: Filter | None = None, params: Params | None = None
    ) -> Self:
        """Deletes the stored rows that no given one matches: all, or those that satisfy `expr`."""
        self._clauses["filter"] = {"filter": "TRUE" if expr is None else expr, "params": params}
        return self

    @public
    def execute(
        self,
        data: Any,
        *,
        max_rows_per_file: int | None = None,
        on_bad_vectors: BadVectors = "error",
        progress_callback: ProgressCallback | None = None,
        **file_options: Any,
    ) -> dict[str, int]:
        """Applies the clauses to `data` in one commit, and returns the counts of rows."""
        return self._write(
            data,
            file_options,
            max_rows_per_file=max_rows_per_file,
            on_bad_vectors=on_bad_vectors,
            progress_callback=progress_callback,
            **self._clauses,
        )

    def _when_matched(self, action: str) -> Self:
        if (chosen := self._clauses.setdefault("when_matched", action)) != action:
            raise InvalidInput(f"choose one thing for rows that match, not {chosen} and {action}")
        return self
