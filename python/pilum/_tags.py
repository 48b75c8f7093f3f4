"""`Dataset.tags`."""

import builtins
import time
from datetime import timedelta
from typing import Literal

from pilum import _core
from pilum._checks import public, wrong_value
from pilum.errors import InvalidInput, NotFound


class Tags:
    """Names for the versions of a dataset. Clean-up keeps a version while a tag names it.

    Changing a tag is atomic and makes no version.
    """

    def __init__(self, core: _core.Dataset) -> None:
        self._core = core

    def __contains__(self, tag: object) -> bool:
        return tag in self.list()

    @public
    def create(self, tag: str, version: int | str | None = None) -> None:
        """Tags a version, given by its number or another tag; by default that of the handle."""
        self._core.create_tag(tag=tag, version=self._number_of(version))

    @public
    def update(self, tag: str, version: int | str | None = None) -> None:
        """Moves a tag that exists, by default to the version of the handle."""
        self._core.update_tag(tag=tag, version=self._number_of(version))

    @public
    def delete(self, tag: str) -> None:
        self._core.delete_tag(tag=tag)

    @public
    def get_version(self, tag: str) -> int:
        if not isinstance(tag, str):
            raise wrong_value("tag", "a string", tag)
        versions = dict(self._core.list_tags())
        if tag not in versions:
            raise NotFound(f"{self._core.uri()!r} has no tag {tag!r}")
        return versions[tag]

    @public
    def get(self, tag: str) -> dict[str, int]:
        """What `list` has for one tag."""
        return {"version": self.get_version(tag)}

    @public
    def list(self) -> dict[str, dict[str, int]]:
        """The `version` of each tag, by its name."""
        return {name: {"version": version} for name, version in self._core.list_tags()}

    @public
    def list_ordered(
        self, order: Literal["asc", "desc"] | None = None
    ) -> builtins.list[tuple[str, dict[str, int]]]:
        """The items of `list` by version, by default the newest first, and then by name."""
        if order is not None and str(order) not in ("asc", "desc"):
            raise wrong_value("order", "'asc' or 'desc'", order)
        return sorted(
            self.list().items(), key=lambda tag: tag[1]["version"], reverse=order != "asc"
        )

    def _number_of(self, version: int | str | None) -> int:
        if version is None:
            return self._core.version()
        return self.get_version(version) if isinstance(version, str) else version


def refuse_old_tagged_versions(core: _core.Dataset, older_than: timedelta) -> None:
    """Raises InvalidInput if clean-up would keep a version only because it has a tag."""
    tags = core.list_tags()
    made = {entry["version"]: entry["timestamp"].timestamp() for entry in core.versions()}
    latest, limit = max(made, default=0), time.time() - older_than.total_seconds()
    # A version is old once its successor is, or has been removed.
    old = [
        name for name, version in tags if version < latest and made.get(version + 1, limit) <= limit
    ]
    if old:
        raise InvalidInput(
            f"old versions are kept by the tags {', '.join(map(repr, old))}: delete those, or "
            "leave out error_if_tagged_old_versions to clean up around them"
        )
