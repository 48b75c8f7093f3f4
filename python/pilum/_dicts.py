"""Tells when dicts are too unlike to become a struct, and writes Python values as JSON.

The rule and the spelling are the engine's, in src/ingest/widen.h and src/filter/json_writer.h. They
are applied here too because building a struct would already take the room that they save.
"""

import datetime
import decimal
import itertools
import json
import sys
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pilum._values import is_list_type

LISTS = (list, tuple, set, frozenset, np.ndarray)

_MAX_SPARSE_FIELDS = 32
_MAX_DENSE_FIELDS = 1024
_DENSE_SHARE = 0.75
_MAX_STRUCT_DEPTH = 48


def first_item(cell: Any) -> Any:
    """The first value in it that is no list, or None."""
    if not isinstance(cell, LISTS) or getattr(cell, "ndim", 1) == 0:
        return cell
    return next((item for item in map(first_item, cell) if item is not None), None)


def is_pandas_null(cls: type) -> bool:
    pandas = sys.modules.get("pandas")
    return any(
        cls is type(getattr(pandas, name)) for name in ("NA", "NaT") if hasattr(pandas, name)
    )


@dataclass
class KeyCount:
    """The keys of a column's dicts, at any depth."""

    fields: int = 0
    new_fields: int = 0  # that the column's type lacks
    members: int = 0  # of all the dicts
    slots: int = 0  # the members that they would have if none lacked a key
    depth: int = 0

    @property
    def needs_json(self) -> bool:
        return self.new_fields > _MAX_DENSE_FIELDS or self.depth > _MAX_STRUCT_DEPTH

    @property
    def is_sparse(self) -> bool:
        is_wide = self.new_fields > 0 and self.fields > _MAX_SPARSE_FIELDS
        return is_wide and self.members < _DENSE_SHARE * self.slots

    def add(self, values: list[Any], known: pa.DataType | None, depth: int = 0) -> None:
        if isinstance(known, pa.MapType | pa.JsonType):
            return
        self.depth = max(self.depth, depth)
        classes = set(map(type, values))
        if not self.needs_json and any(issubclass(cls, LISTS) for cls in classes):
            lists = [x for x in values if isinstance(x, LISTS) and _may_hold_dicts(x)]
            item_type = known.value_type if known is not None and is_list_type(known) else None
            self.add(list(itertools.chain.from_iterable(lists)), item_type, depth + 1)
        if dict_classes := {cls for cls in classes if issubclass(cls, Mapping)}:
            self._add_dicts([x for x in values if type(x) in dict_classes], known, depth)

    def _add_dicts(self, dicts: list[Any], known: pa.DataType | None, depth: int) -> None:
        by_key: dict[Any, list[Any]] = defaultdict(list)
        for one in dicts:
            for key, value in one.items():
                by_key[key].append(value)
        check_keys(by_key)
        types = {f.name: f.type for f in known} if isinstance(known, pa.StructType) else {}
        self.fields += len(by_key)
        self.new_fields += len(by_key.keys() - types.keys())
        self.members += sum(map(len, dicts))
        self.slots += len(dicts) * len(by_key)
        for key, values in by_key.items():
            if not self.needs_json:
                self.add(values, types.get(key), depth + 1)


def _may_hold_dicts(values: Any) -> bool:
    """False for a vector, which would take long to go through."""
    if isinstance(values, np.ndarray):
        return values.dtype == object and values.ndim > 0
    return type(next(iter(values), None)) is not float


def check_keys(keys: Any) -> None:
    if not all(isinstance(key, str) for key in keys):
        raise TypeError(
            "a dict whose keys are not strings needs a schema with a map type or pa.json_() for it"
        )


def to_json(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError):  # it cannot write a decimal, nor most kinds of keys
        return _spell(value)


def _spell(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_spell_key(k)}: {_spell(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_spell, value)) + "]"
    if isinstance(value, float | decimal.Decimal) and not decimal.Decimal(value).is_finite():
        raise ValueError("JSON cannot hold NaN or infinity; make it null first")
    if isinstance(value, decimal.Decimal):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return _ENCODER.encode(value)
    return _spell(_simpler(value))


def _spell_key(key: Any) -> str:
    text = _spell(key)
    return text if text.startswith('"') else _ENCODER.encode(text)


def _simpler(value: Any) -> Any:
    """The same value, in a type that is nearer to those of JSON."""
    if is_pandas_null(type(value)):
        return None
    offset = value.utcoffset() if isinstance(value, datetime.datetime) else None
    if offset and offset % datetime.timedelta(minutes=1):  # ISO 8601 has no offsets with seconds
        return value.astimezone(datetime.UTC).isoformat()
    if isinstance(value, datetime.date) or (isinstance(value, datetime.time) and not value.tzinfo):
        return value.isoformat()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, np.datetime64):
        return _simpler_moment(value)
    if isinstance(value, np.floating):
        return float(value)
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind != "m":
        if array.dtype.kind == "M":
            return list(array) if array.ndim else array[()]
        return array.tolist()
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


def _simpler_moment(moment: np.datetime64) -> Any:
    item = moment.item()
    if not isinstance(item, int):  # as it is for nanoseconds, and for years that Python lacks
        return item
    if np.datetime_data(moment.dtype)[0] != "ns":
        raise ValueError(f"JSON cannot hold {moment}")
    return str(moment) if item % 1000 else moment.astype("M8[us]").item()


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_simpler)
