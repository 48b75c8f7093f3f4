"""Keyword search gives the scores of a plain BM25, whatever is indexed, deleted or filtered out."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import pilum
from bm25 import Corpus, assert_best, random_query, random_texts
from helpers import files_under

SEEDS = int(os.environ.get("PILUM_MODEL_SEEDS", "9"))


def new_rows(random, ids):
    texts = pa.array(random_texts(random, len(ids)), pa.string())
    return pa.table({"id": pa.array(ids, pa.int64()), "text": texts})


def check(ds, random, queries=3):
    rows = ds.to_table(["id", "text"], with_row_id=True)
    corpus, ids = Corpus(rows["text"].to_pylist()), rows["id"].to_numpy()
    for _ in range(queries):
        query, k, every = (
            random_query(random),
            random.choice([1, 10, 100]),
            random.choice([1, 2, 50]),
        )
        where = None if every == 1 else f"id % {every} = 0"
        found = ds.search(text=query, k=k, filter=where, with_row_id=True)
        scores = corpus.scores(query) * (ids % every == 0)
        assert_best(found, rows["_rowid"].to_numpy(), scores, k)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_history_scores_as_numpy_does(uri, seed):
    random = np.random.default_rng(seed)
    ds = pilum.write_dataset(new_rows(random, range(400)), uri, max_rows_per_file=150)

    def some_rows():
        return new_rows(random, random.choice(2000, random.choice([1, 20, 300]), replace=False))

    def restore():
        ds.checkout_version(int(random.choice([v["version"] for v in ds.versions()]))).restore()
        ds.checkout_latest()

    steps = [
        lambda: ds.insert(some_rows()),
        lambda: ds.upsert(some_rows(), "id"),
        lambda: ds.delete(f"id % {random.choice([2, 7, 100])} = 1"),
        lambda: ds.update({"text": "concat(text, ' jet')"}, f"id % 40 = {random.integers(40)}"),
        lambda: ds.optimize.optimize_indices(num_indices_to_merge=random.choice([None, 0, 1, 9])),
    ] * 3 + [
        lambda: ds.create_scalar_index("text", "INVERTED", replace=True),
        lambda: ds.create_scalar_index("text", "FTS", replace=True),
        lambda: ds.has_index and ds.drop_index("text_idx"),
        lambda: ds.optimize.compact_files(),
        lambda: ds.erase_deleted(),
        restore,
    ]
    for _ in range(40):
        before = ds.checkout_version(ds.version)
        steps[random.integers(len(steps))]()
        check(ds, random)
        if random.random() < 0.3 and before.version in [v["version"] for v in ds.versions()]:
            check(before, random, 1)
            check(pilum.dataset(uri), random, 1)
    ds.validate()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Several windows and many blocks, in two segments and some rows outside, with deletions."""
    random = np.random.default_rng(0)
    ds = pilum.write_dataset(
        new_rows(random, range(40_000)), tmp_path_factory.mktemp("large") / "d"
    )
    ds.delete("id % 97 = 0")
    ds.create_scalar_index("text", "INVERTED")
    ds.insert(new_rows(random, range(40_000, 45_000)))
    ds.optimize.optimize_indices()
    ds.upsert(new_rows(random, range(0, 45_000, 30)), "id")
    stats = ds.stats.index_stats("text_idx")
    assert (stats["num_segments"], stats["num_unindexed_rows"]) == (2, 1500)
    return ds


def test_long_postings_score_as_numpy_does(large):
    check(large, np.random.default_rng(1), queries=40)


@pytest.mark.parametrize("where", [None, "id % 3 = 0", "id % 500 = 1", "id > 39000"])
def test_pruning_never_changes_the_top_k(large, where):
    random = np.random.default_rng(2)
    for _ in range(100):
        search = dict(text=random_query(random), columns=[], filter=where, with_row_id=True)
        every_row = large.search(k=None, **search)
        for k in (1, 10, 300):
            assert large.search(k=k, **search) == every_row.slice(0, k)


def test_pruning_skips_most_of_a_common_word(large):
    def postings_scored(k):
        steps = large.explain(text="wing heat w250", k=k)["steps"]
        return next(step["rows_in"] for step in steps if step["name"] == "keywords")

    assert postings_scored(10) < postings_scored(None) / 4


