"""LoRANN: a low-rank regression in each partition, then exact re-ranking."""

from importlib.metadata import version

import lorann

from benchmarks.engines import Engine, Problem, Search, Setting, Sweep, probe_sweeps, saved_bytes


class Lorann(Engine):
    """`global_dim` defaults to what LoRANN's manual advises for the dimension."""

    def __init__(
        self, problem: Problem, partitions: str = "1x", global_dim: str | None = None
    ) -> None:
        self._problem, self._partitions = problem, problem.partitions(partitions)
        dimension = problem.base.shape[1]
        advised = None if dimension < 200 else 128 if dimension <= 1000 else 256
        self._index = lorann.LorannIndex(
            problem.base,
            self._partitions,
            global_dim=int(global_dim) if global_dim else advised,
            distance=lorann.L2 if problem.metric == "l2" else lorann.IP,
            copy=True,
        )

    def build(self) -> None:
        self._index.build(n_threads=self._problem.threads)

    def describe(self) -> str:
        return (
            f"LoRANN {version('lorann')} (compiled for this CPU), {self._partitions} lists, "
            f"{self._index.global_dim} dimensions"
        )

    def index_bytes(self) -> int:
        return saved_bytes(self._index.save, self._problem.folder) - self._problem.base.nbytes

    def sweeps(self, k: int) -> list[Sweep]:
        return probe_sweeps(self._partitions, "rerank", (80, 32, 16, 10, 6, 4, 2))

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        search, probes, rerank = self._index.search, setting["nprobes"], k * setting["rerank"]
        return lambda q: search(q if len(q) > 1 else q[0], k, probes, rerank, False, threads)
