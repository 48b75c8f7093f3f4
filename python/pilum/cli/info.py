"""The commands that look at a dataset: info and verify."""

import warnings
from typing import Annotated, Any

from typer import Option

import pilum
from pilum.cli import options, output, plot
from pilum.cli.indexing import describe_index
from pilum.cli.maintain import describe_work

_HEALTH = {
    "append": "behind its rows",
    "merge": "in need of tidying",
    "rebalance": "out of balance",
    "retrain": "its model no longer fits",
}


def summarize(ds: pilum.Dataset) -> dict[str, Any]:
    fragments = ds.get_fragments()
    return {
        "uri": ds.uri,
        "version": ds.version,
        "num_rows": ds.count_rows(),
        "num_deleted_rows": sum(fragment.num_deleted_rows for fragment in fragments),
        "num_fragments": len(fragments),
        "storage": ds.stats.storage_stats(),
        "columns": [{"name": field.name, "type": str(field.type)} for field in ds.schema],
        "indices": [ds.stats.index_stats(index["name"]) for index in ds.list_indices()],
    }


def _add_plans(ds: pilum.Dataset, summary: dict[str, Any]) -> None:
    """Notes what `maintain` and `optimize` would do. Only the latest version has such plans."""
    if ds.version != ds.latest_version:
        return
    try:
        summary["maintenance"] = ds.maintain(dry_run=True)
    except pilum.Corrupt as error:  # as with a damaged tag, which leaves the rest readable
        warnings.warn(f"cannot plan maintenance: {error}", stacklevel=1)
        return
    plans = {plan["index_name"]: plan for plan in summary["maintenance"]["indices"]}
    waiting = [name for name, plan in plans.items() if plan["action"] == "none"]
    for report in ds.optimize.optimize_indices(waiting, dry_run=True):
        plans[report["index_name"]] = report
    for stats in summary["indices"]:
        if plan := plans.get(stats["name"]):
            stats["advice"] = {key: plan[key] for key in ("action", "reason", "loss_ratio")}


def _print_storage(stats: dict[str, int]) -> None:
    output.say(
        f"{output.size(stats['data_bytes'])} of data, {output.size(stats['index_bytes'])} of "
        f"indexes and {output.size(stats['old_bytes'])} of old versions; "
        f"{output.count(stats['num_versions'], 'version')} in "
        f"{output.count(stats['num_files'], 'file')}"
    )


def _print_index(stats: dict[str, Any]) -> None:
    output.say(f"Index {describe_index(stats)} on {stats['column']}")
    output.say(
        f"  {output.count(stats['num_segments'], 'segment')}; "
        f"{output.count(stats['num_unindexed_rows'], 'row')} not yet indexed; "
        f"{stats['num_skipped_rows']:,} skipped"
    )
    if sizes := sorted(stats["partition_sizes"]):
        median = sizes[len(sizes) // 2]
        output.say(f"  partitions hold {sizes[0]:,} to {sizes[-1]:,} rows, median {median:,}")
    if stats["baseline_loss"] > 0:
        output.say(f"  loss is {stats['loss_ratio']:.3f} times its baseline on the indexed rows")
    if (advice := stats.get("advice")) and advice["action"] == "none":
        output.say("  health: good; there is nothing to do")
    elif advice:
        output.say(f"  health: {_HEALTH[advice['action']]} ({advice['reason']})")
        output.say(f"  advice: run `pilum optimize`, which will {advice['action']}")


def info(
    uri: options.DatasetUri,
    version: options.Version = None,
    advice: Annotated[bool, Option(help="Plan maintenance, which reads the new rows.")] = True,
    plot_path: Annotated[
        str | None,
        Option("--plot", metavar="FILE", help="Draw loss over versions and partition sizes."),
    ] = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Show the rows, columns, indexes and size of a dataset, and what it needs."""
    ds = options.open_dataset(uri, storage, version)
    summary = summarize(ds)
    if advice:
        _add_plans(ds, summary)
    if plot_path is not None:
        summary["plot"] = plot.draw(ds, summary["indices"], plot_path)
    if as_json:
        output.print_json(summary)
        return
    output.say(f"{summary['uri']}, version {summary['version']}")
    output.say(
        f"{output.count(summary['num_rows'], 'row')} in "
        f"{output.count(summary['num_fragments'], 'fragment')}, "
        f"{summary['num_deleted_rows']:,} deleted and not yet compacted away"
    )
    _print_storage(summary["storage"])
    output.say()
    columns = [{"column": column["name"], "type": column["type"]} for column in summary["columns"]]
    output.print_table(["column", "type"], columns)
    for stats in summary["indices"]:
        output.say()
        _print_index(stats)
    if "maintenance" in summary:
        work = describe_work(summary["maintenance"], planned=True)
        output.say()
        output.say("`pilum maintain` would" + (":" if work else " find nothing that pays yet"))
        for line in work:
            output.say(f"  {line}")
    if plot_path is not None:
        output.say(f"Wrote the plot to {summary['plot']}")


def verify(
    uri: options.DatasetUri,
    version: options.Version = None,
    storage: options.Storage = None,
    as_json: options.Json = False,
) -> None:
    """Check every checksum and invariant of a version."""
    ds = options.open_dataset(uri, storage, version)
    ds.validate()
    result = {"ok": True, "version": ds.version}
    output.report(as_json, result, f"Version {ds.version} of {uri} is intact")