def test_a_batch_and_threads_give_what_single_queries_do(large):
    random = np.random.default_rng(3)
    queries = [random_query(random) for _ in range(30)]
    fresh = pilum.dataset(large.uri)
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda text: fresh.search(text=text), queries))
    batch = large.search(text=queries)
    assert batch.drop_columns("query_index") == pa.concat_tables(singles)
    assert batch["query_index"].to_pylist() == [i for i, t in enumerate(singles) for _ in t["id"]]
    assert large.search(text=[]).column_names == ["query_index", "id", "text", "_score"]


def test_to_table_cuts_pages_from_all_matches(large):
    every_row = large.search(text="w7 w9", k=None)
    assert large.to_table(full_text_query="w7 w9") == every_row
    assert large.scanner(full_text_query="w7 w9").count_rows() == len(every_row) > 1000
    query = {"query": "w7 w9", "columns": ["text"]}
    assert large.to_table(full_text_query=query, limit=10, offset=25) == every_row.slice(25, 10)
    batches = large.to_batches(full_text_query="w7 w9", limit=12, batch_size=5)
    assert pa.Table.from_batches(batches) == every_row.slice(0, 12)


def test_sql_and_sorting_may_use_the_score(large):
    best = large.search(text="jet", columns=["id", "_score"])
    found = large.search(text="jet", columns={"id": "id", "twice": "_score * 2"}, order_by="id")
    assert found.select(["id", "_score"]) == best.sort_by("id")
    assert found["twice"].to_pylist() == [2 * score for score in found["_score"].to_pylist()]


def test_fast_search_skips_the_rows_outside_the_index(large):
    found = large.search(text="wing", k=None, fast_search=True, with_row_id=True)["_rowid"]
    every_row = large.search(text="wing", k=None, with_row_id=True)["_rowid"].to_pylist()
    assert (
        sorted(found.to_pylist()) == sorted(i for i in every_row if i < 45_000) != sorted(every_row)
    )


def test_the_files_do_not_depend_on_threads_or_memory(large, tmp_path):
    def build(name, **resources):
        ds = pilum.write_dataset(large.to_table(), tmp_path / name)
        ds.create_scalar_index("text", "INVERTED", **resources)
        return sorted(path.read_bytes() for path in (tmp_path / name / "indexes").iterdir())

    scratch = tmp_path / "scratch"
    scratch.mkdir()
    assert build("a") == build("b", num_threads=1, memory_limit=1200_000, scratch_dir=scratch)
    assert list(scratch.iterdir()) == []
    (tmp_path / "file").touch()
    with pytest.raises(pilum.PilumError, match="file"):  # which shows that the build did spill
        build("c", memory_limit=1200_000, scratch_dir=tmp_path / "file")
    with pytest.raises(pilum.InvalidInput, match="memory_limit is 1000 bytes"):
        build("d", memory_limit=1000)
    assert not list(tmp_path.glob("[cd]/indexes/*"))


def test_optimize_adds_a_delta_and_later_merges(uri):
    random = np.random.default_rng(0)
    ds = pilum.write_dataset(new_rows(random, range(1000)), uri)
    stages = []
    ds.create_scalar_index("text", "INVERTED", progress_callback=stages.append)
    assert stages[-1] == pilum.Progress("invert", 1000, 1000)

    def optimize():
        (report,) = ds.optimize.optimize_indices()
        return (
            report["action"],
            report["rows_rewritten"],
            ds.stats.index_stats("text_idx")["num_segments"],
        )

    assert optimize() == ("none", 0, 1)
    ds.insert(new_rows(random, range(10)))
    assert optimize() == ("append", 10, 2)
    ds.delete("id >= 600")
    assert optimize() == ("merge", 610, 1)


