"""The library's own records as bytes and back, without loss, for passing between machines.

A record that grows travels in pieces. Each describes all of it, but holds only the arrays that no earlier one has.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from typing import Any, NamedTuple

import msgspec
import numpy as np

from unshade.ops.arrays import Array

_Piece = tuple[list[tuple[str, tuple[int, ...], bytes]], Any]
"""Each new array's type, shape and LZ4-compressed values; and the record."""


class Unpacked(NamedTuple):
    record: object
    arrays: list[Array]
    """Of all its pieces."""


def pack(record: object, earlier: Sequence[Array] = ()) -> bytes:
    """`record` is a dataclass of plain values, arrays, tuples, enums and further dataclasses.

    The `earlier` arrays, which `unpack` gave, are only referred to. So they must not have been written to.
    """
    # By identity, so that an array which several records hold travels once.
    arrays = {id(array): array for array in earlier}

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray):
            arrays[id(value)] = value
            return "array", list(arrays).index(id(value))
        if isinstance(value, tuple):
            return "tuple", [plain(each) for each in value]
        if isinstance(value, Enum):
            return _name(type(value)), {"value": plain(value.value)}
        if is_dataclass(value):
            return _name(type(value)), {each.name: plain(getattr(value, each.name)) for each in fields(value)}
        return "plain", value

    tree = plain(record)
    return msgspec.msgpack.encode([[_compressed(array) for array in list(arrays.values())[len(earlier) :]], tree])


def unpack(pieces: Sequence[bytes]) -> Unpacked:
    """The record as the last piece describes it."""
    decoded = [msgspec.msgpack.decode(piece, type=_Piece) for piece in pieces]
    arrays = [_expanded(*each) for values, _ in decoded for each in values]

    def built(kind: str, content: Any) -> object:
        match kind:
            case "array":
                return arrays[content]
            case "tuple":
                return tuple(built(*each) for each in content)
            case "plain":
                return content
        return _record_type(kind)(**{name: built(*each) for name, each in content.items()})

    return Unpacked(built(*decoded[-1][1]), arrays)


def _compressed(array: Array) -> tuple[str, tuple[int, ...], bytes | bytearray]:
    from imagecodecs import lz4_encode  # A photo that is done in one go does not need it.

    return array.dtype.str, array.shape, lz4_encode(array.tobytes())


def _expanded(dtype: str, shape: tuple[int, ...], values: bytes) -> Array:
    from imagecodecs import lz4_decode

    size = np.dtype(dtype).itemsize * math.prod(shape)
    return np.frombuffer(lz4_decode(values, out=bytearray(size)), dtype).reshape(shape)


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def _record_type(name: str) -> Any:
    """The bytes come from a shared store, so they may name nothing but this library's own records."""
    module, _, attribute = name.partition(":")
    kind = getattr(import_module(module), attribute, None) if module.startswith("unshade.") else None
    if not (isinstance(kind, type) and _name(kind) == name and (is_dataclass(kind) or issubclass(kind, Enum))):
        raise ValueError(f"{name} is none of unshade's records")
    return kind
