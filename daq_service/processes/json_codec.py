"""Typed values as JSON, for sockets and files. What is read is checked against its type."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def load_json(kind: type[T], data: bytes | str) -> T:
    adapter: TypeAdapter[T] = _adapter(kind)
    return adapter.validate_json(data)


def dump_json(value: object) -> bytes:
    """For recordings: NaN and infinity are kept as strings, where pydantic would write null."""
    return to_json(value, inf_nan_mode="strings")


def json_schema(kind: type) -> bytes:
    return to_json(_adapter(kind).json_schema(mode="serialization"))
