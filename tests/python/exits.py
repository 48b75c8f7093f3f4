"""Ends interpreters while daemon threads are inside Pilum, and lists the exits that went wrong.

    python tests/python/exits.py --exits 200 [KIND...]

Each interpreter is forked from this one, which saves the imports, and exits in the ordinary way.
"""

import argparse
import contextlib
import itertools
import json
import logging
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import uuid
from concurrent import futures
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import pilum
from helpers import clustered

VECTORS = clustered(3000)
ROWS = {
    "id": np.arange(len(VECTORS)),
    "text": ["heated wings", "東京 café"] * 1500,
    "vector": VECTORS,
}
FEW = {name: column[:20] for name, column in ROWS.items()}
THREADS = 3
POOL = futures.ThreadPoolExecutor(2)  # it starts its threads on first use, in a child


def pause(*_):
    time.sleep(0.001)


def endless_batches():
    while True:
        pause()
        yield FEW


def stalled_batches():
    yield FEW
    threading.Event().wait()


def search_for_ever(ds):
    searcher = ds.searcher()
    while True:
        searcher.search(VECTORS[0])
        searcher.search([1] * VECTORS.shape[1])  # converted in Python


def build_in_steps(ds):
    model = ds.train_index_model("vector", "IVF_SQ")
    segment = ds.create_index_uncommitted("vector", model=model)
    ds.commit_existing_index_segments(new_name(), "vector", [segment])


def fill(ds, **options):
    name = new_name()
    ds.add_columns(lambda rows: {name: rows["id"]}, ["id"], 500, **options)


class PausingHandler(logging.Handler):
    def handle(self, record):
        pause()


def logged(call):
    def call_with_log(ds):
        logger = logging.getLogger("pilum")
        logger.setLevel(logging.DEBUG)
        logger.handlers = [PausingHandler(), logging.StreamHandler(sys.stdout)]
        call(ds)

    return call_with_log


def new_name():
    return uuid.uuid4().hex


def refuse(ds):
    with contextlib.suppress(pilum.InvalidInput):
        ds.search(VECTORS[0], filter="no_such_column = 1")


CALLS = {
    "search": lambda ds: ds.search(VECTORS[0]),
    "filtered_search": lambda ds: ds.search(VECTORS[:4], filter=pc.field("id") > 5),
    "long_search": lambda ds: ds.search(np.tile(VECTORS, (30, 1)), use_index=False, num_threads=3),
    "searcher": search_for_ever,
    "refused_search": refuse,
    "to_table": lambda ds: ds.to_table(filter="id % 3 = 0"),
    "to_batches": lambda ds: list(ds.to_batches(batch_size=500)),
    "stream": pa.table,
    "take_rows": lambda ds: ds.take_rows([5, 1, 2999]),
    "count_rows": lambda ds: ds.count_rows("id IN ? AND ? > ?", [[1, 2], date.max, date.min]),
    "open": lambda ds: pilum.dataset(ds.uri, storage_options=options).versions(),
    "inspect": lambda ds: (ds.schema, ds.validate(), ds.stats.estimate_recall("vector_idx")),
    "create": lambda ds: pilum.write_dataset(
        ROWS, f"{ds.uri}/{new_name()}", storage_options=options
    ),
    "insert": lambda ds: ds.insert(pd.DataFrame({"id": [1, 2], "vector": list(VECTORS[:2])})),
    "insert_generator": lambda ds: ds.insert(endless_batches()),
    "insert_stalled": lambda ds: ds.insert(stalled_batches()),
    "insert_file": lambda ds: ds.insert(folder / "vectors.npy", progress_callback=pause),
    "insert_by_library": lambda ds: ds.insert(folder / "vectors.npz"),
    "insert_decoded": lambda ds: ds.insert(folder / "vectors.csv", encoding="utf-16"),
    "upsert": lambda ds: ds.upsert(FEW),
    "partial_upsert": lambda ds: ds.upsert({"id": FEW["id"]}),
    "delete": lambda ds: ds.delete("id = ?", [random.randrange(len(VECTORS))]),
    "update": lambda ds: ds.update({"id": "id"}, "id = ?", [random.randrange(len(VECTORS))]),
    "merge_insert": lambda ds: ds.merge_insert("id").when_matched_update_all().execute(FEW),
    "fill": fill,
    "fill_on_executor": lambda ds: fill(ds, executor=POOL),
    "copy": lambda ds: ds.copy_to(f"{ds.uri}-{new_name()}", options, progress_callback=pause),
    "index": lambda ds: ds.create_index("vector", name=new_name(), progress_callback=pause),
    "index_on_executor": lambda ds: ds.create_index(
        "vector", name=new_name(), seed=random.randrange(1 << 30), executor=POOL
    ),
    "index_in_steps": build_in_steps,
    "scalar_index": lambda ds: ds.create_scalar_index("id", name=new_name()),
    "inverted_index": lambda ds: ds.create_scalar_index("text", "INVERTED", replace=True),
    "hybrid_search": lambda ds: ds.search(VECTORS[:4], text=["wing café"] * 4, group_by="id"),
    "optimize": lambda ds: (ds.insert(FEW), ds.optimize.optimize_indices(progress_callback=pause)),
    "tidy": lambda ds: (ds.optimize.compact_files(), ds.cleanup_old_versions(timedelta(hours=1))),
    "maintain": lambda ds: (ds.insert(ROWS), ds.maintain(progress_callback=pause)),
    "auto_maintain": lambda ds: (ds.insert(ROWS), ds.upsert(FEW), ds.search(VECTORS[0])),
}
CALLS |= {f"logged_{kind}": logged(CALLS[kind]) for kind in ("index", "optimize", "upsert")}


