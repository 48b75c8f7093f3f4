"""Builds and searches with Pilum and its peers in one run."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import datasets, options, plots, summary
from benchmarks.engines import Setting, catalog
from benchmarks.peak_memory import PeakMemory
from benchmarks.report import Row, Table
from benchmarks.summary import MODES, Measurement
from benchmarks.trial import Run, Trial
from benchmarks.worker import Worker

_MAIN_TARGET = 0.95
_DEFAULT = {
    "sets": ["fashion", "sift"],
    "engines": [
        "pilum",
        "pilum:partitions=1x",
        "pilum:type=IVF_HNSW_SQ",
        "faiss-fastscan",
        "faiss-hnsw",
    ],
    "k": [10],
    "queries": 1000,
    "repeats": 3,
}
_QUICK = _DEFAULT | {"engines": list(catalog.ENGINES), "rows": 50_000, "queries": 500}
_FULL = {
    "sets": datasets.REAL_SETS,
    "engines": [
        "pilum",
        "pilum:partitions=1x",
        "pilum:partitions=4x",
        "faiss-fastscan:partitions=1x",
        "faiss-fastscan:partitions=2x",
        "faiss-fastscan:partitions=4x",
        "faiss-fastscan:partitions=4x,router=hnsw",
        "faiss-rabitq:partitions=1x",
        "faiss-rabitq:partitions=4x,router=hnsw",
        "faiss-hnsw",
        "rabitqlib:partitions=1x,bits=32",
        "rabitqlib:partitions=4x,bits=32",
        "rabitqlib:partitions=2x,bits=5",
        "scann:partitions=1x",
        "scann:partitions=2x,soar=1",
        "lorann:partitions=1x",
        "lorann:partitions=2x",
        "lorann:partitions=4x",
        "lance:partitions=1x",
        "lance:partitions=4x",
    ],
    "k": [10, 100],
    "queries": 500,
    "repeats": 5,
}


class _Case(NamedTuple):
    k: int
    target: float
    mode: str


@dataclass
class _Entrant:
    spec: str
    worker: Worker
    build: Row
    settings: dict[_Case, Setting] = field(default_factory=dict)
    runs: dict[_Case, list[Run]] = field(default_factory=lambda: defaultdict(list))

    def speed(self, case: _Case) -> float:
        return float(np.median([run.queries_per_second for run in self.runs[case]]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, None)
    parser.add_argument(
        "--engines",
        nargs="+",
        metavar="NAME[:OPTION=VALUE,...]",
        help=f"any of {', '.join(catalog.ENGINES)}; speeds are compared with the first",
    )
    parser.add_argument("--also", nargs="+", default=[], metavar="ENGINE", help="more engines")
    parser.add_argument("-k", nargs="+", type=int)
    parser.add_argument("--targets", nargs="+", type=float, default=options.RECALL_TARGETS)
    parser.add_argument(
        "--other-targets", nargs="+", type=float, help="in their place, for each k but the first"
    )
    parser.add_argument("--queries", type=int)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--threads", type=int, default=2, help="for builds and for scaling")
    preset = parser.add_mutually_exclusive_group()
    preset.add_argument("--quick", action="store_true", help="every peer, on 50,000 rows a set")
    preset.add_argument("--full", action="store_true", help="every peer, on the real sets")


def run(args: argparse.Namespace) -> Iterator[Table]:
    preset = _QUICK if args.quick else _FULL if args.full else _DEFAULT
    vars(args).update({key: value for key, value in preset.items() if vars(args)[key] is None})
    args.engines = [*args.engines, *args.also]
    for spec in args.engines:
        catalog.parse(spec)
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    measurements: list[Measurement] = []
    for name in args.sets:
        with options.scratch_folder() as folder, ExitStack() as workers:
            yield from _compare(name, args, folder, workers, measurements)
        summary.save(measurements, args.output)
    if measurements:
        plots.speed_against_recall(measurements, args.output)
        yield from summary.tables(measurements)


def _compare(
    name: str,
    args: argparse.Namespace,
    folder: Path,
    workers: ExitStack,
    measurements: list[Measurement],
) -> Iterator[Table]:
    data = datasets.load(name, args.rows)
    label = f"{data.name} ({len(data.base):,} x {data.base.shape[1]}, {data.metric})"
    entrants: list[_Entrant] = []
    failures: list[Row] = []
    for spec in args.engines:
        print(f"{data.name}: building and tuning {spec}", file=sys.stderr)
        try:
            entrants.append(_enter(spec, name, args, folder, workers))
        except RuntimeError as error:
            failures.append({"engine": spec, "reason": str(error)})
    if failures:
        yield Table(f"{label}: engines that did not run", failures)
    if not entrants:
        return
    yield Table(f"{label}: build on {args.threads} threads", [each.build for each in entrants])
    _time_in_turns(entrants, args.repeats)
    for k in args.k:
        rows = [
            _search_row(each, entrants[0], k, target)
            for target in _targets(args, k)
            for each in entrants
        ]
        yield Table(f"{label}: search on one thread, k = {k}", rows)
        builds = {each.spec: each.build for each in entrants}
        measurements += [
            {"set": data.name, "k": k, **builds[str(row["engine"])], **row} for row in rows
        ]
    if _MAIN_TARGET in args.targets and args.threads > 1:
        rows = [_scaling_row(each, args.k[0], 2 * args.repeats + 1) for each in entrants]
        yield Table(f"{label}: speed-up on {args.threads} threads at recall {_MAIN_TARGET}", rows)


def _targets(args: argparse.Namespace, k: int) -> list[float]:
    return list(args.other_targets if args.other_targets and k != args.k[0] else args.targets)


def _enter(
    spec: str, name: str, args: argparse.Namespace, folder: Path, workers: ExitStack
) -> _Entrant:
    """Builds an engine in a new worker and finds its best settings."""
    trial = spec, name, args.rows, args.queries, args.threads, Path(tempfile.mkdtemp(dir=folder))
    worker = workers.enter_context(Worker(Trial, *trial, python=catalog.engine_python(spec)))
    with PeakMemory(worker.pid) as peak:
        seconds = worker.call("build")
    build = {
        "engine": spec,
        "build, s": seconds,
        "peak MiB": peak.bytes / 2**20,
        "bytes a row": worker.call("bytes_per_row"),
        f"rows scanned at {_MAIN_TARGET}": worker.call("least_rows_scanned", 10, _MAIN_TARGET),
        "what ran": worker.call("describe"),
    }
    entrant = _Entrant(spec, worker, build)
    for k in args.k:
        for target in _targets(args, k):
            for mode, setting in worker.call("best_settings", k, target).items():
                entrant.settings[_Case(k, target, mode)] = setting
    return entrant


def _time_in_turns(entrants: list[_Entrant], repeats: int) -> None:
    """Engines take turns, so that a change in the machine's speed falls on all alike."""
    cases = sorted({case for entrant in entrants for case in entrant.settings})
    for _ in range(repeats):
        for case in cases:
            for entrant in entrants:
                if case in entrant.settings:
                    arguments = case.k, entrant.settings[case], case.mode
                    entrant.runs[case].append(entrant.worker.call("run", *arguments))


