"""Adding, merging, dropping and altering columns."""

import json
import shutil
import uuid
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pilum
from helpers import clustered, exact_neighbors, files_under, index_stats, to_matrix

FIXTURES = Path(__file__).parents[1] / "fixtures"
VECTOR = pa.list_(pa.float32(), 4)


def new_files(uri, before):
    return {path: size for path, size in files_under(uri).items() if path not in before}


def first_four(batch):
    return {"small": to_matrix(pa.chunked_array([batch["vector"]]))[:, :4]}


def column(ds, name, **options):
    return ds.to_table([name], **options)[name].to_pylist()


def test_sql_columns_leave_rows_and_indexes_as_they_are(ds, uri):
    ds.delete("id % 7 = 0")
    ds.create_index("vector").create_scalar_index("id")
    table, fingerprint = ds.to_table(with_row_id=True), index_stats(ds)["fingerprint"]
    ds.add_columns({"twice": "id * 2", "label": "concat(tag, ?)", "one": "1"}, params=["'!"])
    assert ds.to_table(table.column_names).equals(table)
    assert index_stats(ds)["fingerprint"] == fingerprint
    expected = [(2 * i, f"t{i % 10}'!", 1) for i in range(1000) if i % 7]
    added = ds.to_table(["twice", "label", "one"])
    assert list(zip(*added.to_pydict().values(), strict=True)) == expected
    assert ds.take_rows([999, -1, 1], ["twice", "id"]).to_pydict() == {
        "twice": [1998, None, 2],
        "id": [999, None, 1],
    }
    assert ds.count_rows("twice > 1000 AND tag = 't3'") == 43
    assert ds.checkout_version(ds.version - 1).schema.names == ["id", "tag", "vector"]
    pilum.dataset(uri).validate()


@pytest.mark.parametrize("how", ["function", "data", "merge", "sql"])
def test_a_new_column_writes_little_more_than_its_own_bytes(uri, how):
    rows, written = 1_000_000, Path("/proc/self/io")
    block = np.zeros((50_000, 128), np.float32)
    parts = ({"id": np.arange(i, i + len(block)), "vector": block} for i in range(0, rows, 50_000))
    ds = pilum.write_dataset(parts, uri)

    def eight(ids):
        return np.repeat(np.asarray(ids, np.float32)[:, None], 8, axis=1)

    def bytes_written():
        return int(written.read_text().split()[3]) if written.exists() else 0

    before, start = files_under(uri), bytes_written()
    if how == "function":
        ds.add_columns(lambda batch: {"new": eight(batch["id"])}, ["id"])
    elif how == "data":
        ds.add_columns({"new": eight(np.arange(rows))})
    elif how == "merge":
        ds.merge({"id": np.arange(rows)[::-1], "new": eight(np.arange(rows)[::-1])}, "id")
    else:
        ds.add_columns({"new": "?"}, params=[pa.scalar([999_999] * 8, pa.list_(pa.float32(), 8))])
    assert max(sum(new_files(uri, before).values()), bytes_written() - start) < 1.2 * 32 * rows
    assert ds.take_rows([999_999])["new"].to_pylist() == [[999_999] * 8]
    shutil.rmtree(uri)


def test_null_columns_dropping_and_renaming_write_only_a_manifest(uri, vectors):
    ds = pilum.write_dataset({"id": range(1000), "vector": vectors}, uri, max_rows_per_file=20)
    ds.add_columns({"twice": "id * 2", "thrice": "id * 3"})
    ds.create_index("vector").create_scalar_index("twice")
    fingerprint = index_stats(ds)["fingerprint"]
    for change in [
        lambda: ds.add_columns(pa.field("note", pa.string())),
        lambda: ds.add_columns({"nothing": "CAST(NULL AS int)"}),
        lambda: ds.alter_columns({"path": "vector", "name": "v"}, {"path": "twice", "name": "t"}),
        lambda: ds.alter_columns({"path": "t", "nullable": False}),
        lambda: ds.drop_columns(["thrice", "id"]),
    ]:
        before = files_under(uri)
        change()
        assert list(new_files(uri, before)) == [f"manifests/{ds.version:012}.arrow"]
        assert index_stats(ds)["fingerprint"] == fingerprint
    assert ds.to_table(["t", "note", "nothing"], "t = 8").to_pylist() == [
        {"t": 8, "note": None, "nothing": None}
    ]
    assert [index["column"] for index in ds.list_indices()] == ["v", "t"]
    assert ds.search(vectors[5], k=1)["t"].to_pylist() == [10]
    ds.drop_columns("t")
    assert [index["name"] for index in ds.list_indices()] == ["vector_idx"]


