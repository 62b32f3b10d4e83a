"""Typed values as JSON, for sockets and files. What is read is checked against its type."""

from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

T = TypeVar("T")

_adapter = cache(TypeAdapter[Any])


class Codec(Generic[T]):
    """`kind` is any type that pydantic can check. `options` are those of its `dump_json`."""

    def __init__(self, kind: Any) -> None:
        self._adapter: TypeAdapter[T] = _adapter(kind)

    def encode(self, value: T, **options: Any) -> bytes:
        return self._adapter.dump_json(value, **options)

    def decode(self, data: bytes | str) -> T:
        return self._adapter.validate_json(data)


def load_json(kind: type[T], data: bytes | str) -> T:
    codec: Codec[T] = Codec(kind)
    return codec.decode(data)


def dump_json(value: object) -> bytes:
    """For recordings: NaN and infinity are kept as strings, where `Codec` would write null."""
    return to_json(value, inf_nan_mode="strings")
