"""Stale handles, concurrent writers and damaged manifests."""

import copy
import os
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyarrow as pa
import pytest

import pilum
from helpers import clustered, files_under, run_python

NOW = timedelta(0)


def row(key, tag="new"):
    return {"id": [key], "tag": [tag], "vector": clustered(1)}


def test_a_stale_handle_appends_after_cleanup(ds, uri):
    for i in range(4):
        ds.insert(row(1000 + i))
    stale = pilum.dataset(uri)
    for i in range(15):
        ds.insert(row(2000 + i))
    ds.cleanup_old_versions(NOW)
    assert (stale.version, ds.version) == (5, 20)
    stale.insert(row(3000))
    assert stale.version == pilum.dataset(uri).version == 21
    assert stale.count_rows() == 1020


def test_two_handles_upsert_one_new_key(ds, uri):
    other = pilum.dataset(uri)
    ds.upsert(row(5000, "first"), on="id")
    assert other.upsert(row(5000, "second"), on="id")["num_updated_rows"] == 1
    assert pilum.dataset(uri).to_table(filter="id = 5000")["tag"].to_pylist() == ["second"]


def test_a_stale_delete_takes_newer_rows_too(ds, uri):
    stale = pilum.dataset(uri)
    ds.insert(row(5000))
    assert stale.delete("id >= 999")["num_deleted_rows"] == 2
    assert pilum.dataset(uri).count_rows() == 999


@pytest.mark.parametrize("replacement", ["overwrite", "restore", "recreate"])
def test_a_replaced_table_conflicts_with_older_handles(ds, uri, replacement):
    if replacement == "restore":
        pilum.dataset(uri).restore()
    else:
        if replacement == "recreate":
            shutil.rmtree(uri)
        pilum.write_dataset(row(1), uri, mode="overwrite")
    before = files_under(uri)
    for write in (
        lambda: ds.insert(row(1)),
        lambda: ds.delete("id = 1"),
        lambda: ds.upsert(row(1), on="id"),
        ds.optimize.compact_files,
    ):
        with pytest.raises(pilum.CommitConflict, match="overwritten or restored"):
            write()
    assert files_under(uri) == before
    ds.checkout_latest()
    assert ds.delete("id = 1")["num_deleted_rows"] == 1


ROW_CHANGES = {
    "insert": lambda ds: ds.insert(row(5000)),
    "delete": lambda ds: ds.delete("id = 5"),
    "upsert": lambda ds: ds.upsert([{"id": 5, "tag": "new"}]),
    "overwrite": lambda ds: pilum.write_dataset(row(1), ds.uri, mode="overwrite"),
    "restore": lambda ds: ds.restore(),
}


def copy_of(ds, meanwhile, after_batches):
    batches = list(ds.to_batches())
    yield from batches[:after_batches]
    meanwhile()
    yield from batches[after_batches:]


@pytest.mark.parametrize("after_batches", [0, 4])
@pytest.mark.parametrize("change", ROW_CHANGES)
def test_an_overwrite_conflicts_with_row_changes_while_it_runs(ds, uri, change, after_batches):
    files = []

    def meanwhile():
        ROW_CHANGES[change](pilum.dataset(uri))
        files.append(files_under(uri))

    with pytest.raises(pilum.CommitConflict, match="changed the rows .* after version 1"):
        pilum.write_dataset(copy_of(ds, meanwhile, after_batches), uri, mode="overwrite")
    assert [files_under(uri)] == files


@pytest.mark.parametrize("after_batches", [0, 4])
def test_an_overwrite_does_not_conflict_with_maintenance(ds, uri, after_batches):
    def maintain():
        other = pilum.dataset(uri).create_index("vector")
        other.create_scalar_index("id")
        other.optimize.compact_files()
        other.delete("id < 0")
        other.cleanup_old_versions(NOW)

    ds.delete("id % 3 = 0")
    table = ds.to_table()
    made = pilum.write_dataset(copy_of(ds, maintain, after_batches), uri, mode="overwrite")
    assert (made.version, made.to_table()) == (6, table)


