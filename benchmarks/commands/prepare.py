"""Makes the data sets ahead of a measurement."""

import argparse
from collections.abc import Iterator

from benchmarks import datasets, options
from benchmarks.report import Row, Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, datasets.REAL_SETS)


def run(args: argparse.Namespace) -> Iterator[Table]:
    yield Table("Data sets", [_describe(datasets.load(name, args.rows)) for name in args.sets])


def _describe(data: datasets.DataSet) -> Row:
    return {
        "set": data.name,
        "rows": len(data.base),
        "dimension": data.base.shape[1],
        "metric": data.metric,
        "queries": len(data.queries),
    }
