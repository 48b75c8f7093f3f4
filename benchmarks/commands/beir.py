"""Measures how well keywords, vectors and both rank the documents of a folder in BEIR's layout.

A document is its title and its text. It is indexed with default options, by an inverted index and
by a vector index on its MiniLM embedding, for which the model reads the first 128 tokens. Each
figure is a mean over the queries that have a relevant document, from a search at its own k: 10 for
nDCG, where a document's gain is its grade, and 100 for recall. A relevant document that the corpus
lacks counts as missed. Unlike BEIR's own scripts, this keeps a document that has its query's id.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import pilum
from benchmarks import beir, datasets, options
from benchmarks.report import Row, Table

_MEASURES = (("nDCG", beir.ndcg, 10), ("recall", beir.recall, 100))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="with corpus.jsonl, queries.jsonl and qrels/")
    parser.add_argument("--split", default="test", help="the judgements are in qrels/SPLIT.tsv")
    parser.add_argument(
        "--candidates",
        type=options.positive,
        nargs="+",
        default=[],
        metavar="N",
        help="also fuse this many rows of each side, or k if that is more",
    )


def run(args: argparse.Namespace) -> Iterator[Table]:
    try:
        collection = beir.read(args.folder, args.split)
    except beir.LayoutError as error:
        raise SystemExit(str(error)) from None
    texts, questions = list(collection.documents.values()), list(collection.queries.values())
    by_words, by_vector = {"text": questions}, {"q": datasets.load_embeddings(questions)}
    both: dict[str, Any] = {**by_words, **by_vector}
    searches = {"keywords": by_words, "vectors": by_vector, "hybrid": both}
    searches |= {f"hybrid, candidates={n}": both | {"candidates": n} for n in args.candidates}
    columns = {
        "id": list(collection.documents),
        "text": texts,
        "vector": datasets.load_embeddings(texts),
    }
    with options.scratch_folder() as folder:
        path = folder / "dataset"
        ds = pilum.write_dataset(columns, path)
        ds.create_scalar_index("text", "INVERTED")
        ds.create_index("vector", metric="cosine")
        rows = [{"search": name} | _judge(path, collection, how) for name, how in searches.items()]
    sizes = f"{len(texts):,} documents, {len(questions):,} queries"
    yield Table(f"{args.folder.resolve().name}, {args.split} ({sizes})", rows)


def _judge(path: Path, collection: beir.Collection, search: Any) -> Row:
    row: Row = {}
    for name, measure, k in _MEASURES:
        rankings: list[list[str]] = [[] for _ in collection.queries]
        ds = pilum.dataset(path)  # A new handle has not adapted its effort to earlier searches.
        for hit in ds.search(k=k, columns=["id"], **search).to_pylist():
            rankings[hit["query_index"]].append(hit["id"])
        row[f"{name}@{k}"] = fmean(
            measure(ranking, collection.grades[query], k)
            for query, ranking in zip(collection.queries, rankings, strict=True)
        )
    return row
