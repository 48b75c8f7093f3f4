"""Zvec: a graph over quantized vectors, in a collection on disk."""

from functools import cache
from importlib.metadata import version
from threading import get_ident
from typing import Any

import zvec
from zvec.executor import QueryContext

from benchmarks.arrays import Floats, Ints
from benchmarks.engines import (
    Engine,
    Problem,
    Search,
    Setting,
    Sweep,
    beam_sweeps,
    one_at_a_time,
    used_bytes,
)

_FIELD = "vector"
_MOST_ROWS_AN_INSERT = 1024
_WIDEST_BEAM = 2048


class Zvec(Engine):
    """`graph` is hnsw or vamana. `codes` names a `zvec.QuantizeType`; rabitq implies hnsw."""

    def __init__(
        self,
        problem: Problem,
        graph: str = "hnsw",
        codes: str = "int8",
        degree: str = "48",
        ef_construction: str = "100",
    ) -> None:
        self._problem, self._path = problem, problem.folder / "collection"
        self._description = f"{graph}, {codes}, degree {degree}"
        self._depths = (4, 2, 1.3) if codes.endswith("int4") else (2, 1.3, 0)  # 0 re-ranks none.
        # Unit vectors rank alike under l2, which every kind of code supports.
        metric = zvec.MetricType.IP if problem.metric == "dot" else zvec.MetricType.L2
        stored = {
            "quantize_type": getattr(zvec.QuantizeType, codes.upper()),
            "use_contiguous_memory": True,
            "use_flat_contiguous_memory": True,
        }
        links = {"m": int(degree) // 2, "ef_construction": int(ef_construction)}
        if codes == "rabitq":
            self._index = zvec.HnswRabitqIndexParam(metric, **links)
            self._effort = zvec.HnswRabitqQueryParam
        elif graph == "hnsw":
            self._index = zvec.HnswIndexParam(metric, **links, **stored)
            self._effort = zvec.HnswQueryParam
        else:
            self._index = zvec.VamanaIndexParam(metric, int(degree), int(ef_construction), **stored)
            self._effort = zvec.VamanaQueryParam
        zvec.init(query_threads=1, optimize_threads=problem.threads)
        self._collection = self._write_rows()

    def build(self) -> None:
        self._collection.optimize(zvec.OptimizeOption(self._problem.threads))
        self._collection.close()
        self._collection = zvec.open(str(self._path), zvec.CollectionOption(read_only=True))

    def describe(self) -> str:
        return f"Zvec {version('zvec')}, {self._description}"

    def index_bytes(self) -> int:
        return sum(used_bytes(path) for path in self._path.rglob("*.qindex.*"))

    def sweeps(self, k: int) -> list[Sweep]:
        return beam_sweeps(k, _WIDEST_BEAM, "refine", self._depths)

    def searcher(self, k: int, setting: Setting, threads: int) -> Search:
        """What `query_internal_ids` does, but with the native query made once a thread."""
        refine = min(setting["refine"], setting["ef"] / k)  # More would widen the beam.
        effort = self._effort(setting["ef"], is_using_refiner=refine > 0, scale_factor=refine)
        collection = self._collection
        query = zvec.Query(_FIELD, vector=self._problem.base[0], param=effort)
        context = QueryContext(topk=k, queries=[query])
        field = collection.schema.vector(_FIELD)._get_object()
        ask = collection._obj.QueryInternalIds

        @cache
        def native_query(thread: int) -> Any:
            return collection._querier._build_search_query(context, query, collection._obj)

        def search(vector: Floats) -> Ints:
            native = native_query(get_ident())
            native.set_vector(field, vector)
            found: Ints = ask(native, False)
            return found

        return one_at_a_time(search, k)

    def _write_rows(self) -> Any:
        """In order, so that a row's internal id is its number."""
        base = self._problem.base
        field = zvec.VectorSchema(
            _FIELD, zvec.DataType.VECTOR_FP32, base.shape[1], index_param=self._index
        )
        schema = zvec.CollectionSchema("rows", vectors=field)
        collection = zvec.create_and_open(str(self._path), schema)
        for start in range(0, len(base), _MOST_ROWS_AN_INSERT):
            rows = enumerate(base[start : start + _MOST_ROWS_AN_INSERT].tolist(), start)
            collection.insert([zvec.Doc(str(number), vectors={_FIELD: v}) for number, v in rows])
        return collection