@pytest.mark.parametrize("how", ["delete", "update", "drop"])
@pytest.mark.parametrize("merges", [0, 9])
def test_erasure_leaves_no_term_of_a_deleted_row(uri, how, merges):
    ds = pilum.write_dataset({"id": [0, 1], "text": ["Zyxwvut wings", "heated wings"]}, uri)
    ds.create_scalar_index("text", "INVERTED")
    ds.insert({"id": [0, 2], "text": ["QPONMLK", "jet"]})
    ds.optimize.optimize_indices(num_indices_to_merge=merges)

    def holders():
        files = (path.read_bytes() for path in uri.rglob("*") if path.is_file())
        return sum(b"zyxwvut" in content or b"qponmlk" in content for content in files)

    assert holders() >= 2  # only an index has them in lower case
    {
        "delete": lambda: ds.delete("id = 0"),
        "update": lambda: ds.update({"text": "'gone'"}, "id = 0"),
        "drop": lambda: ds.drop_columns("text"),
    }[how]()
    ds.erase_deleted()
    assert holders() == 0
    assert how == "drop" or ds.search(text="zyxwvut wing jet")["id"].to_pylist() == [2, 1]


def test_an_index_follows_its_column_through_a_rename_and_a_copy(uri, tmp_path):
    ds = pilum.write_dataset({"id": [1, 2], "a": ["x", "y"]}, uri)
    ds.add_columns({"b": "concat(a, ' wings')"})
    ds.create_scalar_index("b", "INVERTED", stem=False)
    ds.alter_columns({"path": "b", "name": "c"})
    ds.cleanup_old_versions(timedelta(0))
    copy = ds.copy_to(tmp_path / "copy")
    assert copy.search(text="y wing")["c"].to_pylist() == ["y wings"]


def test_which_columns_are_searched(uri):
    ds = pilum.write_dataset({"title": ["wing", "jet", "x"], "body": ["y", "wing z z", "z"]}, uri)

    def found(**options):
        return ds.search(text="wing", **options)["title"].to_pylist()

    with pytest.raises(pilum.InvalidInput, match="text_column.*'title', 'body'"):
        found()
    assert found(column="title") == found(text_column="title") == ["wing"]
    ds.create_scalar_index("body", "INVERTED")
    assert found() == ["jet"]
    ds.create_scalar_index("title", "INVERTED")
    assert found() == found(text_column=["body", "title"]) == ["wing", "jet"]
    best = [
        ds.search(text="z jet", column=c, filter="title = 'jet'")["_score"][0].as_py()
        for c in ds.schema.names
    ]
    assert ds.search(text="z jet", k=1)["_score"].to_pylist() == [max(best)]


@pytest.mark.parametrize("kind", [pa.list_(pa.string()), pa.large_list(pa.large_string())])
def test_lists_of_texts(uri, kind):
    lists = pa.array([["heated", "wings"], [None, "heated wings"], None, []], kind)
    ds = pilum.write_dataset({"id": range(4), "parts": lists}, uri)
    ds.create_scalar_index("parts", "INVERTED")
    assert ds.search(text="wing")["id"].to_pylist() == [0, 1]
    assert ds.search(text='"heated wings"')["id"].to_pylist() == [1]


def test_a_repeated_phrase_is_checked_once_and_scores_each_time(large):
    once, often = (large.search(text='"wing heat" ' * count) for count in (1, 1000))
    assert len(once) == 10 and often["id"] == once["id"]
    np.testing.assert_allclose(often["_score"], 1000 * once["_score"].to_numpy(), rtol=1e-5)
    steps = large.explain(text='"wing heat" "the wings heated" "heat wing"')["steps"]
    assert any("phrases: 2" in step["detail"] for step in steps)


def test_texts_may_come_from_arrow(large):
    texts = ["wing", "jet w7"]
    assert large.search(text=pa.chunked_array([texts])) == large.search(text=texts)
    assert large.search(text=pa.array(texts)[1]) == large.search(text=texts[1])


def test_an_index_tells_its_options_and_a_column_has_one(uri):
    ds = pilum.write_dataset({"text": ["wing"], "meta": [{"title": "jet"}]}, uri)
    usual = dict(language="english", stem=True, remove_stop_words=True, ascii_folding=True)
    for options in (
        {},
        {"language": "german", "stem": False, "remove_stop_words": False},
        {"custom_stop_words": ["jet", "wing"], "ascii_folding": False},
    ):
        ds.create_scalar_index("text", "INVERTED", replace=True, **options)
        assert ds.stats.index_stats("text_idx")["parameters"] == usual | options
    with pytest.raises(pilum.InvalidInput, match="already has the INVERTED index 'text_idx'"):
        ds.create_scalar_index("text", "INVERTED", name="other", replace=True)
    with pytest.raises(pilum.InvalidInput, match=r"not the path 'meta\.title'"):
        ds.create_scalar_index("meta.title", "INVERTED")
    with pytest.raises(pilum.InvalidInput, match="did you mean 'columns'"):
        ds.to_table(full_text_query={"query": "wing", "column": "text"})


