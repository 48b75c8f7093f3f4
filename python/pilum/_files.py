"""Opens files for the engine, and lends it Python's codecs and libraries."""

import codecs
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from pilum import _core, _libraries
from pilum._checks import wrong_value
from pilum.errors import InvalidInput

OPTIONS = (
    "format",
    "vector_column",
    "encoding",
    "delimiter",
    "decimal",
    "quoting",
    "date_order",
    "header",
    "skip_rows",
    "skip_lines",
    "column_names",
    "text_columns",
    "source_storage_options",
)


def open_files(
    paths: list[Any],
    target: pa.Schema | None,
    options: Mapping[str, Any],
    storage_options: Mapping[str, Any] | None,
) -> tuple[_core.Stream, list[str]]:
    """The rows, and a note on each part of the input that gives none."""
    given = dict(options)
    encoding = given.pop("encoding", None)
    source_options = given.pop("source_storage_options", None)
    lines = given.pop("skip_lines", None)
    return _core.read_files(
        paths=paths,
        schema=target,
        storage_options=storage_options if source_options is None else source_options,
        new_decoder=None if encoding is None else _decoder_maker(encoding),
        library_reader=functools.partial(_libraries.read, target, given.get("vector_column")),
        skip_lines=list(lines) if isinstance(lines, Iterable) else [] if lines is None else [lines],
        **given,
    )


def _decoder_maker(encoding: Any) -> Callable[[], Callable[[bytes], bytes]]:
    try:
        "".encode(encoding)  # which also refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise wrong_value("encoding", "a name such as 'utf-16' or 'cp1252'", encoding) from None

    def new_decoder() -> Callable[[bytes], bytes]:
        decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder(encoding)()

        def decode(data: bytes) -> bytes:
            try:
                return decoder.decode(data, final=not data).encode()
            except UnicodeError as error:
                raise InvalidInput(f"the text is not in the given encoding: {error}") from None

        return decode

    return new_decoder
