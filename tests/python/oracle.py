"""What a dataset should hold after each write, kept in NumPy arrays."""

from dataclasses import dataclass, field, replace

import numpy as np

DIMENSION = 8
GIVEN = [("id", "i8"), ("tag", "i8"), ("vector", "f4", DIMENSION)]
# `extra` stands for the column that is added and dropped, and is NaN where that is null.
ROW = np.dtype([("_rowid", "i8"), *GIVEN, ("extra", "f8")])


@dataclass(frozen=True)
class Version:
    rows: np.ndarray  # of ROW, in the order of row ids
    epoch: int  # the version that last created, overwrote or restored
    indexes: dict = field(default_factory=dict)  # a metric, or None for a scalar index, by name
    extra: str | None = None  # the name that this column has, if it is there
    conversions: int = 0  # of the vector column

    def searchable(self):
        return self.rows[np.isfinite(self.rows["vector"]).all(axis=1)]


class Oracle:
    """Like a dataset, it makes no version for a write that changes no row."""

    def __init__(self):
        self.versions = {}
        self.oldest = 1
        self.tags = {}
        self._spared = set()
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

    def clean_up_untagged(self):
        """A clean-up with a long grace takes only the old versions that have lost their tags."""
        self._spared &= set(self.tags.values())

    def clean_up(self):
        """Returns the versions that are left, and notes how many went."""
        before = self._spared | set(range(self.oldest, self.number + 1))
        self.oldest, self._spared = self.number, {self.number, *self.tags.values()}
        self.num_removed = len(before - self._spared)
        return self._spared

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
        absent = {"extra": np.isin(rows["id"], stored["id"])} | (absent or {})
        for name, lacking in absent.items():
            for i in np.flatnonzero(lacking):
                rows[name][i] = newest[rows["id"][i]][name]
        gone = np.isin(stored["id"], rows["id"]) | (matches(stored) if matches else False)
        updated = np.isin(rows["id"], stored["id"]).sum()
        self._change(gone, rows)
        return counts(len(rows) - updated, updated, gone.sum() - updated)

    def update(self, matches, **values):
        gone = matches(self.latest.rows)
        rows = self.latest.rows[gone]
        for name, compute in values.items():
            rows[name] = compute(rows)
        self._change(gone, rows)
        return counts(updated=len(rows)) | {"num_rows_updated": len(rows)}

    def merge_insert(self, rows, when_matched, insert_new):
        """A row is updated where the given `tag` is higher."""
        stored, written = self.latest.rows, []
        gone = np.isin(stored["id"], rows["id"]) & (when_matched == "delete")
        for row in rows:
            same = stored["id"] == row["id"]
            if when_matched == "update":
                lower = same & (stored["tag"] < row["tag"])
                gone |= lower
                written += [
                    (*old.item()[:2], row["tag"], row["vector"], old["extra"])
                    for old in stored[lower]
                ]
            if insert_new and not same.any():
                written.append(row.item())
        updated = gone.sum() if when_matched == "update" else 0
        self._change(gone, np.array(written, ROW))
        return counts(len(written) - updated, updated, gone.sum() - updated)

    def set_extra(self, name, compute):
        rows = self.latest.rows.copy()
        rows["extra"] = compute(rows)
        self.commit(rows=rows, extra=name)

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
