"""JSON in the shapes that programs and services give it."""

import datetime
import gzip
import json

import pandas as pd
import pyarrow as pa
import pytest

import pilum

ROWS = [
    {"id": "007", "price": 1.5, "vector": [0.5, -1.25]},
    {"id": 'a "]}\\', "price": 2.0, "vector": [2.0, 0.75]},
]
EXPECTED = pa.Table.from_pylist(
    ROWS, pa.schema({"id": pa.string(), "price": pa.float64(), "vector": pa.list_(pa.float32(), 2)})
)
VECTORS = EXPECTED["vector"].to_pylist()
FRAME = pd.DataFrame(ROWS)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


JSON = lines(ROWS)

SAME_AS_LINES = {
    "lines": JSON,
    "bom and blank lines": "\ufeff" + JSON.replace("\n", "\r\n\r\n")[:-4],
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": "".join(json.dumps(row, indent=2) for row in ROWS),
    "columns": json.dumps(EXPECTED.to_pydict()),
    "chroma": json.dumps(EXPECTED.to_pydict() | {"uris": None, "included": ["vector"]}),
    "response": json.dumps({"object": "list", "data": ROWS, "usage": {"tokens": 5}}),
    "nested response": json.dumps({"result": {"points": ROWS, "next": None}}),
    "by id": json.dumps(
        {row["id"]: {"price": row["price"], "vector": row["vector"]} for row in ROWS}
    ),
    "pinecone": json.dumps({"vectors": dict(zip("01", ROWS, strict=True)), "namespace": "n"}),
    "vectors as text": lines(row | {"vector": json.dumps(row["vector"])} for row in ROWS),
    **{x: FRAME.to_json(orient=x) for x in ("records", "columns", "index", "split")},
    "table": FRAME.to_json(orient="table", index=False),
}


@pytest.mark.parametrize("shape", SAME_AS_LINES)
def test_every_shape_gives_the_same_rows(load_text, shape):
    assert load_text(SAME_AS_LINES[shape], "a.json") == EXPECTED
    assert load_text(SAME_AS_LINES[shape], "a.json", mode="append").num_rows == 4


def test_rows_without_names(load_text):
    assert load_text(FRAME.to_json(orient="values"), "a.json", column_names=list(FRAME)) == EXPECTED
    assert load_text(json.dumps(VECTORS), "a.json").to_pydict() == {"vector": VECTORS}
    assert load_text(lines(VECTORS), "a.jsonl").to_pydict() == {"vector": VECTORS}
    by_word = json.dumps(dict(zip(["cat", "name"], VECTORS, strict=True)))
    assert load_text(by_word, "a.json").to_pydict() == {"id": ["cat", "name"], "vector": VECTORS}


def test_vectors_by_key_may_be_null_or_wrapped(load_text):
    by_key = {"a": VECTORS[0], "b": None, "c": VECTORS[1]}
    expected = {"id": list(by_key), "vector": list(by_key.values())}
    for document in (by_key, {"embedding_dict": by_key, "metadata_dict": {}}):
        assert load_text(json.dumps(document), "a.json").to_pydict() == expected


def test_objects_fill_json_and_map_columns(load_text):
    schema = pa.schema({"meta": pa.json_(), "counts": pa.map_(pa.string(), pa.int64())})
    rows = [{"meta": {"a": ['"', 1]}, "counts": {"x": 1, "y": 2}}, {"meta": [1], "counts": {}}]
    table = load_text(json.dumps(rows, indent=1), "a.json", schema=schema)
    assert [json.loads(text) for text in table["meta"].to_pylist()] == [x["meta"] for x in rows]
    assert table["counts"].to_pylist() == [[("x", 1), ("y", 2)], []]


def test_an_upsert_keeps_a_nested_vector_that_a_line_lacks(tmp_path, uri):
    (tmp_path / "a.jsonl").write_text(lines({"id": i, "r": {"emb": VECTORS[i]}} for i in (0, 1)))
    (tmp_path / "b.jsonl").write_text(lines([{"id": 0, "r": {"emb": [7.5, 7]}}, {"id": 1}]))
    ds = pilum.write_dataset(tmp_path / "a.jsonl", uri)
    ds.upsert(tmp_path / "b.jsonl")
    assert ds.to_table()["emb"].to_pylist() == [[7.5, 7], VECTORS[1]]


def test_the_labels_of_a_frames_rows_are_kept(load_text):
    for orient in ("columns", "index", "split"):
        table = load_text(FRAME.set_index("id").to_json(orient=orient), "a.json")
        assert table == EXPECTED


@pytest.mark.parametrize(
    "row",
    [ROWS[0], ROWS[0] | {"authors": [{"n": [1]}, {"n": [2]}]}, {"id": 1, "vector": VECTORS}],
)
def test_an_object_with_its_own_vector_is_one_row(load_text, row):
    assert load_text(json.dumps(row), "a.json").to_pylist() == [row]


def test_a_long_array_is_read_in_blocks(load_text):
    rows = [{"id": i, "vector": [0.5, i]} for i in range(100_000)]
    assert load_text(gzip.compress(json.dumps(rows).encode()), "a.json.gz").to_pylist() == rows


