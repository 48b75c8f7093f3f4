"""The RaBitQ Library: its IVF index, and its quantized graph, SymphonyQG."""

from importlib.metadata import version

import rabitqlib

from benchmarks.engines import (
    Engine,
    Problem,
    Search,
    Setting,
    Sweep,
    ladder,
    probe_sweeps,
    saved_bytes,
)

_RAW_BITS = 32


class RaBitQLibrary(Engine):
    """`bits` is 1 to 9, or 32 for sign bits and re-ranking by the original vectors."""

    def __init__(self, problem: Problem, partitions: str = "2x", bits: str = "32") -> None:
        self._problem, self._bits = problem, int(bits)
        self._partitions = problem.partitions(partitions)
        self._index = rabitqlib.IvfIndex(
            problem.base.shape[1],
            self._partitions,
            nbits=self._bits,
            metric="l2" if problem.metric == "l2" else "ip",
            seed=0,
        )

    def build(self) -> None:
        self._index.add(
            self._problem.base, num_threads=self._problem.threads, fast_quantization=True
        )

    def describe(self) -> str:
        return (
            f"RaBitQ Library {version('rabitqlib')} (has only SIMD kernels), "
            f"{self._partitions} lists, {self._bits} bits"
        )

    def index_bytes(self) -> int:
        size = saved_bytes(self._index.save, self._problem.folder)
        return size - (self._problem.base.nbytes if self._bits == _RAW_BITS else 0)

    def sweeps(self, k: int) -> list[Sweep]:
        return probe_sweeps(self._partitions, "high_accuracy", (1, 0))

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        search, probes = self._index.search, setting["nprobes"]
        accurate = bool(setting["high_accuracy"])
        return lambda q: search(q, k, probes, high_accuracy=accurate, num_threads=threads)[0]


class SymphonyQG(Engine):
    """`degree` is a multiple of 32. The vectors, of 4, 8 or 32 `bits`, count in its size."""

    def __init__(
        self, problem: Problem, degree: str = "32", bits: str = "32", ef_construction: str = "200"
    ) -> None:
        self._problem = problem
        self._index = rabitqlib.SymqgIndex(
            problem.base.shape[1],
            nbits=int(bits),
            max_degree=int(degree),
            ef_construction=int(ef_construction),
            metric="ip" if problem.metric == "dot" else "l2",  # Unit vectors rank alike under l2.
            seed=0,
        )

    def build(self) -> None:
        self._index.add(self._problem.base, num_threads=self._problem.threads)

    def describe(self) -> str:
        index = self._index
        return (
            f"SymphonyQG of the RaBitQ Library {version('rabitqlib')}, degree {index.max_degree}, "
            f"{index.nbits} bits, ef_construction {index.ef_construction}"
        )

    def index_bytes(self) -> int:
        return saved_bytes(self._index.save, self._problem.folder)

    def sweeps(self, k: int) -> list[Sweep]:
        return [Sweep("ef", ladder(k, 400 * k))]

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        search, beam = self._index.search, setting["ef"]
        if threads == 1:  # A keyword argument makes every call slower.
            return lambda queries: search(queries, k, beam)[0]
        return lambda queries: search(queries, k, beam, num_threads=threads)[0]
