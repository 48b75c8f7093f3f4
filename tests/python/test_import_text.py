"""CSV, TSV and JSON Lines as people and programs write them."""

import datetime
import gzip
import json

import pyarrow as pa
import pytest

import pilum

CLEAN = 'id,price,vector\n007,1.5,"[0.5, -1.25]"\n12,2,"[2, 0.75]"\n'
EXPECTED = pa.table(
    {
        "id": ["007", "12"],
        "price": [1.5, 2.0],
        "vector": pa.array([[0.5, -1.25], [2, 0.75]], pa.list_(pa.float32(), 2)),
    }
)
SEMICOLONS = "id;price;v0;v1\n007;1,5;0,5;-1,25\n12;2;2;0,75\n"


@pytest.fixture
def load(tmp_path, uri):
    def load(text, name="a.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        options.setdefault("mode", "overwrite")
        return pilum.write_dataset(tmp_path / name, uri, **options).to_table()

    return load


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "no last line break": CLEAN[:-1],
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Export of 3 May, 2024\nPage 1\n\n" + CLEAN,
    "padded title": "Export,,\nRows:,2,\n,,\n" + CLEAN,
    "upper case": CLEAN.upper(),
    "capitals and spaces": CLEAN.replace("id,price,vector", "Id, Price , Vector"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "tabs": "id\tprice\tvector\n007\t1.5\t[0.5, -1.25]\n12\t2\t[2, 0.75]\n",
    "pipes": "id|price|vector\n007|1.5|{0.5,-1.25}\n12|2|{2,0.75}\n",
    "sep line": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS,
    "decimal commas in cells": 'id;price;vector\n007;1,5;"[0,5; -1,25]"\n12;2;[2 0,75]\n',
    "quoted decimal commas": 'id,price,v0,v1\n007,"1,5","0,5","-1,25"\n12,2,2,"0,75"\n',
    "dimensions out of order": "id,price,Emb_2,EMB_1\n007,1.5,-1.25,0.5\n12,2,0.75,2\n",
    "numbered header": "id,price,0,1\n007,1.5,0.5,-1.25\n12,2,2,0.75\n",
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_same_dataset_as_a_clean_file(load, variant):
    assert load(SAME_AS_CLEAN[variant]) == EXPECTED


@pytest.mark.parametrize(
    "cell",
    [
        "[0.5, 2.0]",
        "[ 0.5  2. ]",
        "[5.e-01\n 2.e+00]",
        "{0.5,2}",
        "(0.5, +2.0,)",
        "[0,5, 2,0]",
        "array([0.5, 2. ], dtype=float32)",
        "tensor([0.5000, 2.0000])",
        "[np.float32(0.5), np.float32(2.0)]",
        "0.5 2",
        "0.5,2",
    ],
)
def test_vector_cells(load, cell):
    assert load(f'id,vector\n1,"{cell}"\n2,\n')["vector"].to_pylist() == [[0.5, 2], None]


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1.25,1\n2,0.75,3\n",
        "5.0e-01 -1.25e+00 1.0e+00\n2.0e+00 7.5e-01 3.0e+00\n",
        "# x,y,z\n0.5,-1.25,1.0\n2,0.75,3\n",
        "Vectors\n0,5;-1,25;1\n2;0,75;3\n",
        "0,1,2\n0.5,-1.25,1\n2,0.75,3\n",
        "[0.5, -1.25, 1]\n[2, 0.75, 3]\n",
    ],
)
def test_files_with_only_vectors(load, text):
    assert load(text).to_pydict() == {"vector": [[0.5, -1.25, 1], [2, 0.75, 3]]}


def test_words_with_their_vectors(load):
    table = load("2 3\nthe 0.5 1 2 \nof 0.25 3 4 \n", "a.txt", skip_rows=1)
    assert table.to_pydict() == {"column_0": ["the", "of"], "vector": [[0.5, 1, 2], [0.25, 3, 4]]}


