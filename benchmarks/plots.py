"""Plots of a comparison."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from benchmarks import summary
from benchmarks.summary import Measurement

_CAPTIONS = {"single": "one query a call", "batch": "in a batch"}


def speed_against_recall(measurements: list[Measurement], folder: Path) -> None:
    """Saves a figure for each k, with a panel for each set and mode."""
    families = list(summary.by_family(measurements))
    for k in summary.distinct(measurements, "k"):
        of_k = summary.select(measurements, k=k)
        sets = summary.distinct(of_k, "set")
        figure = Figure(figsize=(max(3.2 * len(sets), 7), 6.4), layout="constrained")
        grid = figure.subplots(len(summary.MODES), len(sets), sharey="col", squeeze=False)
        for panels, mode in zip(grid, summary.MODES, strict=True):
            for axes, name in zip(panels, sets, strict=True):
                _draw(axes, summary.select(of_k, set=name), mode, families)
                axes.set_title(f"{name}, {_CAPTIONS[mode]}", fontsize="medium")
        figure.supxlabel(f"recall@{k}", fontsize="medium")
        figure.supylabel("queries per second on one thread", fontsize="medium")
        lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
        figure.legend(lines.values(), lines, loc="outside upper center", ncols=5, fontsize="small")
        figure.savefig(folder / f"speed-k{k}.png", dpi=80)


def _draw(axes: Axes, measurements: list[Measurement], mode: str, families: list[str]) -> None:
    """A line through each engine's best settings, at the recall that they reached."""
    for family, own in summary.by_family(measurements).items():
        targets = summary.distinct(own, "target")
        best = [summary.fastest(summary.select(own, target=target), mode) for target in targets]
        axes.plot(
            [each[f"{mode} recall"] for each in best if each],
            [each[f"{mode} q/s"] for each in best if each],
            marker="o",
            markersize=4,
            linewidth=2.5 if family == "pilum" else 1,
            color=f"C{families.index(family)}",
            label=family,
        )
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
