"""VSAG's HGraph: a graph over quantized vectors, with exact re-ranking."""

import json
from importlib.metadata import version

import numpy as np
import pyvsag

from benchmarks.engines import (
    Engine,
    Problem,
    Search,
    Setting,
    Sweep,
    beam_sweeps,
    one_at_a_time,
    saved_bytes,
    used_bytes,
)


class HGraph(Engine):
    """`codes` is a `base_quantization_type`. `rerank=0` answers from the codes alone."""

    query_limit = 300

    def __init__(
        self,
        problem: Problem,
        codes: str = "sq8_uniform",
        degree: str = "32",
        ef_construction: str = "100",
        rerank: str = "1",
    ) -> None:
        self._problem, self._rerank = problem, bool(int(rerank))
        self._description = f"HGraph, {codes}, degree {degree}"
        parameters = {
            "dtype": "float32",
            "dim": problem.base.shape[1],
            "metric_type": "ip" if problem.metric == "dot" else "l2",  # Unit vectors rank alike.
            "index_param": {
                "base_quantization_type": codes,
                "base_io_type": "memory_io",
                "use_reorder": self._rerank,
                "precise_quantization_type": "fp32",
                "precise_io_type": "memory_io",
                "graph_io_type": "memory_io",
                "max_degree": int(degree),
                "ef_construction": int(ef_construction),
                "hgraph_init_capacity": len(problem.base),
                "build_thread_count": problem.threads,
            },
        }
        self._index = pyvsag.Index("hgraph", json.dumps(parameters))
        self._rows = np.array(problem.base)  # It aborts on an array that is read-only.

    def build(self) -> None:
        self._index.build(self._rows, np.arange(len(self._rows)), *self._rows.shape)
        del self._rows

    def describe(self) -> str:
        return f"VSAG {version('pyvsag')}, {self._description}"

    def index_bytes(self) -> int:
        size = saved_bytes(self._index.save, self._problem.folder, used_bytes)
        return size - (self._problem.base.nbytes if self._rerank else 0)

    def sweeps(self, k: int) -> list[Sweep]:
        return beam_sweeps(k, 100 * k, "factor", (4, 2, 1.3))  # It refuses a wider beam.

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        search = self._index.knn_search
        effort = json.dumps({"hgraph": {"ef_search": setting["ef"], "factor": setting["factor"]}})
        return one_at_a_time(lambda query: search(query, k, effort)[0], k)
