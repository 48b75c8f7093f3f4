"""Building an index step by step: uncommitted segments, their merges and their commit."""

import json
import pickle
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import INDEX_TYPES, clustered, exact_neighbors, files_under
from pilum.cli import app


def segments_of(ds, model, column="vector"):
    return [
        ds.create_index_uncommitted(column, model=model, fragment_ids=[fragment.fragment_id])
        for fragment in ds.get_fragments()
    ]


def commit(ds, segments):
    ds.commit_existing_index_segments("vector_idx", "vector", segments, replace=True)
    return ds.stats.index_stats("vector_idx")


def build_at_once(ds, model):
    return ds.create_index("vector", model=model, replace=True).stats.index_stats("vector_idx")


@pytest.fixture
def model(ds):
    return ds.train_index_model("vector", "IVF_SQ", num_partitions=8)


@pytest.fixture
def segments(ds, model):
    return segments_of(ds, model)


@pytest.mark.parametrize("index_type", INDEX_TYPES)
def test_merges_in_any_order_give_the_local_build(ds, vectors, index_type):
    model = ds.train_index_model("vector", index_type, num_partitions=4)
    local = build_at_once(ds, model)
    expected = ds.search(vectors[:20] + 0.5, refine_factor=0)
    a, b, c, d = segments_of(ds, model)

    def merge(*segments):
        return ds.merge_existing_index_segments(segments)

    for merged in [
        merge(merge(a, b), merge(c, d)),
        merge(merge(d, a), merge(c, b)),
        merge(b, merge(d, merge(c, merge(a)))),
        ds.create_index_uncommitted("vector", model=model),
    ]:
        assert (merged.fragment_ids, merged.num_rows) == ([0, 1, 2, 3], 1000)
        stats = commit(ds, [merged])
        assert (stats["fingerprint"], stats["num_segments"]) == (local["fingerprint"], 1)
        assert stats["baseline_loss"] == pytest.approx(local["baseline_loss"])
        assert ds.search(vectors[:20] + 0.5, refine_factor=0).equals(expected)
    ds.validate()


def test_segments_commit_without_a_merge(ds, model, segments):
    assert (ds.latest_version, ds.list_indices()) == (1, [])
    stats = commit(ds, segments)
    assert [segment["num_rows"] for segment in stats["segments"]] == [250] * 4
    assert stats["fingerprint"] == build_at_once(ds, model)["fingerprint"]


def test_fragments_of_different_ranges_share_one_quantizer(uri):
    rng = np.random.default_rng(0)
    vectors = np.concatenate([rng.uniform(0, top, (500, 8)) for top in (10, 50)]).astype("f")
    ds = pilum.write_dataset(vectors, uri, max_rows_per_file=500)
    stats = commit(ds, segments_of(ds, ds.train_index_model("vector", "IVF_SQ")))
    ds.create_index("vector", "IVF_SQ", replace=True)
    assert stats["fingerprint"] == ds.stats.index_stats("vector_idx")["fingerprint"]


def test_uncovered_fragments_stay_searchable(ds, vectors, segments):
    stats = commit(ds, [segments[0], segments[2]])
    assert (stats["num_indexed_rows"], stats["num_unindexed_rows"]) == (500, 500)
    found = ds.searcher(nprobes=8, refine_factor=10).search(vectors[::50])[1]
    assert np.array_equal(found, exact_neighbors(vectors, vectors[::50]))


def test_writes_between_the_steps_land(ds, model, segments):
    other = pilum.dataset(ds.uri)
    other.delete("id % 3 = 0")
    other.optimize.compact_files()
    local = build_at_once(other, model)
    other.insert({"id": [1000], "vector": clustered(1, seed=1)})

    merged = ds.merge_existing_index_segments(segments)
    assert merged.num_rows == 666
    assert commit(ds, [merged])["fingerprint"] == local["fingerprint"]
    stats = commit(ds, segments)
    assert (stats["num_indexed_rows"], stats["num_unindexed_rows"]) == (666, 1)
    assert ds.search(clustered(1, seed=1)[0], k=1)["id"].to_pylist() == [1000]


def test_skipped_rows_and_empty_segments(uri, vectors):
    vectors[[3, 700]] = np.nan
    ds = pilum.write_dataset(vectors, uri, max_rows_per_file=500)
    model = ds.train_index_model("vector", "IVF_FLAT")
    empty = ds.create_index_uncommitted("vector", model=model, fragment_ids=[])
    stats = commit(ds, [ds.merge_existing_index_segments([empty, *segments_of(ds, model)])])
    assert (stats["num_indexed_rows"], stats["num_skipped_rows"]) == (998, 2)
    assert commit(ds, [empty])["num_unindexed_rows"] == 1000


def test_segments_pickle_and_save(ds, model, segments, tmp_path):
    segments[0].save(tmp_path / "segment")
    copies = [pilum.load_segment(tmp_path / "segment"), *pickle.loads(pickle.dumps(segments[1:]))]
    assert [copy.name for copy in copies] == [segment.name for segment in segments]
    assert (copies[1].column, copies[1].model.fingerprint) == ("vector", model.fingerprint)
    assert commit(ds, copies) == commit(ds, segments)

    (tmp_path / "cut").write_bytes((tmp_path / "segment").read_bytes()[:-100])
    model.save(tmp_path / "model")
    for name in ("cut", "model"):
        with pytest.raises(pilum.PilumError, match=name):
            pilum.load_segment(tmp_path / name)


