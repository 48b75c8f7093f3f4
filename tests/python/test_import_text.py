"""CSV and TSV as people and programs write them."""

import datetime
import gzip
from decimal import Decimal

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
def test_same_dataset_as_a_clean_file(load_text, variant):
    assert load_text(SAME_AS_CLEAN[variant]) == EXPECTED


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
def test_vector_cells(load_text, cell):
    assert load_text(f'id,vector\n1,"{cell}"\n2,\n')["vector"].to_pylist() == [[0.5, 2], None]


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
def test_files_with_only_vectors(load_text, text):
    assert load_text(text).to_pydict() == {"vector": [[0.5, -1.25, 1], [2, 0.75, 3]]}


def test_words_with_their_vectors(load_text):
    table = load_text("2 3\nthe 0.5 1 2 \nof 0.25 3 4 \n", "a.txt", skip_rows=1)
    assert table.to_pydict() == {"column_0": ["the", "of"], "vector": [[0.5, 1, 2], [0.25, 3, 4]]}


def test_types_of_ordinary_columns(load_text):
    table = load_text(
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
        "day": [datetime.date(2024, 1, 2), datetime.date(2024, 1, 3)],
        "shopName": [" a ", 'b\n"c"'],
        "w1": [1, 3],
        "w2": [2, 4],
        "x": [[0.5], [1.5]],
    }


def test_a_space_after_each_delimiter_is_not_text(load_text):
    assert load_text("id, tag, v0, v1\n1, a b, 1, 2\n")["tag"].to_pylist() == ["a b"]


def test_multi_vector_cells(load_text):
    table = load_text('x\n"[[0.5, 1], [2, 3]]"\n[]\n"[[4 5]\n [6 7]]"\n')
    assert table["x"].to_pylist() == [[[0.5, 1], [2, 3]], [], [[4, 5], [6, 7]]]


LONG = "id,n,vector\n" + "".join(f'{i},{i},"[0.5,\n{i}]"\r\n\n' for i in range(100_000))


def test_the_last_row_can_change_a_type(load_text):
    table = load_text(LONG + "007,0.5,[1 2]\n")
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
def test_a_refusal_names_the_file_line_and_cause(load_text, text, message):
    with pytest.raises(pilum.InvalidInput, match=f"a.csv: .*{message}"):
        load_text(text)


def test_options_settle_what_is_ambiguous(load_text):
    text = "n;vector\n1,234;[0.5 1]\n"
    assert load_text(text, decimal=",")["n"].to_pylist() == [1.234]
    assert load_text(text, text_columns=["n"])["n"].to_pylist() == ["1,234"]
    assert load_text("0,1,2\n3,4,5\n", header=True)["vector"].to_pylist() == [[3, 4, 5]]
    assert load_text("0,1,2\n3,4,5\n", header=False)["vector"].to_pylist() == [[0, 1, 2], [3, 4, 5]]
    assert load_text("a,b,c\n" + CLEAN, skip_rows=1) == EXPECTED
    assert load_text(SEMICOLONS.replace(";", ":"), delimiter=":") == EXPECTED
    assert load_text("id,x,y\n1,2,3\n", vector_column="p").to_pydict() == {"id": [1], "p": [[2, 3]]}


@pytest.mark.parametrize("text", ["v0,v1\n1,2\n3,\n5,6\n", "vector\n[1 2]\n[3]\n[5 6]\n"])
def test_bad_vectors_follow_the_option(load_text, text):
    with pytest.raises(pilum.InvalidInput, match="row 1:"):
        load_text(text)
    assert load_text(text, on_bad_vectors="drop")["vector"].to_pylist() == [[1, 2], [5, 6]]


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
def test_an_append_reads_text_as_the_datasets_types(uri, load_text, name, text):
    pilum.write_dataset(SCHEMA.empty_table(), uri)
    row = {"Key": "12", "n": 0.1, "at": datetime.datetime(2024, 1, 2, 3), "e": [0.1, 0.2]}
    assert load_text(text, name, mode="append") == pa.Table.from_pylist([row], SCHEMA)


