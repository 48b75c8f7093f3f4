"""How rows and queries become terms."""

import ctypes.util
import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pilum
from helpers import run_python


@pytest.fixture
def finder(uri):
    def make(texts, **options):
        ds = pilum.write_dataset({"text": texts}, uri, mode="overwrite")
        ds.create_scalar_index("text", "INVERTED", **options)
        return lambda query: sorted(ds.search(text=query)["text"].to_pylist())

    return make


@pytest.mark.parametrize(
    ("row", "query"),
    [
        ("HEATED Wings", "heating wing"),
        ("Café résumé", '"cafe resume"'),
        ("cafe", "CAFÉ"),
        (unicodedata.normalize("NFD", "Tiếng Việt 한국"), '"tiếng việt 한국"'),
        ("Straße", "STRASSE"),
        ("ΟΔΌΣ", "οδος"),
        ("МОСКВА", "москва"),
        ("İstanbul Łódź", '"istanbul lodz"'),
        ("ﬁnal ＡＢＣ１２ ｶﾞｽ", '"final abc12 ガス"'),
        ("hy\u00adphen", "hyphen"),
        ("\ufeffstart\u00a0end", '"start end"'),
        ("pilot’s seat", "pilot's"),
        ("snake_case v1.2", '"snake case v1 2"'),
        ("हिन्दी भाषा", "हिन्दी"),
        ("a\0b\tzz\x1b[0m", "zz"),
        ("rocket🚀launch", "launch"),
        ("Acme™ widgets", "acme"),
        ("ёлка", "елка"),
        ("مُحَمَّد", "محمد"),
        ("שָׁלוֹם", "שלום"),
        ("ho ho ho", '"ho ho"'),
        ("1½ cups of CO₂", '"1 1/2 cups of co2"'),
        ("zalgo" + "\u0301\u0316" * 100, "zalgo"),
        ("x" * 5000, "X" * 5000),
    ],
)
def test_spellings_of_one_word_find_each_other(finder, row, query):
    assert finder([row, "other", "x" * 4999, "हन द"])(query) == [row]


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0301\uff9e", "\u0f73"])
def test_a_million_marks_in_a_row(finder, marks):
    """Sorting them as one run, as plain normalization does, would take an hour."""
    text = "wing b" + marks * 1_000_000
    assert finder([text, "jet"])(text) == [text]


def test_scripts_without_spaces(finder):
    rows = [
        "東京大学の学生です",
        "京都でiPhone15を買う",
        "我喜欢向量数据库",
        "서울에서 만나요",
        "猫",
        "ภาษาไทยง่าย",
    ]
    find = finder(rows)
    for query, row in [
        ("東京", 0),
        ("大学", 0),
        ("iphone15", 1),
        ("数据库", 2),
        ("喜", 2),
        ("서울", 3),
        ("猫", 4),
        ("ไทย", 5),
    ]:
        assert find(query) == [rows[row]]
    assert find("京") == find("東京都") == sorted(rows[:2])
    assert find('"東京都"') == []
    assert find('"でiPhone15を"') == [rows[1]]


def test_a_phrase_is_required_and_other_words_are_not(finder):
    rows = ["heated wings", "wings heated", "heated by wings", 'the 5" by 7" wings', "wing wing"]
    find = finder(rows)
    for quotes in ('""', "“”", "„“", "＂＂"):
        assert find(f"{quotes[0]}heat wing{quotes[1]} jet") == ["heated wings"]
    assert find('"heated in wings"') == ["heated by wings"]
    assert find('"wing wing"') == ["wing wing"]
    assert find('"heated" "wings heated"') == ["wings heated"]
    assert find('"jet" wings') == []
    assert find('"heated wings') == find('wings "" "the"') == find('2" wings 3"') == sorted(rows)


def test_options(finder):
    rows = ["the wings", "wing", "café"]
    assert finder(rows)("the") == []
    assert finder(rows, remove_stop_words=False)("The") == ["the wings"]
    assert finder(rows, custom_stop_words=["WING"])("the wing") == ["the wings"]
    assert finder(rows, stem=False, with_position=True)("wing") == ["wing"]
    assert finder(rows, ascii_folding=False)("cafe") == []
    assert finder(["les chevaux", "les élèves"], language="French")("les cheval") == ["les chevaux"]
    assert finder(["Häuser"], language="german")("haus") == ["Häuser"]
    assert finder(["книгами"], language="Russian")("книга") == ["книгами"]
    assert finder(["the 東京"], language="Japanese")("the") == ["the 東京"]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    rows = {"tenant": ["mine", "theirs"], "text": ["my wing", "their wing secret 1"]}
    return pilum.write_dataset(rows, tmp_path_factory.mktemp("guarded") / "dataset")


_PIECES = [
    *"\"'\\()[]{}*?:^~+-&|!;%_\0\n\x1b\x1e\ud800“",
    " OR 1=1",
    " AND ",
    "NOT ",
    "tenant:theirs",
    "--",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(_PIECES) | st.text(st.characters(), max_size=4), max_size=12))
def test_any_string_is_a_query_and_stays_within_the_filter(guarded, pieces):
    found = guarded.search(text="".join(pieces) + " wing secret", filter="tenant = 'mine'")
    assert found["tenant"].to_pylist() in ([], ["mine"])


@pytest.mark.parametrize(
    "query", ["-wing", "NOT wing", "+wing*", "text:(wing", "wing AND jet", "wing\udc80"]
)
def test_operators_are_just_text(guarded, query):
    assert len(guarded.search(text=query)) == 2


def test_a_query_of_a_megabyte(guarded):
    assert len(guarded.search(text=" ".join(f"w{i} wing" for i in range(100_000)))) == 2
    assert len(guarded.search(text='"' + "wing " * 200_000 + '"')) == 0
    assert len(guarded.search(text='"wing" ' * 100_000)) == 2


def test_an_index_with_the_stems_of_another_release_still_finds_every_row(uri):
    if not ctypes.util.find_library("stemmer"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs libstemmer-dev")
    script = f"""
import pilum
pilum._core.set_snowball_library("libstemmer.so")  # Debian's, which is older than PyStemmer's
ds = pilum.write_dataset({{"text": ["university", "added", "wings"]}}, {str(uri)!r})
ds.create_scalar_index("text", "INVERTED")
"""
    assert run_python("-c", script).stderr == ""
    ds = pilum.dataset(uri)
    assert ds.stats.index_stats("text_idx")["num_unindexed_rows"] == 3
    with pytest.warns(UserWarning, match="another release of Snowball"):
        before = ds.search(text="university added wing", fast_search=True)
    assert len(before) == 3
    assert ds.optimize.optimize_indices()[0]["rows_rewritten"] == 3
    assert ds.stats.index_stats("text_idx")["num_unindexed_rows"] == 0
    assert ds.search(text="university added wing") == before
