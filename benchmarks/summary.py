"""Condenses a comparison to Pilum's default index beside each peer at its best."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeAlias

from benchmarks.report import Row, Table

Measurement: TypeAlias = dict[str, Any]
"""A search row of `compare`, with its `set`, its `k` and its engine's build row."""

MODES = ("single", "batch")
_FILE = "measurements.json"
_OURS, _GRAPH = "pilum", "symphonyqg"
_SHARE = "% of the vectors' bytes"
_MISSED = "not reached"
_MAIN_K, _MAIN_TARGET = 10, "0.95"


def save(measurements: list[Measurement], folder: Path) -> None:
    (folder / _FILE).write_text(json.dumps(measurements, indent=1))


def load(folders: Sequence[Path]) -> list[Measurement]:
    """Refuses a set that is in two runs, since speeds compare only within one."""
    measurements: list[Measurement] = []
    for folder in folders:
        run = json.loads((folder / _FILE).read_text())
        if repeated := set(distinct(run, "set")) & set(distinct(measurements, "set")):
            raise ValueError(f"{folder} repeats {', '.join(sorted(repeated))}: give one run a set")
        measurements += run
    return measurements


def family(spec: str) -> str:
    """A peer's build settings count as one engine. Pilum's other settings stand apart."""
    return spec if spec.startswith(_OURS) else spec.partition(":")[0]


def distinct(measurements: list[Measurement], key: str) -> list[Any]:
    return list(dict.fromkeys(each[key] for each in measurements))


def select(measurements: list[Measurement], **wanted: object) -> list[Measurement]:
    return [each for each in measurements if wanted.items() <= each.items()]


def by_family(measurements: list[Measurement]) -> dict[str, list[Measurement]]:
    families: dict[str, list[Measurement]] = {}
    for each in measurements:
        families.setdefault(family(each["engine"]), []).append(each)
    return families


def fastest(measurements: list[Measurement], mode: str) -> Measurement | None:
    reached = [each for each in measurements if f"{mode} q/s" in each]
    return max(reached, key=lambda each: each[f"{mode} q/s"], default=None)


def tables(measurements: list[Measurement]) -> Iterator[Table]:
    sets = {name: select(measurements, set=name) for name in distinct(measurements, "set")}
    yield Table(
        "Each engine at its best: queries per second, one a call / in a batch",
        [_engine_row(own) for of_set in sets.values() for own in by_family(of_set).values()],
    )
    cases = [
        select(of_set, k=k, target=target)
        for of_set in sets.values()
        for k in distinct(of_set, "k")
        for target in distinct(of_set, "target")
    ]
    if select(measurements, engine=_OURS):
        yield _lead_table([case for case in cases if select(case, engine=_OURS)])
        yield Table(
            "Pilum's build and size",
            [_build_row(of_set) for of_set in sets.values() if select(of_set, engine=_OURS)],
        )


def _engine_row(own: list[Measurement]) -> Row:
    """Its build, size and latency are of the setting that is fastest in the main case."""
    main = fastest(select(own, k=_MAIN_K, target=_MAIN_TARGET), "single") or own[0]
    row: Row = {key: main[key] for key in ("set", "engine", "build, s", "peak MiB", "bytes a row")}
    for k in distinct(own, "k"):
        for target in distinct(select(own, k=k), "target"):
            best = {mode: fastest(select(own, k=k, target=target), mode) for mode in MODES}
            speeds = [f"{each[f'{mode} q/s']:,.0f}" for mode, each in best.items() if each]
            row[f"k = {k}, {target}"] = " / ".join(speeds) or None
    if "p50 µs" in main:
        row["p50 / p99, µs"] = f"{main['p50 µs']:,.0f} / {main['p99 µs']:,.0f}"
    return row


def _lead_table(cases: list[list[Measurement]]) -> Table:
    rows = [_lead_row(case) for case in cases]
    mean: Row = {"set": "geometric mean"}
    for heading in (*(f"lead, {mode}" for mode in MODES), "batch / single"):
        ratios = [ratio for row in rows if isinstance(ratio := row.get(heading), float)]
        # A mean that left out a target which Pilum missed would flatter it.
        if ratios and all(row["single q/s"] != _MISSED for row in rows):
            mean[heading] = geometric_mean(ratios)
    return Table("Pilum's speed over the fastest peer's, of any kind", [*rows, mean])


def _lead_row(case: list[Measurement]) -> Row:
    row: Row = {key: str(case[0][key]) for key in ("set", "k", "target")}
    ours = select(case, engine=_OURS)[0]
    if "single q/s" not in ours:
        return row | {"single q/s": _MISSED}
    peers = [each for each in case if not each["engine"].startswith(_OURS)]
    for mode in MODES:
        speed, recall = f"{mode} q/s", f"{mode} recall"
        row[speed] = ours[speed]
        if peer := fastest(peers, mode):
            row[f"lead, {mode}"] = ours[speed] / peer[speed]
            row[f"fastest peer, {mode}"] = peer["engine"]
            row[f"recalls, {mode}"] = f"{ours[recall]:.3f} / {peer[recall]:.3f}"
    return row | {"batch / single": ours["batch q/s"] / ours["single q/s"]}


def _build_row(of_set: list[Measurement]) -> Row:
    """Beside the SymphonyQG that is quickest to build, which is the harder test."""
    ours = select(of_set, engine=_OURS)[0]
    row: Row = {key: ours[key] for key in ("set", "build, s", _SHARE)}
    if graphs := by_family(of_set).get(_GRAPH):
        seconds = min(each["build, s"] for each in graphs)
        row["SymphonyQG's build, s"] = seconds
        row["build over SymphonyQG's"] = ours["build, s"] / seconds
    return row
