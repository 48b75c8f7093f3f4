"""Exact neighbours and recall, in NumPy, so that no engine judges itself."""

from typing import TypeVar

import numpy as np

from benchmarks.arrays import Doubles, Floats, Ints

_Vectors = TypeVar("_Vectors", Floats, Doubles)
_ROWS_PER_STEP = 16_384
_SPARE_CANDIDATES = 28
_TIE_TOLERANCE = 1e-6


def distances(base: Floats, queries: Floats, ids: Ints, metric: str) -> Doubles:
    """Distances in float64 from each query to the rows that it names; infinite for id -1."""
    result = np.empty(ids.shape)
    for index, query in enumerate(queries.astype(np.float64)):
        rows = base[ids[index]].astype(np.float64)
        if metric == "l2":
            result[index] = np.square(rows - query).sum(axis=1)
        elif metric == "cosine":
            result[index] = 1 - unit(rows) @ unit(query)
        else:
            result[index] = 1 - rows @ query
    result[ids < 0] = np.inf
    return result


def unit(vectors: _Vectors) -> _Vectors:
    """The vectors scaled to length one; a zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: _Vectors = (vectors / np.where(norms > 0, norms, 1)).astype(vectors.dtype, copy=False)
    return scaled


def exact_neighbours(base: Floats, queries: Floats, k: int, metric: str) -> Ints:
    """The ids of each query's nearest rows: chosen in float32, ordered in float64."""
    keep = min(k + _SPARE_CANDIDATES, len(base))
    best = np.full((len(queries), keep), np.inf, np.float32)
    ids = np.full((len(queries), keep), -1, np.int64)
    for start in range(0, len(base), _ROWS_PER_STEP):
        block = scores(base[start : start + _ROWS_PER_STEP], queries, metric)
        for index, row in enumerate(block):
            closer = np.flatnonzero(row < best[index].max())
            merged = np.concatenate([best[index], row[closer]])
            chosen = np.argpartition(merged, keep - 1)[:keep]
            best[index] = merged[chosen]
            ids[index] = np.concatenate([ids[index], closer + start])[chosen]
    order = np.argsort(distances(base, queries, ids, metric), axis=1, kind="stable")
    return np.take_along_axis(ids, order[:, :k], axis=1)


class Judge:
    """Scores answers. A row as near as the k-th true neighbour is right, and counts once."""

    def __init__(self, base: Floats, queries: Floats, truth: Ints, metric: str) -> None:
        self._base, self._queries, self._metric = base, queries, metric
        self._truth = truth
        kth = distances(base, queries, truth[:, -1:], metric)
        self._limit = kth + _TIE_TOLERANCE * np.abs(kth) + 1e-12

    def recall(self, ids: Ints) -> float:
        """Mean recall of answers to the first `len(ids)` queries; -1 marks a missing row."""
        k = self._truth.shape[1]
        found = np.sort(np.asarray(ids, np.int64)[:, :k], axis=1)
        found[:, 1:][found[:, 1:] == found[:, :-1]] = -1
        found[found >= len(self._base)] = -1
        true = (found[:, :, None] == self._truth[: len(found), None, :]).any(axis=2)
        hits = int(true.sum())
        for index in np.flatnonzero(~true.all(axis=1)):
            others = found[index][~true[index]][None]
            measured = distances(self._base, self._queries[index, None], others, self._metric)
            hits += int((measured <= self._limit[index]).sum())
        return float(hits / (len(found) * k))


def scores(rows: Floats, queries: Floats, metric: str) -> Floats:
    """A score for each query and row that sorts as their distance does."""
    result: Floats = -queries @ (unit(rows) if metric == "cosine" else rows).T
    if metric == "l2":
        result += 0.5 * np.einsum("ij,ij->i", rows, rows)
    return result
