"""Data and oracles that the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import pilum


def clustered(rows, dimension=16, clusters=20, seed=0, dtype=np.float32):
    """Points around centres that depend only on the shape, so that seeds share a distribution."""
    centres = np.random.default_rng([dimension, clusters]).normal(size=(clusters, dimension)) * 3
    rng = np.random.default_rng(seed)
    points = centres[rng.integers(clusters, size=rows)] + rng.normal(size=(rows, dimension))
    return points.astype(dtype)


def exact_distances(vectors, queries, metric="l2"):
    """(queries, rows) distances in float64."""
    if metric == "hamming":
        bits = np.atleast_2d(queries).astype(np.uint8)[:, None] ^ np.asarray(vectors, np.uint8)
        return np.unpackbits(bits, axis=2).sum(axis=2).astype(np.float64)
    x, q = np.asarray(vectors, np.float64), np.atleast_2d(queries).astype(np.float64)
    if metric == "l2":
        return np.maximum((q * q).sum(1)[:, None] + (x * x).sum(1) - 2 * q @ x.T, 0)
    if metric == "cosine":
        x, q = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in (x, q))
    return 1 - q @ x.T


def exact_neighbors(vectors, queries, k=10, metric="l2"):
    """(queries, k) positions of the nearest rows; ties go to the lowest."""
    return np.argsort(exact_distances(vectors, queries, metric), axis=1, kind="stable")[:, :k]


def recall(found, truth):
    return np.mean([len(set(f) & set(t)) / len(t) for f, t in zip(found, truth, strict=True)])


def to_matrix(column):
    """A vector column without nulls as a 2-D array."""
    array = column.combine_chunks()
    return array.flatten().to_numpy().reshape(len(array), array.type.list_size)


def files_under(folder):
    """The relative path and size of every file, to show that a call wrote nothing."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.stat().st_size for path in paths}


def child_environment():
    """Lets a child process import the package under test."""
    folders = [str(Path(pilum.__file__).parents[1]), str(Path(__file__).parent)]
    return os.environ | {"PYTHONPATH": os.pathsep.join(folders)}


def run_python(*arguments, timeout=120):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=child_environment(),
        capture_output=True,
        text=True,
        timeout=timeout,
    )


SCAN_TYPES = ["IVF_FLAT", "IVF_SQ", "IVF_PQ", "IVF_RQ", "IVF_RVQ"]
GRAPH_TYPES = ["IVF_HNSW_FLAT", "IVF_HNSW_SQ", "IVF_HNSW_PQ", "IVF_HNSW_RQ"]
INDEX_TYPES = SCAN_TYPES + GRAPH_TYPES
METRICS = ["l2", "cosine", "dot"]


def indexed(uri, vectors, index_type="AUTO", **options):
    """A dataset of `id` (the row id) and `vector`, with the index `vector_idx`."""
    ds = pilum.write_dataset({"id": np.arange(len(vectors)), "vector": vectors}, uri)
    return ds.create_index("vector", index_type, **options)


def index_stats(ds):
    return ds.stats.index_stats("vector_idx")


def found_ids(ds, queries, **options):
    return ds.searcher(**options).search(queries)[1]


def tied_recall(found, distances):
    """Recall against (queries, rows) distances, where a row as near as the k-th is right too."""
    kth = np.sort(distances, axis=1)[:, found.shape[1] - 1, None]
    near = np.take_along_axis(distances, found, axis=1) <= kth + 1e-6 * np.abs(kth)
    return np.mean(near & (found >= 0))