def test_an_append_keeps_leading_zeros_or_refuses(load_text):
    load_text("id,vector\n1,[1 2]\n")
    with pytest.raises(pilum.InvalidInput, match="line 2, column 'id': '007' would lose"):
        load_text("id,vector\n007,[1 2]\n", mode="append")


def test_compressed_text(load_text):
    assert load_text(gzip.compress(CLEAN.encode()), "a.csv.gz") == EXPECTED
    with pytest.raises(pilum.InvalidInput, match="a.csv.gz: Truncated"):
        load_text(gzip.compress(CLEAN.encode())[:-12], "a.csv.gz")


V1, V2, V3, V4 = ([0.5, 1], [1.5, 2], [2.5, 3], [3.5, 4])


def test_no_line_of_text_is_dropped_as_a_title(load_text):
    text = "ann,paris,\nbob,rome,\ncid,oslo,note\ndan,bern,x\n"
    with pytest.raises(pilum.InvalidInput, match="line 1 holds only text.* set header"):
        load_text(text)
    assert load_text(text, header=False)["column_0"].to_pylist() == ["ann", "bob", "cid", "dan"]
    assert load_text(text, column_names=["who", "city", "note"])["note"].null_count == 2
    assert load_text("name,city,note\n" + text).num_rows == 4


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("1,,\n2,b,[0.5 1]\n", [1, 2]),
        ("a,,[0.5 1]\nb,x,[1.5 2]\n", ["a", "b"]),
        ("#a,0.5,1\n#b,1.5,2\n", ["#a", "#b"]),
        ("My rows\n\na,0.5,1\nb,1.5,2\n", ["a", "b"]),
        ("My export\na,[0.5 1]\nb,[1.5 2]\n", ["a", "b"]),
        ("# note\n" * 500 + "sku,x\na,[0.5 1]\n", ["a"]),
        ('"V1" "V2"\n"cat" 0.5 0.25\n"dog" 0.5 1\n', ["cat", "dog"]),
        ('"cat" 0.5 0.25\n"dog" 0.5 1\n', ["cat", "dog"]),
        ("Export, May\nid,vector\na,[0.5 1]\n", ["a"]),
        (',text,vector\n0,"a\nb",[0.5 1]\n', [0]),
    ],
)
def test_sparse_rows_and_titles_are_told_apart(load_text, text, first_column):
    assert load_text(text).column(0).to_pylist() == first_column


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("a,,\nb,x,[0.5 1]\n", "line 1 .* title .* skip_rows", {"header": False}),
        ("a,x,\nb,x,[0.5 1]\n", "line 1 .* set header", {"header": False}),
        ("apple\nb,0.5,1\nc,1.5,2\n", "line 1 has 1 cell", {"skip_rows": 1}),
        ("q,r\nx,y\n1,[0.5 1]\n2,[1.5 2]\n", "line 2 has words", {"skip_rows": 1}),
        (
            "id,kg,vector\n,kg,\n1,2.5,[0.5 1]\n2,3,[1.5 2]\n",
            "line 2 .* units",
            {"skip_lines": [2]},
        ),
        ("name,2020,2021\na,0.5,1.5\nb,1.5,2.5\n", "line 1 .* set header", {"header": True}),
        ("id,v0,v1\n1,1,2\n2,3,4\nTotal,4,6\n", "line 4 .* totals", {"skip_lines": 4}),
        ("word,v0,v1\na,1,2\ntotal,3,4\nTotal,4,6\n", "line 4 .* totals", {"skip_lines": 4}),
    ],
)
def test_a_doubtful_line_is_refused_with_the_option_that_settles_it(
    load_text, text, message, options
):
    with pytest.raises(pilum.InvalidInput, match=message):
        load_text(text)
    assert load_text(text, **options).num_rows == 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("ann,\nbob,error\ncid,[1 2]\ndan,[1 2]\n", {}),
        ("ann,paris,,\nbob,rome,n/k,\ncid,oslo,5,[1 2]\ndan,bern,6,[1 2]\n", {}),
        ("ann,unknown,\nbob,5,[1 2]\ncid,5,[1 2]\n", {}),
        ("id,vector\n1,0.5,1.5\n2,2.5,3.5\n", {"header": True}),
        ("text\nhello, world\nfoo, bar\n", {"header": True}),
    ],
)
def test_a_row_of_data_never_becomes_the_header(load_text, text, options):
    with pytest.raises(pilum.InvalidInput, match="line 1 "):
        load_text(text, **options)


