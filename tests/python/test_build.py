"""Building an index: options, determinism, resources and models."""

import itertools
import re

import numpy as np
import pytest

import pilum
from helpers import (
    INDEX_TYPES,
    clustered,
    exact_distances,
    files_under,
    found_ids,
    index_stats,
    indexed,
    run_python,
)


def fingerprint(ds, index_type="AUTO", **options):
    return index_stats(ds.create_index("vector", index_type, replace=True, **options))[
        "fingerprint"
    ]


def least_memory(ds, index_type, **options):
    with pytest.raises(pilum.InvalidInput, match="memory_limit") as refusal:
        ds.create_index("vector", index_type, replace=True, memory_limit=1000, **options)
    return int(re.search(r"at least (\d+) bytes", str(refusal.value))[1])


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_the_index_depends_on_the_seed_but_not_on_resources_or_files(tmp_path, index_type):
    vectors = clustered(6000)
    ds = pilum.write_dataset(vectors, tmp_path / "one")
    expected = fingerprint(ds, index_type, num_threads=1)
    answers = found_ids(ds, vectors[:50] + 1)
    split = pilum.write_dataset(vectors, tmp_path / "many", max_rows_per_file=700)
    assert fingerprint(split, index_type, num_threads=5, partition_concurrency=2) == expected
    np.testing.assert_array_equal(found_ids(split, vectors[:50] + 1), answers)
    assert fingerprint(ds, index_type, seed=1) != expected


@pytest.mark.parametrize(("index_type", "metric"), [("IVF_SQ", "cosine"), ("IVF_HNSW_SQ", "l2")])
def test_a_memory_limit_spills_and_changes_nothing(uri, tmp_path, index_type, metric):
    ds = pilum.write_dataset(clustered(30000, 64), uri)
    options = {"metric": metric, "num_partitions": 100}
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    spilled = set()
    limited = fingerprint(
        ds,
        index_type,
        memory_limit=least_memory(ds, index_type, **options),
        scratch_dir=scratch,
        progress_callback=lambda _: spilled.update(files_under(scratch)),
        **options,
    )
    assert len(spilled) > 1
    assert list(scratch.iterdir()) == []
    assert limited == fingerprint(ds, index_type, **options)


def test_a_limit_too_small_is_refused_before_any_work(uri, ds):
    before, stages = files_under(uri), []
    with pytest.raises(pilum.InvalidInput, match="needs at least"):
        limit = least_memory(ds, "AUTO") - 1
        ds.create_index("vector", memory_limit=limit, progress_callback=stages.append)
    assert (stages, files_under(uri)) == ([], before)


def test_an_unusable_scratch_folder_is_named(uri, tmp_path):
    ds = pilum.write_dataset(clustered(30000, 64), uri)
    blocked = tmp_path / "file"
    blocked.touch()
    before = files_under(uri)
    with pytest.raises(pilum.PilumError, match=str(blocked)):
        limit = least_memory(ds, "IVF_FLAT")
        ds.create_index("vector", "IVF_FLAT", memory_limit=limit, scratch_dir=blocked)
    assert files_under(uri) == before


# A limit on the size of files fails a write half way, as a full disk does.
FULL_SCRATCH = """
import resource, sys, pilum
uri, scratch, memory = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    pilum.dataset(uri).create_index(
        "vector", "IVF_FLAT", memory_limit=int(memory), scratch_dir=scratch
    )
except pilum.PilumError as error:
    print(error)
"""


def test_a_scratch_folder_that_fills_up_is_named_and_emptied(uri, tmp_path):
    ds = pilum.write_dataset(clustered(30000, 64), uri)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    before = files_under(uri)
    result = run_python("-c", FULL_SCRATCH, uri, scratch, least_memory(ds, "IVF_FLAT"))
    assert str(scratch) in result.stdout and "File too large" in result.stdout, result
    assert list(scratch.iterdir()) == []
    assert files_under(uri) == before


def test_progress_goes_through_every_stage(ds):
    events = []
    ds.create_index("vector", "IVF_PQ", progress_callback=events.append)
    stages = {name: list(group) for name, group in itertools.groupby(events, lambda e: e.stage)}
    assert list(stages) == [
        "sample",
        "train partitions",
        "train quantizer",
        "encode",
        "write partitions",
        "calibrate",
    ]
    for group in stages.values():
        assert group[0].completed == 0
        assert group[-1].completed == group[-1].total > 0


def test_stats_match_the_rows(uri, vectors):
    centroids = vectors[:12]
    stats = index_stats(indexed(uri, vectors, "IVF_SQ", ivf_centroids=centroids))
    distances = exact_distances(centroids, vectors)
    assert stats["partition_sizes"] == np.bincount(distances.argmin(1)).tolist()
    assert stats["avg_loss"] == stats["baseline_loss"] == pytest.approx(distances.min(1).mean())
    assert stats["loss_ratio"] == 1
    assert stats["segments"] == [{"num_rows": 1000, "loss": pytest.approx(distances.min(1).sum())}]
    assert stats["size_bytes"] == sum(files_under(uri / "indexes").values())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"num_partitions": 7}, 7),
        ({"num_partitions": 700}, 700),
        ({"target_partition_size": 50}, 120),
    ],
)
def test_partition_counts(uri, options, expected):
    assert index_stats(indexed(uri, clustered(6000), **options))["num_partitions"] == expected


