"""The parts of the benchmark harness on which its figures rest."""

import argparse
import os

import h5py
import numpy as np
import pytest

from benchmarks import datasets, summary
from benchmarks.commands import compare
from benchmarks.engines import Sweep, ladder, one_at_a_time, probe_sweeps
from benchmarks.peak_memory import PeakMemory
from benchmarks.truth import Judge, exact_neighbours
from benchmarks.tuning import Tuner
from benchmarks.worker import Worker, WorkerError


@pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])
def test_exact_neighbours_match_a_full_sort(metric):
    vectors = np.random.default_rng(0).standard_normal((20_005, 8), np.float32)
    base, queries = vectors[5:], vectors[:5]
    products = queries.astype(float) @ base.T
    norms = np.linalg.norm(base.astype(float), axis=1)
    order = {"l2": norms**2 - 2 * products, "cosine": -products / norms, "dot": -products}[metric]
    assert (exact_neighbours(base, queries, 10, metric) == order.argsort()[:, :10]).all()


@pytest.mark.parametrize(
    ("answer", "recall"),
    [([0, 1], 1), ([2, 0], 1), ([0, 3], 0.5), ([0, 0], 0.5), ([0, -1], 0.5), ([3, 9], 0)],
)
def test_recall_accepts_ties_but_not_repeats_or_padding(answer, recall):
    base = np.array([[0], [1], [-1], [2]], np.float32)
    judge = Judge(base, np.zeros((1, 1), np.float32), np.array([[0, 1]]), "l2")
    assert judge.recall(np.array([answer])) == recall


@pytest.mark.parametrize("target", [0.0, 0.5, 0.9, 0.95, 0.99])
def test_tuner_finds_the_lowest_setting_that_reaches_the_target(target):
    sweep = Sweep("nprobes", ladder(1, 1000))
    index = Tuner(lambda setting: 1 - 1 / setting["nprobes"]).lowest(sweep, target)
    assert sweep.values[index] == min(n for n in sweep.values if 1 - 1 / n >= target)


def test_tuner_drops_a_depth_that_cannot_reach_the_target():
    tuner = Tuner(lambda setting: min(1 - 1 / setting["nprobes"], setting["depth"] / 10))
    assert tuner.finalists(probe_sweeps(1000, "depth", (20, 10, 5)), 0.75) == [
        {"nprobes": 4, "depth": 20},
        {"nprobes": 4, "depth": 10},
    ]


def _measured(speeds, **case):
    """Maps an engine to its speeds (single, batch), or to None if it missed the target."""
    build = {"build, s": 1.0, "peak MiB": 1.0, "bytes a row": 1.0, "% of the vectors' bytes": 5.0}
    rows = []
    for engine, pair in speeds.items():
        row = {"set": "s", "k": 10, "target": "0.95", "engine": engine} | build | case
        for mode, speed in zip(summary.MODES, pair or (), strict=False):
            row |= {f"{mode} q/s": float(speed), f"{mode} recall": 0.95}
        rows.append(row)
    return rows


def test_summary_holds_the_default_index_against_the_fastest_peer_of_any_kind():
    speeds = {
        "pilum": (60, 90),
        "pilum:partitions=1x": (99, 99),
        "scann:partitions=1x": (10, 60),
        "scann:partitions=2x": (20, 30),
        "symphonyqg": (30, 30),
    }
    behind = {"pilum": (10, 15), "symphonyqg": (80, 90), "scann:partitions=1x": None}
    engines, leads, _ = summary.tables(_measured(speeds) + _measured(behind, k=100))
    scann = engines.rows[2]
    assert (scann["engine"], scann["k = 10, 0.95"]) == ("scann:partitions=2x", "20 / 60")
    first, _, mean = leads.rows
    assert (first["lead, single"], first["fastest peer, single"]) == (2, "symphonyqg")
    assert (first["lead, batch"], first["fastest peer, batch"]) == (1.5, "scann:partitions=1x")
    means = [mean[key] for key in ("lead, single", "lead, batch", "batch / single")]
    assert means == pytest.approx([0.5, 0.5, 1.5])


