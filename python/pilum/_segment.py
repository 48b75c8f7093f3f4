"""Index segments that are built but not committed."""

from collections.abc import Iterable
from typing import Any

from pilum import _core
from pilum._checks import public, wrong_value
from pilum._model import IndexModel
from pilum._types import StorageOptions, Uri


class IndexSegment:
    """The index of some fragments, from `create_index_uncommitted`. It is immutable, and pickles.

    It holds its model and the names of its files, which lie in the dataset.
    """

    def __init__(self, core: _core.IndexSegment) -> None:
        self._core = core

    @property
    def name(self) -> str:
        """Unique. Errors refer to the segment by it."""
        return self._core.name()

    @property
    def column(self) -> str:
        return self._core.column()

    @property
    def fragment_ids(self) -> list[int]:
        return self._core.fragment_ids()

    @property
    def num_rows(self) -> int:
        return self._core.num_rows()

    @property
    def model(self) -> IndexModel:
        return IndexModel(self._core.model())

    @public
    def save(self, uri: Uri, storage_options: StorageOptions | None = None) -> None:
        """Writes one file, which `load_segment` reads."""
        self._core.save(uri=uri, storage_options=storage_options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_segment, (self._core.serialize(),)

    def __repr__(self) -> str:
        return f"<pilum.IndexSegment {self.name}, {self.num_rows} rows of {self.column!r}>"


@public
def load_segment(uri: Uri, storage_options: StorageOptions | None = None) -> IndexSegment:
    """Reads a segment that `IndexSegment.save` wrote."""
    return IndexSegment(_core.load_segment(uri=uri, storage_options=storage_options))


def _unpickle_segment(serialized: bytes) -> IndexSegment:
    return IndexSegment(_core.deserialize_segment(serialized))


def segment_cores(segments: Iterable[IndexSegment]) -> list[_core.IndexSegment]:
    if not isinstance(segments, Iterable) or isinstance(segments, str | bytes):
        raise wrong_value("segments", "a list of IndexSegment", segments)
    cores = []
    for segment in segments:
        if not isinstance(segment, IndexSegment):
            raise wrong_value("each of segments", "an IndexSegment", segment)
        cores.append(segment._core)
    return cores
