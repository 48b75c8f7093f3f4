"""Kills writers, maintenance and clean-up at random, and checks that every version is whole.

Each of four writers follows a fixed plan of steps, one commit each, so its rows tell how far it has
come. It counts in shared memory the steps that were acknowledged. In any version, each writer's
rows must be exactly those after some step: not before the last one that was acknowledged when the
version was opened, and at most one step past that count. The writers also maintain in the
background.
"""

import argparse
import mmap
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from datetime import timedelta

# The parent forks, so it must start no threads: not here, and not by calling Pilum.
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}

import numpy as np  # noqa: E402
import pyarrow as pa  # noqa: E402

import pilum  # noqa: E402
from helpers import INDEX_TYPES, to_matrix  # noqa: E402

WRITERS = 4
GROUP = 16  # keys in a group of rows
KEPT = 8  # whole groups that each writer keeps
STALL_SECONDS = 120
EVENTS = ["steps", "landed unacknowledged", "versions read", "maintenance calls", "clean-ups"]


def group_ids(group, rewritten):
    """A row's id is twice its key, plus one once its group has been rewritten."""
    keys = group * GROUP + (np.arange(6, GROUP) if rewritten else np.arange(12))
    return 2 * keys + rewritten


def ids_after(steps):
    """Steps append a group, rewrite it with an upsert, and delete the oldest group, in turn."""
    first, phase = divmod(int(steps), 3)
    groups = [group_ids(group, True) for group in range(first, first + KEPT)]
    return np.concatenate(groups + [group_ids(first + KEPT, phase == 2)] * (phase > 0))


