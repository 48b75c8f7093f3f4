"""The parts of the benchmark harness on which its figures rest."""

import os

import h5py
import numpy as np
import pytest

from benchmarks import datasets, summary
from benchmarks.engines import Sweep, ladder, probe_sweeps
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


def test_summary_holds_pilum_against_the_fastest_setting_of_any_ivf_peer():
    speeds = {
        "pilum": (60, 90),
        "pilum:partitions=1x": (99, 99),
        "scann:partitions=1x": (10, 60),
        "scann:partitions=2x": (20, 30),
        "lorann": (30, 20),
        "faiss-hnsw": (40, 45),
    }
    case = {"set": "s", "k": 10, "target": "0.95", "build, s": 1, "peak MiB": 1, "bytes a row": 1}
    engines, ratios = summary.tables(
        [case | {"engine": e, "single q/s": s, "batch q/s": b} for e, (s, b) in speeds.items()]
    )
    scann = engines.rows[2]
    assert (scann["engine"], scann["k = 10, 0.95"]) == ("scann:partitions=2x", "20 / 60")
    assert list(ratios.rows[0].values())[3:] == ["2.00 (lorann)", "1.50 (scann)", "1.50", "2.00"]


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