def test_a_name_that_is_used_again_has_none_of_the_old_values(ds, vectors):
    ds.create_index("vector", "IVF_FLAT")
    model = ds.train_index_model("vector", "IVF_FLAT")
    segment = ds.create_index_uncommitted("vector", model=model)
    ds.drop_columns(["tag", "vector"])
    ds.add_columns({"tag": pa.int8()})
    ds.add_columns({"vector": vectors[::-1]})
    assert set(column(ds, "tag")) == {None}
    assert ds.search(vectors[0], k=1)["id"].to_pylist() == [999]
    with pytest.raises(pilum.CommitConflict, match="not the one"):
        ds.commit_existing_index_segments("again", "vector", [segment])


def test_two_columns_can_swap_names(ds):
    ds.alter_columns([{"path": "id", "name": "tag"}, {"path": "tag", "name": "id"}])
    assert ds.to_table(["id"], "tag = 3").to_pylist() == [{"id": "t3"}]


@pytest.mark.parametrize("indexed", [False, True])
def test_searches_keep_their_column_until_it_is_dropped(ds, uri, vectors, indexed):
    if indexed:
        ds.create_index("vector")
    ds.add_columns(first_four, ["vector"])
    ds.create_index("small")
    if indexed:
        ds.drop_index("vector_idx")
    ds.alter_columns({"path": "vector", "name": "old", "data_type": pa.list_(pa.float16(), 16)})
    ds.optimize.compact_files()
    assert pilum.dataset(uri).search(vectors[7], k=1)["id"].to_pylist() == [7]
    ds.drop_columns("old")
    assert pilum.dataset(uri).search(vectors[7, :4], k=1)["id"].to_pylist() == [7]


@pytest.mark.parametrize("fill", ["upsert", "merge_insert", "update"])
def test_a_column_that_was_null_at_its_build_is_indexed_later(ds, vectors, fill):
    ds.add_columns(first_four, ["vector"])
    ds.add_columns(pa.field("late", VECTOR))
    ds.create_index("late", "IVF_SQ")
    data = {"id": range(1000), "late": vectors[:, :4]}
    if fill == "upsert":
        ds.upsert(data)
    elif fill == "merge_insert":
        ds.merge_insert("id").when_matched_update_all().execute(data)
    else:
        ds.update({"late": "small"})
    for _ in range(2):
        found = ds.search(vectors[3, :4], column="late", nprobes=1000, refine_factor=10)
        assert (
            found["id"].to_pylist() == exact_neighbors(vectors[:, :4], vectors[3, :4])[0].tolist()
        )
        ds.optimize.optimize_indices()
    stats = ds.stats.index_stats("late_idx")
    assert (stats["num_indexed_rows"], stats["num_skipped_rows"]) == (1000, 0)
    assert stats["num_partitions"] > 1


def test_merge_is_a_left_join(uri, tmp_path):
    keys = [uuid.UUID(int=i) for i in range(4)]
    ds = pilum.write_dataset({"key": [keys[0], keys[1], keys[1], None, keys[2]]}, uri)
    given = {"uuid": [str(keys[3]), str(keys[1]), None, str(keys[0])], "x": [3, 1, 9, 0]}
    pd.DataFrame(given).to_parquet(tmp_path / "x.parquet")
    ds.merge(tmp_path / "x.parquet", "key", "uuid")
    ds.merge([{"_rowid": 4, "y": [1, 2]}, {"_rowid": 0, "y": [3, 4]}], "_rowid")
    assert ds.to_table(["x", "y"]).to_pydict() == {
        "x": [0, 1, 1, None, None],
        "y": [[3, 4], None, None, None, [1, 2]],
    }


def test_merge_takes_more_than_it_holds_in_memory(uri):
    ds = pilum.write_dataset({"id": range(3000)}, uri)
    ids = np.random.default_rng(0).permutation(4000).reshape(8, -1)
    ds.merge(({"id": i, "wide": np.repeat(i[:, None], 6000, 1).astype("f4")} for i in ids), "id")
    assert (to_matrix(ds.to_table()["wide"])[:, -1] == np.arange(3000)).all()
    assert len(list((uri / "data").iterdir())) == 2


def test_conversions_keep_values_and_round_floats(uri):
    data = {"i": [1, None], "f": [0.1, np.inf], "s": ['{"a": 1}', None], "n": [None, None]}
    ds = pilum.write_dataset({**data, "v": np.array([[0.1, 2], [3, 4]], np.float32)}, uri)
    ds.create_scalar_index("i")
    with pytest.raises(pilum.InvalidInput, match="has the index 'i_idx': drop that first"):
        ds.alter_columns({"path": "i", "data_type": pa.int8()})
    ds.drop_index("i_idx")
    types = {"i": pa.int8(), "f": pa.float32(), "s": pa.json_(), "n": pa.date32()}
    types["v"] = pa.list_(pa.float16(), 2)
    ds.alter_columns(*({"path": name, "data_type": type_} for name, type_ in types.items()))
    assert ds.schema == pa.schema(types)
    assert ds.to_table().to_pydict() == data | {
        "f": [np.float32(0.1), np.inf],
        "v": [[np.float16(0.1), 2], [3, 4]],
    }
    assert ds.count_rows("s.a = 1") == 1