def test_types_of_ordinary_columns(load):
    table = load(
        "n,ok,country,phone,big,tags,day,shopName,w1,w2,x\n"
        '1,TRUE,NA,+49,18446744073709551615,"[1, 2]",2024-01-02, a ,1,2,[0.5]\n'
        'NA,false,DE,12,1,"[3, 4]",2024-01-03,"b\n""c""",3,4,[1.5]\n'
    )
    assert table.to_pydict() == {
        "n": [1, None],
        "ok": [True, False],
        "country": ["NA", "DE"],
        "phone": ["+49", "12"],
        "big": ["18446744073709551615", "1"],
        "tags": ["[1, 2]", "[3, 4]"],
        "day": ["2024-01-02", "2024-01-03"],
        "shopName": [" a ", 'b\n"c"'],
        "w1": [1, 3],
        "w2": [2, 4],
        "x": [[0.5], [1.5]],
    }


def test_a_space_after_each_delimiter_is_not_text(load):
    assert load("id, tag, v0, v1\n1, a b, 1, 2\n")["tag"].to_pylist() == ["a b"]


def test_multi_vector_cells(load):
    table = load('x\n"[[0.5, 1], [2, 3]]"\n[]\n"[[4 5]\n [6 7]]"\n')
    assert table["x"].to_pylist() == [[[0.5, 1], [2, 3]], [], [[4, 5], [6, 7]]]


LONG = "id,n,vector\n" + "".join(f'{i},{i},"[0.5,\n{i}]"\r\n\n' for i in range(100_000))


def test_the_last_row_can_change_a_type(load):
    table = load(LONG + "007,0.5,[1 2]\n")
    assert table.num_rows == 100_001
    assert table.slice(99_999).to_pylist() == [
        {"id": "99999", "n": 99999, "vector": [0.5, 99999]},
        {"id": "007", "n": 0.5, "vector": [1, 2]},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN + "\n3,1,[0.1 0.2 ... 0.9]\n",
            r"line 5, column 'vector': .*shortened with '\.\.\.'",
        ),
        ('id,x\n1,"[0.1, 0.2, 0..."\n', "line 2, column 'x': .*shortened"),
        (LONG + "1,1,[1 two]\n", "line 300002, column 'vector': .*'two'"),
        (CLEAN + "3,1,[1 2\n", "line 4, .*no closing bracket"),
        (CLEAN + '3,1,"[1, 2]\n4,1,[1 2]\n', "line 4 has a quote that is never closed"),
        (CLEAN + "3,1\n", "line 4 has 2 cells, but the table has 3"),
        (CLEAN + "3,1,[1e39 0]\n", "line 4, .*cannot be stored as float"),
        ("id,vector\n1,[0.5,2]\n", "line 2 .* must be in quotes"),
        ("id,vector\n1,0.5,2\n2,0.5,3\n", "has 2 cells, but the table has 3"),
        ("v0,v1\n0.5,1\n0.5,2\n0.5,x\n", "line 4, column 'vector': 'x' is not a number"),
        ("v0,v1,v3\n0.5,1,2\n", "skip or repeat a dimension"),
        ("n;vector\n1,234;[0.5 1]\n", "line 2, column 'n': '1,234' .* set decimal"),
        ("n;v0;v1\n1.234;0,5;1\n", "line 2, column 'n': '1.234' .* set decimal"),
        (
            "p;n;vec\n1.299,5;12;[1 2]\n3,75;1.500;[1 2]\n",
            "line 3, column 'n': '1.500' .* set decimal",
        ),
        ("p;n;vec\n1.000.299,5;1.500;[1 2]\n", "line 2, column 'n': '1.500' .* set decimal"),
        ("0,1,2\n3,4,5\n", "line 1 .* set header"),
        ("1,0.5,0.25\n2,0.5,0.75\n", "as an id would"),
        ("id,v0,v1\n1,1,2\n2,3,4\nTotal,4,6\n", "seems to hold totals"),
        (CLEAN.encode() + b"caf\xe9,1,[1 2]\n", "line 4 is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1 is not UTF-8"),
        ("\n \n", "no rows"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_the_file_line_and_cause(load, text, message):
    with pytest.raises(pilum.InvalidInput, match=f"a.csv: .*{message}"):
        load(text)


def test_options_settle_what_is_ambiguous(load):
    text = "n;vector\n1,234;[0.5 1]\n"
    assert load(text, decimal=",")["n"].to_pylist() == [1.234]
    assert load(text, text_columns=["n"])["n"].to_pylist() == ["1,234"]
    assert load("0,1,2\n3,4,5\n", header=True)["vector"].to_pylist() == [[3, 4, 5]]
    assert load("0,1,2\n3,4,5\n", header=False)["vector"].to_pylist() == [[0, 1, 2], [3, 4, 5]]
    assert load("a,b,c\n" + CLEAN, skip_rows=1) == EXPECTED
    assert load(SEMICOLONS.replace(";", ":"), delimiter=":") == EXPECTED
    assert load("id,x,y\n1,2,3\n", vector_column="p").to_pydict() == {"id": [1], "p": [[2, 3]]}


@pytest.mark.parametrize("text", ["v0,v1\n1,2\n3,\n5,6\n", "vector\n[1 2]\n[3]\n[5 6]\n"])
def test_bad_vectors_follow_the_option(load, text):
    with pytest.raises(pilum.InvalidInput, match="row 1:"):
        load(text)
    assert load(text, on_bad_vectors="drop")["vector"].to_pylist() == [[1, 2], [5, 6]]


SCHEMA = pa.schema(
    {"Key": pa.string(), "n": pa.float32(), "at": pa.timestamp("s"), "e": pa.list_(pa.float64(), 2)}
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "KEY,n,at,d0,d1\n12,0.1,2024-01-02 03:00:00,0.1,0.2\n"),
        ("a.jsonl", '{"Key": "12", "n": 0.1, "at": "2024-01-02 03:00:00", "e": [0.1, 0.2]}'),
    ],
)
def test_an_append_reads_text_as_the_datasets_types(uri, load, name, text):
    pilum.write_dataset(SCHEMA.empty_table(), uri)
    row = {"Key": "12", "n": 0.1, "at": datetime.datetime(2024, 1, 2, 3), "e": [0.1, 0.2]}
    assert load(text, name, mode="append") == pa.Table.from_pylist([row], SCHEMA)