def test_an_encoding_is_given(load_text):
    with pytest.raises(pilum.InvalidInput, match="line 1 is not UTF-8.* set encoding"):
        load_text(JSON.encode("utf-16"), "a.jsonl")
    assert load_text(JSON.encode("utf-16"), "a.jsonl", encoding="utf-16") == EXPECTED


def test_dates_that_would_not_compare_as_text_become_dates(load_text):
    text = lines({"day": day} for day in ["14/03/2024", None, "01/02/2024"])
    days = [datetime.date(2024, 3, 14), None, datetime.date(2024, 2, 1)]
    assert load_text(text, "a.jsonl")["day"].to_pylist() == days
    assert (
        load_text('{"day": "2024-03-14"}', "a.jsonl", mode="append")["day"][-1].as_py() == days[0]
    )
    assert load_text(text, "a.jsonl", text_columns=["day"])["day"][0].as_py() == "14/03/2024"
    with pytest.raises(pilum.InvalidInput, match="line 1: .* set date_order"):
        load_text('{"day": "01/02/2024"}', "a.jsonl")


def response(*vectors):
    data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]
    return {"custom_id": "x", "response": {"status": 200, "body": {"data": data}}}


@pytest.mark.parametrize("path", [None, "response.body.data[0].embedding"])
def test_a_nested_vector_moves_into_a_column(load_text, path):
    failed = {"custom_id": "x", "response": None}
    text = lines([response(VECTORS[0]), failed, response(VECTORS[1])])
    table = load_text(text, "a.jsonl", vector_column=path)
    assert table["embedding"].type == EXPECTED["vector"].type
    assert table["embedding"].to_pylist() == [VECTORS[0], None, VECTORS[1]]
    assert table.drop_columns("embedding").to_pylist() == [response(None), failed, response(None)]
    assert load_text(text, "a.jsonl", vector_column=path, mode="append").num_rows == 6


def test_a_path_chooses_among_several_vectors(load_text):
    text = lines([response(*VECTORS)] * 2)
    with pytest.raises(pilum.InvalidInput, match="2 items .* set vector_column"):
        load_text(text, "a.jsonl")
    table = load_text(text, "a.jsonl", vector_column="response.body.data[1].embedding")
    assert table.to_pylist()[0] == response(VECTORS[0], None) | {"embedding": VECTORS[1]}
    for path, message in [("response.bdy.x", "no 'bdy'"), ("response[", "is no path")]:
        with pytest.raises(pilum.InvalidInput, match=message):
            load_text(text, "a.jsonl", vector_column=path)


def test_an_upsert_keeps_the_keys_that_a_line_lacks(tmp_path, uri):
    ds = pilum.write_dataset(EXPECTED, uri)
    changes = [{"id": ROWS[0]["id"], "price": None}, {"id": ROWS[1]["id"], "vector": [7, 8]}]
    (tmp_path / "a.jsonl").write_text(lines(changes))
    ds.upsert(tmp_path / "a.jsonl")
    assert ds.to_table().to_pylist() == [ROWS[0] | changes[0], ROWS[1] | changes[1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"ids": [1], "embeddings": [[0.5], [1.5]]}', '"embeddings" has 2 rows, but "ids" has 1'),
        (json.dumps({"a": ROWS, "b": ROWS}), "both 'a' and 'b' hold records"),
        (json.dumps(ROWS)[:-1], "the array never ends"),
        (json.dumps(ROWS).replace("}, {", "} {"), "where a comma should be"),
        (json.dumps([*ROWS, {"id": 3}]), "line 1, row 2: .*changed from string to number"),
        ('[{"id": 340282366920938463463374607431768211455}]', "row 0: .*64 bits"),
        ('[{"n": 9007199254740993}, {"n": 0.5}]', "row 1: .*int64"),
        ("[]", "no rows"),
    ],
)
def test_a_bad_document_is_refused_with_the_cause(load_text, text, message):
    with pytest.raises(pilum.InvalidInput, match=f"a.json: .*{message}"):
        load_text(text, "a.json")


def test_json_types_follow_from_every_line(load_text):
    first = {"id": 1, "n": 1, "day": "2024-01-02", "tags": [], "vector": [1, 2]}
    last = {"id": 2**64 - 1, "n": 0.1, "day": None, "tags": [7], "vector": [0.5, 1], "late": "x"}
    table = load_text((json.dumps(first) + "\n") * 40_000 + json.dumps(last), "a.jsonl")
    assert table.slice(39_999).to_pylist() == [first | {"late": None}, last]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JSON + '\n{"id": "3", "vector": [1, ', "line 4: "),
        (JSON + '{"id": 3}\n' + JSON, "line 3: .*changed from string to number"),
        (JSON * 20_000 + "{oops}\n", "line 40001: "),
        (JSON + '{"vector": [NaN, 1]}', "line 3 has NaN"),
        (JSON + "a title\n", "line 3 has 'a title.' where a row"),
    ],
    ids=["truncated", "type", "late", "nan", "text"],
)
def test_bad_json_is_refused_by_line(load_text, text, message):
    with pytest.raises(pilum.InvalidInput, match=f"a.jsonl: {message}"):
        load_text(text, "a.jsonl")