STOP = ['"Stop, he said', "plain", 'disk 5"', "last"]


def tab_separated(texts):
    return "".join(f"{i}\t{text}\t[{i}.5, {i + 1}]\n" for i, text in enumerate(texts))


@pytest.mark.parametrize("header", ["", "id\ttext\tvector\n"])
@pytest.mark.parametrize(
    "texts",
    [STOP, ['"Stop" he said', "b"], ['"never closed', "b"], ['"Hello"', "b"], ['"a, b"', '5"']],
    ids=str,
)
def test_quotes_that_may_be_text_are_refused_until_quoting_is_set(load_text, header, texts):
    text = header + tab_separated(texts)
    with pytest.raises(pilum.InvalidInput, match=f"line {2 if header else 1} .*quoting"):
        load_text(text, "a.tsv")
    table = load_text(text, "a.tsv", quoting="none")
    assert table.column(1).to_pylist() == texts
    assert table["vector"].to_pylist() == [V1, V2, V3, V4][: len(texts)]


def test_quotes_that_can_mean_only_one_thing(load_text):
    assert load_text(tab_separated(['disk 5"', 'a "b"']))["column_1"].to_pylist() == [
        'disk 5"',
        'a "b"',
    ]
    assert load_text(tab_separated(['"a\nb"', '"c\td"']))["column_1"].to_pylist() == [
        "a\nb",
        "c\td",
    ]
    assert load_text(tab_separated(STOP), quoting="double").num_rows == 2


@pytest.mark.parametrize(
    ("text", "quoting"),
    [
        ('id,text,vector\n1,"a \\"b\\", c","[0.5, 1]"\n', "backslash"),
        ('id,text,vector\n1,a \\"b\\"\\, c,[0.5\\, 1]\n', "backslash"),
        ("id;text;vector\n1;'a \"b\", c';'[0.5, 1]'\n", "single"),
    ],
)
def test_other_ways_to_quote(load_text, text, quoting):
    with pytest.raises(pilum.InvalidInput, match="line 2 .*quoting"):
        load_text(text)
    assert load_text(text, quoting=quoting).to_pylist() == [
        {"id": 1, "text": 'a "b", c', "vector": V1}
    ]


COPY = '1\t"two\\nlines\\tand \\\\N\tt\t[0.5,1]\n2\t\\N\tf\t\\N\n3\t\t\\N\t[2.5,3]\n'
COPIED = {
    "id": [1, 2, 3],
    "text": ['"two\nlines\tand \\N', None, ""],
    "ok": [True, False, None],
    "vector": [V1, None, V3],
}


def test_the_text_of_postgres_copy(load_text):
    assert load_text(COPY, "a.txt", column_names=list(COPIED)).to_pydict() == COPIED
    assert load_text("id\ttext\tok\tvector\n" + COPY + "\\.\n").to_pydict() == COPIED
    late_null = "1\ta\\nb\t[0.5,1]\n" * 150_000 + "2\t\\N\t[0.5,1]\n"
    assert load_text(late_null)["column_1"][-2:].to_pylist() == ["a\nb", None]
    with pytest.raises(pilum.InvalidInput, match="line 4 ends the rows, but more text follows"):
        load_text(COPY + "\\.\n" + COPY)


def test_a_backslash_that_may_be_an_escape(load_text):
    text = tab_separated(["C:\\new"])
    with pytest.raises(pilum.InvalidInput, match="line 1 .* set quoting to 'postgres'"):
        load_text(text)
    assert load_text(text, quoting="postgres")["column_1"].to_pylist() == ["C:\new"]
    assert load_text(text, quoting="double")["column_1"].to_pylist() == ["C:\\new"]
    assert load_text(tab_separated(["C:\\new\\Data"]))["column_1"].to_pylist() == ["C:\\new\\Data"]


