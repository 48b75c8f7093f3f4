"""Tantivy, with ids in a fast field and no stored text."""

from importlib.metadata import version
from typing import Any

import tantivy
from tantivy import Filter, Occur, Query

from benchmarks.engines import folder_bytes
from benchmarks.keywords import K, KeywordEngine

_HEAP_BYTES = 1 << 29  # for each thread: enough that it writes one segment, and none is merged


class Engine(KeywordEngine):
    def describe(self) -> str:
        return f"tantivy {version('tantivy')}"

    def build(self) -> None:
        job = self._job
        self._analyzer = (
            tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
            .filter(Filter.lowercase())
            .filter(Filter.ascii_fold())
            .filter(Filter.custom_stopword(job.stop_words))
            .filter(Filter.stemmer("english"))
            .build()
        )
        fields = tantivy.SchemaBuilder()
        fields.add_unsigned_field("id", fast=True)
        fields.add_text_field("text", tokenizer_name="words", index_option="position")
        self._schema = fields.build()
        job.folder.mkdir()
        index = tantivy.Index(self._schema, str(job.folder))
        index.register_tokenizer("words", self._analyzer)
        writer = index.writer(_HEAP_BYTES * job.threads, job.threads)
        for number, text in enumerate(job.texts):
            document = tantivy.Document()
            document.add_unsigned("id", number)
            document.add_text("text", text)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()

    def open(self) -> None:
        self._searcher = tantivy.Index.open(str(self._job.folder)).searcher()

    def index_bytes(self) -> int:
        folder = self._job.folder
        rows = [*folder.glob("*.fast"), *folder.glob("*.store")]
        return folder_bytes(folder) - sum(path.stat().st_size for path in rows)

    def search(self, text: str) -> Any:
        # Without a count, a union of terms is pruned by block-max WAND.
        terms = [
            (Occur.Should, Query.term_query(self._schema, "text", term, "freq"))
            for term in self._analyzer.analyze(text)
        ]
        hits = self._searcher.search(Query.boolean_query(terms), K, count=False).hits
        return self._searcher.fast_field_values("id", [address for _, address in hits]), hits

    def ids(self, found: Any) -> list[int]:
        return list(found[0])
