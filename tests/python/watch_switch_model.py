"""Runs examples/switch_model.py in a folder, makes its service overlap each step, and checks both.

test_examples.py runs it in a process of its own, where NumPy can be given one thread.
"""

import functools
import json
import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

import pilum
from helpers import exact_distances, to_matrix

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))

import embeddings
import switch_model as example


def read_log(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def wait_for_rounds(path, rounds):
    """Returns when the service has begun and ended that many inserts, deletes and searches."""
    wanted, deadline = len(read_log(path)) + 1 + 3 * rounds, time.monotonic() + 60
    while len(read_log(path)) < wanted:
        assert multiprocessing.active_children(), "the service has failed"
        assert time.monotonic() < deadline, "the service is blocked"
        time.sleep(0.01)


def main(folder):
    old, new = functools.cache(embeddings.MiniLM6()), functools.cache(embeddings.MiniLM12())
    uri, log = folder / "documents", folder / "requests.jsonl"
    question = "erase a folder and everything in it"
    held, backfilled = [], set()

    def hold(owner, name, rounds=1, inside=False, check=lambda *arguments: None):
        """Lets the service work before or inside each step of the recipe, and after it."""
        method = getattr(owner, name)

        def step(self, *arguments, **options):
            if name == "create_index" and arguments == (example.OLD,):  # the service is not up yet
                return method(self, *arguments, **options)

            @functools.cache  # once, because a fill makes writers wait in the end
            def wait():
                wait_for_rounds(log, rounds)
                held.append(name)
                check(*arguments)

            if inside:
                options["progress_callback"] = lambda progress: wait()
            else:
                wait()
            result = method(self, *arguments, **options)
            wait_for_rounds(log, 1)
            return result

        setattr(owner, name, step)

    def assert_default_column(column, model):
        reader, query = pilum.dataset(uri), model(question)
        assert reader.search(query).equals(reader.search(query, column=column))

    def wait_for_a_delete(data):
        """Of a row that the backfill has read, and is about to write."""
        ids = set(data["id"].to_pylist())
        while ids <= set(pilum.dataset(uri).to_table(["id"])["id"].to_pylist()):
            wait_for_rounds(log, 1)
        backfilled.update(ids)

    hold(pilum.Dataset, "add_columns", inside=True)
    hold(pilum.Dataset, "create_index", rounds=3, inside=True)
    hold(pilum.MergeInsertBuilder, "execute", check=wait_for_a_delete)
    hold(pilum.DatasetOptimizer, "optimize_indices")
    hold(pilum.Dataset, "drop_columns", check=lambda _: assert_default_column(example.OLD, old))
    hold(pilum.DatasetOptimizer, "compact_files")
    example.main(folder)
    assert len(set(held)) == 6

    # Only the service changes rows, so its log tells which were live at each search.
    live, columns = dict(enumerate(example.TEXTS)), []
    for entry in read_log(log):
        if "insert" in entry:
            live.update(zip(entry["insert"], entry["texts"], strict=True))
        elif "delete" in entry:
            live = {id: text for id, text in live.items() if id not in entry["delete"]}
        else:
            columns.append(entry["column"])
            model = old if entry["column"] is None else new
            assert len(entry["id"]) == 3 and live.keys() >= set(entry["id"])
            found = [model(live[id]) for id in entry["id"]]
            expected = exact_distances(found, model(entry["search"]), "cosine")[0]
            np.testing.assert_allclose(entry["_distance"], expected, atol=1e-4)
    assert backfilled & live.keys()
    assert (columns[0], columns[-1]) == (None, example.NEW)

    ds = pilum.dataset(uri)
    ds.validate()
    table = ds.to_table(order_by=["id"])
    assert table.schema.names == ["id", "text", example.NEW]
    assert table.select(["id", "text"]).to_pydict() == {"id": [*live], "text": [*live.values()]}
    assert table[example.NEW].null_count == 0
    np.testing.assert_allclose(to_matrix(table[example.NEW]), [*map(new, live.values())], atol=1e-4)
    assert np.abs(new(question) - old(question)).max() > 0.1
    assert [index["column"] for index in ds.list_indices()] == [example.NEW]
    assert_default_column(example.NEW, new)
    print("The log, the searches and the table agree.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
