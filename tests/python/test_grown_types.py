"""Structs that gain fields and null types that get values, with no stored row written again."""

import random

import pyarrow as pa
import pytest

import pilum
from helpers import files_under


def test_a_new_key_costs_what_its_row_does(uri):
    rows = 100_000
    ds = pilum.write_dataset({"id": range(rows), "meta": [{"a": i} for i in range(rows)]}, uri)
    before = sum(files_under(uri).values())
    for i in range(30):
        ds.insert([{"id": rows + i, "meta": {f"key {i}": i}}])
    assert sum(files_under(uri).values()) - before < 30 * 20_000
    assert ds.count_rows("meta.a >= 0 AND meta['key 7'] IS NULL") == rows
    assert ds.to_table(["id"], "meta['key 7'] = 7").to_pylist() == [{"id": rows + 7}]


LEAVES = [1, "text", 0.5, True, b"bytes"]


def random_value(source, step, path=0, depth=0):
    """Each path has one kind of value, which stays null until some step."""
    shape = random.Random(path)
    kind = shape.choice(["dict", "dict", "list", "leaf"]) if depth < 3 else "leaf"
    if (depth and step < shape.randrange(8)) or source.random() < 0.15:
        return None
    if kind == "dict" or not depth:
        keys = [key for key in range(1, 4) if source.random() < 0.1 * step]
        return {f"k{k}": random_value(source, step, 4 * path + k, depth + 1) for k in keys}
    if kind == "list":
        return [
            random_value(source, step, 4 * path + 1, depth + 1) for _ in range(source.randrange(3))
        ]
    return shape.choice(LEAVES)


@pytest.mark.parametrize("seed", range(12))
def test_old_files_read_as_if_they_had_been_converted(uri, request, seed):
    options = request.getfixturevalue("minio").storage_options() if seed == 0 else None
    uri = request.getfixturevalue("minio").new_uri() if seed == 0 else uri
    source, values, ds = random.Random(seed), [], None
    for step in range(10):
        added = [random_value(source, step, seed) for _ in range(source.choice([1, 20]))]
        rows = [{"id": len(values) + i, "meta": value} for i, value in enumerate(added)]
        ds = pilum.write_dataset(rows, uri, mode="append", storage_options=options)
        values += added
        if step == 4:
            ds.add_columns({"copy": "meta"})
            ds.drop_columns("meta")
            ds.alter_columns({"path": "copy", "name": "meta"})
        if step == 7:
            ds.optimize.compact_files()
        type_ = ds.schema.field("meta").type
        assert type_ != pa.json_()
        expected = pa.array(values, type_).to_pylist()
        assert ds.to_table()["meta"].to_pylist() == expected
        some = source.choices(range(len(values)), k=15)
        assert ds.take(some)["meta"].to_pylist() == [expected[i] for i in some]
        ds.validate()


def test_a_field_can_be_renamed_after_its_struct_has_grown(uri):
    ds = pilum.write_dataset([{"meta": {"a": 1}}], uri)
    ds.insert([{"meta": {"b": "x"}}])
    ds.alter_columns({"path": "meta.a", "name": "b"}, {"path": "meta.b", "name": "a"})
    assert ds.to_table()["meta"].to_pylist() == [{"b": 1, "a": None}, {"b": None, "a": "x"}]
    ds.checkout_version(1).restore()
    pilum.dataset(uri).insert([{"meta": {"c": b"y"}}])
    ds.checkout_latest()
    assert ds.to_table()["meta"].to_pylist() == [{"a": 1, "c": None}, {"a": None, "c": b"y"}]