def _search_row(entrant: _Entrant, first: _Entrant, k: int, target: float) -> Row:
    row: Row = {"target": str(target), "engine": entrant.spec}
    single = _Case(k, target, "single")
    if single not in entrant.settings:
        return row | {"single setting": "not reached"}
    for case in (_Case(k, target, mode) for mode in MODES):
        row[f"{case.mode} q/s"] = entrant.speed(case)
        ratio = first.speed(case) / entrant.speed(case) if case in first.settings else None
        row[f"{case.mode}: first / this"] = ratio
        row[f"{case.mode} recall"] = entrant.runs[case][0].recall
        row[f"{case.mode} setting"] = " ".join(
            f"{key}={value}" for key, value in entrant.settings[case].items()
        )
    latencies = np.concatenate([run.latencies for run in entrant.runs[single]]) * 1e6
    return row | {f"p{share} µs": float(np.percentile(latencies, share)) for share in (50, 99)}


def _scaling_row(entrant: _Entrant, k: int, repeats: int) -> Row:
    row: Row = {"engine": entrant.spec}
    for label, mode in (("batch", "batch"), ("callers", "single")):
        if setting := entrant.settings.get(_Case(k, _MAIN_TARGET, mode)):
            row[label] = entrant.worker.call("speed_up", k, setting, mode, repeats)
    return row
