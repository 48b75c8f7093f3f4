"""Random operations through fresh and stale handles, against the oracle.

PILUM_MODEL_SEEDS=1000 runs more histories. A failure prints the operations that led to it.
"""

import os
import tempfile
from datetime import timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import INDEX_TYPES, METRICS, exact_distances, to_matrix
from oracle import DIMENSION, GIVEN, ROW, Oracle

SEEDS = int(os.environ.get("PILUM_MODEL_SEEDS", "9"))
STEPS = 80
KEYS = 3000
WEIGHTS = {
    "insert": 6,
    "upsert": 6,
    "upsert_some_columns": 5,
    "delete": 5,
    "update": 3,
    "merge_insert": 3,
    "add_or_drop_column": 4,
    "alter_column": 2,
    "tag": 1.5,
    "copy": 0.5,
    "erase": 1,
    "overwrite": 0.3,
    "overtaken_overwrite": 1,
    "restore": 0.7,
    "create_index": 2,
    "create_scalar_index": 1,
    "drop_index": 0.5,
    "calibrate_index": 1.5,
    "optimize": 6,
    "compact": 2,
    "cleanup": 1,
    "maintain": 3,
    "reopen": 3,
    "checkout_latest": 3,
    "checkout_version": 1,
}


def columns_of(rows):
    return {name: rows[name] for name, *_ in GIVEN}


def assert_holds(table, rows):
    for name in table.column_names:
        stored = to_matrix(table[name]) if name == "vector" else table[name].to_numpy()
        np.testing.assert_array_equal(
            stored, rows[name if name in ROW.names else "extra"], err_msg=name
        )


