"""The drift benchmark's plot."""

from pathlib import Path
from typing import TypeAlias

from matplotlib.figure import Figure

from benchmarks.drift.arrivals import QUERY_KINDS
from benchmarks.drift.cost import RECALL, Cost

Lines: TypeAlias = dict[str, dict[tuple[int, str], Cost]]
_MEASURES = {"rows_scanned": "rows scanned", "rate": "queries a CPU second"}


def draw(arrivals: dict[str, Lines], path: Path) -> None:
    """A row of panels for each arrival. Rebuilt indexes are dashed."""
    figure = Figure(figsize=(15, 1 + 2.4 * len(arrivals)), layout="constrained")
    figure.suptitle(f"The cost of recall@10 = {RECALL} while rows arrive")
    panels = [(measure, kind) for measure in _MEASURES for kind in QUERY_KINDS]
    grid = figure.subplots(len(arrivals), len(panels), squeeze=False, sharex=True)
    colours: dict[str, str] = {}
    legend = {}
    for row, (name, lines) in zip(grid, arrivals.items(), strict=True):
        for axes, (measure, kind) in zip(row, panels, strict=True):
            for label, costs in lines.items():
                steps = [step for step, own in costs if own == kind]
                [legend[label]] = axes.plot(
                    steps,
                    [getattr(costs[step, kind], measure) for step in steps],
                    "--" if label.endswith("rebuilt") else ".-",
                    color=colours.setdefault(label.split(",")[0], f"C{len(colours)}"),
                )
            axes.set(yscale="log")
            axes.set_title(f"{name}: {_MEASURES[measure]}, {kind}", fontsize="medium")
            axes.grid(which="both", alpha=0.3)
    for axes in grid[-1]:
        axes.set_xlabel("step")
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=90)
