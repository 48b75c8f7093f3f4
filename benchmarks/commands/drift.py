"""Replays drifting data with `optimize_indices()` after each step, against fresh builds."""

import argparse
import sys
from collections.abc import Iterator
from statistics import fmean
from typing import TypeAlias

import numpy as np

from benchmarks import options
from benchmarks.drift import arrivals, plot, warm_start
from benchmarks.drift.arrivals import ARRIVALS, QUERY_KINDS, STEPS, Arrival
from benchmarks.drift.cost import Cost
from benchmarks.drift.peers import PEERS
from benchmarks.drift.replay import Replay, replay
from benchmarks.engines.catalog import python_with
from benchmarks.report import Row, Table
from benchmarks.worker import Worker

Costs: TypeAlias = dict[tuple[int, str], Cost]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--arrivals", nargs="+", choices=ARRIVALS, default=list(ARRIVALS))
    parser.add_argument("--types", nargs="*", default=["AUTO", "IVF_PQ", "IVF_SQ"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--warm-start", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--measured-steps", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0, help="draws the measured steps")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the builds")


def run(args: argparse.Namespace) -> Iterator[Table]:
    drawn = np.random.default_rng(args.seed).choice(STEPS, args.measured_steps, replace=False)
    steps = sorted(int(step) + 1 for step in drawn)
    quality, upkeep, warm = [], [], []
    lines: dict[str, plot.Lines] = {}
    for name in args.arrivals:
        print(f"Replaying {name}", file=sys.stderr)
        arrival = arrivals.load(name)
        queries = arrival.queries(steps)
        lines[name] = {}
        for index_type in args.types:
            results = []
            for seed in args.seeds:
                with options.scratch_folder() as folder:
                    results.append(replay(arrival, index_type, seed, queries, folder))
            maintained = _mean_costs([result.maintained for result in results])
            rebuilt = _mean_costs([result.rebuilt for result in results])
            labels: Row = {"arrival": name, "index": index_type}
            quality.append(labels | _quality(maintained, rebuilt, steps) | _layouts(results))
            upkeep.append(labels | _upkeep(results, arrival))
            lines[name][f"{index_type}, maintained"] = maintained
            lines[name][f"{index_type}, rebuilt"] = rebuilt
        for label, adapter, module, package in (PEERS[peer] for peer in args.peers):
            python = python_with(module, package)
            with (
                options.scratch_folder() as folder,
                Worker(adapter, name, folder, python=python) as worker,
            ):
                lines[name][label] = worker.call("replay", steps)
        for before in sorted({0, max(steps[-1] - 10, 0)}) if args.warm_start else []:
            with options.scratch_folder() as folder:
                warm.append(warm_start.compare(arrival, before, steps[-1], queries, folder))
    plot.draw(lines, args.output / "drift.png")
    tables = {
        f"Maintained against rebuilt at recall 0.95, over steps {steps}": quality,
        "Maintenance against rebuilding at every step (build times interpolated)": upkeep,
        f"Warm against cold training, at step {steps[-1]}": warm,
        f"Every engine at step {steps[-1]}": _last_costs(lines, steps[-1]),
    }
    yield from (Table(title, rows) for title, rows in tables.items() if rows)


def _mean_costs(seeds: list[Costs]) -> Costs:
    return {
        key: Cost(
            fmean(costs[key].rows_scanned for costs in seeds),
            fmean(costs[key].rate for costs in seeds),
        )
        for key in seeds[0]
    }


def _quality(maintained: Costs, rebuilt: Costs, steps: list[int]) -> Row:
    row: Row = {}
    for kind in QUERY_KINDS:
        pairs = [(maintained[step, kind], rebuilt[step, kind]) for step in steps]
        scanned = np.array([own.rows_scanned / fresh.rows_scanned for own, fresh in pairs])
        rates = np.array([own.rate / fresh.rate for own, fresh in pairs])
        row |= {
            f"{kind}: rows scanned, mean": float(scanned.mean()),
            f"{kind}: rows scanned, worst": float(scanned.max()),
            f"{kind}: q/s, mean": float(rates.mean()),
            f"{kind}: q/s, worst": float(rates.min()),
        }
    return row


def _layouts(results: list[Replay]) -> Row:
    """AUTO may give a fresh build more or fewer guests, which alone changes the rows scanned."""
    pairs = [pair for result in results for pair in result.layouts.values()]
    return {
        "partitions": fmean(own.partitions / fresh.partitions for own, fresh in pairs),
        "builds with other guests": fmean(
            own.partitions_per_row != fresh.partitions_per_row for own, fresh in pairs
        ),
    }


def _upkeep(results: list[Replay], arrival: Arrival) -> Row:
    """Means over the seeds."""
    rebuilt_rows = sum(len(arrival.live(step)) for step in range(1, STEPS + 1))
    last = arrival.live(STEPS)
    rewritten = fmean(sum(r["rows_rewritten"] for r in result.reports) for result in results)
    return {
        "seconds": fmean(sum(times[0] for times in result.optimize_times) for result in results),
        "time": fmean(result.time_share(0) for result in results),
        "CPU time": fmean(result.time_share(1) for result in results),
        "rows rewritten": rewritten / rebuilt_rows,
        "for each that came or went": rewritten / (last.stop - arrival.first + last.start),
        "rebalances": fmean(result.actions()["rebalance"] for result in results),
        "retrains": fmean(result.actions()["retrain"] for result in results),
    }


def _last_costs(lines: dict[str, plot.Lines], step: int) -> list[Row]:
    rows = []
    for name, own in lines.items():
        for label, costs in own.items():
            row: Row = {"arrival": name, "index": label}
            for kind in QUERY_KINDS:
                cost = costs[step, kind]
                row |= {f"{kind}: rows scanned": cost.rows_scanned, f"{kind}: q/s": cost.rate}
            rows.append(row)
    return rows