def test_an_append_keeps_leading_zeros_or_refuses(load):
    load("id,vector\n1,[1 2]\n")
    with pytest.raises(pilum.InvalidInput, match="line 2, column 'id': '007' would lose"):
        load("id,vector\n007,[1 2]\n", mode="append")


JSON = "".join(json.dumps(row) + "\n" for row in EXPECTED.to_pylist())


def test_json_lines(load):
    assert load(JSON, "a.jsonl") == EXPECTED
    assert load("\ufeff" + JSON.replace("\n", "\r\n\r\n")[:-4], "a.ndjson") == EXPECTED


def test_compressed_text(load):
    assert load(gzip.compress(JSON.encode()), "a.jsonl.gz") == EXPECTED
    assert load(gzip.compress(CLEAN.encode()), "a.csv.gz") == EXPECTED
    with pytest.raises(pilum.InvalidInput, match="a.csv.gz: Truncated"):
        load(gzip.compress(CLEAN.encode())[:-12], "a.csv.gz")


def test_json_types_follow_from_every_line(load):
    first = {"id": 1, "n": 1, "day": "2024-01-02", "tags": [], "vector": [1, 2]}
    last = {"id": 2**64 - 1, "n": 0.1, "day": None, "tags": [7], "vector": [0.5, 1], "late": "x"}
    table = load((json.dumps(first) + "\n") * 40_000 + json.dumps(last), "a.jsonl")
    assert table.slice(39_999).to_pylist() == [first | {"late": None}, last]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JSON + '\n{"id": "3", "vector": [1, ', "line 4: "),
        (JSON + '{"id": 3}\n' + JSON, "line 3: .*changed from string to number"),
        (JSON * 20_000 + "{oops}\n", "line 40001: "),
        (JSON + '{"vector": [NaN, 1]}', "line 3 has NaN"),
        ('[{"id": 1}]', "line 1 is not a JSON object"),
    ],
    ids=["truncated", "type", "late", "nan", "array"],
)
def test_bad_json_is_refused_by_line(load, text, message):
    with pytest.raises(pilum.InvalidInput, match=f"a.jsonl: {message}"):
        load(text, "a.jsonl")
