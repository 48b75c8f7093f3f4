"""Checks that `recall=` meets its target on held-out queries, and what that costs."""

import argparse
from collections.abc import Iterator

from benchmarks import datasets, options
from benchmarks.report import Row, Table
from benchmarks.trial import Trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, datasets.REAL_SETS)
    options.add_index_type(parser)
    parser.add_argument("-k", nargs="+", type=int, default=[10])
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--threads", type=int, default=2)


def run(args: argparse.Namespace) -> Iterator[Table]:
    spec = f"pilum:type={args.index_type}"
    for name in args.sets:
        with options.scratch_folder() as folder:
            trial = Trial(spec, name, args.rows, args.queries, args.threads, folder)
            trial.build()
            rows = [_row(trial, k, target) for k in args.k for target in options.RECALL_TARGETS]
            yield Table(f"{name}: recall targets ({trial.describe()})", rows)


def _row(trial: Trial, k: int, target: float) -> Row:
    scanned = trial.rows_scanned(k, {"recall": target})
    best = trial.most_accurate_setting(k, target)
    fixed = trial.rows_scanned(k, best) if best else None
    return {
        "k": k,
        "target": str(target),
        "recall": trial.recall(k, {"recall": target}),
        "rows scanned": scanned,
        "best fixed nprobes": best["nprobes"] if best else None,
        "its rows scanned": fixed,
        "ratio": scanned / fixed if scanned and fixed else None,
    }
