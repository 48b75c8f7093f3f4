"""Draws the health of a dataset's vector indexes, for `info --plot`."""

import os
from typing import Any

import numpy as np

import pilum

_MAX_VERSIONS = 200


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
            losses = {key: stats[key] for key in ("avg_loss", "baseline_loss")}
            history.setdefault(index["name"], []).append({"version": version, **losses})
    return history


def draw(ds: pilum.Dataset, indexes: list[dict[str, Any]], path: str) -> None:
    """Two panels for each index: loss over versions, and partition sizes."""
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
        points = history[stats["name"]]
        for key, style in (("avg_loss", ".-"), ("baseline_loss", ".--")):
            losses.plot([p["version"] for p in points], [p[key] for p in points], style, label=key)
        losses.set(xlabel="version", ylabel="loss per row")
        losses.set_title(f"{stats['name']}: loss", parse_math=False)
        losses.locator_params("x", integer=True)
        losses.legend()
        sizes.hist(stats["partition_sizes"], bins=40)
        sizes.set(xlabel="rows", ylabel="partitions")
        sizes.set_title(f"{stats['name']}: partition sizes", parse_math=False)
    try:
        figure.savefig(os.path.expanduser(path))
    except ValueError as error:  # an unknown file type
        raise pilum.InvalidInput(f"{path}: {error}") from None