def rows_of(writer, ids):
    """A rewritten row has a new vector, unless its key is odd: the upsert then gives it none."""
    seeds = np.where(ids // 2 % 2 == 1, ids | 1, ids)
    angles = (seeds * WRITERS + writer)[:, None] * np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])
    vectors = np.sin(angles) + np.sin(seeds / 3000)[:, None]
    writers = np.full(len(ids), writer)
    columns = {"writer": writers, "key": ids // 2, "id": ids, "vector": vectors.astype(np.float32)}
    return columns | {"text": [f"row w{writer} k{key}" for key in ids // 2]}


def take_step(ds, writer, step):
    first, phase = divmod(int(step), 3)
    group = first if phase == 2 else first + KEPT
    members = f"writer = {writer} AND key >= {group * GROUP} AND key < {(group + 1) * GROUP}"
    if phase == 2:
        keys = {name: rows_of(writer, group_ids(group, True))[name] for name in ("writer", "key")}
        by_key = ds.merge_insert(["writer", "key"]).when_matched_delete()
        counts, expected = by_key.execute(keys) if first % 2 else ds.delete(members), (0, 0, 10)
    elif phase == 1:
        columns = rows_of(writer, group_ids(group, True))
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for row in rows[1:6:2]:  # the odd keys that are stored
            del row["vector"]
        if first % 2:
            merge = ds.merge_insert(["writer", "key"]).when_matched_update_all()
            merge.when_not_matched_insert_all().when_not_matched_by_source_delete(members)
            counts = merge.execute(rows, max_rows_per_file=6)
        else:
            counts = ds.upsert(rows, ["writer", "key"], delete_missing=members, max_rows_per_file=6)
        expected = (4, 6, 6)
    else:
        counts = ds.insert(rows_of(writer, group_ids(group, False)), max_rows_per_file=6)
        expected = (12, 0, 0)
    found = tuple(counts[f"num_{kind}_rows"] for kind in ("inserted", "updated", "deleted"))
    assert found == expected, f"step {step} of writer {writer} changed {counts}"


def shared_integers(*shape):
    return np.frombuffer(mmap.mmap(-1, 8 * int(np.prod(shape))), np.int64).reshape(shape)


class Stress:
    """Each role is a generator that runs in a child, and yields after each piece of work."""

    def __init__(self, uri, copies):
        self.uri, self.copies = uri, copies
        self.roles = [self.write] * WRITERS + [self.maintain] * 2 + [self.clean_up]
        self.victims = len(self.roles)
        self.roles += [self.read] * 2
        self.acknowledged = shared_integers(WRITERS)
        self.busy = shared_integers(len(self.roles))
        self.events = shared_integers(len(self.roles), len(EVENTS))
        self.parent = os.getpid()
        self.children = {}  # the slot in `roles` by process id

    def count(self, slot, event):
        self.events[slot, EVENTS.index(event)] += 1

    def create(self):
        parts = (rows_of(writer, ids_after(0)) for writer in range(WRITERS))
        ds = pilum.write_dataset(parts, self.uri)
        ds.create_index("vector", target_partition_size=40).create_scalar_index("key")
        ds.create_scalar_index("text", "INVERTED")

    def check_latest(self, auto_maintain=False):
        """Opens the latest version, and returns it with the steps that each writer has in it."""
        least = self.acknowledged.copy()
        ds = pilum.dataset(self.uri, auto_maintain=auto_maintain)
        most = self.acknowledged + 1
        table = ds.to_table(with_row_id=True)
        writers, ids, vectors = np.array(table["writer"]), np.array(table["id"]), table["vector"]
        steps = []
        for writer in range(WRITERS):
            own = ids[writers == writer]
            possible = range(least[writer], most[writer] + 1)
            # An upsert that loses a race to an update writes some rows again, after its others.
            assert (np.diff(own // (2 * GROUP)) >= 0).all(), f"version {ds.version}: {own}"
            steps += [step for step in possible if np.array_equal(np.sort(own), ids_after(step))]
            assert len(steps) == writer + 1, f"version {ds.version}: {writer=} {possible} {own}"
            assert (to_matrix(vectors)[writers == writer] == rows_of(writer, own)["vector"]).all()
        for name in table.column_names[5:-1]:  # a row that came after the column has null
            added = table[name].to_numpy()
            assert ((added == ids // 2) | np.isnan(added)).all(), f"{name} of {ds.version}"
        query = to_matrix(vectors)[random.randrange(len(ids))]
        found = ds.searcher(k=len(ids) + 1, nprobes=10_000).search(query)[1][0]
        assert sorted(found) == [-1, *table["_rowid"].to_pylist()], f"search of {ds.version}"
        assert ds.count_rows("key >= 0") == len(ids)
        found = ds.search(text="w1", k=None, columns=["id"])["id"]
        assert np.array_equal(found, ids[writers == 1]), f"keywords of {ds.version}"
        return ds, steps

    def write(self, slot):
        while True:
            try:
                ds, steps = self.check_latest({"older_than": timedelta(seconds=slot % 2)})
                break
            except pilum.NotFound as error:
                expect_cleaned_up(error)
        if steps[slot] > self.acknowledged[slot]:
            self.count(slot, "landed unacknowledged")
            self.acknowledged[slot] += 1
        while True:
            self.busy[slot] = True
            try:
                take_step(ds, slot, self.acknowledged[slot])
            except pilum.CommitConflict as error:  # an erasure has taken the step's files
                assert "erased rows" in str(error) or "was removed" in str(error), error
                continue
            self.acknowledged[slot] += 1
            yield "steps"

    def maintain(self, slot):
        ds = pilum.dataset(self.uri)
        calls = [ds.optimize.compact_files, ds.optimize.optimize_indices] * 3
        calls.append(lambda: ds.create_scalar_index("key", replace=True))
        calls.append(lambda: ds.create_scalar_index("text", "INVERTED", replace=True))
        calls.append(lambda: ds.create_index("vector", partitions_per_row=3, replace=True))
        calls.append(lambda: ds.calibrate_index("vector_idx", rows_of(0, ids_after(0))["vector"]))
        calls.append(
            lambda: ds.create_index(
                "vector", random.choice(INDEX_TYPES), target_partition_size=40, replace=True
            )
        )
        calls += [self.overwrite_too_late, lambda: ds.maintain(timedelta(0))]
        calls += [lambda: self.change_columns(ds, f"added_{slot}")] * 4
        calls += [lambda: self.tag_and_copy(ds, f"tag_{slot}"), lambda: self.erase(ds)]
        while True:
            self.busy[slot] = True
            try:
                random.choice(calls)()
                yield "maintenance calls"
            except pilum.CommitConflict:  # with the other maintainer, or of the overwrite
                yield None
            except pilum.NotFound as error:
                expect_cleaned_up(error)

    def change_columns(self, ds, name):
        """The column `name` belongs to one maintainer, and holds each row's key or null."""
        ds.checkout_latest()
        if name not in ds.schema.names:
            calls = [
                lambda: ds.add_columns({name: "key"}),
                lambda: ds.add_columns(lambda rows: {name: rows["key"]}, ["key"], batch_size=100),
                lambda: ds.merge({"key": range(5000), name: range(5000)}, "key"),
            ]
        else:
            other = pa.int32() if ds.schema.field(name).type == pa.int64() else pa.int64()
            calls = [
                lambda: ds.drop_columns([name]),
                lambda: ds.alter_columns({"path": name, "data_type": other}),
                lambda: ds.update({name: "key"}, "writer = 0"),  # all, which keeps their order
            ]
        random.choice(calls)()

    def tag_and_copy(self, ds, tag):
        ds.checkout_latest()
        (ds.tags.update if tag in ds.tags.list() else ds.tags.create)(tag)
        folder = f"{self.copies}/{tag}"
        shutil.rmtree(folder, ignore_errors=True)
        pilum.dataset(self.uri, tag).copy_to(folder).validate()
        ds.tags.delete(tag)

    def erase(self, ds):
        try:
            ds.erase_deleted()
        except pilum.InvalidInput as error:
            assert "tags keep" in str(error), error

    def overwrite_too_late(self):
        """Copies the dataset onto itself while a writer takes a step, which must not be lost."""

        def rows():
            steps = self.acknowledged.sum()
            yield from pilum.dataset(self.uri).to_batches()
            # Each writer may have landed one step before the overwrite began.
            while self.acknowledged.sum() <= steps + WRITERS:
                assert os.getppid() == self.parent, "the test is over"
                time.sleep(0.002)

        pilum.write_dataset(rows(), self.uri, mode="overwrite", max_rows_per_file=100)
        raise AssertionError("an overwrite undid other writes")

    def clean_up(self, slot):
        while True:
            self.busy[slot] = True
            pilum.dataset(self.uri).cleanup_old_versions(timedelta(seconds=random.choice([0, 1])))
            yield "clean-ups"
            time.sleep(random.uniform(0, 0.2))

    def read(self, _):
        while True:
            try:
                self.check_latest()[0].validate()
                yield "versions read"
            except pilum.NotFound as error:
                expect_cleaned_up(error)
            time.sleep(0.03)

    def finish(self):
        """With nothing else running, clean-up must remove all that the killed left behind."""
        ds = pilum.dataset(self.uri)
        for tag in ds.tags.list():
            ds.checkout_version(tag).validate()
            ds.tags.delete(tag)
        self.check_latest()[0].validate()
        ds.drop_columns(ds.schema.names[5:])
        ds.cleanup_old_versions(timedelta(0), delete_unverified=True)
        ds, _ = self.check_latest()
        ds.validate()
        assert len(os.listdir(f"{self.uri}/data")) == len(ds.get_fragments())
        assert len(os.listdir(f"{self.uri}/manifests")) <= 2  # the latest, and the hint
        assert not os.listdir(f"{self.uri}/claims")

    def start(self, slot):
        def work():
            for event in self.roles[slot](slot):
                self.busy[slot] = False
                if event:
                    self.count(slot, event)
                if os.getppid() != self.parent:
                    return

        self.children[fork(work)] = slot

    def kill(self, pid):
        os.kill(pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        del self.children[pid]
        if code != -signal.SIGKILL:
            sys.exit(f"A process ended by itself, with status {code}.")

    def await_steps(self, count):
        """Kills follow the writers' progress, so that a slow machine tests no less."""
        target, deadline = self.acknowledged.sum() + count, time.monotonic() + STALL_SECONDS
        while self.acknowledged.sum() < target:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid:
                del self.children[pid]
                sys.exit(f"A process ended with status {os.waitstatus_to_exitcode(status)}.")
            if time.monotonic() > deadline:
                sys.exit(f"No write finished in {STALL_SECONDS} s.")
            time.sleep(0.002)

    def run(self, kills):
        run_in_child(self.create)
        struck = Counter()
        try:
            for slot in range(len(self.roles)):
                self.start(slot)
            for _ in range(kills):
                self.await_steps(random.randint(1, 5))
                time.sleep(random.uniform(0, 0.005))
                pid, slot = random.choice([c for c in self.children.items() if c[1] < self.victims])
                self.kill(pid)
                struck[f"kills in {self.roles[slot].__name__}"] += int(self.busy[slot])
                self.busy[slot] = False
                self.start(slot)
        finally:
            for pid in self.children:
                os.kill(pid, signal.SIGKILL)
            codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in self.children]
        assert set(codes) == {-signal.SIGKILL}, f"the processes ended with {codes}"
        run_in_child(self.finish)
        return {"kills": kills} | struck | dict(zip(EVENTS, self.events.sum(0), strict=True))


def expect_cleaned_up(error):
    """Clean-up here gives no grace, so a reader may lose its version; but only in that way."""
    if "removed by clean-up" not in str(error):
        raise error


def fork(function):
    pid = os.fork()
    if pid:
        return pid
    try:
        function()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def run_in_child(function):
    if os.waitpid(fork(function), 0)[1] != 0:
        sys.exit(f"{function.__name__} failed.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--uri", help="a new folder for the dataset, which is then kept")
    args = parser.parse_args()
    # The first array makes pyarrow import pandas, which each child would otherwise do again.
    np.array(pa.chunked_array([[0]]))
    with tempfile.TemporaryDirectory() as folder:
        for name, count in Stress(args.uri or f"{folder}/dataset", folder).run(args.kills).items():
            print(f"{name}: {count}")


if __name__ == "__main__":
    main()
