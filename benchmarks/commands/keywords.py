"""Measures keyword search beside tantivy, bm25s and Lance, and hybrid search against its parts.

The texts are WordNet's glosses, and recombined copies of them for `--times` above 1. Each engine
has a process of its own, Snowball's English stemmer and Pilum's stop words, and stores positions if
it can. The engines take turns, and each time is the median of its rounds.

A build goes from a Python list of strings to a saved index, on all cores, and includes writing the
rows for the engines that need them. An index's bytes include no texts and no ids. A query goes from
a string to the ids and scores of the best 10, on one core, after a pass that warms it. The overlap
is the share of Pilum's results that a peer returns too; ties at the tenth place keep it below 1,
and Lance, which drops stop words after stemming, keeps a few such as "does".

The hybrid table times `ds.search` with a vector, with a text and with both, on the glosses with
their MiniLM embeddings and default indexes. Embedding is not timed.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import pilum
from benchmarks import datasets, options, recipes
from benchmarks.arrays import Floats
from benchmarks.engines.catalog import python_with
from benchmarks.keywords import Job, K
from benchmarks.keywords.pilum_engine import stop_words
from benchmarks.keywords.texts import drawn, example_sentences, multiplied
from benchmarks.keywords.trial import KeywordTrial
from benchmarks.report import Row, Table
from benchmarks.timing import interleaved_microseconds
from benchmarks.worker import Worker

_PEER_PACKAGES = {"tantivy": "tantivy", "bm25s": "bm25s[core]", "lance": "pylance"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--queries", type=Path, help="a file of one query a line; else WordNet's example sentences"
    )
    parser.add_argument(
        "--times",
        type=options.positive,
        nargs="*",
        default=[1, 10],
        help="the amounts of text, as multiples of the glosses",
    )
    parser.add_argument("--rows", type=options.positive, help="use at most this many glosses")
    parser.add_argument("--peers", nargs="*", choices=_PEER_PACKAGES, default=list(_PEER_PACKAGES))
    parser.add_argument("--rounds", type=options.positive, default=3)
    parser.add_argument(
        "--no-hybrid", action="store_true", help="leave out the table that needs embeddings"
    )


def run(args: argparse.Namespace) -> Iterator[Table]:
    glosses = datasets.load_glosses()
    queries = datasets.read_questions(args.queries) if args.queries else example_sentences(glosses)
    if not queries:
        raise SystemExit(f"{args.queries} has no queries")
    texts = drawn(glosses, args.rows or len(glosses))
    pythons = {"pilum": Path(sys.executable)}
    pythons |= {peer: python_with(peer, _PEER_PACKAGES[peer]) for peer in args.peers}
    with options.scratch_folder() as folder:
        ignored = stop_words([*texts, *queries], folder / "words")
    for times in args.times:
        yield _compare(pythons, multiplied(texts, times), ignored, queries, args.rounds)
    if args.no_hybrid:
        return
    if len(texts) < len(glosses):
        vectors = datasets.load_embeddings(texts)
    else:  # The set `text` has embedded them, but for those that it holds out as its queries.
        kept, _ = recipes.rows_and_queries(len(glosses), len(glosses))
        texts, vectors = [glosses[number] for number in kept], datasets.load("text").base
    yield _hybrid(texts, vectors, queries, args.rounds)


def _compare(
    pythons: dict[str, Path], texts: list[str], ignored: list[str], queries: list[str], rounds: int
) -> Table:
    threads = len(os.sched_getaffinity(0))
    with options.scratch_folder() as folder, ExitStack() as stack:
        workers = []
        for name, python in pythons.items():
            job = Job(texts, ignored, folder / name, threads)
            worker = Worker(KeywordTrial, name, job, queries, python=python)
            workers.append(stack.enter_context(worker))
        builds = _in_turns(workers, "build", rounds)
        rows: list[Row] = [worker.call("describe") for worker in workers]
        found = [worker.call("warm_up") for worker in workers]
        singles = _in_turns(workers, "singles", rounds)
        batches = _in_turns(workers, "batch", rounds)
    for row, build, single, batch, ids in zip(rows, builds, singles, batches, found, strict=True):
        total, writing = zip(*build, strict=True)
        microseconds = 1e6 * np.median(single, axis=0)
        row["build, s"] = float(np.median(total))
        row["of that, writing rows"] = None if None in writing else float(np.median(writing))
        row["median query, µs"] = float(np.median(microseconds))
        row["mean query, µs"] = float(microseconds.mean())
        row["batch, q/s"] = None if None in batch else len(queries) / float(np.median(batch))
        row["overlap with Pilum"] = overlap(found[0], ids)
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    return Table(f"{len(texts):,} texts ({megabytes:.1f} MB), {len(queries):,} queries", rows)


def _in_turns(workers: list[Worker], method: str, rounds: int) -> list[tuple[Any, ...]]:
    """For each worker, what its method returned in each round."""
    results = [[worker.call(method) for worker in workers] for _ in range(rounds)]
    return list(zip(*results, strict=True))


def overlap(ours: list[list[int]], theirs: list[list[int]]) -> float | None:
    """The share of our ids, over all queries, that they found for the same query."""
    shared = sum(len(set(a) & set(b)) for a, b in zip(ours, theirs, strict=True))
    total = sum(map(len, ours))
    return shared / total if total else None


def _hybrid(texts: list[str], vectors: Floats, queries: list[str], rounds: int) -> Table:
    asked = np.array(datasets.load_embeddings(queries))
    with options.scratch_folder() as folder:
        columns = {"id": np.arange(len(texts)), "text": texts, "vector": vectors}
        ds = pilum.write_dataset(columns, folder / "dataset")
        ds.create_index("vector", metric="cosine")
        ds.create_scalar_index("text", "INVERTED")
        by_vector, by_text, by_both = interleaved_microseconds(
            [
                lambda index: ds.search(asked[index], k=K, columns=["id"]),
                lambda index: ds.search(text=queries[index], k=K, columns=["id"]),
                lambda index: ds.search(asked[index], text=queries[index], k=K, columns=["id"]),
            ],
            len(queries),
            rounds,
        )
    row: Row = {"vector, µs": by_vector, "text, µs": by_text, "hybrid, µs": by_both}
    row["hybrid / (vector + text)"] = by_both / (by_vector + by_text)
    return Table(f"{len(texts):,} embedded texts: the mean time of a query", [row])
