"""Word vectors as word2vec, GloVe and fastText write them."""

import gzip

import numpy as np
import pyarrow as pa
import pytest

import pilum

ODD = [
    '"we',
    'said."',
    "NA",
    "1990",
    "#",
    ",",
    "1,000",
    '"',
    "nan",
    "caf\u00e9\u00a0",
    "a;b",
    "[1]",
]
WORDS = [f"{word}{i or ''}" for i in range(140) for word in ODD]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 200)).round(3).astype(np.float32)
LINES = "".join(f"{w} {' '.join(map(str, v))} \n" for w, v in zip(WORDS, VECTORS, strict=True))
COUNT = f"{len(WORDS)} 200\n"


def binary(end):
    rows = (w.encode() + b" " + v.tobytes() + end for w, v in zip(WORDS, VECTORS, strict=True))
    return COUNT.encode() + b"".join(rows)


FILES = {
    "glove.txt": lambda: LINES,
    "count.txt": lambda: COUNT + LINES,
    "crlf.vec": lambda: (COUNT + LINES).replace("\n", "\r\n"),
    "no count.vec": lambda: LINES,
    "text.bin": lambda: COUNT + LINES,
    "google.bin": lambda: binary(b"\n"),
    "gensim.bin.gz": lambda: gzip.compress(binary(b""), 1),
}


@pytest.mark.parametrize("name", FILES)
def test_every_word_is_a_row(load_text, name):
    table = load_text(FILES[name](), name)
    assert table.to_pydict() == {"column_0": WORDS, "vector": VECTORS.tolist()}


def test_a_word_may_hold_spaces(load_text):
    table = load_text("the 0.5 1\nof 1 2\n. . . 2 3\n", "a.txt", column_names=["word"])
    assert table.to_pydict() == {
        "word": ["the", "of", ". . ."],
        "vector": [[0.5, 1], [1, 2], [2, 3]],
    }


def test_a_word_that_was_cut_inside_a_character(load_text):
    content = b"2 1\ncaf\xc3\xa9 \0\0\0\0caf\xc3 \0\0\0\0"
    assert load_text(content, "a.bin", encoding="latin-1")["column_0"].to_pylist() == [
        "café",
        "cafÃ",
    ]


def test_words_go_into_the_datasets_columns(uri, load_text):
    schema = pa.schema({"token": pa.string(), "emb": pa.list_(pa.float32(), 2)})
    pilum.write_dataset([], uri, schema=schema)
    assert load_text("a 1 2\n", "a.vec", mode="append").to_pylist() == [
        {"token": "a", "emb": [1, 2]}
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "3 2\na 1 2\nb 3 4\n", "gives 3 words, but the file has 2"),
        ("a.txt", "a 1 2\nb 3 4\nc 5\n", "line 3: 'c' is followed by 1 numbers"),
        ("a.vec", "a 1 2\nb 3 4 5\n", "line 2: 'b' is followed by 3 numbers"),
        ("a.vec", "a 1 1e39\n", "line 1: .* cannot be stored as float"),
        ("a.bin", b"2 1\na \0\0\0\0\nb \0\0", "truncated after 1 words"),
        ("a.bin", b"1 1\n\xff \0\0\0\0", "word 0 is not UTF-8"),
        ("a.bin", b"1 99999999\na \0\0\0\0", "1 to 65536 numbers"),
        ("a.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText model; import its .vec"),
        ("a.bin", b"\x02\0\0\0\x01\0\0\0", "set format"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(load_text, name, content, message):
    with pytest.raises(pilum.InvalidInput, match=f"{name}: .*{message}"):
        load_text(content, name)
