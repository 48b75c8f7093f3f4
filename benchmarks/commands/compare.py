"""Builds and searches with Pilum and its peers in one run."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from benchmarks import datasets, options, plots, summary
from benchmarks.datasets import DataSet
from benchmarks.engines import Setting, catalog
from benchmarks.peak_memory import PeakMemory
from benchmarks.report import Row, Table
from benchmarks.summary import MODES, Measurement
from benchmarks.trial import Cell, Queries, Run, Trial
from benchmarks.truth import exact_neighbours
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
    "targets": options.RECALL_TARGETS,
    "queries": 1000,
    "repeats": 3,
}
_QUICK = _DEFAULT | {"engines": list(catalog.ENGINES), "rows": 50_000, "queries": 500}
# Each graph at its best settings, and every IVF setting that has been the fastest peer somewhere.
_FULL = {
    "sets": datasets.REAL_SETS,
    "engines": [
        "pilum",
        "symphonyqg",
        "symphonyqg:bits=8",
        "zvec",
        "zvec:degree=32,ef_construction=200",
        "vsag",
        "faiss-fastscan:partitions=1x",
        "faiss-fastscan:partitions=2x",
        "faiss-fastscan:partitions=4x,router=hnsw",
        "rabitqlib:partitions=1x",
        "scann:partitions=1x",
        "scann:partitions=2x,soar=1",
        "lorann:partitions=1x",
        "lorann:partitions=2x",
    ],
    "k": [10, 100],
    "targets": [0.95, 0.99],
    "other_targets": [0.95],
    "queries": 1000,
    "repeats": 3,
}


_Case: TypeAlias = tuple[Cell, str]  # With a mode.


class SameRows(NamedTuple):
    """Sets that differ only in their queries, so that one build of an engine serves them all."""

    source: str  # The name by which a worker loads the rows.
    sets: list[DataSet]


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
    parser.add_argument("--questions", type=Path, help="one a line, to search the text set with")
    parser.add_argument(
        "--engines",
        nargs="+",
        metavar="NAME[:OPTION=VALUE,...]",
        help=f"any of {', '.join(catalog.ENGINES)}; speeds are compared with the first",
    )
    parser.add_argument("--also", nargs="+", default=[], metavar="ENGINE", help="more engines")
    parser.add_argument("-k", nargs="+", type=int)
    parser.add_argument("--targets", nargs="+", type=float)
    parser.add_argument(
        "--other-targets", nargs="+", type=float, help="in their place, for each k but the first"
    )
    parser.add_argument("--queries", type=int)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--threads", type=int, default=2, help="for builds and for scaling")
    preset = parser.add_mutually_exclusive_group()
    preset.add_argument("--quick", action="store_true", help="every peer, on 50,000 rows a set")
    preset.add_argument("--full", action="store_true", help="the fastest peers, on the real sets")


def run(args: argparse.Namespace) -> Iterator[Table]:
    preset = _QUICK if args.quick else _FULL if args.full else _DEFAULT
    if args.other_targets is None:
        args.other_targets = args.targets
    vars(args).update({key: value for key, value in preset.items() if vars(args)[key] is None})
    args.engines = [*args.engines, *args.also]
    for spec in args.engines:
        catalog.parse(spec)
    os.environ["OMP_NUM_THREADS"] = str(args.threads)
    measurements: list[Measurement] = []
    for group in group_by_rows(args.sets, args.questions, args.rows):
        with options.scratch_folder() as folder, ExitStack() as workers:
            yield from _compare(group, args, folder, workers, measurements)
        summary.save(measurements, args.output)
    if measurements:
        plots.speed_against_recall(measurements, args.output)
        yield from summary.tables(measurements)


def group_by_rows(names: list[str], questions: Path | None, rows: int | None) -> list[SameRows]:
    loaded = [(name, datasets.load(name, rows)) for name in dict.fromkeys(names)]
    if questions:
        loaded.append(("text", _load_questions(questions, rows)))
    groups: list[SameRows] = []
    for source, data in loaded:
        if group := next((each for each in groups if _same_rows(each.sets[0], data)), None):
            group.sets.append(data)
        else:
            groups.append(SameRows(source, [data]))
    return groups


def _load_questions(path: Path, rows: int | None) -> DataSet:
    data, text = datasets.load_questions(path), datasets.load("text", rows)
    if len(text.base) == len(data.base):
        return data
    truth = exact_neighbours(text.base, data.queries, datasets.TRUTH_DEPTH, data.metric)
    return replace(data, base=text.base, groups=text.groups, truth=truth)


def _same_rows(one: DataSet, other: DataSet) -> bool:
    return one.metric == other.metric and np.array_equal(one.base, other.base)


def _compare(
    group: SameRows,
    args: argparse.Namespace,
    folder: Path,
    workers: ExitStack,
    measurements: list[Measurement],
) -> Iterator[Table]:
    data, names = group.sets[0], ", ".join(each.name for each in group.sets)
    shape = f"({len(data.base):,} x {data.base.shape[1]}, {data.metric})"
    entrants: list[_Entrant] = []
    failures: list[Row] = []
    for spec in args.engines:
        print(f"{names}: building and tuning {spec}", file=sys.stderr)
        try:
            entrants.append(_enter(spec, group, args, folder, workers))
        except RuntimeError as error:
            failures.append({"engine": spec, "reason": str(error)})
    if failures:
        yield Table(f"{names} {shape}: engines that did not run", failures)
    if not entrants:
        return
    builds = {each.spec: each.build for each in entrants}
    yield Table(f"{names} {shape}: build on {args.threads} threads", list(builds.values()))
    _time_in_turns(entrants, args.repeats)
    for name, k in product((each.name for each in group.sets), args.k):
        rows = [
            _search_row(each, entrants[0], Cell(name, k, target))
            for target in _targets(args, k)
            for each in entrants
        ]
        yield Table(f"{name} {shape}: search on one thread, k = {k}", rows)
        measurements += [{"set": name, "k": k, **builds[str(row["engine"])], **row} for row in rows]
    if _MAIN_TARGET in args.targets and args.threads > 1:
        cell = Cell(data.name, args.k[0], _MAIN_TARGET)
        yield Table(
            f"{data.name} {shape}: speed-up on {args.threads} threads at recall {_MAIN_TARGET}",
            [_scaling_row(entrants[0], cell, 2 * args.repeats + 1)],
        )


def _targets(args: argparse.Namespace, k: int) -> list[float]:
    return list(args.other_targets if args.other_targets and k != args.k[0] else args.targets)


def _enter(
    spec: str, group: SameRows, args: argparse.Namespace, folder: Path, workers: ExitStack
) -> _Entrant:
    """Builds an engine in a new worker and finds its best settings for each set."""
    data, own_folder = group.sets[0], Path(tempfile.mkdtemp(dir=folder))
    queries = {
        each.name: Queries(each.queries[: args.queries], each.truth[: args.queries])
        for each in group.sets
    }
    trial = spec, group.source, args.rows, queries, args.threads, own_folder
    worker = workers.enter_context(Worker(Trial, *trial, python=catalog.engine_python(spec)))
    with PeakMemory(worker.pid) as peak:
        seconds = worker.call("build")
    size, main_cell = worker.call("bytes_per_row"), Cell(data.name, 10, _MAIN_TARGET)
    build = {
        "engine": spec,
        "build, s": seconds,
        "peak MiB": peak.bytes / 2**20,
        "bytes a row": size,
        "% of the vectors' bytes": 100 * size / data.base[0].nbytes,
        f"rows scanned at {_MAIN_TARGET}": worker.call("least_rows_scanned", main_cell),
        "what ran": worker.call("describe"),
    }
    entrant = _Entrant(spec, worker, build)
    for name, k in product(queries, args.k):
        for cell in (Cell(name, k, target) for target in _targets(args, k)):
            for mode, setting in worker.call("best_settings", cell).items():
                entrant.settings[cell, mode] = setting
    return entrant


def _time_in_turns(entrants: list[_Entrant], repeats: int) -> None:
    """Engines take turns, so that a change in the machine's speed falls on all alike."""
    cases = sorted({case for entrant in entrants for case in entrant.settings})
    for _, (cell, mode), entrant in product(range(repeats), cases, entrants):
        if setting := entrant.settings.get((cell, mode)):
            entrant.runs[cell, mode].append(entrant.worker.call("run", cell, setting, mode))


def _search_row(entrant: _Entrant, first: _Entrant, cell: Cell) -> Row:
    row: Row = {"target": str(cell.target), "engine": entrant.spec}
    if (cell, "single") not in entrant.settings:
        return row | {"single setting": "not reached"}
    for mode in MODES:
        case = cell, mode
        row[f"{mode} q/s"] = entrant.speed(case)
        ratio = first.speed(case) / entrant.speed(case) if case in first.settings else None
        row[f"{mode}: first / this"] = ratio
        row[f"{mode} recall"] = entrant.runs[case][0].recall
        row[f"{mode} setting"] = " ".join(
            f"{key}={value}" for key, value in entrant.settings[case].items()
        )
    latencies = np.concatenate([run.latencies for run in entrant.runs[cell, "single"]]) * 1e6
    return row | {f"p{share} µs": float(np.percentile(latencies, share)) for share in (50, 99)}


def _scaling_row(entrant: _Entrant, cell: Cell, repeats: int) -> Row:
    row: Row = {"engine": entrant.spec}
    for label, mode in (("batch", "batch"), ("callers", "single")):
        if setting := entrant.settings.get((cell, mode)):
            row[label] = entrant.worker.call("speed_up", cell, setting, mode, repeats)
    return row
