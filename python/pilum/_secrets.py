"""Keeps the keys among storage options out of pickles, which often end up in files.

A pickle holds a random ticket in their place, which only the process that made it can redeem, and
its forked children. Other processes fall back on their own credentials. `multiprocessing` has a
pickler of its own for what it sends between processes, and that one is given the keys.
"""

import os
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self

from pilum._types import StorageOptions

_SECRET_NAMES = {"access_key_id", "secret_access_key", "session_token", "token"}

_Keys = frozenset[tuple[str, str]]
_tickets: dict[_Keys, bytes] = {}


class _GuardedOptions(dict[str, str]):
    def __reduce__(self) -> tuple[Any, ...]:
        keys = frozenset(item for item in self.items() if _is_secret(item[0]))
        others = {name: value for name, value in self.items() if not _is_secret(name)}
        return _redeem, (others, _tickets.setdefault(keys, os.urandom(16)))

    def __deepcopy__(self, memo: object) -> Self:
        return type(self)(self)


ForkingPickler.register(_GuardedOptions, lambda options: (dict, (dict(options),)))


def for_pickle(options: StorageOptions | None) -> StorageOptions | None:
    """What stands for `options` in the result of a `__reduce__`."""
    if options is None or not any(map(_is_secret, options)):
        return options
    return _GuardedOptions(options)


def _is_secret(name: str) -> bool:
    return name.lower().removeprefix("aws_") in _SECRET_NAMES


def _redeem(others: dict[str, str], ticket: bytes) -> dict[str, str]:
    for keys, issued in _tickets.copy().items():
        if issued == ticket:
            return others | dict(keys)
    return others
