"""`Dataset.optimize` and `Dataset.stats`, and the options of maintenance."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

from pilum import _core
from pilum._checks import public, unknown_option, wrong_value
from pilum._model import IndexModel
from pilum.errors import InvalidInput

DEFAULT_GRACE = timedelta(days=7)
_FOREVER = timedelta(days=36500)  # and still within the range of the engine's clock
_BACKGROUND_OPTIONS = ("older_than", "num_threads", "memory_limit", "scratch_dir")


def grace_period(older_than: object) -> timedelta:
    grace = DEFAULT_GRACE if older_than is None else older_than
    if not isinstance(grace, timedelta):
        raise wrong_value("older_than", "a timedelta of zero or more", grace)
    if grace < timedelta(0):
        raise InvalidInput(f"older_than must be a timedelta of zero or more, not {grace}")
    return grace


def grace_microseconds(older_than: object) -> int:
    return min(grace_period(older_than), _FOREVER) // timedelta(microseconds=1)


def background_options(auto_maintain: object) -> dict[str, Any] | None:
    """What the engine takes for `auto_maintain`."""
    if auto_maintain is False or auto_maintain is None:
        return None
    given = {} if auto_maintain is True else auto_maintain
    if not isinstance(given, Mapping):
        raise wrong_value("auto_maintain", "True, False or a dict", auto_maintain)
    if unknown := [key for key in given if key not in _BACKGROUND_OPTIONS]:
        raise unknown_option(str(unknown[0]), _BACKGROUND_OPTIONS)
    options = dict(given)
    options["older_than"] = grace_microseconds(options.get("older_than"))
    return options


class DatasetOptimizer:
    """Keeps the indexes and files of a dataset in shape. Searches and writes go on meanwhile."""

    def __init__(self, core: _core.Dataset) -> None:
        self._core = core

    @public
    def optimize_indices(
        self,
        index_names: Sequence[str] | None = None,
        num_indices_to_merge: int | None = None,
        retrain: bool | Literal["auto"] = "auto",
        drift_threshold: float = 1.1,
        dry_run: bool = False,
        **resources: Any,
    ) -> list[dict[str, Any]]:
        """Indexes new rows and repairs drift, as cheaply as will do. Returns a report per index.

        An index is retrained when its average loss exceeds `drift_threshold` times that of its
        last training, unless `retrain` forbids or forces it. `dry_run` only reports the plan.
        """
        return self._core.optimize_indices(
            index_names=index_names,
            num_indices_to_merge=num_indices_to_merge,
            retrain=retrain,
            drift_threshold=drift_threshold,
            dry_run=dry_run,
            **resources,
        )

    @public
    def compact_files(
        self,
        target_rows_per_fragment: int | None = None,
        materialize_deletions_threshold: float = 0.1,
    ) -> dict[str, int]:
        """Joins small fragments, and rewrites those whose deleted share is above the threshold.

        With a target it joins all neighbours below that, and else only those of like size.
        """
        return self._core.compact_files(
            target_rows_per_fragment=target_rows_per_fragment,
            materialize_deletions_threshold=materialize_deletions_threshold,
        )


class DatasetStats:
    """Measures the indexes and files of a dataset."""

    def __init__(self, core: _core.Dataset) -> None:
        self._core = core

    @public
    def storage_stats(self) -> dict[str, int]:
        """This version's `data_bytes` and `index_bytes`, and the `old_bytes` of all other files.

        It also counts `num_files` and `num_versions`.
        """
        return self._core.storage_stats()

    @public
    def index_stats(self, name: str) -> dict[str, Any]:
        """The type, coverage, partitions, segments, loss, size and fingerprint of an index."""
        return self._core.index_stats(name=name)

    @public
    def index_model(self, name: str) -> IndexModel:
        """The model of a vector index, with its centroids as `optimize_indices` has left them."""
        return IndexModel(self._core.index_model(name=name))

    @public
    def search_stats(self, name: str) -> dict[str, Any]:
        """This handle's `queries` of an index, its `audited_queries` and their `measured_recall`.

        The recall is None until a query has been measured.
        """
        return self._core.search_stats(name=name)

    @public
    def estimate_recall(self, name: str, k: int = 10, queries: Any = None, **options: Any) -> float:
        """Mean recall@k of a new handle's search under the `options`, against exact search.

        Without `queries` it samples rows, and leaves them and their copies out of the results.
        """
        return self._core.estimate_recall(name=name, k=k, queries=queries, **options)