def test_fields_of_structs(uri):
    metas = [{"a": 1, "b": {"c": 2, "d": "x"}}, None, {"a": 3, "b": None}]
    ds = pilum.write_dataset({"id": [9, 0, 1, 2], "meta": [metas[0], *metas]}, uri)
    ds.delete("id = 9")
    before = files_under(uri)
    ds.alter_columns({"path": "meta.b.c", "name": "e"}, {"path": "meta.a", "nullable": False})
    assert len(new_files(uri, before)) == 1
    ds.alter_columns({"path": "meta.b.e", "data_type": pa.float32()})
    ds.drop_columns(["meta.b.d"])
    assert column(ds, "meta") == [{"a": 1, "b": {"e": 2.0}}, None, {"a": 3, "b": None}]
    ds.optimize.compact_files()
    ds.validate()


def test_a_column_can_forbid_nulls_that_only_deleted_rows_have(uri):
    ds = pilum.write_dataset({"id": range(20), "x": [None] + [1] * 19}, uri)
    with pytest.raises(pilum.InvalidInput, match="'x' has nulls"):
        ds.alter_columns({"path": "x", "nullable": False})
    ds.delete("id = 0")
    ds.alter_columns({"path": "x", "nullable": False})
    ds.validate()
    assert ds.count_rows("x = 1") == len(ds.to_table()) == 19
    with pytest.raises(pilum.InvalidInput, match="cannot be null"):
        ds.insert({"id": [1]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: ds.add_columns({"tag": "1"}), "'tag' already exists"),
        (lambda ds: ds.add_columns({"_rowid": "1"}), "reserved"),
        (lambda ds: ds.add_columns({}), "at least one column"),
        (lambda ds: ds.add_columns({"x": "nope + 1"}), "the value of 'x'.*no column .nope."),
        (lambda ds: ds.add_columns({"x": "1", "y": 2}), "SQL for column 'y'"),
        (lambda ds: ds.add_columns({"x": "id * 9223372036854775807"}), "overflow"),
        (lambda ds: ds.add_columns({"x": "1"}, executor="ray"), "executor does not apply"),
        (lambda ds: ds.add_columns(pa.field("x", pa.int8(), False)), "must be nullable"),
        (lambda ds: ds.add_columns({"x": [1, 2]}), "has 2 rows, but needs one for each of 1000"),
        (lambda ds: ds.add_columns({"x": range(1001)}), "more than 1000 rows"),
        (lambda ds: ds.add_columns(None), "data must be"),
        (lambda ds: ds.merge({"id": [1, 1], "x": [1, 2]}, "id"), r"duplicate key \('id' = 1\)"),
        (lambda ds: ds.merge({"id": ["1"], "x": [1]}, "id"), "column 'id'"),
        (lambda ds: ds.merge({"id": [1], "tag": ["a"]}, "id"), "'tag' already exists"),
        (lambda ds: ds.merge({"id": [1]}, "id"), "no column to add"),
        (lambda ds: ds.merge({"x": [1]}, "id"), "data has no key column 'id'"),
        (lambda ds: ds.merge({"x": [1], "y": [1]}, "vector", "x"), "cannot be a key"),
        (lambda ds: ds.drop_columns(["id", "tag", "vector"]), "every column"),
        (lambda ds: ds.drop_columns(["id", "nope"]), "no column .*'nope'"),
        (lambda ds: ds.alter_columns({"path": "id", "name": "tag"}), "'tag' is taken"),
        (lambda ds: ds.alter_columns({"path": "id", "name": "_distance"}), "reserved"),
        (lambda ds: ds.alter_columns({"path": "id"}), "give 'id' a name"),
        (lambda ds: ds.alter_columns({"path": "id", "nme": "x"}), "did you mean 'name'"),
        (lambda ds: ds.alter_columns({"path": "id", "data_type": "int8"}), "pyarrow type"),
        (lambda ds: ds.alter_columns({"path": "id", "data_type": pa.int8()}), "128 cannot be"),
        (lambda ds: ds.alter_columns({"path": "tag", "data_type": pa.null()}), "'tag'"),
        (lambda ds: ds.alter_columns({"path": "vector", "data_type": VECTOR}), "16"),
    ],
)
def test_a_refused_change_leaves_nothing(ds, uri, call, message):
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        call(ds)
    assert files_under(uri) == before


