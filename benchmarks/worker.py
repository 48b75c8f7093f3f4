"""Keeps an object in a process of its own, where no other library shares its threads."""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self


class WorkerError(RuntimeError):
    """The worker raised an exception or died."""


class Worker:
    """Runs `factory(*arguments)` in a child process, and calls the result's methods there."""

    def __init__(
        self,
        factory: type,
        *arguments: object,
        python: Path | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        self._process = subprocess.Popen(
            [*prefix, python or sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        )
        try:
            self._request(factory, arguments)
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    def call(self, method: str, *arguments: object) -> Any:
        return self._request(method, arguments)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _request(self, target: type | str, arguments: tuple[object, ...]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((target, arguments), self._process.stdin)
            self._process.stdin.flush()
            result, error = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            raise WorkerError(f"its process ended with status {self._process.wait()}") from None
        if error:
            raise WorkerError(error)
        return result


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    served = None
    while True:
        reply: tuple[object, str | None] = None, None
        try:
            target, arguments = pickle.load(sys.stdin.buffer)
            if isinstance(target, str):
                reply = getattr(served, target)(*arguments), None
            else:
                served = target(*arguments)
        except EOFError:
            return
        except Exception as error:
            traceback.print_exc()
            reply = None, f"{type(error).__name__}: {error}"
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
