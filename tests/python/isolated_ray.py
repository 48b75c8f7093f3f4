"""Builds on real Ray clusters. test_clusters.py runs this in a network namespace."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import pilum
from benchmarks.loopback import check_isolation
from helpers import clustered, run_python
from pilum.cli import app

check_isolation()

import ray  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402

EXAMPLES = Path(__file__).parents[2] / "examples"


def fingerprint(ds, name="vector_idx"):
    return ds.stats.index_stats(name)["fingerprint"]


def test_a_local_ray_is_started_if_none_runs(ds):
    try:
        ds.create_index("vector", executor="ray", num_workers=2)
        assert len(ray.nodes()) == 1
    finally:
        ray.shutdown()
    assert fingerprint(ds) == fingerprint(ds.create_index("vector", replace=True))


@pytest.fixture(scope="module")
def cluster():
    """A head that runs no task, and two nodes with a core each."""
    notice_deaths_soon = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = {"num_cpus": 0, "include_dashboard": False, "_system_config": notice_deaths_soon}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_command_line(cluster, ds, capsys):
    def run(*arguments):
        assert app.run([*arguments, ds.uri, "--ray", cluster.address, "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    built = run("index", "--name", "on_ray", "--type", "IVF_SQ")
    assert len(ray.nodes()) == 3
    assert built["fingerprint"] == fingerprint(ds.create_index("vector", "IVF_SQ"))

    ds.insert({"id": np.arange(1000, 1100), "vector": clustered(100, seed=1)})
    run("optimize", "--index", "on_ray", "--retrain", "--num-workers", "1")
    ds.optimize.optimize_indices(["vector_idx"], retrain=True)
    assert fingerprint(ds, "on_ray") == fingerprint(ds)


def test_example(cluster, uri):
    result = run_python(EXAMPLES / "ray_build.py", uri, cluster.address)
    assert result.returncode == 0, result.stderr
    on_ray, local = (line.split()[-1] for line in result.stdout.splitlines() if "finger" in line)
    assert on_ray == local
    assert pilum.dataset(uri).stats.index_stats("on_ray")["num_indexed_rows"] == 22_000


def test_errors_keep_their_type(cluster, ds, uri):
    ray.init(cluster.address, ignore_reinit_error=True)
    with pytest.raises(pilum.InvalidInput, match="no Ray node has over 1 CPUs"):
        ds.create_index("vector", executor="ray", num_threads=2)

    def hide_versions(progress):
        if (uri / "manifests").exists():
            (uri / "manifests").rename(uri / "hidden")

    with pytest.raises(pilum.NotFound, match="all workers must reach") as caught:
        ds.create_index("vector", executor="ray", progress_callback=hide_versions)
    assert type(caught.value) is pilum.NotFound


def is_running_a_task(node):
    raylet = node.all_processes["raylet"][0].process.pid
    for children in Path(f"/proc/{raylet}/task").glob("*/children"):
        for pid in children.read_text().split():
            if b"run_task" in Path(f"/proc/{pid}/cmdline").read_bytes():
                return True
    return False


def test_build_from_minio_outlives_a_node(cluster, minio):
    """Last, since it leaves the cluster a node short."""
    ray.init(cluster.address, ignore_reinit_error=True)
    options = minio.storage_options()
    vectors = clustered(20_000, 32)
    ds = pilum.write_dataset(vectors, minio.new_uri(), storage_options=options)
    settings = {"index_type": "IVF_HNSW_SQ", "num_partitions": 70}
    local = fingerprint(ds.create_index("vector", **settings))
    expected = ds.search(vectors[:20] + 0.5)

    victim = next(iter(cluster.worker_nodes))
    encoding, built, killed = threading.Event(), threading.Event(), threading.Event()

    def kill_during_a_task():
        encoding.wait()
        while not built.wait(0.002):
            if is_running_a_task(victim):
                victim.kill_raylet()
                return killed.set()

    def watch(progress):
        if progress.stage == "encode":
            encoding.set()

    killer = threading.Thread(target=kill_during_a_task, daemon=True)
    killer.start()
    try:
        ds.create_index("vector", replace=True, executor="ray", progress_callback=watch, **settings)
    finally:
        encoding.set()
        built.set()
        killer.join()

    assert killed.is_set()
    assert fingerprint(ds) == local
    assert ds.search(vectors[:20] + 0.5).equals(expected)
    ds.validate()
    secret = options["aws_secret_access_key"].encode()
    logs = [path for path in Path(os.environ["RAY_TMPDIR"]).rglob("*") if path.is_file()]
    assert logs and not any(secret in path.read_bytes() for path in logs)
