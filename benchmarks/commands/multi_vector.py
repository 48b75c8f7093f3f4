"""Searches rows of token embeddings with an index and exactly, on one thread."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

import pilum
from benchmarks import datasets, options
from benchmarks.arrays import Floats, Ints
from benchmarks.recipes import Tokens
from benchmarks.report import Row, Table

_EXACT_QUERIES = 10  # each takes as long as any other
_FIRST_QUERIES = 32  # a new handle audits all of these


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--set", choices=datasets.TOKEN_SETS, default="passages")
    options.add_index_type(parser)
    parser.add_argument("--metric", choices=("cosine", "dot", "l2"), default="cosine")
    parser.add_argument("--queries", type=int, default=1500, help="asked one at a time")
    parser.add_argument("--last", type=int, default=300, help="how many of those are judged")
    parser.add_argument("--query-vectors", type=int, default=32, help="use each query's first")
    parser.add_argument("-k", type=int, nargs="+", default=(1, 10, 100))
    parser.add_argument("--targets", type=float, nargs="+", default=options.RECALL_TARGETS)


def run(args: argparse.Namespace) -> Iterator[Table]:
    tokens = datasets.load_tokens(args.set)
    queries = np.ascontiguousarray(tokens.queries[: args.queries, : args.query_vectors])
    order = np.array([np.argsort(-_similarities(tokens, one)) for one in queries[-args.last :]])
    shape = f"{len(tokens.offsets) - 1:,} rows, {len(tokens.vectors):,} vectors"
    title = f"{args.set} ({shape}), {len(queries):,} queries of {queries.shape[1]} vectors"
    with options.scratch_folder() as folder:
        ds = pilum.write_dataset(_table(tokens), folder / "dataset")
        ds.create_index("vector", args.index_type, metric=args.metric)
        ds.prewarm_index("vector_idx")
        exact = _ask(ds.searcher(use_index=False, num_threads=1), queries[:_EXACT_QUERIES])
        exact_ms = float(np.median(exact.milliseconds))
        yield Table(f"{title}: exact search", [{"CPU ms": exact_ms}])
        rows: list[Row] = []
        for k in args.k:
            for target in args.targets:
                answers = _ask(ds.searcher(k=k, recall=target, num_threads=1), queries)
                rows.append({"k": k, "target": target} | _row(answers, order[:, :k], exact_ms))
    yield Table(f"{title}: the last {len(order)}, with their audits", rows)


@dataclass(frozen=True)
class _Answers:
    ids: list[Ints] = field(default_factory=list)
    milliseconds: list[float] = field(default_factory=list)  # of processor time
    reranked: list[int] = field(default_factory=list)


def _ask(searcher: pilum.Searcher, queries: Floats) -> _Answers:
    answers = _Answers()
    for query in queries:
        start = time.thread_time()
        _, ids, work = searcher.search(query, stats=True)
        answers.milliseconds.append(1000 * (time.thread_time() - start))
        answers.ids.append(ids)
        answers.reranked.append(work["rows_reranked"])
    return answers


def _row(answers: _Answers, truth: Ints, exact_ms: float) -> Row:
    """`truth` is for the last queries."""
    last = slice(-len(truth), None)
    hits = [np.isin(ids, true) for ids, true in zip(answers.ids[last], truth, strict=True)]
    milliseconds = float(np.mean(answers.milliseconds[last]))
    return {
        "recall": float(np.mean(hits)),
        "rows re-ranked": float(np.mean(answers.reranked[last])),
        "CPU ms": milliseconds,
        "times faster than exact": exact_ms / milliseconds,
        f"CPU ms, first {_FIRST_QUERIES}": float(np.mean(answers.milliseconds[:_FIRST_QUERIES])),
        "CPU ms, all": float(np.mean(answers.milliseconds)),
    }


def _table(tokens: Tokens) -> pa.Table:
    vectors = pa.FixedSizeListArray.from_arrays(tokens.vectors.ravel(), tokens.vectors.shape[1])
    return pa.table({"vector": pa.ListArray.from_arrays(tokens.offsets.astype(np.int32), vectors)})


def _similarities(tokens: Tokens, query: Floats) -> Floats:
    """Of each row. The vectors have unit length, so every metric gives their order."""
    best = np.maximum.reduceat(query @ tokens.vectors.T, tokens.offsets[:-1], axis=1)
    total: Floats = best.sum(axis=0)
    return total
