"""Typed values to JSON and back. Reading checks every value against its type.

A named tuple is stored as a list, and a dataclass as an object unless it says STORED_AS_LIST. A
field that takes no part in comparisons is not stored. To store a new field, give it a default and
put it last. Any other change needs a new format, with a step in migrations.py.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import math
import operator
import typing
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
Converter = Callable[[Any], Any]

LARGEST = 2.0**96  # beyond any sum of kernel counters, and safe to multiply


def encode(value: object, kind: Any = None) -> bytes:
    """`kind` is the value's type, which a list or a dict does not tell by itself."""
    data = stored(kind or type(value), value)
    return json.dumps(data, separators=(",", ":"), check_circular=False).encode()


def stored(kind: Any, value: object) -> object:
    write = _writer(kind)
    return write(value) if write else value


def parsed(text: str | bytes) -> Any:
    """Raises ValueError for whatever is not JSON that we could have written."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("the values are nested too deeply") from None


def build(kind: type[T], data: object) -> T:
    """Return parsed JSON as a `kind`. Raises ValueError if it does not fit."""
    try:
        return typing.cast(T, _reader(typing.cast(Any, kind))(data))
    except (TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"a value of the wrong shape ({error})") from None


def fields_of(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        return {each.name: hints[each.name] for each in dataclasses.fields(kind) if each.compare}
    return hints


def revived(kind: type[T], value: object) -> T:
    """A field of the type Any stays JSON until its class is needed. None gives a new one."""
    return value if isinstance(value, kind) else kind() if value is None else build(kind, value)


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "_fields") or hasattr(kind, "STORED_AS_LIST")


def _parts(kind: Any) -> list[Any]:
    return [part for part in typing.get_args(kind) if part not in (..., type(None))]


@functools.cache
def _writer(kind: Any) -> Converter | None:
    """Return None where JSON can take the value as it is, which is most of the state."""
    if kind is Any:
        return lambda value: stored(type(value), value)
    if _is_list(kind) or dataclasses.is_dataclass(kind):
        fields = fields_of(kind)
        inner = [(at, write) for at, write in enumerate(map(_writer, fields.values())) if write]
        if _is_list(kind) and not inner:
            return None if hasattr(kind, "_fields") else operator.attrgetter(*fields)
        get = operator.attrgetter(*fields, "__class__")  # with one name it would give no tuple

        def items(value: Any) -> list[Any]:
            found = list(get(value)[:-1])
            for at, write in inner:
                found[at] = write(found[at])
            return found

        return items if _is_list(kind) else lambda value: dict(zip(fields, items(value)))
    origin, each = typing.get_origin(kind), _writer(_parts(kind)[-1]) if _parts(kind) else None
    if each is None:
        return None
    if origin is dict:
        return lambda value: {key: each(item) for key, item in value.items()}
    if origin is typing.Union:
        return lambda value: None if value is None else each(value)
    return lambda value: list(map(each, value))


def _expect(data: Any, *kinds: type) -> Any:
    if type(data) not in kinds:
        raise TypeError(f"{kinds[0].__name__} expected")
    if type(data) in (int, float) and not math.fabs(data) < LARGEST:
        raise TypeError("a number is out of range")
    return data


@functools.cache
def _reader(kind: Any) -> Converter:
    """A field that is missing takes its default, and one that we do not know is passed over."""
    origin, inner = typing.get_origin(kind), list(map(_reader, _parts(kind)))
    if kind is Any:
        return lambda data: data
    if kind in (int, float, str, bool):
        return lambda data: _expect(data, kind, int if kind is float else kind)
    if origin is typing.Union:
        return lambda data: None if data is None else inner[0](data)
    if origin is dict:
        return lambda data: {key: inner[1](item) for key, item in _expect(data, dict).items()}
    if origin is list or ... in typing.get_args(kind):
        return lambda data: origin(map(inner[0], _expect(data, list)))
    if origin is tuple:
        return lambda data: _whole(inner, _expect(data, list))
    readers = {name: _reader(hint) for name, hint in fields_of(kind).items()}

    def read(data: Any) -> Any:
        items = zip(readers, _expect(data, list)) if _is_list(kind) else _expect(data, dict).items()
        return kind(**{name: readers[name](item) for name, item in items if name in readers})

    return read


def _whole(readers: list[Converter], items: list[Any]) -> tuple[Any, ...]:
    if len(items) != len(readers):
        raise TypeError(f"{len(readers)} items expected")
    return tuple([read(item) for read, item in zip(readers, items)])
