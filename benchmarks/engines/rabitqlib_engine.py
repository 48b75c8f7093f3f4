"""The IVF index of the RaBitQ Library."""

from importlib.metadata import version

import rabitqlib

from benchmarks.engines import Engine, Problem, Search, Setting, Sweep, probe_sweeps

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
        path = self._problem.folder / "index"
        self._index.save(path)
        return path.stat().st_size - (self._problem.base.nbytes if self._bits == _RAW_BITS else 0)

    def sweeps(self, k: int) -> list[Sweep]:
        return probe_sweeps(self._partitions, "high_accuracy", (1, 0))

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        search, probes = self._index.search, setting["nprobes"]
        accurate = bool(setting["high_accuracy"])
        return lambda q: search(q, k, probes, high_accuracy=accurate, num_threads=threads)[0]
