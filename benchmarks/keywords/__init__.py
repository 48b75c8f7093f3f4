"""Small adapters that give Pilum's keyword search and its peers one interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

K = 10


@dataclass(frozen=True)
class Job:
    """A text's id is its position. Every engine stems with Snowball's English stemmer."""

    texts: list[str]
    stop_words: list[str]
    folder: Path
    threads: int  # for the build


class KeywordEngine(ABC):
    """BM25 with k1 = 1.2 and b = 0.75, where a text may have any of the query's words."""

    has_positions = True
    has_batches = False

    def __init__(self, job: Job) -> None:
        self._job = job

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def build(self) -> float | None:
        """Saves an index. Returns the seconds that writing the rows took, if it needs them."""

    @abstractmethod
    def open(self) -> None:
        """Prepares the saved index for searches."""

    @abstractmethod
    def index_bytes(self) -> int:
        """On disk, without the texts and their ids."""

    @abstractmethod
    def search(self, text: str) -> Any:
        """The ids and scores of the best K, in the engine's own form."""

    def search_batch(self, texts: list[str]) -> Any:
        raise NotImplementedError

    @abstractmethod
    def ids(self, found: Any) -> list[int]:
        """The ids in a result of `search`."""