def test_a_warm_start_moves_and_multiplies_the_given_centroids(uri):
    vectors = clustered(6000)
    ds = indexed(uri, vectors, num_partitions=40)
    cold = index_stats(ds)["avg_loss"]
    poor = {"ivf_centroids": vectors[:20] * 0.5, "replace": True}
    assert index_stats(ds.create_index("vector", **poor))["avg_loss"] > 2 * cold
    warm = index_stats(ds.create_index("vector", warm_start=True, num_partitions=40, **poor))
    assert warm["num_partitions"] == 40
    assert warm["avg_loss"] < 1.15 * cold


def test_a_given_codebook_is_used_as_it_is(uri):
    rng = np.random.default_rng(0)
    codebook = rng.normal(size=(4, 16, 3)).astype(np.float32)
    vectors = codebook[np.arange(4), rng.integers(16, size=(100, 4))].reshape(100, 12)
    ds = indexed(uri, vectors, "IVF_PQ", ivf_centroids=np.zeros((1, 12)), pq_codebook=codebook)
    distances, ids = ds.searcher(refine_factor=0).search(vectors[:10])
    exact = np.take_along_axis(exact_distances(vectors, vectors[:10]), ids, 1)
    np.testing.assert_allclose(distances, exact, atol=0.5)
    assert index_stats(ds)["parameters"] == {"num_bits": 4, "num_sub_vectors": 4}


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_a_saved_model_gives_the_same_index(ds, tmp_path, index_type):
    ds.train_index_model("vector", index_type, metric="cosine", seed=3).save(tmp_path / "model")
    loaded = fingerprint(ds, model=pilum.load_model(tmp_path / "model"))
    assert loaded == fingerprint(ds, index_type, metric="cosine", seed=3)


def test_a_model_must_fit_the_column(ds, tmp_path):
    other = pilum.write_dataset(clustered(500, 8), tmp_path / "other")
    with pytest.raises(pilum.InvalidInput, match=r"dimension 8.*dimension 16"):
        ds.create_index("vector", model=other.train_index_model("vector"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index_type": "IVF_LSH"}, "IVF_LSH.*IVF_PQ"),
        ({"metric": "manhattan"}, "manhattan"),
        ({"num_partitions": 0}, "num_partitions"),
        ({"num_partitions": 4, "target_partition_size": 9}, "not both"),
        ({"index_type": "IVF_PQ", "num_bits": 5}, "4 or 8"),
        ({"index_type": "IVF_PQ", "num_sub_vectors": 17}, "num_sub_vectors"),
        ({"index_type": "IVF_RQ", "num_bits": 10}, "1 to 9"),
        ({"index_type": "IVF_SQ", "num_bits": 4}, "num_bits"),
        ({"index_type": "IVF_FLAT", "num_sub_vectors": 4}, "does not apply"),
        ({"index_type": "IVF_SQ", "m": 8}, "HNSW"),
        ({"ivf_centroids": np.full((2, 16), np.nan)}, "ivf_centroids"),
        ({"ivf_centroids": np.ones((2, 16)), "num_partitions": 3}, "2 ivf_centroids"),
        ({"num_threads": 0}, "num_threads"),
        ({"partition_concurrency": 0}, "partition_concurrency"),
        ({"column": "tag"}, "tag"),
    ],
)
def test_bad_options_are_named_and_change_nothing(uri, ds, options, message):
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        ds.create_index(**{"column": "vector"} | options)
    assert files_under(uri) == before


def test_an_index_is_replaced_only_when_asked(ds):
    ds.create_index("vector", "ivf_flat")
    with pytest.raises(pilum.InvalidInput, match="already exists"):
        ds.create_index("vector")
    assert index_stats(ds.create_index("vector", "IVF_SQ", replace=True))["index_type"] == "IVF_SQ"


def test_writes_during_a_build_all_land(uri, ds, vectors):
    def write_meanwhile(progress):
        if (progress.stage, progress.completed) == ("encode", 0):
            other = pilum.dataset(uri)
            other.insert({"id": [1000], "vector": vectors[:1] + 50})
            other.delete("id < 300")
            other.optimize.compact_files()

    stats = index_stats(ds.create_index("vector", progress_callback=write_meanwhile))
    assert (stats["num_indexed_rows"], stats["num_unindexed_rows"]) == (700, 1)
    assert sorted(ds.search(vectors[0], k=2000)["id"].to_pylist()) == list(range(300, 1001))


def test_a_warm_start_gives_new_rows_their_share_of_the_centroids(uri):
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(8000, 8)), rng.normal(20, size=(4000, 8))
    ds = pilum.write_dataset(old.astype(np.float32), uri)
    start = ds.train_index_model("vector", "IVF_FLAT", num_partitions=120).centroids
    ds.insert(new.astype(np.float32))
    options = {"ivf_centroids": start, "warm_start": True, "num_partitions": 120}
    centroids = np.asarray(ds.train_index_model("vector", "IVF_FLAT", **options).centroids)
    assert len(centroids) == 120
    assert 37 <= (centroids.mean(axis=1) > 10).sum() <= 43