def test_an_overwrite_conflicts_with_the_creation_of_its_dataset(ds, tmp_path):
    folder = tmp_path / "new"
    data = copy_of(ds, lambda: pilum.write_dataset(row(1), folder), 0)
    with pytest.raises(pilum.CommitConflict, match="another writer created"):
        pilum.write_dataset(data, folder, mode="overwrite")
    assert pilum.dataset(folder).count_rows() == 1


READS = {
    "handle": lambda ds: ds,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda ds: pickle.loads(pickle.dumps(ds)),
    "batches": pilum.Dataset.to_batches,
    "generator": lambda ds: (batch for batch in ds.to_batches()),
    "late table": lambda ds: map(pilum.Dataset.to_table, [ds]),
    "list": lambda ds: [ds],
    "reader": pa.RecordBatchReader.from_stream,
}


def test_other_readers_of_a_stale_handle_cause_no_conflict(ds, uri):
    pilum.dataset(uri).insert(row(5000))

    def data():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ds.to_table).result()
        yield row(1)

    made = pilum.write_dataset(
        data(), uri, mode="overwrite", progress_callback=lambda *_: ds.to_table()
    )
    assert made.count_rows() == 1


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_an_overwrite_with_its_own_stale_rows_conflicts(ds, uri, tmp_path, read):
    (tmp_path / "link").symlink_to(uri)
    writes = [(read(ds), name) for name in (uri, tmp_path / "link")]
    pilum.dataset(uri).insert(row(5000))
    for data, name in writes:
        with pytest.raises(pilum.CommitConflict, match="after version 1"):
            pilum.write_dataset(data, name, mode="overwrite")
    for _ in ("new", "existing"):
        assert pilum.write_dataset(read(ds), tmp_path / "b", mode="overwrite").count_rows() == 1000

    ds.checkout_latest()
    pilum.dataset(uri).create_scalar_index("id")
    assert pilum.write_dataset(read(ds), uri, mode="overwrite").count_rows() == 1001
    chosen = ds.checkout_version(1)
    assert pilum.write_dataset(read(chosen), uri, mode="overwrite").count_rows() == 1000


def test_a_cut_manifest_names_the_way_back(ds, uri):
    ds.insert(row(1000))
    ds.insert(row(1001))
    newest = max((uri / "manifests").glob("0*"))
    newest.write_bytes(b"")
    for action in (lambda: pilum.dataset(uri), lambda: ds.insert(row(1)), ds.cleanup_old_versions):
        with pytest.raises(pilum.Corrupt, match=rf"{newest.name}.*version=2 and call restore\(\)"):
            action()

    pilum.dataset(uri, version=2).restore()
    ds = pilum.dataset(uri)
    ds.insert(row(1002))
    tail = ds.to_table(columns=["id"], filter="id >= 1000", with_row_id=True)
    assert tail.to_pydict() == {"id": [1000, 1002], "_rowid": [1000, 1002]}
    assert [version["version"] for version in ds.versions()] == [1, 2, 4, 5]
    ds.cleanup_old_versions(NOW)
    ds.validate()


def test_cleanup_spares_readers_and_writes_at_work(ds, uri):
    reader = pilum.dataset(uri)
    for path in files_under(uri):
        os.utime(uri / path, (0, 0))
    ds.optimize.compact_files()
    ds.cleanup_old_versions(timedelta(minutes=1))
    assert reader.to_table().num_rows == 1000

    def batches():
        for _ in range(3):
            yield from ds.to_batches()
            pilum.dataset(uri).cleanup_old_versions(NOW)

    ds.insert(pa.RecordBatchReader.from_batches(ds.schema, batches()), max_rows_per_file=500)
    ds.validate()
    assert ds.count_rows() == 4000