@pytest.fixture(params=["merge", "commit"])
def refused(request, ds):
    """Checks that a merge or a commit fails, says all of `words`, and writes nothing."""

    def check(segments, error, *words):
        before = files_under(ds.uri)
        with pytest.raises(error) as caught:
            if request.param == "merge":
                ds.merge_existing_index_segments(segments)
            else:
                commit(ds, segments)
        assert all(word in str(caught.value) for word in words), caught.value
        assert files_under(ds.uri) == before

    return check


def test_another_model_is_refused(ds, model, segments, refused):
    other = ds.train_index_model("vector", "IVF_SQ", num_partitions=8, seed=1)
    odd = ds.create_index_uncommitted("vector", model=other, fragment_ids=[3])
    words = odd.name, "(fragment 3)", other.fingerprint, model.fingerprint
    refused([*segments[:3], odd], pilum.InvalidInput, *words)


def test_overlapping_rows_are_refused(ds, model, segments, refused):
    both = ds.create_index_uncommitted("vector", model=model, fragment_ids=[1, 2])
    words = both.name, segments[1].name, "250 rows, from row id 250"
    refused([*segments[:2], both], pilum.InvalidInput, *words)
    refused([both, both], pilum.InvalidInput, both.name, "overlaps")


def test_another_dataset_is_refused(ds, model, refused, tmp_path):
    twin = pilum.write_dataset(ds, tmp_path / "twin")
    foreign = twin.create_index_uncommitted("vector", model=model)
    refused([foreign], pilum.InvalidInput, foreign.name, "another dataset", twin.uri)


def test_an_overwrite_ends_a_segment(ds, segments, refused):
    pilum.write_dataset(ds, ds.uri, mode="overwrite")
    refused(segments, pilum.CommitConflict, segments[0].name, "overwritten")


def test_missing_files_are_refused(ds, segments, refused):
    assert ds.cleanup_old_versions(timedelta(0))["files_removed"] == 0
    assert ds.cleanup_old_versions(timedelta(0), delete_unverified=True)["files_removed"] == 4
    refused(segments, pilum.NotFound, segments[0].name, f"{ds.uri}/indexes/")


def test_what_is_no_list_of_segments_is_refused(segments, refused):
    refused([], pilum.InvalidInput, "empty")
    refused(segments[0], pilum.InvalidInput, "list of IndexSegment")
    refused([segments[0], "x"], pilum.InvalidInput, "IndexSegment")


def test_another_column_is_refused(uri, vectors):
    ds = pilum.write_dataset({"a": vectors, "b": -vectors}, uri, max_rows_per_file=500)
    model = ds.train_index_model("a", "IVF_FLAT")
    of_a, of_b = segments_of(ds, model, "a"), segments_of(ds, model, "b")
    with pytest.raises(pilum.InvalidInput, match=f"{of_b[1].name}.*column 'b'"):
        ds.merge_existing_index_segments([of_a[0], of_b[1]])
    with pytest.raises(pilum.InvalidInput, match="of column 'a', not of 'b'"):
        ds.commit_existing_index_segments("index", "b", of_a)


@pytest.mark.parametrize(
    ("ids", "words"), [([9], "9"), ([1, 1], "twice"), (1, "list"), (["1"], "integer")]
)
def test_bad_fragment_ids(ds, model, ids, words):
    with pytest.raises(pilum.InvalidInput, match=words):
        ds.create_index_uncommitted("vector", model=model, fragment_ids=ids)


def test_a_commit_replaces_only_when_told(ds, segments):
    commit(ds, segments[:1])
    with pytest.raises(pilum.InvalidInput, match="already exists"):
        ds.commit_existing_index_segments("vector_idx", "vector", segments)
    assert commit(ds, segments)["num_indexed_rows"] == 1000


def test_multi_vector_rows(uri, vectors):
    flat = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 16)
    rows = pa.ListArray.from_arrays(np.arange(0, 1001, 4, dtype=np.int32), flat)
    ds = pilum.write_dataset(pa.table({"vector": rows}), uri, max_rows_per_file=100)
    model = ds.train_index_model("vector", "IVF_PQ", metric="cosine")
    segments = segments_of(ds, model)
    ds.delete("_rowid < 10")
    merged = ds.merge_existing_index_segments(segments)
    assert commit(ds, [merged])["fingerprint"] == build_at_once(ds, model)["fingerprint"]


def test_command_line(ds, tmp_path, capsys, monkeypatch):
    def run(line):
        status = app.run([*line.replace("DATASET", ds.uri).split(), "--json"])
        printed = capsys.readouterr()
        return json.loads(printed.out) if status == 0 else printed.err

    monkeypatch.chdir(tmp_path)
    assert run("train DATASET -o model --type IVF_PQ --num-bits 4")["index_type"] == "IVF_PQ"
    build = "segment build DATASET --model model"
    assert run(f"{build} --shard 1/2 -o odd")["fragment_ids"] == [1, 3]
    assert run(f"{build} --fragments 2,0 -o even")["fragment_ids"] == [0, 2]
    assert "count from 0" in run(f"{build} --shard 2/2 -o x")
    assert "fragment ids" in run(f"{build} --fragments a -o x")
    assert run("segment merge DATASET odd even -o all")["num_rows"] == 1000
    assert "overlaps" in run("segment commit DATASET all odd")
    local = run("index DATASET --name local --type IVF_PQ --num-bits 4")
    assert run("segment commit DATASET all")["fingerprint"] == local["fingerprint"]
