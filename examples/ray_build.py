"""Builds an index on a running Ray cluster, and keeps it up to date there.

    pip install 'pilum[ray]'                       # on every node
    python examples/ray_build.py DATASET [ADDRESS]

DATASET is a new folder that all nodes share, or an s3:// URI. ADDRESS is that of the head,
and can be left out on a node of the cluster.
"""

import sys

import numpy as np
import ray

import pilum


def show(progress):
    if progress.completed == progress.total:
        print(f"  {progress.stage}: done")


def main(uri, address="auto"):
    ray.init(address)
    random = np.random.default_rng(0)
    ds = pilum.write_dataset(random.normal(size=(20_000, 32)).astype(np.float32), uri)

    ds.create_index("vector", "IVF_PQ", name="on_ray", executor="ray", progress_callback=show)
    ds.create_index("vector", "IVF_PQ", name="local")
    for name in ("on_ray", "local"):
        print(f"{name}: fingerprint {ds.stats.index_stats(name)['fingerprint']}")

    ds.insert(random.normal(size=(2_000, 32)).astype(np.float32))
    for report in ds.optimize.optimize_indices(["on_ray"], executor="ray"):
        print(f"{report['action']}: {report['reason']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
