"""Builds an index in steps that any scheduler can run: train, build, merge, commit.

    python examples/step_by_step.py

A process pool stands in for Spark or Slurm. Datasets, models and segments pickle, and the last two
also save to a file, so the steps need share nothing but the dataset's storage.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import pilum


def build_segment(ds, model, fragment_id):
    return ds.create_index_uncommitted("vector", model=model, fragment_ids=[fragment_id])


def main(folder):
    vectors = np.random.default_rng(0).normal(size=(40_000, 32)).astype(np.float32)
    ds = pilum.write_dataset(vectors, folder, max_rows_per_file=10_000)

    model = ds.train_index_model("vector", "IVF_PQ", num_partitions=64)
    fragment_ids = [fragment.fragment_id for fragment in ds.get_fragments()]
    with ProcessPoolExecutor(2) as pool:
        segments = list(pool.map(partial(build_segment, ds, model), fragment_ids))
        # Merges compose, so they too can be spread out.
        halves = list(pool.map(ds.merge_existing_index_segments, [segments[:2], segments[2:]]))
    merged = ds.merge_existing_index_segments(halves)
    ds.commit_existing_index_segments("in_steps", "vector", [merged])

    ds.create_index("vector", name="at_once", model=model)
    for name in ("in_steps", "at_once"):
        stats = ds.stats.index_stats(name)
        print(f"{name}: {stats['num_indexed_rows']} rows, fingerprint {stats['fingerprint']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