def test_summary_gives_no_mean_if_pilum_misses_a_target():
    reached, missed = ({"pilum": ours, "scann": (1, 1)} for ours in ((2, 2), None))
    _, leads, _ = summary.tables(_measured(reached) + _measured(missed, target="0.99"))
    assert leads.rows[1]["single q/s"] == "not reached"
    assert leads.rows[2] == {"set": "geometric mean"}


def test_summary_holds_the_build_against_the_quickest_symphonyqg():
    rows = _measured(dict.fromkeys(["pilum", "symphonyqg:degree=64", "symphonyqg"], (1, 1)))
    rows[1]["build, s"], rows[2]["build, s"] = 40.0, 20.0
    *_, builds = summary.tables(rows)
    assert builds.rows[0]["build over SymphonyQG's"] == 0.05


def test_summary_refuses_a_set_from_two_runs(tmp_path):
    summary.save(_measured({"pilum": (1, 1)}), tmp_path)
    with pytest.raises(ValueError, match="repeats s"):
        summary.load([tmp_path, tmp_path])


def test_compare_builds_once_for_sets_with_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setenv("PILUM_BENCHMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # `compare` sets it, and this restores it.
    random = np.random.default_rng(0)
    shared, other = random.standard_normal((2, 500, 16))
    paths = [str(tmp_path / f"{name}.h5") for name in "abc"]
    for path, rows in zip(paths, (shared, other, shared), strict=True):
        with h5py.File(path, "w") as file:
            file["train"], file["test"] = rows, random.standard_normal((20, 16))
    parser = argparse.ArgumentParser()
    compare.add_arguments(parser)
    brief = ["--engines", "pilum", "--targets", "0.9", "--repeats", "1", "--threads", "1"]
    args = parser.parse_args(["--sets", *paths, *brief], argparse.Namespace(output=tmp_path))
    builds = [each.title for each in compare.run(args) if ": build on" in each.title]
    assert [title.partition(" (")[0] for title in builds] == ["a.h5, c.h5", "b.h5"]
    reached = [each["set"] for each in summary.load([tmp_path]) if each["single recall"] >= 0.9]
    assert reached == ["a.h5", "c.h5", "b.h5"]


def test_a_looped_batch_pads_short_answers():
    search = one_at_a_time(lambda query: np.arange(int(query[0])), 2)
    assert search(np.array([[2], [1]], np.float32)).tolist() == [[0, 1], [0, -1]]


def test_hdf5_file_is_read_with_its_metric(tmp_path, monkeypatch):
    monkeypatch.setenv("PILUM_BENCHMARK_CACHE", str(tmp_path / "cache"))
    train = np.random.default_rng(0).standard_normal((200, 8))
    with h5py.File(tmp_path / "set.hdf5", "w") as file:
        file.attrs["distance"] = "angular"
        file["train"], file["test"] = train, 3 * train[[7, 2]]
    data = datasets.load(str(tmp_path / "set.hdf5"))
    assert (data.metric, data.truth[:, 0].tolist()) == ("cosine", [7, 2])


@pytest.mark.parametrize("writable", [True, False])
def test_peak_memory_counts_a_mapped_file_only_if_it_is_writable(tmp_path, writable):
    size = 32 << 20
    (tmp_path / "file").write_bytes(bytes(size))
    with PeakMemory(os.getpid()) as before:
        pass
    mapped = np.memmap(tmp_path / "file", mode="r+" if writable else "r")
    assert mapped.max() == 0
    with PeakMemory(os.getpid()) as after:
        pass
    assert (after.bytes - before.bytes > size / 2) == writable


def test_worker_returns_results_and_reports_errors():
    with Worker(dict, {"key": 1}) as worker:
        with pytest.raises(WorkerError, match="KeyError"):
            worker.call("pop", "other")
        assert worker.call("pop", "key") == 1
