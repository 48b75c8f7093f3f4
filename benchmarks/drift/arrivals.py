"""Orders in which the rows of a data set arrive, and queries for each moment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.arrays import Floats, Ints
from benchmarks.truth import Judge, exact_neighbours

STEPS = 100
K = 10
QUERY_KINDS = ("all", "newest")
_QUERIES = 500
_HELD_OUT = 12  # One row in this many is never inserted, and serves as a query.
_SIFT_ROWS = 300_000
_TROUSERS, _BAGS = 1, 8


@dataclass(frozen=True)
class Queries:
    vectors: Floats
    judge: Judge


@dataclass(frozen=True)
class Arrival:
    """Rows in the order of their coming, which is also the order in which any of them leave."""

    name: str
    metric: str
    rows: Floats
    held_out: Floats  # The i-th is like the rows around i * (_HELD_OUT - 1).
    first: int
    replacing: bool

    def live(self, step: int) -> range:
        gone = self.first * step // STEPS if self.replacing else 0
        return range(gone, self.first + (len(self.rows) - self.first) * step // STEPS)

    def queries(self, step: int, kind: str) -> Queries:
        """Like all the live rows, or like the newest. Their exact neighbours are cached."""
        live = self.live(step)
        start, stop, first = (n // (_HELD_OUT - 1) for n in (live.start, live.stop, self.first))
        if kind == "all":
            vectors = self.held_out[np.random.default_rng(0).permutation(range(start, stop))]
        else:
            # While few rows have arrived, those about to arrive make up the number.
            vectors = self.held_out[max(stop - _QUERIES, first + 1) :]
        vectors = vectors[:_QUERIES].copy()
        np.random.default_rng(0).shuffle(vectors)
        path = datasets.cache_folder() / "drift" / f"{self.name}-{step}-{kind}.npy"
        if not path.exists():
            truth = exact_neighbours(self.rows[live.start : live.stop], vectors, K, self.metric)
            path.parent.mkdir(exist_ok=True)
            np.save(path, truth + live.start)
        return Queries(vectors, Judge(self.rows, vectors, np.load(path), self.metric))


def _same(share: float, groups: Ints) -> tuple[Ints, int]:
    return np.random.default_rng(0).permutation(len(groups)), int(share * len(groups))


def _classes(later: list[int], groups: Ints) -> tuple[Ints, int]:
    order = np.random.default_rng(0).permutation(len(groups))
    is_later = np.isin(groups[order], later)
    return order[np.argsort(is_later, kind="stable")], int((~is_later).sum())


def _group_by_group(share: float, limit: int | None, groups: Ints) -> tuple[Ints, int]:
    order = np.random.default_rng(0).permutation(len(groups))[:limit]
    order = order[np.argsort(groups[order], kind="stable")]
    names = np.unique(groups)
    return order, int((groups[order] < names[int(share * len(names))]).sum())


# The data set, and what gives the order of its rows and how many of them are there at first.
ARRIVALS: dict[str, tuple[str, Callable[[Ints], tuple[Ints, int]]]] = {
    "more": ("fashion", partial(_same, 1 / 1.2)),
    "tenfold": ("fashion", partial(_same, 0.1)),
    "trousers": ("fashion", partial(_classes, [_TROUSERS])),
    "bags": ("fashion", partial(_classes, [_BAGS])),
    "classes": ("fashion", partial(_classes, list(range(2, 10)))),
    "replaced": ("fashion", partial(_classes, list(range(5, 10)))),
    "photos": ("sift", partial(_group_by_group, 0.2, _SIFT_ROWS * _HELD_OUT // (_HELD_OUT - 1))),
    "topics": ("text", partial(_group_by_group, 0.2, None)),
}


def load(name: str) -> Arrival:
    set_name, arrange = ARRIVALS[name]
    data = datasets.load(set_name)
    order, first = arrange(data.groups)
    held = np.arange(len(order)) % _HELD_OUT == 0
    rows, held_out = data.base[order[~held]], data.base[order[held]]
    return Arrival(
        name, data.metric, rows, held_out, int((~held[:first]).sum()), name == "replaced"
    )
