"""Keeps an index fit while a stream of rows drifts, with one call after each batch.

    python examples/drifting_stream.py

More of the same arrives, then a new topic, then rows unlike any before. At the end the index is
compared with one that only appended, and with a fresh build.
"""

import tempfile

import numpy as np

import pilum

rng = np.random.default_rng(0)
# Like embeddings, the rows vary along fewer directions than they have dimensions.
DIRECTIONS = rng.normal(size=(8, 32))


def topic(centre, count, spread=1.0):
    return (rng.normal(centre, spread, size=(count, 8)) @ DIRECTIONS).astype(np.float32)


def rows_scanned(ds, queries):
    """A query's mean, with the fewest probes that find 95% of the ten nearest rows."""
    _, truth = ds.searcher(use_index=False).search(queries)
    for nprobes in range(1, 1000):
        _, ids, work = ds.searcher(nprobes=nprobes).search(queries, stats=True)
        if (ids[:, :, None] == truth[:, None, :]).any(axis=2).mean() >= 0.95:
            return work["rows_scanned"] // len(queries)
    raise RuntimeError("the recall is never reached")


def main(folder):
    first = topic(0, 20_000)
    maintained = pilum.write_dataset(first, f"{folder}/maintained").create_index("vector")
    appended = pilum.write_dataset(first, f"{folder}/appended").create_index("vector")

    batches = [topic(0, 500), topic(1.5, 1000, 0.3), topic(1.5, 1000, 0.3), topic(-4, 5000)]
    for batch in batches:
        maintained.insert(batch)
        [report] = maintained.optimize.optimize_indices()
        print(f"{report['action']}: {report['reason']}")
        appended.insert(batch)
        appended.optimize.optimize_indices(num_indices_to_merge=0)

    queries = topic(-4, 500)
    print("\nRows scanned for a query like the newest rows")
    print("only appended:", rows_scanned(appended, queries))
    print("maintained:", rows_scanned(maintained, queries))
    print("fresh:", rows_scanned(appended.create_index("vector", replace=True), queries))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
