"""Plots of a comparison."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.report import Row

_PANELS = {"single": "one query a call", "batch": "in batches"}
_MARKERS = "os^"
_COLOURS = 10


def speed_against_recall(rows: list[Row], title: str, path: Path) -> None:
    """Draws a line through each engine's best settings, at the recall that they reached."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(title)
    engines = list(dict.fromkeys(row["engine"] for row in rows))
    for axes, (mode, caption) in zip(
        figure.subplots(1, 2, sharey=True), _PANELS.items(), strict=True
    ):
        for number, engine in enumerate(engines):
            own = [row for row in rows if row["engine"] == engine]
            axes.plot(
                np.array([row.get(f"{mode} recall") for row in own], float),
                np.array([row.get(f"{mode} q/s") for row in own], float),
                marker=_MARKERS[number // _COLOURS % len(_MARKERS)],
                label=engine if mode == "single" else None,
            )
        axes.set(title=caption, xlabel="recall", yscale="log")
        axes.grid(which="both", alpha=0.3)
    figure.axes[0].set_ylabel("queries per second on one thread")
    figure.legend(loc="outside right center", fontsize="small")
    figure.savefig(path, dpi=110)
