"""Progress, stopping, threads, fork and pickle."""

import itertools
import json
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import pilum
from exits import CALLS
from helpers import clustered, files_under, run_python


class Stop(TypeError):
    """A TypeError, to show that the user's own is not mistaken for a wrong argument."""


def test_progress_covers_each_stage_on_the_calling_thread(ds):
    seen = []
    ds.create_index("vector", progress_callback=lambda p: seen.append((p, threading.get_ident())))
    assert {thread for _, thread in seen} == {threading.get_ident()}
    assert all(isinstance(progress, pilum.Progress) for progress, _ in seen)
    last = {progress.stage: progress for progress, _ in seen}
    assert len(last) > 1
    assert all(progress.completed == progress.total for progress in last.values())


@pytest.mark.parametrize("operation", ["index", "insert"])
def test_an_exception_in_a_progress_callback_stops_the_call(ds, vectors, operation):
    before, error, calls = files_under(ds.uri), Stop(), []

    def callback(progress):
        calls.append(progress)
        raise error

    with pytest.raises(Stop) as raised:
        if operation == "index":
            ds.create_index("vector", progress_callback=callback)
        else:
            ds.insert(vectors, progress_callback=callback)
    assert raised.value is error
    assert len(calls) == 1
    assert files_under(ds.uri) == before


@pytest.mark.parametrize("as_reader", [False, True])
def test_an_exception_in_the_data_stops_the_write(ds, as_reader):
    before, error = files_under(ds.uri), Stop()

    def batches():
        yield from ds.to_batches()
        raise error

    data = pa.RecordBatchReader.from_batches(ds.schema, batches()) if as_reader else batches()
    with pytest.raises(Stop) as raised:
        ds.insert(data, max_rows_per_file=100)
    assert raised.value is error
    assert files_under(ds.uri) == before


@pytest.fixture
def press_ctrl_c(interruptible):
    """Sends this process a real SIGINT from another thread, after a delay."""
    timers = []

    def press(delay):
        timers.append(threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)))
        timers[-1].start()

    yield press
    for timer in timers:
        timer.cancel()
        timer.join()


def test_ctrl_c_stops_a_build(uri, press_ctrl_c):
    ds = pilum.write_dataset(clustered(200_000, 32), uri)
    before, stages = files_under(uri), []

    def callback(progress):
        if not stages:
            press_ctrl_c(0.02)
        stages.append(progress.stage)

    with pytest.raises(KeyboardInterrupt):
        ds.create_index("vector", "IVF_PQ", num_bits=8, num_threads=1, progress_callback=callback)
    assert files_under(uri) == before
    assert ds.create_index("vector", "IVF_FLAT", num_partitions=4).version == 2


def test_ctrl_c_stops_a_search_that_would_take_minutes(uri, press_ctrl_c):
    vectors = clustered(400_000, 32)
    searcher = pilum.write_dataset(vectors, uri).searcher(k=1)
    press_ctrl_c(0.1)  # the timer's thread can run only because the search releases the GIL
    with pytest.raises(KeyboardInterrupt):
        searcher.search(vectors)
    assert searcher.search(vectors[7])[1].tolist() == [[7]]


def test_ctrl_c_stops_an_endless_write(ds, press_ctrl_c):
    before = files_under(ds.uri)
    press_ctrl_c(0.1)
    with pytest.raises(KeyboardInterrupt):
        ds.insert(itertools.repeat(next(ds.to_batches(limit=1))))
    assert files_under(ds.uri) == before


def test_threads_share_a_handle_and_a_searcher(ds, vectors):
    searcher = ds.searcher(k=1)

    def rows(i):
        time.sleep(0.001)  # so that other threads use the handle in the middle of the write
        yield {"id": [1000 + i], "vector": vectors[:1] + 100}

    def work(i):
        ds.insert(itertools.chain(rows(i), rows(i + 100)))
        return searcher.search(vectors[i])[1].item(), ds.search(vectors[i], 1)["id"][0].as_py()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [(i, i) for i in range(12)]
    assert ds.count_rows() == 1024 and ds.version == ds.latest_version <= 13


FORK = """
import os, sys, numpy as np, pilum
ds = pilum.dataset(sys.argv[1])
queries = np.ones((64, 16))
expected = ds.search(queries, filter="id > 5", num_threads=2)
searcher = ds.searcher(num_threads=2)
row_ids = searcher.search(queries)[1]
if os.fork() == 0:
    assert ds.search(queries, filter="id > 5", num_threads=2) == expected
    assert (searcher.search(queries)[1] == row_ids).all()
    ds.create_index("vector", replace=True, num_threads=2)
    os._exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_searches_and_builds(ds):
    ds.create_index("vector")
    result = run_python("-c", FORK, ds.uri)
    assert result.returncode == 0, result.stderr
    assert ds.latest_version == ds.version + 1


EXITS = Path(__file__).with_name("exits.py")


def test_the_interpreter_exits_cleanly_with_daemon_threads_in_any_call():
    result = run_python(EXITS, "--exits=3", timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout == f"exits: {3 * len(CALLS)}, failed: 0\n"


def test_it_does_so_on_object_storage(minio):
    where = f"--uri={minio.new_uri()}", f"--storage-options={json.dumps(minio.storage_options())}"
    result = run_python(EXITS, "--exits=2", *where, "open", "stream", "upsert", "index")
    assert result.stdout == "exits: 8, failed: 0\n", result.stderr


LAST_WORDS = """
import atexit, queue, sys, threading

rows = queue.Queue()

@atexit.register  # before Pilum is imported, and so run after anything that it registers
def flush():
    rows.put({"id": [1000]})
    rows.join()

import pilum

ds = pilum.dataset(sys.argv[1])

def write(ds, rows):
    while True:
        ds.insert(rows.get())
        rows.task_done()

class Closer:
    def __del__(self, ds=ds):
        ds.delete("id = 0")

sys.closer = Closer()
threading.Thread(target=write, args=(ds, rows), daemon=True).start()
sys.exit(7)
"""


def test_exit_handlers_can_still_write_and_wait_for_a_daemon_thread(ds):
    result = run_python("-c", LAST_WORDS, ds.uri)
    assert (result.returncode, result.stderr) == (7, "")
    ds.checkout_latest()
    assert ds.to_table()["id"].to_pylist() == list(range(1, 1001))


def test_a_pickled_handle_keeps_its_version(ds, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(pilum.dataset("dataset"))
    monkeypatch.chdir("/")
    ds.delete("id < 10")
    copy = pickle.loads(pickled)
    assert (copy.version, copy.count_rows()) == (1, 1000)


def test_a_model_pickles_and_saves(ds, tmp_path):
    model = ds.train_index_model("vector", "IVF_SQ", metric="cosine", num_partitions=4)
    model.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), pilum.load_model(tmp_path / "model")):
        assert (copy.index_type, copy.metric, copy.dimension) == ("IVF_SQ", "cosine", 16)
        assert (copy.fingerprint, copy.centroids.shape) == (model.fingerprint, (4, 16))
        np.testing.assert_array_equal(copy.centroids, model.centroids)
    with pytest.raises(pilum.InvalidInput, match="metric is 'l2', but the model was trained"):
        ds.create_index("vector", metric="l2", model=model)
    assert (
        ds.create_index("vector", model=model).stats.index_stats("vector_idx")["metric"] == "cosine"
    )


def test_killed_processes_lose_no_write_and_show_no_half_of_one(uri):
    result = run_python(Path(__file__).with_name("stress.py"), "--kills=25", f"--uri={uri}")
    assert result.returncode == 0, result.stderr
    assert "kills: 25" in result.stdout
