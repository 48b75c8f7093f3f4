"""From the arguments of a read to those of a search."""

import importlib.util
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import pyarrow as pa

from pilum import _core
from pilum._checks import integer_from, unknown_option, wrong_value
from pilum._scanner import as_orderings
from pilum.errors import InvalidInput

_USUAL_K = 10
_TEXT_QUERY_KEYS = ("query", "columns")
_ARROW_VALUES = (pa.Scalar, pa.Array, pa.ChunkedArray)

# PyStemmer's extension holds Snowball's C library, which the engine calls without the GIL.
if (_stemmer := importlib.util.find_spec("Stemmer")) and _stemmer.origin:
    _core.set_snowball_library(_stemmer.origin)


def search_arguments(k: int | None, options: dict[str, Any]) -> dict[str, Any]:
    """Completes `options`, which are all the other arguments of `search`."""
    if "order_by" in options:
        options["order_by"] = as_orderings(options["order_by"])
    if (text := options.get("text")) is not None and isinstance(text, _ARROW_VALUES):
        options["text"] = text.as_py() if isinstance(text, pa.Scalar) else text.to_pylist()
    if k is None:
        only_text = options.get("q") is None and options.get("text") is not None
        if only_text or options.get("distance_range") is not None:
            k = _core.EVERY_ROW
    options["k"] = k
    return options


def _vector_options(nearest: Any, shared: Mapping[str, Any]) -> dict[str, Any]:
    if nearest is None:
        return {}
    if not isinstance(nearest, Mapping) or not all(isinstance(key, str) for key in nearest):
        raise wrong_value("nearest", "a dict of search options", nearest)
    if "q" not in nearest:
        raise InvalidInput("nearest needs a query under the key 'q'")
    if misplaced := nearest.keys() & shared.keys():
        raise InvalidInput(f"{min(misplaced)} is an argument of to_table, not a key of nearest")
    return dict(nearest)


def _text_options(query: Any) -> dict[str, Any]:
    if query is None:
        return {}
    if isinstance(query, str):
        return {"text": query}
    if not isinstance(query, Mapping):
        raise wrong_value(
            "full_text_query", "a string, or a dict with 'query' and 'columns'", query
        )
    if others := query.keys() - _TEXT_QUERY_KEYS:
        raise unknown_option(min(map(str, others)), _TEXT_QUERY_KEYS)
    if not isinstance(text := query.get("query"), str):
        raise wrong_value("the 'query' of full_text_query", "a string", text)
    return {"text": text, "text_column": query.get("columns")}


def search_page(
    core: _core.Dataset,
    nearest: Any,
    full_text_query: Any,
    fast_search: bool | None,
    shared: dict[str, Any],
    limit: int | None,
    offset: int | None,
) -> pa.Table:
    offset = 0 if offset is None else integer_from(0, "offset", offset)
    limit = None if limit is None else integer_from(0, "limit", limit)
    options = _vector_options(nearest, shared) | _text_options(full_text_query) | shared
    if fast_search is not None:
        options["fast_search"] = fast_search
    # Sorted pages are all cut from the same k rows.
    follows_limit = limit and not options.get("order_by")
    # Which rows these choose depends on k, so a larger k need not begin with the same rows.
    depends_on_k = options.get("diversity") or options.get("group_size", 1) != 1
    if offset and depends_on_k and options.get("k") is None:
        raise InvalidInput(
            "with diversity or group_size, pages are cut from one result: give its k in nearest"
        )
    k = options.get("k", None if follows_limit or nearest is None else _USUAL_K)
    is_whole = not offset and (not limit or (isinstance(k, Integral) and k <= limit))
    if limit and follows_limit and k is None:
        k = min(offset + limit, _core.EVERY_ROW)
    table = core.search(not is_whole, **search_arguments(k, options))
    return table.slice(offset, limit) if offset or limit is not None else table