def dump_of(table):
    return (
        f"CREATE TABLE public.{table} (\n    id bigint NOT NULL,\n    text text,\n    ok boolean,\n"
        '    vector public.vector(2),\n    "Zip Code" character varying(5)\n);\n\n'
        f'COPY public.{table} (id, text, ok, vector, "Zip Code") FROM stdin;\n'
        + COPY.replace("\n", "\t12\n")
        + f"\\.\n\nALTER TABLE ONLY public.{table}\n    ADD CONSTRAINT pk PRIMARY KEY (id);\n"
    )


def test_a_dump_of_postgres(tmp_path, uri, load_text):
    expected = COPIED | {"Zip Code": ["12"] * 3}
    assert load_text("--\n-- dump\n--\n" + dump_of("items"), "a.sql").to_pydict() == expected
    with pytest.raises(pilum.InvalidInput, match="tables public.items, public.more; name one"):
        load_text(dump_of("items") + dump_of("more"), "a.sql")
    chosen = pilum.write_dataset(tmp_path / "a.sql/more", uri, mode="overwrite")
    assert chosen.to_table().to_pydict() == expected
    with pytest.raises(pilum.InvalidInput, match="truncated"):
        load_text(dump_of("items").split("\\.")[0], "a.sql")
    with pytest.raises(pilum.InvalidInput, match="binary format"):
        load_text(b"PGDMP\x01\x10\x00", "a.dump")
    with pytest.raises(pilum.InvalidInput, match="without --inserts"):
        load_text("INSERT INTO items VALUES (1, '[0.5,1]');\n", "a.sql")


def test_a_dump_declares_its_types(load_text):
    table = load_text(
        "CREATE TABLE t (\n    sum numeric(30,2),\n    x real[],\n    e public.vector(2)\n);\n"
        "COPY t (sum, x, e) FROM stdin;\n1234567890123456.78\t{0.5}\t[0.5,1]\n\\.\n",
        "a.sql",
    )
    assert table.to_pylist() == [{"sum": Decimal("1234567890123456.78"), "x": "{0.5}", "e": V1}]


def column_of(load_text, cells, delimiter=",", **options):
    rows = "".join(f'{i}{delimiter}"{cell}"{delimiter}[0.5 1]\n' for i, cell in enumerate(cells))
    return load_text(delimiter.join(["id", "x", "vector\n"]) + rows, **options)["x"].to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,250.25", "3.5", "-7"], [1250.25, 3.5, -7]),
        (["1.250,25", "3,5", "1.000"], [1250.25, 3.5, 1000]),
        (["1 250,25", "1\u00a0000", "3,5"], [1250.25, 1000, 3.5]),
        (["1'250.25", "\u22123.5"], [1250.25, -3.5]),
        (["1,250,000", "1,250", "7"], [1250000, 1250, 7]),
    ],
)
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_thousands_marks(load_text, cells, expected, delimiter):
    assert column_of(load_text, cells, delimiter) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["0704.0001", "0704.0002"],
        ["192.168.100.200", "10.0.0.1"],
        ["555 123 456", "555 123 457"],
        ["12", "12a", "14", "15"],
        ["1.2.10", "1.3.10"],
        ["10.15.17", "11.14.12"],
        ["(2nd edition)", "[draft]"],
    ],
)
def test_text_that_resembles_numbers_stays_text(load_text, cells):
    assert column_of(load_text, cells) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "#DIV/0!"],
        ["1", "#REF!"],
        ["1.5", "2.5 kg", "3"],
        ["1", "$2", "3"],
        ["1.5", "2,5", "3.5"],
        ["1", "unknown", *"12345678"],
        ["2024-03-14", "2024-02-31", "2024-03-15"],
    ],
)
def test_a_spoiled_cell_is_refused_by_its_line(load_text, cells):
    with pytest.raises(pilum.InvalidInput, match="line 3, column 'x'.* text_columns"):
        column_of(load_text, cells)
    assert column_of(load_text, cells, text_columns=["x"]) == cells


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%-d-%-m-%Y", "%-m/%-d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %-d, %Y", "%a, %d %b %Y", "%-dth %B %Y"),
    ],
)
@pytest.mark.parametrize("time", ["", " %H:%M:%S", "T%H:%M", " %-I:%M %p"])
def test_dates_in_any_spelling(load_text, spelling, time):
    times = [datetime.datetime(2024, 3, 14, 0, 5), datetime.datetime(2023, 12, 5, 15, 30)]
    expected = times if time else [when.date() for when in times]
    cells = [when.strftime(spelling + time) for when in times]
    assert column_of(load_text, cells) == expected
    assert column_of(load_text, [cell.upper() for cell in cells], mode="append") == expected * 2


