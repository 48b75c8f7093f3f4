"""Lance's inverted index, prewarmed. It returns row ids, which it need not read from the rows."""

from typing import Any

import lance
import pyarrow as pa
from lance.query import MatchQuery

from benchmarks.engines import folder_bytes
from benchmarks.keywords import K, KeywordEngine
from benchmarks.timing import timed


class Engine(KeywordEngine):
    def describe(self) -> str:
        return f"Lance {lance.__version__}"

    def build(self) -> float:
        job = self._job
        # In a single fragment, a row's id is its position.
        writing, ds = timed(
            lambda: lance.write_dataset(
                pa.table({"text": job.texts}), job.folder, max_rows_per_file=2**31
            )
        )
        ds.create_scalar_index(
            "text",
            "INVERTED",
            name="words",
            with_position=True,
            custom_stop_words=job.stop_words,
            num_workers=job.threads,
        )
        return writing

    def open(self) -> None:
        self._dataset = lance.dataset(self._job.folder)
        self._dataset.prewarm_index("words")

    def index_bytes(self) -> int:
        return folder_bytes(self._job.folder / "_indices")

    def search(self, text: str) -> Any:
        return self._dataset.to_table(
            columns=["_rowid", "_score"], full_text_query=MatchQuery(text, "text"), limit=K
        )

    def ids(self, found: Any) -> list[int]:
        return list(found["_rowid"].to_pylist())
