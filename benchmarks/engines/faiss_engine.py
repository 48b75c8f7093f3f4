"""FAISS: IVF with 4-bit PQ FastScan, IVF with RaBitQ, and HNSW. All are built in memory."""

from typing import Any

import faiss
import numpy as np

from benchmarks.arrays import Floats
from benchmarks.engines import Engine, Problem, Search, Setting, Sweep, ladder, probe_sweeps


class _Faiss(Engine):
    def __init__(self, problem: Problem, factory: str) -> None:
        self._problem, self._factory = problem, factory
        self._simd = faiss.SIMDConfig.get_level_name()
        if self._simd == "NONE":
            raise RuntimeError("FAISS is running without SIMD")
        code = faiss.METRIC_L2 if problem.metric == "l2" else faiss.METRIC_INNER_PRODUCT
        self._index: Any = faiss.index_factory(problem.base.shape[1], factory, code)

    def build(self) -> None:
        faiss.omp_set_num_threads(self._problem.threads)
        self._index.train(self._problem.base)
        self._index.add(self._problem.base)

    def describe(self) -> str:
        return f"FAISS {faiss.__version__} ({self._simd}), {self._factory}"

    def index_bytes(self) -> int:
        refined = isinstance(self._index, faiss.IndexRefine)
        return len(faiss.serialize_index(self._index.base_index if refined else self._index))

    def _search(self, k: int, threads: int) -> Search:
        faiss.omp_set_num_threads(threads)
        search = self._index.search
        return lambda queries: search(queries, k)[1]


class _Ivf(_Faiss):
    """`router=hnsw` routes by a graph of the centroids, as FAISS advises for many lists."""

    def __init__(self, problem: Problem, codes: str, partitions: str, router: str) -> None:
        graph = {"flat": "", "hnsw": "_HNSW32"}[router]
        super().__init__(problem, codes.format(ivf=f"IVF{problem.partitions(partitions)}{graph}"))
        self._ivf: Any = faiss.extract_index_ivf(self._index)
        self._graph = faiss.downcast_index(self._ivf.quantizer).hnsw if graph else None

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        self._probe(setting)
        if "k_factor" in setting:
            self._index.k_factor = setting["k_factor"]
        return self._search(k, threads)

    def rows_scanned(self, queries: Floats, k: int, setting: Setting) -> float:
        self._probe(setting)
        index = self._index
        if isinstance(index, faiss.IndexRefine):
            index = faiss.downcast_index(index.base_index)
        if isinstance(index, faiss.IndexPreTransform):
            queries = index.chain.at(0).apply(queries)
        _, lists = self._ivf.quantizer.search(queries, self._ivf.nprobe)
        sizes = np.array([self._ivf.get_list_size(number) for number in range(self._ivf.nlist)])
        return float(sizes[lists[lists >= 0]].sum() / len(queries))

    def _probe(self, setting: Setting) -> None:
        self._ivf.nprobe = setting["nprobes"]
        if self._graph is not None:
            self._graph.efSearch = max(16, self._ivf.nprobe)


class FastScan(_Ivf):
    """Two dimensions to a 4-bit code, then exact re-ranking. `residual=1` encodes residuals."""

    def __init__(
        self,
        problem: Problem,
        partitions: str = "1x",
        router: str = "flat",
        residual: str = "0",
    ) -> None:
        codes = f"PQ{problem.base.shape[1] // 2}x4fs{'r' if int(residual) else ''}"
        super().__init__(problem, f"{{ivf}},{codes},RFlat", partitions, router)

    def sweeps(self, k: int) -> list[Sweep]:
        return probe_sweeps(self._ivf.nlist, "k_factor", (32, 12, 8, 5, 3, 2, 1.5))


class RaBitQ(_Ivf):
    """RaBitQ FastScan behind a random rotation, then exact re-ranking."""

    query_limit = 300

    def __init__(
        self,
        problem: Problem,
        partitions: str = "1x",
        router: str = "flat",
        bits: str = "1",
    ) -> None:
        self._depths = (40, 16, 8, 5, 3, 2) if bits == "1" else (8, 3, 2, 1.5, 1)
        codes = f"RR,{{ivf}},RaBitQfs{'' if bits == '1' else bits},RFlat"
        super().__init__(problem, codes, partitions, router)

    def sweeps(self, k: int) -> list[Sweep]:
        return probe_sweeps(self._ivf.nlist, "k_factor", self._depths)


class Hnsw(_Faiss):
    """One graph over the original vectors, which therefore count in its size."""

    def __init__(
        self,
        problem: Problem,
        m: str = "16",
        ef_construction: str = "40",
    ) -> None:
        super().__init__(problem, f"HNSW{m}")
        self._index.hnsw.efConstruction = int(ef_construction)

    def sweeps(self, k: int) -> list[Sweep]:
        return [Sweep("efSearch", ladder(1, 4096))]

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        self._index.hnsw.efSearch = setting["efSearch"]
        return self._search(k, threads)
