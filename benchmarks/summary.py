"""Condenses a comparison to each engine at its best build setting."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from benchmarks.report import Row, Table

Measurement: TypeAlias = dict[str, Any]
"""A search row of `compare`, with its `set`, its `k` and its engine's build row."""

MODES = ("single", "batch")
_FILE = "measurements.json"
_OURS, _GRAPH = "pilum", "faiss-hnsw"
_MAIN_K, _MAIN_TARGET = 10, "0.95"


def save(measurements: list[Measurement], folder: Path) -> None:
    (folder / _FILE).write_text(json.dumps(measurements, indent=1))


def load(folders: Sequence[Path]) -> list[Measurement]:
    return [each for folder in folders for each in json.loads((folder / _FILE).read_text())]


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
    yield Table("Pilum's speed over its peers'", [_ratio_row(case) for case in cases if case])


def _engine_row(own: list[Measurement]) -> Row:
    """Its build, size and latency are of the setting that is fastest in the main case."""
    main = fastest(select(own, k=_MAIN_K, target=_MAIN_TARGET), "single") or own[0]
    row: Row = {key: main[key] for key in ("set", "engine", "build, s", "peak MiB", "bytes a row")}
    for k in distinct(own, "k"):
        for target in distinct(own, "target"):
            best = {mode: fastest(select(own, k=k, target=target), mode) for mode in MODES}
            speeds = [f"{each[f'{mode} q/s']:,.0f}" for mode, each in best.items() if each]
            row[f"k = {k}, {target}"] = " / ".join(speeds) or None
    if "p50 µs" in main:
        row["p50 / p99, µs"] = f"{main['p50 µs']:,.0f} / {main['p99 µs']:,.0f}"
    return row


def _ratio_row(case: list[Measurement]) -> Row:
    row: Row = {key: str(case[0][key]) for key in ("set", "k", "target")}
    peers = [each for each in case if not each["engine"].startswith(_OURS)]
    rivals = {
        "fastest IVF peer": [each for each in peers if family(each["engine"]) != _GRAPH],
        "FAISS HNSW": [each for each in peers if family(each["engine"]) == _GRAPH],
    }
    for label, others in rivals.items():
        for mode in MODES:
            ours, theirs = fastest(select(case, engine=_OURS), mode), fastest(others, mode)
            if ours and theirs:
                ratio = ours[f"{mode} q/s"] / theirs[f"{mode} q/s"]
                name = family(theirs["engine"])
                row[f"{label}, {mode}"] = f"{ratio:.2f}" + ("" if name == _GRAPH else f" ({name})")
    return row
