"""ScaNN: a tree, asymmetric hashing at two dimensions a block, and exact re-ranking."""

import math
from importlib.metadata import version
from typing import Any

import numpy as np
import scann

from benchmarks.arrays import Floats, Ints
from benchmarks.engines import Engine, Problem, Search, Setting, Sweep, folder_bytes, probe_sweeps


class Scann(Engine):
    """Inner products get anisotropic codes. `soar=1` spills them into a second partition."""

    def __init__(self, problem: Problem, partitions: str = "2x", soar: str = "0") -> None:
        self._problem, self._partitions = problem, problem.partitions(partitions)
        self._soar = bool(int(soar)) and problem.metric != "l2"
        self._index: Any = None

    def build(self) -> None:
        base, metric = self._problem.base, self._problem.metric
        measure = "squared_l2" if metric == "l2" else "dot_product"
        builder = scann.scann_ops_pybind.builder(base, 10, measure)
        builder.set_n_training_threads(self._problem.threads)
        builder.tree(
            self._partitions,
            num_leaves_to_search=1,
            training_sample_size=min(len(base), 250_000),
            min_partition_size=min(50, len(base) // self._partitions // 4),
            spherical=metric == "cosine",
            quantize_centroids=True,
            soar_lambda=1.5 if self._soar else None,
        )
        builder.score_ah(2, anisotropic_quantization_threshold=math.nan if metric == "l2" else 0.2)
        self._index = builder.reorder(100).build()
        self._index.set_num_threads(self._problem.threads)

    def describe(self) -> str:
        spilled = ", SOAR" if self._soar else ""
        return f"ScaNN {version('scann')} (needs AVX), {self._partitions} lists{spilled}"

    def index_bytes(self) -> int:
        folder = self._problem.folder
        self._index.serialize(str(folder))
        codes = sum(path.stat().st_size for path in folder.glob("hashed_dataset*.npy"))
        # It saves a 4-bit code in a byte, and packs two to a byte in memory.
        return folder_bytes(folder) - (folder / "dataset.npy").stat().st_size - codes // 2

    def sweeps(self, k: int) -> list[Sweep]:
        return probe_sweeps(self._partitions, "reorder", (32, 12, 8, 5, 3, 2, 1.5))

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        index, effort = self._index, (k, int(k * setting["reorder"]), setting["nprobes"])
        batched = index.search_batched if threads == 1 else index.search_batched_parallel

        def search(queries: Floats) -> Ints:
            if len(queries) > 1:
                ids, distances = batched(queries, *effort)
                return np.where(np.isnan(distances), -1, ids.astype(np.int64))
            found: Ints = index.search(queries[0], *effort)[0]
            return found

        return search
