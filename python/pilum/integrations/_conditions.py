"""Builds filters on metadata. Keys and values are always parameters, and never part of the SQL.

A comparison with a missing key, or with a value of another type, is unknown in SQL. Here that
counts as false, so the negation of a condition keeps exactly the rows that the condition does not.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pilum._checks import wrong_value
from pilum.errors import InvalidInput

_LISTS = (list, tuple, set, frozenset, np.ndarray)
# In JSON, a string that starts so may be read as a time or a UUID, and then equals other spellings.
_MAY_SPELL_A_VALUE = re.compile(r"[0-9{]|urn:|[0-9a-f]{8}", re.IGNORECASE)


class Sql(NamedTuple):
    """A predicate or a value, and what fills its `?`."""

    text: str
    params: tuple[Any, ...] = ()

    def within(self, template: str, *values: Any) -> "Sql":
        """This in place of the template's `{}`. The `values` fill the `?` that follow it."""
        return Sql(template.format(self.text), (*self.params, *values))


EVERYTHING = Sql("TRUE")  # no condition was given
NOTHING = Sql("FALSE")


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _join(" AND ", [c for c in conditions if c is not EVERYTHING]) or EVERYTHING


def any_of(conditions: Iterable[Sql]) -> Sql:
    parts = [c for c in conditions if c is not NOTHING]
    if any(part is EVERYTHING for part in parts):
        return EVERYTHING
    return _join(" OR ", parts) or NOTHING


def negation(condition: Sql) -> Sql:
    return EVERYTHING if condition is NOTHING else condition.within("({}) IS NOT TRUE")


def _join(word: str, parts: Sequence[Sql]) -> Sql | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    text = word.join(part.text for part in parts)
    return Sql(f"({text})", tuple(value for part in parts for value in part.params))


def metadata_at(path: Sequence[str]) -> Sql:
    return Sql("metadata" + "[?]" * len(path), tuple(path))


def has_key(path: Sequence[str]) -> Sql:
    steps = "".join(f"[{json.dumps(key)}]" for key in path)
    return Sql("json_exists(metadata, ?)", (f"${steps}",))


def is_list(value: Any) -> bool:
    return isinstance(value, _LISTS) and getattr(value, "ndim", 1) > 0


def _single(value: Any) -> Any:
    if value is None or is_list(value) or isinstance(value, Mapping):
        raise wrong_value("the value to compare with", "a string, number, boolean or date", value)
    return value


def _several(values: Any) -> list[Any]:
    """A value that stands alone is a list of one."""
    return list(values) if is_list(values) else [values]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_value("the text to look for", "a string", value)
    return value


def _may_spell_a_value(value: Any) -> bool:
    return isinstance(value, str) and _MAY_SPELL_A_VALUE.match(value) is not None


def _exactly(value: Any) -> str:
    """The parameter for a value that equals only itself."""
    return "CAST(? AS VARCHAR)" if _may_spell_a_value(value) else "?"


def _among(template: str, field: Sql, values: Any) -> Sql:
    """The `values` make the list in place of the template's `[]`."""
    items = [_single(value) for value in _several(values)]
    if not any(map(_may_spell_a_value, items)):
        return field.within(template.replace("[]", "?"), items)
    return field.within(template.replace("[]", f"[{', '.join(map(_exactly, items))}]"), *items)


def _equals(field: Sql, value: Any) -> Sql:
    if value is None:
        return field.within("{} IS NULL")
    if not isinstance(value, list | tuple):
        return field.within("{} = " + _exactly(value), _single(value))
    items = [_equals(field.within("{}[?]", i + 1), item) for i, item in enumerate(value)]
    return all_of([field.within("array_length({}) = ?", len(value)), *items])


def _is_in(field: Sql, values: Any) -> Sql:
    given = _several(values)
    present = [value for value in given if value is not None]
    parts = [_among("{} IN []", field, present)] if present else []
    return any_of(parts + [_equals(field, None)] * (len(present) < len(given)))


def _between(field: Sql, bounds: Any) -> Sql:
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise wrong_value("a range", "a list of its two ends", bounds)
    return field.within("({} BETWEEN ? AND ?)", *map(_single, bounds))


def _contains(field: Sql, value: Any) -> Sql:
    """As Python's `in`: an item of a list, or a part of a string."""
    item = field.within(f"array_has({{}}, {_exactly(value)})", _single(value))
    return any_of([item, OPERATORS["text"](field, value)]) if isinstance(value, str) else item


def _with(template: str, check: Callable[[Any], Any]) -> Callable[[Sql, Any], Sql]:
    return lambda field, value: field.within(template, check(value))


OPERATORS: dict[str, Callable[[Sql, Any], Sql]] = {
    "eq": _equals,
    "ne": lambda field, value: negation(_equals(field, value)),
    "gt": _with("{} > ?", _single),
    "gte": _with("{} >= ?", _single),
    "lt": _with("{} < ?", _single),
    "lte": _with("{} <= ?", _single),
    "between": _between,
    "in": _is_in,
    "nin": lambda field, values: negation(_is_in(field, values)),
    "contains": _contains,
    "any": partial(_among, "array_has_any({}, [])"),
    "all": partial(_among, "array_has_all({}, [])"),
    "text": _with("contains({}, ?)", _text),
    "itext": _with("contains(lower({}), lower(?))", _text),
    "like": _with("{} LIKE ?", _text),
    "ilike": _with("{} ILIKE ?", _text),
}


def is_empty(field: Sql) -> Sql:
    return any_of(_equals(field, value) for value in (None, "", ()))


def from_dict(filter: Mapping[str, Any]) -> Sql:
    """Translates a filter in the style of MongoDB, such as {"year": {"$gt": 2020}}."""
    try:
        return _from_dict(filter, ())
    except RecursionError:
        raise InvalidInput("the filter is nested too deeply") from None


def _from_dict(filter: Any, path: tuple[str, ...]) -> Sql:
    if not isinstance(filter, Mapping):
        raise wrong_value("a condition", "a dict of keys or operators", filter)
    if path and not filter:
        raise InvalidInput(f"the condition on {path[-1]!r} is empty")
    return all_of([_from_item(key, value, path) for key, value in filter.items()])


def _from_item(key: Any, value: Any, path: tuple[str, ...]) -> Sql:
    if not isinstance(key, str):
        raise wrong_value("a key of a filter", "a string", key)
    if not key.startswith("$"):
        if not isinstance(value, Mapping):
            value = {"$in" if is_list(value) else "$eq": value}
        return _from_dict(value, (*path, key))
    if key in ("$and", "$or", "$nor", "$not"):
        parts = [_from_dict(part, path) for part in _several(value)]
        if key == "$and":
            return all_of(parts)
        return any_of(parts) if key == "$or" else negation(any_of(parts))
    if key != "$exists" and key[1:] not in OPERATORS:
        known = ", ".join(f"${name}" for name in [*OPERATORS, "exists", "and", "or", "nor", "not"])
        raise InvalidInput(f"unknown operator {key!r} in a filter; the operators are {known}")
    if not path:
        raise InvalidInput(f"{key} needs a key of the metadata, as in {{'year': {{'{key}': ...}}}}")
    if key != "$exists":
        return OPERATORS[key[1:]](metadata_at(path), value)
    if not isinstance(value, bool):
        raise wrong_value("$exists", "True or False", value)
    return has_key(path) if value else negation(has_key(path))
