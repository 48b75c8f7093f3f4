"""bm25s with its Numba backend. It holds its index in memory, and builds on one thread."""

import re
from typing import Any

import bm25s
import Stemmer

from benchmarks.engines import folder_bytes
from benchmarks.keywords import Job, K, KeywordEngine

_WORD = re.compile(r"[^\W_]+")  # Its own pattern drops words of one letter.
_NO_TERM = " "  # It refuses a query without terms, and its own "" can crash the Numba backend.


class Engine(KeywordEngine):
    has_positions = False
    has_batches = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._stemmer = Stemmer.Stemmer("english")
        self._stop_words = frozenset(job.stop_words)
        self._retriever = bm25s.BM25(k1=1.2, b=0.75, backend="numba")
        self._retriever.compile(warmup=True)  # so that compiling is no part of a build

    def describe(self) -> str:
        return f"bm25s {bm25s.__version__}"

    def build(self) -> None:
        job = self._job
        tokens = bm25s.tokenize(
            job.texts,
            token_pattern=_WORD.pattern,
            stopwords=job.stop_words,
            stemmer=self._stemmer,
            show_progress=False,
        )
        self._retriever.index(tokens, show_progress=False)
        self._retriever.save(job.folder, show_progress=False)

    def open(self) -> None:
        """The index is in memory already."""

    def index_bytes(self) -> int:
        return folder_bytes(self._job.folder)

    def search(self, text: str) -> Any:
        return self.search_batch([text])

    def search_batch(self, texts: list[str]) -> Any:
        terms = [self._terms(text) for text in texts]
        return self._retriever.retrieve(terms, k=K, show_progress=False, n_threads=1)

    def ids(self, found: Any) -> list[int]:
        """It fills a short result with texts that score nothing."""
        return list(found.documents[found.scores > 0].tolist())

    def _terms(self, text: str) -> list[str]:
        """Quicker than `bm25s.tokenize`, which makes a vocabulary at each call."""
        words = [word for word in _WORD.findall(text.lower()) if word not in self._stop_words]
        return self._stemmer.stemWords(words) or [_NO_TERM]
