"""Runs the function of `add_columns` for the engine, here or on an executor."""

import os
import traceback
from collections.abc import Callable
from numbers import Number
from typing import Any, NamedTuple

import pyarrow as pa

from pilum import _core
from pilum._checks import integer_from, wrong_value
from pilum._columns import is_from, is_pandas
from pilum._executors import Calls
from pilum._sources import Source, open_source
from pilum.errors import InvalidInput

ColumnFunction = Callable[[pa.RecordBatch], Any]


class _Raised(NamedTuple):
    """An error of the function, as against one of its worker, which is worth another attempt."""

    error: Exception
    trace: str


def call_function(function: ColumnFunction, rows: pa.RecordBatch) -> Any:
    try:
        return function(rows)
    except Exception as error:
        return _Raised(error, traceback.format_exc())


def _as_columns(result: Any) -> Any:
    """Data as a write takes it, but text is never the path of a file."""
    if is_pandas(result, "Series") or is_from(result, "polars", "Series"):
        if isinstance(result.name, str) and result.name:
            return {result.name: result}
    elif isinstance(result, list | tuple):
        if not result or not isinstance(result[0], str | os.PathLike | Number | None):
            return result
    elif isinstance(result, pa.Array | pa.ChunkedArray):
        if pa.types.is_struct(result.type):
            return result
    elif not isinstance(result, str | os.PathLike | None):
        return result
    raise wrong_value("the function's result", 'named columns, as in {"name": values}', result)


class Workers:
    """The engine starts batches, and then waits for them one by one."""

    def __init__(
        self,
        function: ColumnFunction,
        schema: pa.Schema | None,
        executor: object,
        num_workers: int | None,
    ) -> None:
        if num_workers is not None:
            num_workers = integer_from(1, "num_workers", num_workers)
            if executor is None:
                raise InvalidInput("num_workers needs an executor, such as 'ray'")
        self._calls = None if executor is None else Calls(call_function, executor, num_workers, 1)
        self.num_workers = self._calls.num_workers if self._calls else 1
        self._function = function
        self._shared = self._calls.share(function) if self._calls else None
        self._schema = schema
        self._started: tuple[int, pa.RecordBatch] | None = None
        self._raised: _Raised | None = None
        self._source: Source | None = None  # the engine only borrows it

    def start(self, number: int, rows: _core.Stream) -> None:
        if self._calls is None:
            self._started = number, next(rows)
        elif self._raised is None:
            self._calls.start(number, self._shared, next(rows))

    def wait(self) -> tuple[int, Source]:
        if self._calls is not None:
            number, result = self._wait_for_executor(self._calls)
        else:
            assert self._started is not None
            number, result = self._started[0], self._function(self._started[1])
        self._source = open_source(_as_columns(result), self._schema, {})
        return number, self._source

    def cancel(self) -> None:
        if self._calls is not None:
            self._calls.cancel()

    def _wait_for_executor(self, calls: Calls) -> tuple[int, Any]:
        """After an error it first hands over the batches that are under way, to be saved."""
        while self._raised is None or calls.num_running:
            number, result = calls.wait()
            if not isinstance(result, _Raised):
                return number, result
            self._raised = self._raised or result
        if self._raised.error.__traceback__ is None:
            self._raised.error.add_note(f"On a worker:\n{self._raised.trace}")
        raise self._raised.error
