"""Decides which storage options go into a pickle."""

from pilum._types import StorageOptions


def for_pickle(options: StorageOptions | None) -> StorageOptions | None:
    return options