def test_times_with_a_zone_are_instants(load_text):
    noon = datetime.datetime(2024, 3, 14, 12, tzinfo=datetime.UTC)
    cells = ["2024-03-14T13:00:00+01:00", "2024-03-14 12:00:00 UTC", "2024-03-14 07:00:00-05"]
    assert column_of(load_text, cells) == [noon] * 3


def test_day_and_month_that_could_swap(load_text):
    cells = ["03/03/2024", "01/02/2024"]
    with pytest.raises(
        pilum.InvalidInput, match="line 3, .*2024-02-01 or 2024-01-02; set date_order"
    ):
        column_of(load_text, cells)
    assert column_of(load_text, cells, date_order="dmy")[1] == datetime.date(2024, 2, 1)
    assert column_of(load_text, cells, date_order="mdy")[1] == datetime.date(2024, 1, 2)
    with pytest.raises(pilum.InvalidInput, match="line 3, column 'x'"):
        column_of(load_text, ["14/03/2024", "03/14/2024"])


def test_a_file_with_no_rows_needs_a_schema(load_text):
    with pytest.raises(pilum.InvalidInput, match="unknown; give a schema"):
        load_text("id,vector\n")


def test_empty_vector_cells_wait_for_the_first_vector(load_text):
    assert load_text("id,vector\n1,\n")["vector"].type == pa.null()
    vectors = load_text("id,vector\n2,[0.5 1]\n", mode="append")["vector"]
    assert (vectors.type, vectors.to_pylist()) == (pa.list_(pa.float32(), 2), [None, V1])


@pytest.mark.parametrize("text", ["id,vector\n", "id,vector\n1,\n"])
def test_a_file_that_shows_no_vector_takes_a_schema(uri, load_text, text):
    schema = pa.schema({"id": pa.int64(), "vector": pa.list_(pa.float32(), 2)})
    assert load_text(text, schema=schema).schema == schema
    assert load_text("id,vector\n2.0,[0.5 1]\n", mode="append").to_pylist()[-1] == {
        "id": 2,
        "vector": V1,
    }


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "latin-1", "utf-8-sig"])
def test_an_encoding_is_given_and_never_guessed(load_text, encoding):
    text = "text,vector\r\n" + "café,[0.5 1]\r\n" * 100_000
    if encoding != "utf-8-sig":
        with pytest.raises(pilum.InvalidInput, match="line [12] is not UTF-8.* set encoding"):
            load_text(text.encode(encoding))
    table = load_text(gzip.compress(text.encode(encoding)), "a.csv.gz", encoding=encoding)
    assert table["text"].to_pylist() == ["café"] * 100_000


def test_a_wrong_encoding(load_text):
    with pytest.raises(pilum.InvalidInput, match="a.csv: the text is not in the given encoding"):
        load_text("text\ncafé\n".encode("cp1252"), encoding="ascii")
    for name in ("klingon", "hex", 8):
        with pytest.raises(pilum.InvalidInput, match="encoding must be"):
            load_text(CLEAN, encoding=name)


@pytest.mark.parametrize("filler", ["x" * 1024, "x" * 1023 + "\n"], ids=["one line", "many lines"])
def test_a_row_has_a_limit(load_text, filler):
    def with_cell_of(kibibytes):
        return f'id,text,vector\n1,a,[0.5 1]\n2,"{filler * kibibytes}",[0.5 1]\n'

    assert load_text(with_cell_of(64 * 1024 - 1)).num_rows == 2
    with pytest.raises(pilum.InvalidInput, match="line 3 starts a row of more than 64 MiB"):
        load_text(with_cell_of(64 * 1024 + 1))
