"""Indexes on lists and paths, and those that serve IS NULL and prefixes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pilum
from test_format import newest_format

UUID = "123e4567-e89b-12d3-a456-426614174000"


def ids_of(ds, filter, params=None):
    return ds.to_table(columns=["id"], filter=filter, params=params)["id"].to_pylist()


def without_data(uri):
    """The dataset, in which any scan now fails."""
    for path in (uri / "data").iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    return pilum.dataset(uri)


def indexed_places(ds):
    return {index["name"]: index["column"] for index in ds.list_indices()}


def unindexed(ds, name):
    return ds.stats.index_stats(name)["num_unindexed_rows"]


@pytest.fixture
def mixed(uri):
    docs = [
        {"year": 2021, "by": {"name": "ann"}, "tags": ["a", 1], "id": UUID, "day": "2024-01-05"},
        {"year": 2020.5, "by": {"name": "bob"}, "tags": ["b"], "a b": True, "day": "2023-01-05"},
        {"year": None, "tags": "a"},
        {},
    ]
    data = {
        "id": [0, 1, 2, 3],
        "title": ["abc", "abd", None, "b%"],
        "tags": [["a", "b", "a"], ["b", None], [], None],
        "info": [{"n": 1, "by": {"name": "ann"}, "tags": ["x"]}, {"n": 2}, {"n": None}, None],
        "map": pa.array([{"k": "v"}, {"k": "w"}, {}, None], pa.map_(pa.string(), pa.string())),
        "doc": pa.array(map(json.dumps, docs), pa.json_()),
    }
    return pilum.write_dataset(data, uri)


def test_indexes_answer_without_their_columns(mixed, uri):
    for place in ["title", "info.n", "info.by.name", "map['k']", "doc['a b']"]:
        mixed.create_scalar_index(place)
    for key in ["year", "by.name", "id", "day"]:
        mixed.create_scalar_index(f"doc.{key}")
    for place in ["tags", "info.tags", "doc.tags"]:
        mixed.create_scalar_index(place, "LABEL_LIST")
    cases = [
        ("array_has(tags, ?)", ["a"], 1),
        ("list_contains(tags, 'b') OR title = 'b%'", None, 3),
        ("array_has_any(tags, ?)", [["a", "b"]], 2),
        ("array_has_all(tags, ?)", [["a", "b"]], 1),
        ("array_has_all(tags, [])", None, 3),
        ("'b' = ANY(tags)", None, 2),
        ("NOT array_has(tags, 'a')", None, 2),
        ("NOT 'a' = ANY(tags)", None, 1),
        ("tags IS NULL", None, 1),
        ("title IS NULL", None, 1),
        ("title IS NOT NULL", None, 3),
        (pc.field("title").is_null(), None, 1),
        ("title LIKE ?", ["ab%"], 2),
        ("title NOT LIKE 'ab%'", None, 1),
        ("title LIKE 'b!%' ESCAPE '!'", None, 1),
        ("starts_with(title, 'abc')", None, 1),
        (pc.starts_with(pc.field("title"), "a"), None, 2),
        ("info.n BETWEEN 1 AND 2 AND info.by.name = 'ann'", None, 1),
        ("info['n'] IS NULL", None, 2),
        ("json_get_int(info, 'n') > 1", None, 1),
        (pc.field("info", "n") == 2, None, 1),
        ("array_has(info.tags, 'x')", None, 1),
        ("map['k'] = 'v' OR map.k = 'w'", None, 2),
        ("doc['year'] >= ?", [2020.5], 2),
        ("doc.year IN (2021, 'x')", None, 1),
        ("doc.year IS NULL", None, 2),
        ("json_get_int(doc, 'year') = 2021", None, 2),
        ("json_get_float(doc, 'year') < 2021", None, 1),
        ("json_get_string(doc, 'by', 'name') LIKE 'b%'", None, 1),
        ("doc['id'] = ?", [UUID], 1),
        ("doc['day'] >= ?", ["2024-01-01"], 1),
        ("doc['a b']", None, 1),
        ("array_has(doc['tags'], 'a') AND array_has(doc.tags, 1.0)", None, 1),
        ("NOT array_has(doc.tags, 'a')", None, 1),
    ]
    ds = without_data(uri)
    for filter, params, count in cases:
        assert ds.count_rows(filter, params=params) == count, filter
    with pytest.raises(pilum.Corrupt):
        ds.count_rows("doc.other = 1")


def test_a_string_that_is_cast_compares_as_text_alone(uri):
    docs = [json.dumps({"id": text}) for text in (UUID, UUID.upper())]
    ds = pilum.write_dataset({"id": [0, 1], "doc": pa.array(docs, pa.json_())}, uri)
    for _ in range(2):
        assert ids_of(ds, "doc.id = ?", [UUID.upper()]) == [0, 1]
        assert ids_of(ds, "doc.id = CAST(upper(?) AS VARCHAR)", [UUID]) == [1]
        assert ids_of(ds, "doc.id != CAST(? AS VARCHAR)", [UUID.upper()]) == [0]
        ds.create_scalar_index("doc.id", replace=True)


def test_names_and_types_of_indexes(mixed):
    mixed.create_scalar_index("doc['by'].name", "bitmap")
    mixed.create_scalar_index("doc['it''s']")
    mixed.create_scalar_index("doc.tags", "LABEL_LIST")
    with pytest.raises(pilum.InvalidInput, match=r"'doc\.tags_idx' already exists"):
        mixed.create_scalar_index("doc['tags']")
    mixed.create_scalar_index("doc['tags']", name="single")
    mixed.create_scalar_index("doc.by.name", "BITMAP", replace=True)
    assert [(i["name"], i["column"], i["index_type"]) for i in mixed.list_indices()] == [
        ("doc.by.name_idx", "doc.by.name", "BITMAP"),
        ("doc['it''s']_idx", "doc['it''s']", "BTREE"),
        ("doc.tags_idx", "doc.tags", "LABEL_LIST"),
        ("single", "doc.tags", "BTREE"),
    ]
    assert mixed.stats.index_stats("single")["column"] == "doc.tags"
    assert ids_of(mixed, "doc.tags = 'a' OR array_has(doc.tags, 'a')") == [0, 2]


def test_a_column_named_like_a_path_is_that_column(uri):
    ds = pilum.write_dataset({"a.b": [1], "a": [{"b": 2}]}, uri)
    ds.create_scalar_index("a.b")
    assert without_data(uri).count_rows('"a.b" = 1') == 1


@pytest.mark.parametrize(
    ("place", "index_type", "message"),
    [
        ("tags", "BTREE", "use the index_type LABEL_LIST"),
        ("info.tags", "BITMAP", "use the index_type LABEL_LIST"),
        ("title", "LABEL_LIST", "LABEL_LIST takes lists"),
        ("info", "BTREE", "index a path into it"),
        ("info.nope", "BTREE", 'has no field "nope"'),
        ("nope.a", "BTREE", 'no column "nope"'),
        ("title.a", "BTREE", "is not a path"),
        ("tags[1]", "BTREE", "is not a path"),
        ("doc.a + 1", "BTREE", "is not a path"),
        ("doc.", "BTREE", "invalid path"),
    ],
)
def test_what_cannot_be_indexed(mixed, place, index_type, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        mixed.create_scalar_index(place, index_type)
    assert mixed.version == 1


def test_a_position_in_a_list_is_no_path(uri):
    ds = pilum.write_dataset([{"meta": {"tags": ["a"]}}], uri)
    with pytest.raises(pilum.InvalidInput, match="is not a path of keys"):
        ds.create_scalar_index("meta.tags[1]")


def test_vectors_are_no_labels(ds):
    with pytest.raises(pilum.InvalidInput, match="no vectors"):
        ds.create_scalar_index("vector", "LABEL_LIST")


def test_indexes_follow_renamed_and_dropped_fields(mixed, uri):
    mixed.create_scalar_index("info.n", name="n")
    mixed.create_scalar_index("info.by.name", name="name")
    mixed.create_scalar_index("info.tags", "LABEL_LIST", name="tags")
    mixed.alter_columns({"path": "info.by", "name": "author"}, {"path": "info", "name": "meta"})
    with pytest.raises(pilum.InvalidInput, match=r"'meta\.n' has the index 'n'"):
        mixed.alter_columns({"path": "meta.n", "data_type": pa.float64()})
    mixed.drop_index("n")
    mixed.alter_columns({"path": "meta.n", "data_type": pa.float64()})
    mixed.create_scalar_index("meta.n", name="n")
    mixed.drop_columns("meta.n")
    assert indexed_places(mixed) == {"name": "meta.author.name", "tags": "meta.tags"}
    mixed.validate()
    mixed.drop_columns("meta.tags")
    assert indexed_places(mixed) == {"name": "meta.author.name"}
    assert without_data(uri).count_rows("meta.author.name = 'ann'") == 1
    mixed.drop_columns("meta")
    assert indexed_places(mixed) == {}


def test_indexes_follow_a_struct_that_grows_widens_and_becomes_json(uri):
    ds = pilum.write_dataset([{"id": 0, "meta": {"a": 1, "b": 1, "tags": [], "no": None}}], uri)
    with pytest.raises(pilum.InvalidInput, match="once a row has given it a value"):
        ds.create_scalar_index("meta.no")
    ds.create_scalar_index("meta.a", name="a")
    ds.create_scalar_index("meta.b", name="b")
    ds.create_scalar_index("meta.tags", "LABEL_LIST", name="tags")
    steps = [({"b": 2, "new": 1}, [1, 1, 1]), ({"b": 2.5}, [1, 3, 1]), ({"b": "x"}, [4, 4, 4])]
    for id, (more, new_rows) in enumerate(steps, 1):
        ds.insert([{"id": id, "meta": {"a": 1, "tags": ["t"], **more}}])
        assert indexed_places(ds) == {name: f"meta.{name}" for name in ["a", "b", "tags"]}
        assert [unindexed(ds, name) for name in ["a", "b", "tags"]] == new_rows
        for _ in range(2):
            assert ids_of(ds, "meta.a = 1") == list(range(id + 1))
            assert ids_of(ds, "meta.b >= 2") == [1, 2][:id]
            assert ids_of(ds, "NOT array_has(meta.tags, 't')") == [0]
            ds.validate()
            ds.optimize.optimize_indices()
    assert ds.schema.field("meta").type == pa.json_()
    assert without_data(uri).count_rows("meta.b = 'x' AND array_has(meta.tags, 't')") == 1


def test_erasure_leaves_no_key(uri):
    words = ["a-secret", *map(str, range(50))]
    docs = pa.array([json.dumps({"k": word, "l": [word]}) for word in words], pa.json_())
    ds = pilum.write_dataset({"tags": [[word] for word in words], "doc": docs}, uri)
    ds.create_scalar_index("tags", "LABEL_LIST")
    ds.create_scalar_index("doc.l", "LABEL_LIST")
    ds.create_scalar_index("doc.k")

    def holders():
        return [path for path in uri.rglob("*.*") if b"a-secret" in path.read_bytes()]

    assert sum(path.parent.name == "indexes" for path in holders()) >= 3
    ds.delete("array_has(tags, 'a-secret')")
    ds.erase_deleted()
    assert holders() == []
    assert ds.count_rows("doc.k IS NOT NULL AND NOT array_has(doc.l, '7')") == 49


def test_long_lists_are_sorted_under_a_memory_limit(uri, tmp_path):
    labels = np.random.default_rng(0).integers(5000, size=(3000, 200))
    ds = pilum.write_dataset({"id": range(3000), "tags": labels.astype(str).tolist()}, uri)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    ds.create_scalar_index("tags", "LABEL_LIST", memory_limit=16 << 20, scratch_dir=scratch)
    assert list(scratch.iterdir()) == []
    for label in range(0, 5000, 250):
        expected = np.flatnonzero((labels == label).any(axis=1)).tolist()
        assert ids_of(ds, "array_has(tags, ?)", [str(label)]) == expected


def test_only_lists_and_paths_require_a_feature(mixed, uri):
    plain = newest_format(uri)
    mixed.create_scalar_index("title", "BITMAP")
    assert newest_format(uri) == plain
    for place, index_type, feature in [
        ("tags", "LABEL_LIST", "label_lists"),
        ("doc.year", "BTREE", "path_indexes"),
    ]:
        mixed.create_scalar_index(place, index_type, name="new")
        assert newest_format(uri) == (2, [feature])
        mixed.drop_index("new")
        assert newest_format(uri) == plain


def test_stored_indexes_keep_their_answers(uri):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "filter_indexes", uri)
    assert newest_format(uri) == (2, ["label_lists", "path_indexes"])
    ds = pilum.dataset(uri)
    answers = {
        "array_has(tags, 'a')": [0, 4, 8, 12],
        "NOT 'a' = ANY(tags)": [2, 6, 10, 14],
        "info.year > 2013": [14, 15],
        "doc.k = 7": [0, 8],
        "doc['k'] = 7": [0],
        "doc.k IN (2.5, 'seven', true)": [1, 2, 3, 9, 10, 11],
        "doc.k > 7": [4, 12],
        "doc.k IS NULL": [5, 13],
        "array_has_all(doc.tags, [1, 't0'])": [3, 9, 15],
    }
    for _ in range(2):
        ds.validate()
        assert [unindexed(ds, name) for name in indexed_places(ds)] == [0] * 4
        assert {filter: ids_of(ds, filter) for filter in answers} == answers
        ds.optimize.optimize_indices(num_indices_to_merge=2)
