"""What a dataset should hold after each write, kept in NumPy arrays."""

from dataclasses import dataclass, field, replace

import numpy as np

DIMENSION = 8
ROW = np.dtype([("_rowid", "i8"), ("id", "i8"), ("tag", "i8"), ("vector", "f4", DIMENSION)])


@dataclass(frozen=True)
class Version:
    rows: np.ndarray  # of ROW, in the order of row ids
    epoch: int  # the version that last created, overwrote or restored
    indexes: dict = field(default_factory=dict)  # a metric, or None for a scalar index, by name

    def searchable(self):
        return self.rows[np.isfinite(self.rows["vector"]).all(axis=1)]


class Oracle:
    """Like a dataset, it makes no version for a write that changes no row."""

    def __init__(self):
        self.versions = {}
        self.oldest = 1
        self._next_row_id = 0

    @property
    def number(self):
        return len(self.versions)

    @property
    def latest(self):
        return self.versions[self.number]

    def commit(self, **changes):
        self.versions[self.number + 1] = replace(self.latest, **changes)

    def overwrite(self, rows):
        self.versions[self.number + 1] = Version(self._numbered(rows), self.number + 1)

    def restore(self, number):
        self.versions[self.number + 1] = replace(self.versions[number], epoch=self.number + 1)

    def insert(self, rows):
        self._change(np.zeros(len(self.latest.rows), bool), rows)
        return counts(inserted=len(rows))

    def delete(self, matches):
        gone = matches(self.latest.rows)
        self._change(gone, np.empty(0, ROW))
        return counts(deleted=gone.sum())

    def upsert(self, rows, matches=None, absent=None):
        """`absent` says by column which rows lack it. Their keys must be stored."""
        stored, rows = self.latest.rows, rows.copy()
        newest = {row["id"]: row for row in stored}
        for name, lacking in (absent or {}).items():
            for i in np.flatnonzero(lacking):
                rows[name][i] = newest[rows["id"][i]][name]
        gone = np.isin(stored["id"], rows["id"]) | (matches(stored) if matches else False)
        updated = np.isin(rows["id"], stored["id"]).sum()
        self._change(gone, rows)
        return counts(len(rows) - updated, updated, gone.sum() - updated)

    def _change(self, gone, added):
        if gone.any() or len(added):
            self.commit(rows=np.concatenate([self.latest.rows[~gone], self._numbered(added)]))

    def _numbered(self, rows):
        rows = rows.copy()
        rows["_rowid"] = self._next_row_id + np.arange(len(rows))
        self._next_row_id += len(rows)
        return rows


def counts(inserted=0, updated=0, deleted=0):
    return {"num_inserted_rows": inserted, "num_updated_rows": updated, "num_deleted_rows": deleted}
