"""Typed values to JSON and back. Reading checks every value against its annotation."""

from __future__ import annotations

import dataclasses
import functools
import json
import math
import typing
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Reader = Callable[[Any], Any]

LARGEST = 2.0**96  # beyond any sum of kernel counters, and safe to multiply


def encode(value: object) -> bytes:
    """Named tuples become lists, and dataclasses become objects."""
    return json.dumps(value, default=vars, separators=(",", ":"), check_circular=False).encode()


def build(kind: type[T], data: object) -> T:
    """Return parsed JSON as a `kind`. Raises ValueError if it does not fit."""
    try:
        return typing.cast(T, _reader(typing.cast(Any, kind))(data))
    except (TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"a value of the wrong shape ({error})") from None


def _expect(data: Any, *kinds: type) -> Any:
    if type(data) not in kinds:
        raise TypeError(f"{kinds[0].__name__} expected")
    return data


def _number(data: Any, *kinds: type) -> Any:
    if not math.fabs(_expect(data, *kinds)) < LARGEST:
        raise TypeError("a number is out of range")
    return data


def _items(readers: list[Reader], data: Any, least: int) -> list[Any]:
    if not least <= len(_expect(data, list)) <= len(readers):
        raise TypeError(f"{len(readers)} items expected")
    return [read(item) for read, item in zip(readers, data)]


@functools.cache
def _reader(kind: Any) -> Reader:
    origin = typing.get_origin(kind)
    inner = [_reader(part) for part in typing.get_args(kind) if part not in (..., type(None))]
    if kind in (int, float):
        return lambda data: _number(data, kind, int)
    if kind in (str, bool):
        return lambda data: _expect(data, kind)
    if origin is typing.Union:
        return lambda data: None if data is None else inner[0](data)
    if origin is dict:
        return lambda data: {key: inner[1](item) for key, item in _expect(data, dict).items()}
    if origin is list or ... in typing.get_args(kind):
        return lambda data: origin(map(inner[0], _expect(data, list)))
    if origin is tuple:
        return lambda data: tuple(_items(inner, data, len(inner)))
    fields = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
    if dataclasses.is_dataclass(kind):
        make: Any = kind
        return lambda data: make(**{k: fields[k](v) for k, v in _expect(data, dict).items()})
    readers = list(fields.values())
    return lambda data: kind(*_items(readers, data, 0))
