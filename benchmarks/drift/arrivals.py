"""Orders in which the rows of a data set arrive, and queries for each moment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks import datasets
from benchmarks.arrays import Doubles, Floats, Ints
from benchmarks.truth import Judge, distances, exact_neighbours

STEPS = 100
K = 10
QUERY_KINDS = ("all", "newest")
# Rows scanned hang on the 5% of neighbours that are missed, so they take many queries to measure.
_MOST_QUERIES = 2000
_NEWEST_ROWS = 5500
# One row in this many is never inserted, and serves as a query. Larger sets can spare more.
_HELD_OUT = {"fashion": 12, "text": 6, "mixed": 6, "sift": 4}
_SIFT_ROWS = 400_000  # 300,000 of them arrive.
_WINDOW_ROWS = 120_000  # 90,000 of them are live.
_TROUSERS, _BAGS = 1, 8
_WORDS = 1


@dataclass(frozen=True)
class Queries:
    kind: str
    vectors: Floats
    judge: Judge


@dataclass(frozen=True)
class Arrival:
    """Rows in the order of their coming, which is also the order in which any of them leave."""

    name: str
    metric: str
    rows: Floats
    held_out: Floats  # The i-th is like the rows around i * spacing.
    spacing: int
    first: int
    replacing: bool  # Whether one row leaves for each that comes.

    def live(self, step: int) -> range:
        arrived = (len(self.rows) - self.first) * step // STEPS
        return range(arrived if self.replacing else 0, self.first + arrived)

    def queries(self, steps: list[int]) -> dict[tuple[int, str], Queries]:
        """By step and kind. Their exact neighbours are cached."""
        chosen = {(s, kind): self._choose(s, kind) for s in steps for kind in QUERY_KINDS}
        name = "-".join([self.name, *map(str, [_MOST_QUERIES, self.spacing, *steps])])
        path = datasets.cache_folder() / "drift" / f"{name}.npy"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            np.save(path, np.concatenate(self._neighbours(chosen)))
        truths = np.split(np.load(path), np.cumsum([len(own) for own in chosen.values()])[:-1])
        result = {}
        for (key, own), truth in zip(chosen.items(), truths, strict=True):
            vectors = self.held_out[own]
            result[key] = Queries(key[1], vectors, Judge(self.rows, vectors, truth, self.metric))
        return result

    def _choose(self, step: int, kind: str) -> Ints:
        """Held-out rows like all the live rows, or like the newest. Steps share most of theirs."""
        live = self.live(step)
        start, stop, first = (n // self.spacing for n in (live.start, live.stop, self.first))
        if kind == "newest":
            # While few rows have arrived, those about to arrive make up the number.
            count = _NEWEST_ROWS // self.spacing
            start = max(stop - count, first + 1)
            stop = start + count
        order = np.random.default_rng(0).permutation(len(self.held_out))
        return order[(start <= order) & (order < stop)][:_MOST_QUERIES]

    def _neighbours(self, chosen: dict[tuple[int, str], Ints]) -> list[Ints]:
        """Each stretch of rows is searched once, for the queries of all steps that have it."""
        lives = {key: self.live(key[0]) for key in chosen}
        cuts = sorted({end for live in lives.values() for end in (live.start, live.stop)})
        found: dict[tuple[int, str], list[tuple[Ints, Doubles]]] = {key: [] for key in chosen}
        for start, stop in pairwise(cuts):
            keys = [key for key, live in lives.items() if start in live]
            asking = np.unique(np.concatenate([chosen[key] for key in keys]))
            vectors = self.held_out[asking]
            ids = start + exact_neighbours(self.rows[start:stop], vectors, K, self.metric)
            measured = distances(self.rows, vectors, ids, self.metric)
            for key in keys:
                own = np.searchsorted(asking, chosen[key])
                found[key].append((ids[own], measured[own]))
        truths = []
        for parts in found.values():
            ids, measured = (np.hstack(column) for column in zip(*parts, strict=True))
            truths.append(np.take_along_axis(ids, measured.argsort(kind="stable")[:, :K], axis=1))
        return truths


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


def _window(groups: Ints) -> tuple[Ints, int]:
    """Three windows of the rows that `photos` leaves out, last photo first."""
    order = np.random.default_rng(0).permutation(len(groups))[_SIFT_ROWS:][: 3 * _WINDOW_ROWS]
    return order[np.argsort(-groups[order], kind="stable")], _WINDOW_ROWS


# The data set, and what gives the order of its rows and how many of them are there at first.
ARRIVALS: dict[str, tuple[str, Callable[[Ints], tuple[Ints, int]]]] = {
    "more": ("fashion", partial(_same, 1 / 1.2)),
    "tenfold": ("fashion", partial(_same, 0.1)),
    "trousers": ("fashion", partial(_classes, [_TROUSERS])),
    "bags": ("fashion", partial(_classes, [_BAGS])),
    "classes": ("fashion", partial(_classes, list(range(2, 10)))),
    "replaced": ("fashion", partial(_classes, list(range(5, 10)))),
    "photos": ("sift", partial(_group_by_group, 0.2, _SIFT_ROWS)),
    "topics": ("text", partial(_group_by_group, 0.2, None)),
    "words": ("mixed", partial(_classes, [_WORDS])),
    "window": ("sift", _window),
}


def load(name: str) -> Arrival:
    set_name, arrange = ARRIVALS[name]
    data = datasets.load(set_name)
    order, first = arrange(data.groups)
    held = np.arange(len(order)) % _HELD_OUT[set_name] == 0
    return Arrival(
        name,
        data.metric,
        rows=data.base[order[~held]],
        held_out=data.base[order[held]],
        spacing=_HELD_OUT[set_name] - 1,
        first=int((~held[:first]).sum()),
        replacing=name in ("replaced", "window"),
    )
