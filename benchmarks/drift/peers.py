"""Replays an arrival into other engines. Each runs in a worker, which imports only its own."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.arrays import Floats, Ints
from benchmarks.drift import arrivals
from benchmarks.drift.arrivals import QUERY_KINDS, Arrival, K
from benchmarks.drift.cost import Cost, Index, measure
from benchmarks.engines import Problem, Search


class Peer(Index):
    """Built on the first rows, with about √rows partitions."""

    def __init__(self, arrival: str, folder: Path) -> None:
        super().__init__()
        self._arrival: Arrival = arrivals.load(arrival)
        first_rows = self._arrival.rows[: self._arrival.first]
        self._build(Problem(first_rows, self._arrival.metric, folder, 2))

    def replay(self, drawn: list[int]) -> dict[tuple[int, str], Cost]:
        """At every third drawn step, with what arrived since added at once and then maintained."""
        queries, steps, costs = self._arrival.queries(drawn), sorted(drawn[::-3]), {}
        for before, step in zip([0, *steps], steps, strict=False):
            old, new = self._arrival.live(before), self._arrival.live(step)
            self._update(range(old.stop, new.stop), range(old.start, new.start))
            for kind in QUERY_KINDS:
                [costs[step, kind]] = measure([self], queries[step, kind])
        return costs

    @abstractmethod
    def _build(self, problem: Problem) -> None: ...

    @abstractmethod
    def _update(self, added: range, deleted: range) -> None: ...


class FrozenFaiss(Peer):
    """IVF over the rows themselves, since FAISS cannot delete from an index that re-ranks."""

    query_limit = 100

    def _build(self, problem: Problem) -> None:
        import faiss

        self._faiss = faiss
        factory = f"IVF{problem.partitions('1x')},Flat"
        self._index: Any = faiss.index_factory(problem.base.shape[1], factory)
        self._index.cp.max_points_per_centroid = 64
        self._index.train(problem.base)
        self._update(range(len(problem.base)), range(0))

    def _update(self, added: range, deleted: range) -> None:
        self._faiss.omp_set_num_threads(2)
        self._index.add_with_ids(self._arrival.rows[added.start : added.stop], np.array(added))
        self._index.remove_ids(self._faiss.IDSelectorRange(deleted.start, deleted.stop))
        self._faiss.omp_set_num_threads(1)

    def scan(self, queries: Floats, probes: int) -> tuple[Ints, float]:
        self._faiss.cvar.indexIVF_stats.reset()
        ids = self.searcher(probes)(queries)
        return ids, self._faiss.cvar.indexIVF_stats.ndis / len(queries)

    def searcher(self, probes: int) -> Search:
        parameters = self._faiss.SearchParametersIVF(nprobe=probes)
        return lambda queries: self._index.search(queries, K, params=parameters)[1]


class MaintainedLance(Peer):
    """IVF_SQ, with a default `optimize_indices()` after each update."""

    query_limit = 25

    def _build(self, problem: Problem) -> None:
        os.environ.setdefault("LANCE_LOG", "error")  # It warns of every partition that it adds.
        import lance

        self._dataset = lance.write_dataset(
            self._table(range(len(problem.base))), problem.folder / "dataset.lance"
        )
        self._dataset.create_index(
            "vector", "IVF_SQ", metric=problem.metric, num_partitions=problem.partitions("1x")
        )

    def _table(self, rows: range) -> Any:
        import pyarrow as pa

        values = self._arrival.rows[rows.start : rows.stop]
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return pa.table({"id": np.array(rows), "vector": vectors})

    def _update(self, added: range, deleted: range) -> None:
        self._dataset.insert(self._table(added))
        if deleted:
            self._dataset.delete(f"id < {deleted.stop}")
        self._dataset.optimize.optimize_indices()

    def _search(self, queries: Floats, probes: int, **options: Any) -> Ints:
        ids = np.full((len(queries), K), -1)
        for row, query in zip(ids, queries, strict=True):
            nearest = {"column": "vector", "q": query, "k": K, "nprobes": probes}
            table = self._dataset.scanner(
                columns=["id", "_distance"], nearest=nearest | {"refine_factor": 2}, **options
            ).to_table()
            row[: len(table)] = table["id"].to_numpy()
        return ids

    def scan(self, queries: Floats, probes: int) -> tuple[Ints, float]:
        seen: list[Any] = []
        ids = self._search(queries, probes, scan_stats_callback=seen.append)
        return ids, sum(stats.index_comparisons for stats in seen) / len(queries)

    def searcher(self, probes: int) -> Search:
        return lambda queries: self._search(queries, probes)


# The label, the adapter, and the library's module and package.
PEERS: dict[str, tuple[str, type[Peer], str, str]] = {
    "faiss": ("FAISS, frozen", FrozenFaiss, "faiss", "faiss-cpu"),
    "lance": ("Lance, optimized", MaintainedLance, "lance", "pylance"),
}
