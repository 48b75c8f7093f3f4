"""Training from existing centroids, against training cold."""

from functools import partial
from pathlib import Path

from benchmarks.drift.arrivals import QUERY_KINDS, Arrival, Queries
from benchmarks.drift.cost import Index, measure
from benchmarks.drift.replay import PilumIndex, write
from benchmarks.report import Row
from benchmarks.timing import timed


def compare(
    arrival: Arrival, before: int, step: int, queries: dict[tuple[int, str], Queries], folder: Path
) -> Row:
    """Trains on the rows of `step`. The warm start has centroids trained at step `before`."""
    # Rows that have left are written too, so that a row's id is its number.
    dataset = write(arrival, range(arrival.live(before).stop), folder / "dataset")
    dataset.delete(f"id < {arrival.live(before).start}")
    train = partial(dataset.train_index_model, "vector", "IVF_RQ", metric=arrival.metric)
    centroids = train().centroids
    live = arrival.live(step)
    write(arrival, range(arrival.live(before).stop, live.stop), folder / "dataset")
    dataset.delete(f"id < {live.start}")
    dataset.checkout_latest()
    dataset.searcher(use_index=False).search(arrival.held_out[0])  # Maps and checks the rows.

    cold_seconds, cold = timed(train)
    warm_seconds, warm = timed(
        partial(train, ivf_centroids=centroids, warm_start=True, num_partitions=len(cold.centroids))
    )
    indexes: list[Index] = []
    for model in (warm, cold):
        dataset.create_index("vector", model=model, replace=True)
        indexes.append(PilumIndex(dataset.checkout_version(dataset.version)))
    row: Row = {
        "arrival": arrival.name,
        "from step": before,
        "cold s": cold_seconds,
        "time": warm_seconds / cold_seconds,
    }
    for kind in QUERY_KINDS:
        costs = measure(indexes, queries[step, kind])
        row[f"rows scanned, {kind}"] = costs[0].rows_scanned / costs[1].rows_scanned
    return row