def test_racing_creators_all_land_or_are_told(uri):
    start = threading.Barrier(4)

    def create(arguments):
        folder, mode = arguments
        start.wait()
        try:
            return pilum.write_dataset(row(1), folder, mode=mode).version
        except pilum.InvalidInput:
            return 0

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(create, [(uri / "a", "append")] * 4)) == [1, 2, 3, 4]
        assert sorted(pool.map(create, [(uri / "b", "create")] * 4)) == [0, 0, 0, 1]
    assert pilum.dataset(uri / "a").count_rows() == 4
    assert len(files_under(uri / "b" / "data")) == 1


def test_concurrent_writers_and_maintenance_all_land(ds, uri):
    done = threading.Event()

    def write(writer):
        handle = pilum.dataset(uri)
        for i in range(12):
            handle.insert(row(10_000 + 100 * writer + i))
            handle.upsert(row(5000 + i, f"w{writer}"), on="id")
            handle.delete(f"id = {12 * writer + i}")

    def compact():
        while not done.wait(0.01):
            ds.optimize.compact_files()
            ds.cleanup_old_versions(NOW)

    with ThreadPoolExecutor(4) as pool:
        maintenance = pool.submit(compact)
        try:
            list(pool.map(write, range(3)))
        finally:
            done.set()
        maintenance.result()
    ds.checkout_latest()
    ds.validate()
    appended = [10_000 + 100 * writer + i for writer in range(3) for i in range(12)]
    expected = [*range(36, 1000), *range(5000, 5012), *appended]
    assert sorted(ds.to_table()["id"].to_pylist()) == expected


FORK = """
import os, sys, threading, pilum
ds = pilum.dataset(sys.argv[1])
stop = threading.Event()

def read():
    while not stop.is_set():
        ds.take_rows([1, 900])

thread = threading.Thread(target=read)
thread.start()
for i in range(8):
    if (child := os.fork()) == 0:
        ds.insert(ds.take_rows([i]))
        os._exit(0 if ds.count_rows() == 1001 + i else 1)
    assert os.waitpid(child, 0)[1] == 0
stop.set()
thread.join()
"""


# A new thread's first call sets up Arrow's allocator for it, under a lock that fork must wait for.
FORK_AMONG_FIRST_CALLS = """
import os, signal, sys, threading, pilum
ds = pilum.dataset(sys.argv[1])

def read():
    ds.take_rows([1, 900])
    signal.pause()  # the end of a thread is not a call, and fork does not wait for it

for trial in range(100):
    if (parent := os.fork()) == 0:
        threading.Thread(target=read).start()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if len(ds.take_rows([trial])) == 1 else 1)
        os._exit(0 if os.waitpid(child, 0)[1] == 0 else 1)
    assert os.waitpid(parent, 0)[1] == 0
"""


# The process's first pool threads may start while the fork waits. The child must start its own.
FORK_BEFORE_FIRST_THREADS = """
import os, signal, sys, threading, numpy, pilum
ds = pilum.dataset(sys.argv[1])
queries = numpy.zeros((16, 16), "float32")

def search():
    ds.search(queries, filter="id >= 0", num_threads=3)

for trial in range(20):
    if (parent := os.fork()) == 0:
        threading.Thread(target=lambda: (search(), signal.pause())).start()
        os.sched_yield()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            search()
            os._exit(0 if len(os.listdir("/proc/self/task")) >= 3 else 1)
        os._exit(0 if os.waitpid(child, 0)[1] == 0 else 1)
    assert os.waitpid(parent, 0)[1] == 0
"""


@pytest.mark.parametrize(
    "script", [FORK_AMONG_FIRST_CALLS, FORK_BEFORE_FIRST_THREADS], ids=["allocator", "threads"]
)
def test_a_fork_waits_for_the_calls_of_other_threads(ds, uri, script):
    result = run_python("-c", script, uri)
    assert result.returncode == 0, result.stderr


def test_a_handle_reads_and_writes_after_fork(ds, uri):
    result = run_python("-c", FORK, uri)
    assert result.returncode == 0, result.stderr
    ds.checkout_latest()
    assert ds.to_table(offset=1000)["id"].to_pylist() == list(range(8))