def test_a_float_that_would_become_infinite_is_refused(uri):
    ds = pilum.write_dataset({"v": np.array([[1e5, 0]], np.float32)}, uri)
    with pytest.raises(pilum.InvalidInput, match="too large for"):
        ds.alter_columns({"path": "v", "data_type": pa.list_(pa.float16(), 2)})


def test_compaction_takes_in_new_columns_and_frees_dropped_ones(uri):
    ds = pilum.write_dataset({"id": range(900), "old": clustered(900)}, uri, max_rows_per_file=300)
    ds.add_columns({"a": "id + 1", "b": "concat('row ', id)"})
    ds.delete("id >= 300 AND id < 400")
    expected = ds.to_table()
    assert ds.optimize.compact_files(200)["fragments_removed"] == 1  # inside the columns' one file
    assert ds.to_table().equals(expected)
    assert ds.take_rows([899, 400, 0])["a"].to_pylist() == [900, 401, 1]
    ds.drop_columns(["old", "b"])
    ds.optimize.compact_files(300)
    ds.cleanup_old_versions(timedelta(0))
    ds.validate()
    assert ds.to_table().equals(expected.select(["id", "a"]))
    assert sum(files_under(uri / "data").values()) < 1.5 * 16 * 800
    assert ds.optimize.compact_files(300)["bytes_written"] == 0


def test_columns_on_object_storage(minio, vectors):
    uri, options = minio.new_uri(), minio.storage_options()
    data = {"id": range(1000), "vector": vectors}
    ds = pilum.write_dataset(data, uri, max_rows_per_file=400, storage_options=options)
    ds.add_columns(first_four, ["vector"], batch_size=300)
    ds.insert({"id": [1000], "vector": vectors[:1], "small": vectors[:1, :4] + 9})
    ds.create_index("small")
    ds = pilum.dataset(uri, storage_options=options)
    assert (to_matrix(ds.to_table(limit=1000)["small"]) == vectors[:, :4]).all()
    for query, row in [(vectors[500, :4], 500), (vectors[0, :4] + 9, 1000)]:
        assert ds.search(query, k=1, column="small")["id"].to_pylist() == [row]
    ds.drop_columns("vector")
    ds.erase_deleted()
    ds.validate()


def test_format_1_takes_every_change(uri):
    shutil.copytree(FIXTURES / "format_1" / "vectors", uri)
    ds = pilum.dataset(uri)
    ids = column(ds, "id")
    searches = json.loads((FIXTURES / "format_1" / "answers.json").read_text())["vectors"]
    ds.add_columns({"twice": "id * 2", "note": "NULL"})
    ds.add_columns(lambda batch: {"meta": [{"a": i} for i in batch["id"].to_pylist()]}, ["id"])
    ds.merge({"id": ids[:1], "first": [True]}, "id")
    ds.alter_columns({"path": "id", "name": "key"}, {"path": "twice", "data_type": pa.int32()})
    for name, stored in searches["searches"].items():
        searcher = ds.searcher(name, len(stored["row_ids"]), nprobes=1000, refine_factor=100)
        assert searcher.search(stored["query"])[1][0].tolist() == stored["row_ids"]
    ds.update({"note": "'changed'"}, "first")
    ds.merge_insert("key").when_matched_update_all().execute([{"key": ids[1], "meta": {"b": "x"}}])
    ds.drop_columns([next(iter(searches["searches"]))])
    ds.erase_deleted()
    ds.validate()
    assert ds.to_table(["twice", "note", "meta"], order_by=["key"], limit=3).to_pylist() == [
        {"twice": 2 * ids[0], "note": "changed", "meta": {"a": ids[0], "b": None}},
        {"twice": 2 * ids[1], "note": None, "meta": {"a": None, "b": "x"}},
        {"twice": 2 * ids[2], "note": None, "meta": {"a": ids[2], "b": None}},
    ]


def test_a_handle_that_missed_a_switch_of_vectors_does_not_write_the_old_ones(ds, uri, vectors):
    other, row = pilum.dataset(uri), {"id": [5], "vector": vectors[:1]}
    ds.create_index("vector")
    ds.alter_columns({"path": "vector", "name": "old"})
    ds.add_columns({"vector": -vectors})
    with pytest.raises(pilum.InvalidInput, match="'vector_idx' is on the column 'old'"):
        ds.create_index("vector", replace=True)
    for write in [
        lambda: other.insert(row),
        lambda: other.upsert(row),
        lambda: other.merge_insert("id").when_matched_update_all().execute(row),
        lambda: other.update({"vector": "NULL"}),
        lambda: other.drop_columns("vector"),
    ]:
        with pytest.raises(pilum.CommitConflict, match="'vector' was replaced"):
            write()
    assert other.upsert({"id": [5], "tag": ["x"]})["num_updated_rows"] == 1