class History:
    """Each operation takes a handle, and applies itself to that and to the oracle."""

    def __init__(self, uri, seed):
        self.uri, self.random, self.oracle = uri, np.random.default_rng(seed), Oracle()
        self.centre = np.zeros(DIMENSION)
        self.index_type = INDEX_TYPES[seed % len(INDEX_TYPES)]
        rows = self.new_rows(400)
        self.oracle.overwrite(rows)
        self.handles = [pilum.write_dataset(columns_of(rows), uri, max_rows_per_file=150)]
        self.handles += [pilum.dataset(uri), pilum.dataset(uri)]
        self.create_index(self.handles[0])

    def step(self):
        shares = np.array(list(WEIGHTS.values()))
        name = self.random.choice(list(WEIGHTS), p=shares / shares.sum())
        ds = self.pick(self.handles)
        print(f"{name} through a handle at version {ds.version} of {self.oracle.number}")
        self.catch_up_with_vectors(ds)
        getattr(self, name)(ds)
        assert ds.latest_version == self.oracle.number
        for reader in (ds, self.pick(self.handles)):
            try:
                self.check(reader)
            except pilum.NotFound:
                assert reader.version < self.oracle.oldest

    def catch_up_with_vectors(self, ds):
        """A handle from before a conversion of the vectors must not write any."""
        seen, latest = self.oracle.versions[ds.version], self.oracle.latest
        if seen.epoch == latest.epoch and seen.conversions != latest.conversions:
            with pytest.raises(pilum.CommitConflict, match="replaced or converted"):
                ds.insert(columns_of(self.new_rows(1)))
            ds.checkout_latest()

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def new_rows(self, count=None):
        """Rows with distinct keys around a centre that drifts. A few cannot be indexed."""
        count = self.pick([0, 1, 5, 40, 200]) if count is None else count
        self.centre += self.random.normal(size=DIMENSION) * self.pick([0, 0, 0.3, 2])
        rows = np.zeros(count, ROW)
        rows["extra"] = np.nan
        rows["id"] = self.random.choice(KEYS, count, replace=False)
        rows["tag"] = self.random.integers(10, size=count)
        rows["vector"] = self.centre + self.random.normal(size=(count, DIMENSION))
        rows["vector"][self.random.random(count) < 0.02, 0] = np.nan
        return rows

    def new_filter(self):
        """Its text, and a function from rows to their matches."""
        low, tag = self.random.integers(KEYS), self.random.integers(10)
        high, keys = low + self.pick([3, 100, 1000]), self.random.integers(KEYS, size=30)
        return self.pick(
            [
                (f"tag = {tag}", lambda rows: rows["tag"] == tag),
                (f"id >= {low} AND id < {high}", lambda r: (r["id"] >= low) & (r["id"] < high)),
                (f"id IN {tuple(keys.tolist())}", lambda rows: np.isin(rows["id"], keys)),
                (f"id < {low} AND tag != {tag}", lambda r: (r["id"] < low) & (r["tag"] != tag)),
            ]
        )

    def conflicts(self, ds, write):
        """A handle from before an overwrite or a restore must be refused until it catches up."""
        if self.oracle.versions[ds.version].epoch == self.oracle.latest.epoch:
            return False
        with pytest.raises(pilum.CommitConflict):
            write()
        return True

    def change(self, ds, write, expect):
        if not self.conflicts(ds, write):
            assert write() == expect()

    def insert(self, ds):
        rows, size = self.new_rows(), self.pick([9, 1000])
        self.change(
            ds,
            lambda: ds.insert(columns_of(rows), max_rows_per_file=size),
            lambda: self.oracle.insert(rows),
        )

    def upsert(self, ds):
        rows = self.new_rows()
        text, matches = self.pick([(None, None), (None, None), self.new_filter()])
        self.change(
            ds,
            lambda: ds.upsert(columns_of(rows), on="id", delete_missing=text),
            lambda: self.oracle.upsert(rows, matches),
        )

    def upsert_some_columns(self, ds):
        """Another write may land while the rows are read. New keys come with all their values."""
        rows, absent = self.new_rows(), {}
        text, matches = self.pick([(None, None), (None, None), self.new_filter()])
        shares = {name: self.pick([0, 0.5, 1]) for name in ("tag", "vector")}

        def data():
            self.pick([self.checkout_latest, self.upsert, self.delete])(pilum.dataset(self.uri))
            keys = self.random.permutation(np.unique(self.oracle.latest.rows["id"]))
            keys = np.setdiff1d(keys[: len(rows) // 2], rows["id"])
            rows["id"][: len(keys)] = keys
            is_stored = np.isin(rows["id"], self.oracle.latest.rows["id"])
            for name, share in shares.items():
                absent[name] = is_stored & (self.random.random(len(rows)) < share)
            for i, row in enumerate(rows):
                yield {"id": row["id"]} | {n: row[n] for n in absent if not absent[n][i]}

        if not self.conflicts(ds, lambda: ds.upsert(columns_of(rows))):
            assert ds.upsert(data(), delete_missing=text) == self.oracle.upsert(
                rows, matches, absent
            )

    def delete(self, ds):
        text, matches = self.new_filter()
        self.change(ds, lambda: ds.delete(text), lambda: self.oracle.delete(matches))

    def update(self, ds):
        text, matches = self.new_filter()
        self.change(
            ds,
            lambda: ds.update({"tag": "(tag + id) % 10"}, text),
            lambda: self.oracle.update(matches, tag=lambda rows: (rows["tag"] + rows["id"]) % 10),
        )

    def merge_insert(self, ds):
        rows, when_matched = self.new_rows(), self.pick(["update", "update", "delete", "keep"])
        insert_new, merge = (
            when_matched == "keep" or self.pick([False, True]),
            ds.merge_insert("id"),
        )
        if when_matched == "update":
            merge.when_matched_update_all("source.tag > target.tag")
        elif when_matched == "delete":
            merge.when_matched_delete()
        if insert_new:
            merge.when_not_matched_insert_all()
        self.change(
            ds,
            lambda: merge.execute(columns_of(rows)),
            lambda: self.oracle.merge_insert(rows, when_matched, insert_new),
        )

    def add_or_drop_column(self, ds):
        """While a function fills the column, others may write and compact."""
        if name := self.oracle.latest.extra:
            drop = partial(ds.drop_columns, [name])
            return self.change(ds, drop, lambda: self.oracle.set_extra(None, lambda _: np.nan))
        rivals = [self.pick([self.insert, self.update, self.delete, self.compact]) for _ in "ab"]

        def plus_tag(rows):
            return np.asarray(rows["id"], np.int64) + np.asarray(rows["tag"])

        def function(batch):
            if rivals and len(batch):
                rivals.pop()(pilum.dataset(self.uri))
            return {"extra": plus_tag(batch)}

        keys = np.arange(0, KEYS, 2)
        write, compute = self.pick(
            [
                (partial(ds.add_columns, function, ["id", "tag"], self.pick([70, None])), plus_tag),
                (partial(ds.add_columns, {"extra": "id + tag"}), plus_tag),
                (partial(ds.add_columns, {"extra": pa.int64()}), lambda _: np.nan),
                (
                    partial(ds.merge, {"id": keys, "extra": -keys}, "id"),
                    lambda rows: np.where(rows["id"] % 2, np.nan, -rows["id"]),
                ),
            ]
        )
        return self.change(ds, write, lambda: self.oracle.set_extra("extra", compute))

    def alter_column(self, ds):
        """A conversion moves a column into files of its own."""
        latest, schema = self.oracle.latest, pilum.dataset(self.uri).schema
        name = self.pick(["tag", "vector", latest.extra or "tag"])
        if name == latest.extra:
            alteration = {"name": f"{name}_"}
            expect = partial(self.oracle.commit, extra=f"{name}_")
        else:
            types = [pa.int64(), pa.int32()]
            if name == "vector":
                types = [pa.list_(item, DIMENSION) for item in (pa.float32(), pa.float64())]
            alteration = {"data_type": types[schema.field(name).type == types[0]]}
            expect = partial(
                self.oracle.commit, conversions=latest.conversions + (name == "vector")
            )
            if f"{name}_idx" in latest.indexes:
                pilum.dataset(self.uri).drop_index(f"{name}_idx")
                self.oracle.commit(
                    indexes={k: v for k, v in latest.indexes.items() if k != f"{name}_idx"}
                )
        self.change(ds, lambda: ds.alter_columns({"path": name, **alteration}), expect)

    def tag(self, ds):
        name, tags = self.pick(["a", "b"]), self.oracle.tags
        if name in tags and self.pick([False, True]):
            ds.tags.delete(name)
            del tags[name]
        else:
            version = int(self.random.integers(self.oracle.oldest, self.oracle.number + 1))
            (ds.tags.update if name in tags else ds.tags.create)(name, version)
            tags[name] = version

    def copy(self, _):
        with tempfile.TemporaryDirectory() as folder:
            copy = pilum.dataset(self.uri).copy_to(folder)
            self.check(copy, self.oracle.number)

    def erase(self, ds):
        if self.conflicts(ds, ds.erase_deleted):
            return
        try:
            ds.erase_deleted()
        except pilum.InvalidInput as error:
            assert any(f"'{name}'" in str(error) for name in self.oracle.tags)
            return
        while self.oracle.number < ds.version:
            self.oracle.commit()
        self.oracle.clean_up()
        for reader in [ds, *map(ds.checkout_version, self.oracle.tags)]:
            assert not any(part.num_deleted_rows for part in reader.get_fragments())
            ids = self.oracle.versions[reader.version].rows["_rowid"]
            assert np.isin(ids, self.oracle.latest.rows["_rowid"]).all()

    def overwrite(self, _):
        rows = self.new_rows()
        pilum.write_dataset(columns_of(rows), self.uri, mode="overwrite")
        self.oracle.overwrite(rows)

    def overtaken_overwrite(self, _):
        rows, before = self.new_rows(), self.oracle.latest

        def data():
            others = [self.insert, self.delete, self.restore, self.compact, self.optimize]
            self.pick(others)(pilum.dataset(self.uri))
            yield columns_of(rows)

        try:
            pilum.write_dataset(data(), self.uri, mode="overwrite")
            landed = True
        except pilum.CommitConflict:
            landed = False
        now = self.oracle.latest
        assert landed == (now.rows is before.rows and now.epoch == before.epoch)
        if landed:
            self.oracle.overwrite(rows)

    def restore(self, ds):
        if ds.version < self.oracle.oldest and ds.version not in self.oracle.tags.values():
            with pytest.raises(pilum.NotFound):
                ds.restore()
        else:
            self.oracle.restore(ds.version)
            ds.restore()

    def create_index(self, ds):
        metric = self.pick(METRICS)
        size = self.pick([{}, {"num_partitions": 5}, {"target_partition_size": 40}])
        if "HNSW" not in self.index_type:
            size = size | {"partitions_per_row": self.pick([1, 1, 2, 3])}
        ds.create_index("vector", self.index_type, metric=metric, replace=True, **size)
        self.oracle.commit(indexes=self.oracle.latest.indexes | {"vector_idx": metric})

    def create_scalar_index(self, ds):
        column = self.pick(["id", "tag"])
        ds.create_scalar_index(column, replace=True)
        self.oracle.commit(indexes=self.oracle.latest.indexes | {f"{column}_idx": None})

    def drop_index(self, ds):
        indexes = dict(self.oracle.latest.indexes)
        name = self.pick(list(indexes)) if indexes else None
        if name and not self.conflicts(ds, lambda: ds.drop_index(name)):
            ds.drop_index(name)
            del indexes[name]
            self.oracle.commit(indexes=indexes)

    def calibrate_index(self, ds):
        if "vector_idx" not in self.oracle.latest.indexes:
            return
        queries, text = np.nan_to_num(self.new_rows(200)["vector"]), self.pick([None, "tag < 5"])
        try:
            ds.calibrate_index("vector_idx", queries, text)
            self.oracle.commit()
        except pilum.InvalidInput as error:
            assert "holds no row" in str(error)

    def optimize(self, ds):
        reports = ds.optimize.optimize_indices(
            num_indices_to_merge=self.pick([None, None, None, 0, 1, 100]),
            retrain=self.pick(["auto", "auto", False, False, False, True]),
        )
        for report in reports:
            if report["action"] != "none":
                self.oracle.commit()
            assert ds.stats.index_stats(report["index_name"])["num_unindexed_rows"] == 0

    def compact(self, ds):
        options = self.pick([50, 1000]), self.pick([0, 0.3])
        compact = partial(ds.optimize.compact_files, *options)
        if not self.conflicts(ds, compact) and compact() and ds.version > self.oracle.number:
            self.oracle.commit()

    def maintain(self, ds):
        plan, report = ds.maintain(dry_run=True), ds.maintain()
        assert report["compaction"]["rows_rewritten"] == plan["compaction"]["rows_rewritten"]
        while self.oracle.number < ds.version:
            self.oracle.commit()
        self.oracle.clean_up_untagged()
        for index in report["indices"]:
            assert ds.stats.index_stats(index["index_name"])["num_unindexed_rows"] <= 32

    def cleanup(self, ds):
        report = ds.cleanup_old_versions(timedelta(0), delete_unverified=self.pick([False, True]))
        kept = self.oracle.clean_up()
        assert report["old_versions"] == self.oracle.num_removed
        assert ds.version in kept
        assert [entry["version"] for entry in ds.versions()] == sorted(kept)
        for version in kept:
            ds.checkout_version(version).validate()
            self.check(ds.checkout_version(version))

    def reopen(self, ds):
        self.handles[self.handles.index(ds)] = pilum.dataset(self.uri)

    def checkout_latest(self, ds):
        ds.checkout_latest()
        assert ds.version == self.oracle.number

    def checkout_version(self, ds):
        version = int(self.random.integers(self.oracle.oldest, self.oracle.number + 1))
        self.handles[self.handles.index(ds)] = ds.checkout_version(version)

    def check(self, ds, number=None):
        version = self.oracle.versions[number or ds.version]
        assert ds.schema.names[3:] == ([version.extra] if version.extra else [])
        rows, (text, matches) = version.rows, self.new_filter()
        assert {index["name"] for index in ds.list_indices()} == set(version.indexes)
        assert_holds(ds.to_table(with_row_id=True), rows)
        assert_holds(ds.to_table(["id"], text, with_row_id=True), rows[matches(rows)])
        some = self.random.permutation(rows)[:10]
        assert_holds(ds.take_rows(some["_rowid"]), some)
        found, metric = version.searchable(), version.indexes.get("vector_idx", "l2")
        self.check_search(ds, found, metric, None)
        self.check_search(ds, found[matches(found)], metric, text)
        if "vector_idx" in version.indexes:
            stats = ds.stats.index_stats("vector_idx")
            parts = (stats[f"num_{kind}_rows"] for kind in ("indexed", "unindexed", "skipped"))
            assert sum(parts) == len(rows)

    def check_search(self, ds, rows, metric, text):
        """Any effort gives distinct live rows at their exact distances; full effort the nearest."""
        query, k = self.new_rows(1)["vector"][0], self.pick([1, 10, 100])
        query = np.nan_to_num(query)
        exact = exact_distances(rows["vector"], query, metric)[0]
        full = {"nprobes": 10_000, "refine_factor": 10_000}
        for effort in (full, self.pick([{}, {"adapt": False}, {"nprobes": 1}])):
            table = ds.search(query, k, columns=["id"], filter=text, with_row_id=True, **effort)
            row_ids, distances = table["_rowid"].to_numpy(), table["_distance"].to_numpy()
            assert len(set(row_ids)) == len(row_ids) == min(k, len(rows))
            assert np.isin(row_ids, rows["_rowid"]).all()
            positions = np.searchsorted(rows["_rowid"], row_ids)
            assert (table["id"].to_numpy() == rows["id"][positions]).all()
            np.testing.assert_allclose(distances, exact[positions], rtol=1e-4, atol=1e-4)
            if effort is full:
                np.testing.assert_allclose(distances, np.sort(exact)[:k], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_history_agrees_with_the_oracle(uri, seed):
    history = History(uri, seed)
    for _ in range(STEPS):
        history.step()
    pilum.dataset(uri).validate()
