"""Lance, on a dataset on disk with its index in the cache."""

import os

import lance
import numpy as np
import pyarrow as pa

from benchmarks.arrays import Floats, Ints
from benchmarks.engines import (
    Engine,
    Problem,
    Search,
    Setting,
    Sweep,
    confine,
    folder_bytes,
    probe_sweeps,
)


class Lance(Engine):
    """Lance has no thread count for a call, so the process is confined to that many cores."""

    query_limit = 100

    def __init__(self, problem: Problem, type: str = "IVF_SQ", partitions: str = "0.5x") -> None:
        self._problem, self._type = problem, type
        self._partitions = problem.partitions(partitions)
        self._cores = sorted(os.sched_getaffinity(0))
        vectors = pa.FixedSizeListArray.from_arrays(problem.base.ravel(), problem.base.shape[1])
        self._path = problem.folder / "dataset.lance"
        # In a single fragment, a row's id is its position.
        lance.write_dataset(pa.table({"vector": vectors}), self._path, max_rows_per_file=2**31)
        self._dataset = lance.dataset(self._path)

    def build(self) -> None:
        confine(self._cores[: self._problem.threads])
        pq = {"num_sub_vectors": self._problem.base.shape[1] // 4} if "PQ" in self._type else {}
        self._dataset.create_index(
            "vector", self._type, metric=self._problem.metric, num_partitions=self._partitions, **pq
        )

    def describe(self) -> str:
        return f"Lance {lance.__version__}, {self._type}, {self._partitions} lists"

    def index_bytes(self) -> int:
        return folder_bytes(self._path / "_indices")

    def sweeps(self, k: int) -> list[Sweep]:
        self._dataset.prewarm_index("vector_idx")
        return probe_sweeps(self._partitions, "refine_factor", (8, 2, 0))

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        confine(self._cores[:threads])
        nearest = {"column": "vector", "k": k, "nprobes": setting["nprobes"]}
        if setting["refine_factor"]:
            nearest["refine_factor"] = setting["refine_factor"]

        def search(queries: Floats) -> Ints:
            ids = np.full((len(queries), k), -1)
            for row, query in zip(ids, queries, strict=True):
                table = self._dataset.to_table(
                    columns=["_distance"], with_row_id=True, nearest=nearest | {"q": query}
                )
                row[: len(table)] = table["_rowid"].to_numpy()
            return ids

        return search
