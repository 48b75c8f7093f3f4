"""The data sets, prepared on first use and cached outside the source tree."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from benchmarks import recipes
from benchmarks.arrays import Floats, Ints
from benchmarks.truth import Judge, exact_neighbours, unit

TRUTH_DEPTH = 100
REAL_SETS = ("fashion", "sift", "text")
UNLIKE_SETS = ("words", "attention", "bags")  # whose queries are of another kind than the rows

_RECIPES: dict[str, tuple[Callable[[], recipes.Vectors], str]] = {
    "fashion": (recipes.fashion, "l2"),
    "sift": (recipes.sift, "l2"),
    "text": (recipes.text, "cosine"),
    "generated": (partial(recipes.generated, rows=500_000, dimension=768, rank=48), "l2"),
    "words": (lambda: _asked_of_text(recipes.lemmas()), "cosine"),
    "mixed": (lambda: _glosses_and_words(), "cosine"),
    "attention": (recipes.attention, "dot"),
    "bags": (lambda: _bags(), "l2"),
}
TOKEN_SETS: dict[str, Callable[[], recipes.Tokens]] = {
    "passages": recipes.passages,
    "noise": recipes.noise_tokens,
}
_HDF5_METRICS = {"euclidean": "l2", "angular": "cosine", "dot": "dot", "ip": "dot"}
_Arrays: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class DataSet:
    """Rows, held-out queries, and the ids of each query's exact nearest rows.

    Under cosine, rows and queries have unit length.
    """

    name: str
    metric: str
    base: Floats
    groups: Ints
    queries: Floats
    query_groups: Ints
    truth: Ints

    def judge(self, k: int, first: int = 0) -> Judge:
        """For the queries from number `first` on."""
        if k > TRUTH_DEPTH:
            raise ValueError(f"k is {k}, but only {TRUTH_DEPTH} exact neighbours are stored")
        return Judge(self.base, self.queries[first:], self.truth[first:, :k], self.metric)


def cache_folder() -> Path:
    default = Path.home() / ".cache" / "pilum-benchmarks"
    return Path(os.environ.get("PILUM_BENCHMARK_CACHE", default))


def load(name: str, rows: int | None = None) -> DataSet:
    """Maps a named set or an ann-benchmarks HDF5 file, or a random subset of its rows."""
    hdf5 = name.endswith((".hdf5", ".h5"))
    if not hdf5 and name not in _RECIPES:
        raise ValueError(f"no data set {name!r}: use {', '.join(_RECIPES)} or an HDF5 file")
    label = Path(name).name
    recipe, metric = _hdf5_recipe(name) if hdf5 else _RECIPES[name]
    data = _cached(label, metric, recipe)
    if rows is None or rows >= len(data.base):
        return data
    subset = _cached(f"{label}-{rows}", metric, partial(_subset, data, rows))
    return replace(subset, name=label)


def load_questions(path: Path) -> DataSet:
    """The rows of `text`, with the lines of a file as queries."""
    asked = read_questions(path)
    digest = hashlib.sha256("\n".join(asked).encode()).hexdigest()[:16]
    data = _cached(f"questions-{digest}", "cosine", partial(_asked_of_text, asked))
    return replace(data, name="questions")


def read_questions(path: Path) -> list[str]:
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    return lines[: recipes.QUERY_COUNT]


def load_glosses() -> list[str]:
    arrays = _cached_arrays(
        "glosses", lambda: {"lines": np.frombuffer("\n".join(recipes.glosses()).encode(), np.uint8)}
    )
    return arrays["lines"].tobytes().decode().split("\n")


def load_embeddings(texts: list[str]) -> Floats:
    """The unit vector of each text. The cache knows them by the model and the texts."""
    digest = hashlib.sha256(recipes.TEXT_MODEL.encode())
    for text in texts:
        digest.update(text.encode() + b"\xff")  # a byte that UTF-8 never has
    name = f"embeddings-{digest.hexdigest()[:16]}"
    return _cached_arrays(name, lambda: {"vectors": recipes.embed(texts)})["vectors"]


def load_tokens(name: str) -> recipes.Tokens:
    """Maps a set whose rows and queries have several vectors each."""
    return recipes.Tokens(**_cached_arrays(name, lambda: vars(TOKEN_SETS[name]())))


def _asked_of_text(sentences: list[str]) -> recipes.Vectors:
    data, groups = load("text"), np.zeros(len(sentences), np.int64)
    return recipes.Vectors(data.base, data.groups, recipes.embed(sentences), groups)


def _glosses_and_words(glosses: int = 60_000, words: int = 30_000) -> recipes.Vectors:
    """Some rows of `text` as group 0, and words that WordNet defines as group 1."""
    data = _subset(load("text"), glosses)
    base = np.concatenate([data.base, recipes.embed(recipes.lemmas(words))])
    groups = np.repeat(np.arange(2), [glosses, words])
    return recipes.Vectors(base, groups, data.queries, np.zeros(len(data.queries), np.int64))


def _bags() -> recipes.Vectors:
    """Fashion-MNIST without its bags, and the bags as queries."""
    data = load("fashion")
    is_bag = data.groups == 8
    asked = np.flatnonzero(is_bag)[: recipes.QUERY_COUNT]
    return recipes.Vectors(
        data.base[~is_bag], data.groups[~is_bag], data.base[asked], data.groups[asked]
    )


def _cached(name: str, metric: str, recipe: Callable[[], recipes.Vectors]) -> DataSet:
    def make() -> _Arrays:
        vectors = recipe()
        truth = exact_neighbours(vectors.base, vectors.queries, TRUTH_DEPTH, metric)
        return vars(vectors) | {"truth": truth}

    return DataSet(name, metric, **_cached_arrays(name, make))


def _cached_arrays(name: str, make: Callable[[], _Arrays]) -> _Arrays:
    folder = cache_folder() / name
    if not folder.exists():
        arrays = make()
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder gets its name last, so an interrupted run leaves no half of a set.
        partial_folder = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".partial-"))
        for key, array in arrays.items():
            np.save(partial_folder / f"{key}.npy", array)
        partial_folder.rename(folder)
    return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}


def _subset(data: DataSet, rows: int) -> recipes.Vectors:
    kept = np.sort(np.random.default_rng(0).choice(len(data.base), rows, replace=False))
    return recipes.Vectors(data.base[kept], data.groups[kept], data.queries, data.query_groups)


def _hdf5_recipe(path: str) -> tuple[Callable[[], recipes.Vectors], str]:
    import h5py

    with h5py.File(path) as file:
        distance = file.attrs.get("distance", "euclidean")
    if distance not in _HDF5_METRICS:
        raise ValueError(f"{path} uses {distance!r}: use one of {', '.join(_HDF5_METRICS)}")

    def read() -> recipes.Vectors:
        with h5py.File(path) as file:
            base = np.asarray(file["train"], np.float32)
            queries = np.asarray(file["test"][: recipes.QUERY_COUNT], np.float32)
        if _HDF5_METRICS[distance] == "cosine":
            base, queries = unit(base), unit(queries)
        groups = np.zeros(len(base), np.int64)
        return recipes.Vectors(base, groups, queries, np.zeros(len(queries), np.int64))

    return read, _HDF5_METRICS[distance]
