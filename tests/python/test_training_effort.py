"""`sample_rate` and `max_iters`: how many rows k-means reads, and for how long it runs."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pilum
from helpers import exact_distances, found_ids, index_stats
from pilum.cli import app

VECTORS = np.random.default_rng(0).standard_normal((12_000, 8), np.float32)
FLAT, TWO_LEVELS = 8, 100  # numbers of partitions that are trained in different ways


@pytest.fixture
def ds(uri):
    return pilum.write_dataset(VECTORS, uri)


def centroids(ds, partitions, **options):
    return ds.train_index_model(
        "vector", "IVF_FLAT", num_partitions=partitions, **options
    ).centroids


def loss(ds, partitions, **options):
    return exact_distances(centroids(ds, partitions, **options), VECTORS).min(axis=1).mean()


@pytest.mark.parametrize(
    ("partitions", "rates"), [(FLAT, (2, 256, 1400)), (TWO_LEVELS, (2, 16, 100))]
)
def test_more_rows_fit_better(ds, partitions, rates):
    few, more, most = (loss(ds, partitions, sample_rate=rate) for rate in rates)
    assert few > more > most


def test_with_one_row_for_each_partition_the_rows_are_the_centroids(ds):
    found = centroids(ds, FLAT, sample_rate=1)
    assert len(found) == FLAT
    assert exact_distances(VECTORS, found).min(axis=1).max() < 1e-5


@pytest.mark.parametrize("partitions", [FLAT, TWO_LEVELS])
def test_more_iterations_fit_better_until_the_rows_settle(ds, partitions):
    one, three, many = (loss(ds, partitions, max_iters=count) for count in (1, 3, 50))
    assert one > three > loss(ds, partitions) > many
    settled = centroids(ds, partitions, max_iters=1000)
    np.testing.assert_array_equal(centroids(ds, partitions, max_iters=2**31 - 1), settled)


@pytest.mark.parametrize("partitions", [FLAT, TWO_LEVELS])
@pytest.mark.parametrize(
    "options", [{"sample_rate": 3, "max_iters": 1}, {"sample_rate": 65_536, "max_iters": 20}]
)
def test_workers_train_the_same_model(ds, partitions, options):
    alone = ds.train_index_model("vector", "IVF_FLAT", num_partitions=partitions, **options)
    with ThreadPoolExecutor(2) as pool:
        shared = ds.train_index_model(
            "vector", "IVF_FLAT", num_partitions=partitions, executor=pool, num_workers=2, **options
        )
    assert shared.fingerprint == alone.fingerprint
    assert pickle.loads(pickle.dumps(alone)).fingerprint == alone.fingerprint


def test_a_retrain_keeps_them(uri):
    def retrained(**options):
        ds = pilum.write_dataset(VECTORS, uri, mode="overwrite")
        ds.create_index("vector", "IVF_FLAT", num_partitions=TWO_LEVELS, **options)
        ds = pilum.dataset(uri)
        ds.optimize.optimize_indices(retrain=True)
        return index_stats(ds)

    cheap, usual = retrained(sample_rate=2, max_iters=3), retrained()
    assert cheap["parameters"] == usual["parameters"] | {"sample_rate": 2, "max_iters": 3}
    assert cheap["avg_loss"] > 1.1 * usual["avg_loss"]


@pytest.mark.parametrize("index_type", ["AUTO", "IVF_PQ", "IVF_HNSW_SQ"])
def test_the_least_training_still_finds_rows(uri, index_type):
    ds = pilum.write_dataset(VECTORS[:3000], uri)
    ds.create_index("vector", index_type, sample_rate=1, max_iters=1)
    assert found_ids(ds, VECTORS[:20], k=1).ravel().tolist() == list(range(20))


@pytest.mark.parametrize("name", ["sample_rate", "max_iters"])
@pytest.mark.parametrize("value", [0, -1, 1.5, "2", True, 2**31])
def test_bad_values_are_refused(ds, name, value):
    with pytest.raises(pilum.InvalidInput, match=name):
        ds.create_index("vector", **{name: value})


def test_a_model_has_decided_them(ds):
    model = ds.train_index_model("vector", "IVF_FLAT", num_partitions=FLAT)
    with pytest.warns(UserWarning, match="the model decides sample_rate, max_iters"):
        ds.create_index("vector", model=model, sample_rate=2, max_iters=2)


def test_the_command_takes_them(ds, capsys):
    assert app.run(["index", ds.uri, "--sample-rate", "8", "--max-iters", "4", "--json"]) == 0
    parameters = json.loads(capsys.readouterr().out)["parameters"]
    assert (parameters["sample_rate"], parameters["max_iters"]) == (8, 4)
