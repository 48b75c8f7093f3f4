"""Joins the results of `compare` on different sets into one summary."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks import plots, summary
from benchmarks.report import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, help="each the --output of a comparison")


def run(args: argparse.Namespace) -> Iterator[Table]:
    measurements = summary.load(args.folders)
    plots.speed_against_recall(measurements, args.output)
    yield from summary.tables(measurements)