def test_no_rows_and_no_words(uri):
    ds = pilum.write_dataset(pa.table({"text": pa.array([], pa.string())}), uri)
    ds.create_scalar_index("text", "INVERTED")
    for texts in ([], [None], [""], ["the", "..."]):
        ds.insert({"text": pa.array(texts, pa.string())})
        assert len(ds.search(text="the wing")) == 0
        ds.optimize.optimize_indices()
        ds.prewarm_index("text_idx")
    assert ds.search(text="").schema == pa.schema(
        [("text", pa.string()), pa.field("_score", pa.float32(), False)]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: ds.search(), "a vector q, a text, or both"),
        (lambda ds: ds.search("wings"), "give them as text="),
        (lambda ds: ds.search(text=b"wings"), "text must be a string"),
        (lambda ds: ds.search(text=["a", None]), "text must be a string"),
        (lambda ds: ds.search(text="a", k=0), "k must be 1"),
        (lambda ds: ds.search(text="a", column="id"), "takes strings"),
        (lambda ds: ds.search(text="a", column="nope"), "no column 'nope'"),
        (lambda ds: ds.search(text="a", distance_range=(0, 1)), "needs a vector"),
        (lambda ds: ds.search(text="a", columns=["_distance"]), "no column '_distance'"),
        (lambda ds: ds.search([0] * 16, text_column="tag"), "needs a text"),
        (lambda ds: ds.to_table(full_text_query=7), "full_text_query must be a string"),
        (lambda ds: ds.create_scalar_index("id", "INVERTED"), "takes strings"),
        (lambda ds: ds.create_scalar_index("tag", "FTS", language="Elvish"), "'french'"),
        (lambda ds: ds.create_scalar_index("tag", "FTS", stemm=True), "stem"),
        (lambda ds: ds.create_scalar_index("tag", stem=True), "for an INVERTED index"),
        (lambda ds: ds.create_scalar_index("tag", "NGRAM"), "'INVERTED'"),
    ],
)
def test_mistakes_are_named_and_write_nothing(ds, uri, call, message):
    before = files_under(uri)
    with pytest.raises(pilum.InvalidInput, match=message):
        call(ds)
    assert files_under(uri) == before


def test_a_stored_score_is_not_mistaken_for_the_result(uri):
    ds = pilum.write_dataset({"text": ["wing"], "_score": [7]}, uri)
    with pytest.raises(pilum.InvalidInput, match="its own column '_score'"):
        ds.search(text="wing")
    assert ds.search(text="wing", columns=["text", "_score"])["_score"][0].as_py() < 1


def test_on_s3_a_query_takes_two_round_trips_and_then_none(minio, proxy):
    random = np.random.default_rng(0)
    ds = pilum.write_dataset(
        new_rows(random, range(20_000)), minio.new_uri(), storage_options=minio.storage_options()
    )
    ds.create_scalar_index("text", "INVERTED")
    ds.insert(new_rows(random, range(300)))
    ds.optimize.optimize_indices()
    search = dict(text='w3 w200 "heated wing"', columns=[], with_row_id=True)
    for patience in (0.1, 0.5, 2):  # a busy machine may make it count too many
        remote = pilum.dataset(ds.uri, storage_options=minio.storage_options(proxy.port))
        with proxy.count(patience) as traffic:
            assert remote.search(**search) == ds.search(**search)
        if traffic.round_trips <= 2:
            break
    assert 0 < traffic.round_trips <= 2
    with proxy.count() as traffic:
        remote.search(**search)
    assert traffic.round_trips == 0
    ds.upsert(new_rows(random, range(0, 20_000, 9)), "id")
    check(ds, random)
    ds.erase_deleted()
    check(ds, random)
