"""Pilum's inverted index, with default options."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import pilum
from benchmarks.engines import folder_bytes
from benchmarks.keywords import K, KeywordEngine
from benchmarks.timing import timed


class Engine(KeywordEngine):
    has_batches = True

    def describe(self) -> str:
        return "Pilum"

    def build(self) -> float:
        job = self._job
        columns = {"id": np.arange(len(job.texts)), "text": job.texts}
        writing, ds = timed(lambda: pilum.write_dataset(columns, job.folder))
        self._row_bytes = folder_bytes(job.folder)
        ds.create_scalar_index("text", "INVERTED", num_threads=job.threads)
        return writing

    def open(self) -> None:
        self._dataset = pilum.dataset(self._job.folder)

    def index_bytes(self) -> int:
        return folder_bytes(self._job.folder) - self._row_bytes

    def search(self, text: str | list[str]) -> Any:
        return self._dataset.search(text=text, k=K, columns=["id"], num_threads=1)

    def search_batch(self, texts: list[str]) -> Any:
        return self.search(texts)

    def ids(self, found: Any) -> list[int]:
        return list(found["id"].to_pylist())


def stop_words(texts: Iterable[str], folder: Path) -> list[str]:
    """The words of `texts` that Pilum ignores: a search for one does not find the word itself."""
    words = sorted({word for text in texts for word in re.findall("[a-z]+", text.lower())})
    ds = pilum.write_dataset({"text": words}, folder)
    ds.create_scalar_index("text", "INVERTED")
    found = set(ds.search(text=words, k=1, columns=[])["query_index"].to_pylist())
    return [word for number, word in enumerate(words) if number not in found]