def exit_during(kind, uri):
    """Runs in the child, whose threads call without end."""
    ds = pilum.dataset(uri, storage_options=options, auto_maintain=kind == "auto_maintain")
    started = threading.Barrier(THREADS + 1)

    def serve():
        started.wait()
        while True:
            with contextlib.suppress(pilum.CommitConflict):
                CALLS[kind](ds)

    for _ in range(THREADS):
        threading.Thread(target=serve, daemon=True).start()
    started.wait()
    time.sleep(random.uniform(0, 0.05))
    sys.exit()


def check_exit(kind):
    """What went wrong in one exit, if anything."""
    uri = arguments.uri or shutil.copytree(folder / "original", folder / "copy")
    sys.stdout.flush()
    with tempfile.TemporaryFile() as errors:
        if (child := os.fork()) == 0:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.dup2(errors.fileno(), 2)
            signal.alarm(60)
            exit_during(kind, uri)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        errors.seek(0)
        printed = errors.read().decode(errors="replace")
    pilum.dataset(uri, storage_options=options).validate()
    shutil.rmtree(folder / "copy", ignore_errors=True)
    return f"{kind}: status {status} {printed[-500:]}" if status or printed else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(CALLS))
    parser.add_argument("--exits", type=int, default=200, help="for each kind of call")
    parser.add_argument("--uri", help="a new s3:// dataset to use, in place of local copies")
    parser.add_argument("--storage-options", type=json.loads, help="as JSON")
    arguments = parser.parse_args()
    options = arguments.storage_options

    folder = Path(tempfile.mkdtemp(prefix="pilum-exits-"))  # children must not remove it
    np.save(folder / "vectors.npy", VECTORS)
    np.savez(folder / "vectors.npz", VECTORS)
    np.savetxt(folder / "vectors.csv", VECTORS, delimiter=",", encoding="utf-16")
    original = arguments.uri or folder / "original"
    pilum.write_dataset(
        ROWS, original, max_rows_per_file=1000, storage_options=options
    ).create_index("vector")
    runs = list(itertools.product(arguments.kinds, range(arguments.exits)))
    failures = [failure for kind, _ in runs if (failure := check_exit(kind))]
    shutil.rmtree(folder)
    print(*failures, f"exits: {len(runs)}, failed: {len(failures)}", sep="\n")
    sys.exit(bool(failures))
