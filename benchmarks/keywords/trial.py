"""Times one keyword engine, inside the process that holds it."""

import importlib
import os
import shutil
from dataclasses import replace

from benchmarks.arrays import Doubles
from benchmarks.engines import confine
from benchmarks.keywords import Job, KeywordEngine
from benchmarks.report import Row
from benchmarks.timing import seconds, time_each, timed


class KeywordTrial:
    def __init__(self, name: str, job: Job, queries: list[str]) -> None:
        module = importlib.import_module(f"benchmarks.keywords.{name}_engine")
        # A first, small build takes the cost of what a library imports only when it needs it.
        module.Engine(replace(job, texts=job.texts[:100])).build()
        self._engine: KeywordEngine = module.Engine(job)
        self._folder, self._queries = job.folder, queries

    def build(self) -> tuple[float, float | None]:
        """The seconds of a build from nothing, and those of them that went to writing rows."""
        shutil.rmtree(self._folder)
        return timed(self._engine.build)

    def describe(self) -> Row:
        return {
            "engine": self._engine.describe(),
            "positions": "yes" if self._engine.has_positions else "no",
            "index bytes": self._engine.index_bytes(),
        }

    def warm_up(self) -> list[list[int]]:
        """Opens the index, keeps to one core from now on, and returns each query's ids."""
        self._engine.open()
        confine([max(os.sched_getaffinity(0))])
        self.batch()
        return [self._engine.ids(self._engine.search(query)) for query in self._queries]

    def singles(self) -> Doubles:
        return time_each(self._engine.search, self._queries)[0]

    def batch(self) -> float | None:
        if not self._engine.has_batches:
            return None
        return seconds(lambda: self._engine.search_batch(self._queries))
