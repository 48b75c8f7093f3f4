"""Pilum, through a searcher on a dataset on disk."""

from typing import Any

import pilum
from benchmarks.arrays import Floats
from benchmarks.engines import Engine, Problem, Search, Setting, Sweep, ladder, probe_sweeps

# Targets from 0.5 to 0.999, each missing a twentieth fewer rows than the one before.
_RECALL_TARGETS = [round(1 - 0.5 * 0.95**step, 5) for step in range(122)]
_MOST_SWEPT_K = 10


class Pilum(Engine):
    """Options other than `type` and `partitions` are whole numbers for `create_index`."""

    def __init__(
        self, problem: Problem, type: str = "AUTO", partitions: str | None = None, **options: str
    ) -> None:
        self._problem, self._type = problem, type
        self._options: dict[str, Any] = {key: int(value) for key, value in options.items()}
        if partitions:
            self._options["num_partitions"] = problem.partitions(partitions)
        self._dataset = pilum.write_dataset(problem.base, problem.folder / "dataset")

    def build(self) -> None:
        self._dataset.create_index(
            "vector",
            self._type,
            metric=self._problem.metric,
            num_threads=self._problem.threads,
            **self._options,
        )

    def describe(self) -> str:
        stats = self._stats()
        name = f"Pilum {pilum.__version__} ({pilum.instruction_set()})"
        return f"{name}, {stats['index_type']}, {stats['num_partitions']} lists"

    def index_bytes(self) -> int:
        return int(self._stats()["size_bytes"])

    def sweeps(self, k: int) -> list[Sweep]:
        stats = self._stats()
        by_recall = Sweep("recall", _RECALL_TARGETS)
        if "HNSW" not in stats["index_type"]:
            # For a large k these would take minutes to tune, so `recall` alone serves.
            depths = (32, 12, 8, 5, 3, 2, 1) if k <= _MOST_SWEPT_K else ()
            return [*probe_sweeps(stats["num_partitions"], "refine_factor", depths), by_recall]
        beams = [k * tenths // 10 for tenths in (160, 80, 50, 30, 20, 14, 10)]
        return [
            *probe_sweeps(stats["num_partitions"], "ef", beams),
            Sweep("ef", ladder(k, 100 * k)),
            by_recall,
        ]

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        search = self._searcher(k, setting, threads).search
        return lambda queries: search(queries)[1]

    def rows_scanned(self, queries: Floats, k: int, setting: Setting) -> float:
        _, _, work = self._searcher(k, setting, self._problem.threads).search(queries, stats=True)
        return float(work["rows_scanned"] / len(queries))

    def _searcher(self, k: int, setting: dict[str, Any], threads: int) -> pilum.Searcher:
        # The sweeps choose the effort here, as they do for the peers.
        return self._dataset.searcher(k=k, num_threads=threads, adapt=False, **setting)

    def _stats(self) -> Any:
        return self._dataset.stats.index_stats("vector_idx")
