"""Draws the health of a dataset's vector indexes, for `info --plot`."""

import os
from typing import Any

import numpy as np

import pilum

_MAX_VERSIONS = 200
_RETRAIN_RATIO = 1.1  # the default drift_threshold


def loss_history(ds: pilum.Dataset) -> dict[str, list[dict[str, Any]]]:
    """By index, its loss at the handle's version and at earlier ones that changed an index."""
    versions = [
        entry["version"]
        for entry in ds.versions()
        if entry["version"] < ds.version and "index" in entry["operation"]
    ]
    spread = np.unique(np.linspace(0, len(versions), _MAX_VERSIONS).round().astype(int))
    history: dict[str, list[dict[str, Any]]] = {}
    for version in np.array([*versions, ds.version])[spread].tolist():
        past = ds.checkout_version(version)
        for index in past.list_indices():
            stats = past.stats.index_stats(index["name"])
            losses = {key: stats[key] for key in ("avg_loss", "baseline_loss", "loss_ratio")}
            history.setdefault(index["name"], []).append({"version": version, **losses})
    return history


def draw_losses(axes: Any, points: list[dict[str, Any]], planned: float | None = None) -> None:
    """The axis spans the baseline and the threshold, so that a small change looks small.

    `planned` is the ratio with the rows that are not indexed yet, on which a retrain depends.
    """
    trained = [point for point in points if point["baseline_loss"] > 0]
    ratios = [point["loss_ratio"] for point in trained]
    axes.plot([point["version"] for point in trained], ratios, ".-", label="indexed rows")
    if planned is not None and points[-1] in trained:
        axes.plot(points[-1]["version"], planned, "x", label="with the new rows")
        ratios.append(planned)
    axes.axhline(1, color="grey", linestyle=":", label="baseline")
    axes.axhline(_RETRAIN_RATIO, color="red", linestyle="--", label="retrain threshold")
    lowest, highest = min([1, *ratios]), max([_RETRAIN_RATIO, *ratios])
    margin = (highest - lowest) / 4
    axes.set(xlabel="version", ylabel="loss per row, times its baseline")
    axes.set_ylim(max(lowest - margin, 0), highest + margin)
    axes.set_xlim(points[0]["version"] - 1, points[-1]["version"] + 1)
    axes.locator_params("x", integer=True)
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.legend()


def draw(ds: pilum.Dataset, indexes: list[dict[str, Any]], path: str) -> str:
    """Two panels for each index: loss over versions, and partition sizes. Returns the file."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise pilum.InvalidInput("--plot needs Matplotlib: pip install 'pilum[plot]'") from None
    indexes = [stats for stats in indexes if stats["partition_sizes"]]
    if not indexes:
        raise pilum.InvalidInput("the dataset has no vector index to plot")
    history = loss_history(ds)
    figure = Figure(figsize=(11, 4 * len(indexes)), layout="constrained")
    grid = figure.subplots(len(indexes), 2, squeeze=False)
    for (losses, sizes), stats in zip(grid, indexes, strict=True):
        advice = stats.get("advice", {}) if stats["num_unindexed_rows"] else {}
        draw_losses(losses, history[stats["name"]], advice.get("loss_ratio"))
        losses.set_title(f"{stats['name']}: loss", parse_math=False)
        sizes.hist(stats["partition_sizes"], bins=40)
        sizes.set(xlabel="rows", ylabel="partitions")
        sizes.set_title(f"{stats['name']}: partition sizes", parse_math=False)
    file = os.path.abspath(os.path.expanduser(path))
    if not os.path.splitext(file)[1][1:]:
        file = file.rstrip(".") + ".png"
    try:
        figure.savefig(file)
    except ValueError as error:  # an unknown file type
        raise pilum.InvalidInput(f"{path}: {error}") from None
    return file
