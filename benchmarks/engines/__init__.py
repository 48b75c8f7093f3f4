"""Small adapters that give Pilum and its peers one interface."""

import contextlib
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from benchmarks.arrays import Floats, Ints

Setting: TypeAlias = dict[str, float]
Search: TypeAlias = Callable[[Floats], Ints]

_EMPTY_PAGE = bytes(4096)


@dataclass(frozen=True)
class Sweep:
    """Search settings that differ in one knob, whose `values` rise in cost and in recall."""

    knob: str
    values: Sequence[float]
    fixed: Setting = field(default_factory=dict)

    def setting(self, index: int) -> Setting:
        return {self.knob: self.values[index], **self.fixed}


@dataclass(frozen=True)
class Problem:
    """What an engine indexes. Under cosine, rows and queries have unit length."""

    base: Floats
    metric: str
    folder: Path
    threads: int

    def partitions(self, option: str) -> int:
        """Reads a count, or a multiple such as "4x" of the power of two nearest √rows."""
        if not option.endswith("x"):
            return int(option)
        return max(1, round(float(option[:-1]) * (1 << round(math.log2(len(self.base)) / 2))))


class Engine(ABC):
    """One index. A constructor takes a `Problem` and text options, and is not timed."""

    query_limit: int | None = None
    """Set by an engine too slow to be tuned on all the queries."""

    @abstractmethod
    def build(self) -> None:
        """Trains and fills the index."""

    @abstractmethod
    def describe(self) -> str:
        """The version, the instruction set in use, and what was built."""

    @abstractmethod
    def index_bytes(self) -> int:
        """The saved size, without any original vectors that serve only to re-rank."""

    @abstractmethod
    def sweeps(self, k: int) -> list[Sweep]:
        """The settings to try. Sweeps of one knob go from the most accurate to the least."""

    @abstractmethod
    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        """Maps 2-D queries to ids, until the next searcher is made."""

    def rows_scanned(self, queries: Floats, k: int, setting: Setting) -> float | None:
        """The mean for a query, if the engine tells."""
        return None


def ladder(low: int, high: int) -> list[int]:
    """Whole numbers from `low` to `high`, about 4% apart."""
    values = [min(low, high)]
    while values[-1] < high:
        values.append(min(high, max(values[-1] + 1, round(values[-1] * 1.04))))
    return values


def probe_sweeps(partitions: int, depth: str, depths: Sequence[float]) -> list[Sweep]:
    """Sweeps the partitions probed, once for each value of the option `depth`."""
    return [Sweep("nprobes", ladder(1, partitions), {depth: value}) for value in depths]


def beam_sweeps(k: int, widest: int, depth: str, depths: Sequence[float]) -> list[Sweep]:
    """Sweeps the beam of a graph search, once for each value of the option `depth`."""
    return [Sweep("ef", ladder(k, widest), {depth: value}) for value in depths]


def one_at_a_time(search_one: Search, k: int) -> Search:
    """For an engine that takes one flat query a call. A batch is a loop on one thread."""

    def search(queries: Floats) -> Ints:
        if len(queries) == 1:
            return search_one(queries[0])
        ids = np.full((len(queries), k), -1)
        for row, query in zip(ids, queries, strict=True):
            found = search_one(query)
            row[: len(found)] = found
        return ids

    return search


def file_bytes(path: Path) -> int:
    return path.stat().st_size


def used_bytes(path: Path) -> int:
    """Leaves out pages of zeros, for an engine that saves its spare capacity."""
    with path.open("rb") as file:
        pages = iter(partial(file.read, len(_EMPTY_PAGE)), b"")
        return sum(len(page) for page in pages if page != _EMPTY_PAGE)


def saved_bytes(
    save: Callable[[str], object], folder: Path, measure: Callable[[Path], int] = file_bytes
) -> int:
    """The size of the file that `save` writes. It is removed, so no write-back slows a search."""
    path = folder / "index"
    save(str(path))
    size = measure(path)
    path.unlink()
    return size


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def confine(cores: Sequence[int]) -> None:
    """Keeps every thread of this process to these cores."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)
