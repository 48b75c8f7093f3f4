"""Rows by position, samples and scanners, and a dataset's length."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import lance
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import pilum
from helpers import exact_neighbors

Q = np.ones(16, np.float32)


def ids(table):
    return table["id"].to_pylist()


@pytest.fixture
def live(ds):
    """Deletes some rows of `ds`, a whole fragment among them, and gives the ids that are left."""
    ds.delete("id % 3 = 0 OR (id >= 250 AND id < 500)")
    return [i for i in range(1000) if i % 3 and not 250 <= i < 500]


def test_length_counts_live_rows_and_an_empty_dataset_is_true(ds, live):
    assert len(ds) == len(live)
    ds.delete("true")
    assert (len(ds), bool(ds)) == (0, True)


@pytest.mark.parametrize("where", ["id < 0", "true"])
def test_a_dataset_is_not_taken_for_a_sequence(ds, tmp_path, where):
    ds.delete(where)
    rows = ds.to_table()
    assert pilum.write_dataset(ds, tmp_path / "one").to_table() == rows
    assert len(pilum.write_dataset([ds, ds], tmp_path / "two")) == 2 * len(rows)
    assert pa.table(ds) == rows
    assert pl.DataFrame(ds).shape == rows.shape
    assert duckdb.connect().sql("SELECT count(*) FROM ds").fetchall() == [(len(rows),)]


@pytest.mark.parametrize(
    "data",
    [
        lambda ds: {"id": ds},
        lambda ds: {"id": [ds]},
        lambda ds: {"vector": [ds]},
        lambda ds: [{"id": ds}],
        lambda ds: [{"vector": ds}],
        lambda ds: [{"vector": [ds]}],
        lambda ds: [{"id": 1, "vector": ds}],
    ],
)
def test_a_dataset_is_not_a_value(ds, tmp_path, data):
    with pytest.raises(pilum.InvalidInput):
        ds.insert(data(ds))
    with pytest.raises(pilum.InvalidInput):
        pilum.write_dataset(data(ds), tmp_path / "new")


def test_has_index(ds):
    assert ds.has_index is False
    ds.create_scalar_index("id")
    assert ds.has_index is True
    ds.drop_index("id_idx")
    assert not ds.has_index
    assert ds.create_index("vector").has_index


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, np.uint16, pa.array, lambda x: pa.chunked_array([x[:2], x[2:]])]
)
def test_take_counts_live_rows(ds, live, kind):
    positions = [len(live) - 1, 0, 166, 165, 166]
    table = ds.take(kind(positions), ["id"], with_row_id=True)
    assert ids(table) == table["_rowid"].to_pylist() == [live[i] for i in positions]


def test_take_of_none_and_of_all(ds, live):
    assert ds.take([]) == ds.schema.empty_table()
    assert ds.take(range(len(live))) == ds.to_table()
    for position in (-1, len(live)):
        with pytest.raises(pilum.InvalidInput, match=f"{position} is out of range.* 499 rows"):
            ds.take([0, position])


def test_head(ds, live, vectors):
    assert ids(ds.head(3)) == live[:3]
    assert ds.head(0) == ds.schema.empty_table()
    assert len(ds.head(5000)) == len(live)
    assert ds.head(2, columns=["id"], filter="id > 500", offset=1).to_pydict() == {"id": [503, 505]}
    assert ids(ds.head(1, nearest={"q": vectors[7]})) == [7]


@pytest.mark.parametrize("filter", [None, "id < 20"])
def test_samples_are_uniform(ds, filter):
    ds.delete("id % 2 = 1" if filter else "id % 2 = 1 OR id >= 20")
    samples = [ids(ds.sample(3, ["id"], seed=seed, filter=filter)) for seed in range(1000)]
    assert all(len(set(sample)) == 3 for sample in samples)
    for place in range(3):
        counts = Counter(sample[place] for sample in samples)
        assert sorted(counts) == list(range(0, 20, 2))
        assert 60 < min(counts.values()) <= max(counts.values()) < 140  # 4 standard deviations


def test_sample_options(ds, live):
    first = ds.sample(50, seed=1)
    assert first == ds.sample(50, seed=1) != ds.sample(50, seed=2)
    assert ids(ds.sample(50, None, False, seed=1)) == sorted(ids(first)) != ids(first)
    assert sorted(ids(ds.sample(len(live)))) == live
    assert ids(ds.sample(2, randomize_order=False, filter="id < ?", params=[3])) == [1, 2]
    assert ds.sample(0, filter="false") == ds.sample(0) == ds.schema.empty_table()
    with pytest.raises(pilum.InvalidInput, match="3 rows out of 2"):
        ds.sample(3, filter="id < 3")


@pytest.mark.parametrize("filter", [None, "id >= 0"])
def test_a_sample_keeps_its_version_while_the_handle_moves(ds, monkeypatch, filter):
    def write_then_draw(population, count):
        ds.delete("id >= 10")
        return population[-count:]

    monkeypatch.setattr(random, "sample", write_then_draw)
    assert ids(ds.sample(2, filter=filter)) == [998, 999]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": {"id": "id + 1"}, "filter": "id > ?", "params": [900], "with_row_id": True},
        {"limit": 4, "offset": 997},
        {"limit": 0},
        {"offset": 2000},
        {"order_by": ["tag"], "limit": 300, "offset": 5, "batch_size": 7},
        {"nearest": {"q": Q, "k": 8}, "offset": 2, "batch_size": 4},
    ],
)
def test_a_scanner_keeps_its_version_and_runs_many_times(ds, tmp_path, options):
    expected, schema, scanner = ds.to_table(**options), ds.schema, ds.scanner(**options)
    ds.delete("id % 2 = 0")
    assert (scanner.projected_schema, scanner.dataset_schema) == (expected.schema, schema)
    for _ in range(2):
        assert scanner.to_table() == scanner.to_reader().read_all() == expected
        assert pa.Table.from_batches(scanner.to_batches(), expected.schema) == expected
        assert scanner.count_rows() == len(expected)
        assert scanner.head(2) == expected[:2]
        assert scanner.head(10**6) == pa.table(scanner) == expected
        assert pl.DataFrame(scanner)["id"].to_list() == ids(expected)
        found = duckdb.connect().sql("SELECT id FROM scanner").fetchall()
        assert [i for (i,) in found] == ids(expected)
    with ThreadPoolExecutor(2) as pool:
        assert all(table == expected for table in pool.map(lambda _: scanner.to_table(), range(4)))


def test_a_scanner_keeps_its_arguments(ds):
    columns, params = ["id"], [[3, 4]]
    scanner = ds.scanner(columns, "id IN ?", params=params)
    columns.append("tag")
    params[0].append(5)
    assert scanner.to_table().to_pydict() == {"id": [3, 4]}
    assert ds.scanner(iter(["id"]), limit=1).to_table().to_pydict() == {"id": [0]}


@pytest.mark.parametrize("options", [{}, {"order_by": "tag"}, {"nearest": {"q": Q}}])
@pytest.mark.parametrize(
    "read",
    [
        lambda ds, **options: ds.scanner(**options),
        lambda ds, **options: ds.scanner(**options).to_reader(),
        lambda ds, **options: ds.scanner(**options).to_batches(),
        lambda ds, **options: ds.to_batches(**options),
    ],
)
def test_an_overwrite_from_a_stale_read_is_a_conflict(ds, read, options):
    def rows(source):
        return read(source, columns=["id", "vector"], filter="id < 5", batch_size=2, **options)

    def overwrite(data):
        if options.get("nearest"):  # `_distance` cannot be stored
            data = (batch.select(["id"]) for batch in getattr(data, "to_batches", lambda: data)())
        return pilum.write_dataset(data, ds.uri, mode="overwrite")

    stale, chosen = rows(ds), rows(ds.checkout_version(1))
    ds.delete("id = 0")
    with pytest.raises(pilum.CommitConflict):
        overwrite(stale)
    assert sorted(ids(overwrite(rows(ds)).to_table())) == [1, 2, 3, 4]
    assert sorted(ids(overwrite(chosen).to_table())) == [0, 1, 2, 3, 4]


def test_batch_sizes(ds):
    def sizes(batches):
        return [len(batch) for batch in batches]

    assert sizes(ds.to_batches(batch_size=200)) == [200, 50] * 4
    assert sizes(ds.to_table(batch_size=200).to_batches()) == [200, 50] * 4
    assert sizes(ds.scanner(batch_size=200).to_reader()) == [200, 50] * 4
    strict = list(ds.to_batches(batch_size=600, strict_batch_size=True))
    assert (sizes(strict), pa.Table.from_batches(strict)) == ([600, 400], ds.to_table())
    assert sizes(ds.to_batches([], batch_size=600, strict_batch_size=True)) == [600, 400]
    assert sizes(ds.to_table(nearest={"q": Q}, batch_size=4).to_batches()) == [4, 4, 2]


def test_batches_of_a_search(ds, vectors):
    batches = list(ds.to_batches(["id"], nearest={"q": Q, "k": 5}, batch_size=2))
    assert [len(batch) for batch in batches] == [2, 2, 1]
    assert ids(pa.Table.from_batches(batches)) == exact_neighbors(vectors, Q[None], 5)[0].tolist()


def test_fast_search_skips_unindexed_rows(ds):
    ds.create_index("vector").insert({"id": [5000], "vector": Q[None]})
    nearest = {"q": Q, "k": 1}
    assert ids(ds.to_table(nearest=nearest, fast_search=False)) == [5000]
    indexed = ds.search(Q, 1, fast_search=True)
    assert ids(indexed) != [5000]
    assert ds.to_table(nearest=nearest, fast_search=True) == indexed
    assert ds.to_table(nearest=nearest | {"fast_search": True}) == indexed
    assert ds.scanner(nearest=nearest, fast_search=True).to_table() == indexed
    assert len(ds.to_table(fast_search=True)) == 1001


def test_options_that_only_tune_lance_change_nothing(ds):
    options = dict(batch_readahead=4, scan_in_order=False, with_row_address=False, fragments=None)
    assert ds.scanner(**options).to_table() == ds.to_table(**options) == ds.to_table()
    assert ds.take([3], io_parallelism=2) == ds.take([3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: ds.take(3), "indices must be a list of 64-bit integers"),
        (lambda ds: ds.take([0.5]), "indices must be"),
        (lambda ds: ds.take([True]), "indices must be"),
        (lambda ds: ds.take(pa.array([1, None])), "indices must be"),
        (lambda ds: ds.take([1], colums=["id"]), "did you mean 'columns'"),
        (lambda ds: ds.head(-1), "num_rows must be an integer of at least 0"),
        (lambda ds: ds.head(1, filtr=""), "did you mean 'filter'"),
        (lambda ds: ds.sample(1.5), "num_rows must be"),
        (lambda ds: ds.sample(1001), "1001 rows out of 1000"),
        (lambda ds: ds.sample(1, seed="x"), "seed must be"),
        (lambda ds: ds.sample(1, params=[1]), "params were given"),
        (lambda ds: ds.sample(1, randomize_order="no"), "randomize_order must be True or False"),
        (lambda ds: ds.scanner(["nothing"]), "no column 'nothing'"),
        (lambda ds: ds.scanner(filter="id >").to_reader(), "expected"),
        (lambda ds: ds.scanner(limit=-1), "limit must be"),
        (lambda ds: ds.scanner(offset="1"), "offset must be"),
        (lambda ds: ds.scanner(batch_size=0), "batch_size must be"),
        (lambda ds: ds.scanner(nearest={"q": Q}, batch_size="1"), "batch_size must be"),
        (lambda ds: ds.scanner(strict_batch_size=True), "needs a batch_size"),
        (lambda ds: ds.scanner().head(None), "num_rows must be"),
        (lambda ds: ds.scanner(fragments=[]), "fragments is not supported"),
        (lambda ds: ds.to_table(include_deleted_rows=True), "include_deleted_rows is not"),
        (lambda ds: ds.to_batches(full_text_query=7), "full_text_query must be a string"),
        (lambda ds: ds.to_table(fast_search="yes"), "fast_search must be True or False"),
        (lambda ds: ds.to_table(fast_search=Q), "fast_search must be True or False"),
    ],
)
def test_mistakes(ds, call, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        call(ds)


def test_lance_gives_the_same_rows(ds, tmp_path):
    peer = lance.write_dataset(ds.to_table(), tmp_path / "peer", max_rows_per_file=250)

    def answers(source):
        source.delete("id % 7 = 1")
        state = random.getstate()
        random.seed(3)
        samples = [source.sample(5, ["id"]), source.sample(5, ["id"], False)]
        random.setstate(state)
        scanner = source.scanner({"twice": "id * 2"}, "tag = 't4'", 9, 3)
        tables = [source.take([800, 2, 2]), source.head(3, offset=1), scanner.head(4), *samples]
        return len(source), source.has_index, [table.to_pydict() for table in tables]

    assert answers(ds) == answers(peer)
