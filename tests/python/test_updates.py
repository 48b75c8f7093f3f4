"""`update` and `merge_insert`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pilum
from helpers import files_under, to_matrix
from oracle import counts


@pytest.fixture
def small(uri):
    return pilum.write_dataset({"id": [1, 2, 2, 3, None], "x": [10, 20, 21, 30, 40]}, uri)


def pairs(ds):
    return [(row["id"], row["x"]) for row in ds.to_table().to_pylist()]


def test_update_computes_every_value_from_the_old_row(small):
    assert small.update({"x": "id", "id": "x + ?"}, "id = ?", [100, 2]) == {
        **counts(updated=2),
        "num_rows_updated": 2,
    }
    assert pairs(small) == [(1, 10), (3, 30), (None, 40), (120, 2), (121, 2)]
    small.update({"x": ":x"}, pc.field("id") > 100, {"x": None})
    assert small.update({"x": "x + 1"})["num_updated_rows"] == 5
    assert [x for _, x in pairs(small)] == [11, 31, 41, None, None]
    version = small.version
    assert small.update({"x": "0"}, "id = 77")["num_updated_rows"] == 0
    assert small.version == version


def test_update_takes_text_vectors_and_dicts_as_values(ds, vectors):
    ds.create_index("vector")
    ds.add_columns({"meta": pa.json_(), "price": pa.float32(), "note": pa.null()})
    values = {"tag": "?", "vector": "?", "meta": "?", "price": "id * 1.1", "note": "[1, 2]"}
    ds.update(values, "id = 3", ["'; x", vectors[0] + 100.0, {"a": [1]}])
    (row,) = ds.search(vectors[0] + 100, k=1, columns=["id", "tag", "price", "note"]).to_pylist()
    assert row == {"id": 3, "tag": "'; x", "price": np.float32(3.3), "note": [1, 2], "_distance": 0}
    assert ds.count_rows("meta.a[1] = 1") == 1


def test_the_bytes_written_follow_the_rows_that_change(uri):
    vectors = np.zeros((20_000, 64), np.float32)
    ds = pilum.write_dataset({"id": range(20_000), "x": [0] * 20_000, "vector": vectors}, uri)
    everything = {"id": range(20_001), "x": [0] * 19_999 + [1, 1], "vector": np.ones((20_001, 64))}
    changed_only = ds.merge_insert("id").when_matched_update_all("source.x != target.x")
    for write, expected in [
        (lambda: ds.update({"x": "0"}, "id = 5"), counts(updated=1) | {"num_rows_updated": 1}),
        (lambda: changed_only.when_not_matched_insert_all().execute(everything), counts(1, 1)),
    ]:
        before = sum(files_under(uri).values())
        assert write() == expected
        assert sum(files_under(uri).values()) - before < 20_000
    assert to_matrix(ds.to_table()["vector"]).sum() == 2 * 64


GIVEN = {"id": [2, 9, None, 1], "x": [21, 90, 0, 5]}


@pytest.mark.parametrize(
    ("clauses", "expected", "changed"),
    [
        (
            lambda m: m.when_matched_update_all().when_not_matched_insert_all(),
            [(3, 30), (None, 40), (2, 21), (2, 21), (9, 90), (None, 0), (1, 5)],
            counts(2, 3),
        ),
        (
            lambda m: m.when_matched_update_all("source.x > target.x + ?", [0]),
            [(1, 10), (2, 21), (3, 30), (None, 40), (2, 21)],
            counts(updated=1),
        ),
        (
            lambda m: m.when_not_matched_insert_all().when_not_matched_by_source_delete("x < 35"),
            [(1, 10), (2, 20), (2, 21), (None, 40), (9, 90), (None, 0)],
            counts(2, deleted=1),
        ),
        (
            lambda m: m.when_matched_update_all("false").when_not_matched_by_source_delete(),
            [(1, 10), (2, 20), (2, 21)],
            counts(deleted=2),
        ),
        (lambda m: m.when_matched_delete(), [(3, 30), (None, 40)], counts(deleted=3)),
    ],
)
def test_clauses_of_merge_insert(small, clauses, expected, changed):
    assert clauses(small.merge_insert("id")).execute(GIVEN) == changed
    assert pairs(small) == expected


def test_each_matching_row_keeps_its_own_values(small):
    small.add_columns({"y": pa.string()})
    merge = small.merge_insert("id").when_matched_update_all()
    merge.execute([{"id": 2, "y": "a"}, {"id": 3, "x": None}])
    assert small.to_table(offset=2).to_pydict() == {
        "id": [2, 2, 3],
        "x": [20, 21, None],
        "y": ["a", "a", None],
    }


def test_a_merge_that_changes_no_row_makes_no_version(small):
    only_new = small.merge_insert("id").when_not_matched_insert_all()
    assert only_new.execute({"id": [1, 1]}) == only_new.execute([]) == counts()
    assert small.latest_version == 1
    assert only_new.when_matched_fail().execute({"id": [7]}) == counts(1)


def update_all(ds, condition=None):
    return ds.merge_insert("id").when_matched_update_all(condition)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: ds.update({}), "at least one column"),
        (lambda ds: ds.update("x = 1"), "updates must be a dict"),
        (lambda ds: ds.update({"x": 1}), "SQL for column 'x'"),
        (lambda ds: ds.update({"nope": "1"}), "no column 'nope'"),
        (lambda ds: ds.update({"x": "1"}, " "), "where is empty"),
        (lambda ds: ds.update({"x": "x / 2"}), "10.5 cannot be stored"),
        (lambda ds: ds.update({"x": "'a'"}), "column 'x'"),
        (lambda ds: ds.update({"x": "?"}, "id = ?", [1]), "param"),
        (lambda ds: ds.merge_insert("id").execute(GIVEN), "would do nothing"),
        (lambda ds: ds.merge_insert("nope").when_matched_delete().execute(GIVEN), "'nope'"),
        (lambda ds: update_all(ds).when_matched_delete(), "choose one"),
        (lambda ds: update_all(ds).execute({"id": [1, 1]}), r"duplicate key \('id' = 1\)"),
        (lambda ds: update_all(ds, "x > 1").execute(GIVEN), '"source", "target"'),
        (lambda ds: update_all(ds, "source.x").execute(GIVEN), "true or false"),
        (lambda ds: update_all(ds, "").execute(GIVEN), "condition is empty"),
        (lambda ds: update_all(ds).when_not_matched_by_source_delete("").execute(GIVEN), "empty"),
        (
            lambda ds: ds.merge_insert("id").when_matched_fail().execute(GIVEN),
            r"the key \('id' = 2\) of row 0 is already",
        ),
    ],
)
def test_a_refused_write_leaves_nothing(small, uri, call, message):
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        call(small)
    assert files_under(uri) == before


def test_a_path_gives_the_same_value_from_a_struct_and_from_json(uri):
    meta = {"text": 'x "y"', "number": 2**60 + 1, "tags": ["a"], "half": 0.5}
    ds = pilum.write_dataset([{"id": 0, "s": "", "n": 0, "l": [""], "meta": meta}], uri)
    for _ in range(2):
        ds.update({"s": "meta.text", "n": "meta.number", "l": "meta.tags"}, "id = 0")
        (row,) = ds.to_table(["s", "n", "l"], "id = 0").to_pylist()
        assert list(row.values()) == list(meta.values())[:3]
        with pytest.raises(pilum.InvalidInput, match="column 'n'"):
            ds.update({"n": "meta.half"})
        ds.insert([{"id": 1, "meta": {"text": 1}}])
        assert ds.schema.field("meta").type == pa.json_()


@pytest.mark.parametrize("value", [{"a": None}, {"b": [1, 2.5]}, {"c": [1, "a"]}, {1: 2}, {"d": 1}])
def test_a_dict_parameter_is_stored_as_an_insert_stores_it(uri, value):
    ds = pilum.write_dataset({"meta": [value, "0"]}, uri, pa.schema({"meta": pa.json_()}))
    ds.update({"meta": "?"}, "_rowid = 1", [value])
    first, second = ds.to_table()["meta"].to_pylist()
    assert first == second


@pytest.mark.parametrize(
    "type_", [pa.timestamp("s"), pa.timestamp("ms", "CET"), pa.timestamp("ns")]
)
def test_now_fits_any_timestamp_column(small, type_):
    small.add_columns({"at": type_})
    small.update({"at": "now()"})
    assert small.count_rows("at BETWEEN now() - interval '20 minutes' AND now()") == 5


def test_no_data_changes_nothing_through_a_handle_with_old_columns(small, uri):
    pilum.dataset(uri).drop_columns("x")
    assert small.upsert([]) == counts()
