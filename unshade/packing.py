"""The library's own records as bytes and back, without loss, for passing between machines."""

from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from typing import Any

import msgspec
import numpy as np

from unshade.ops.arrays import Array

_Arrays = list[tuple[str, tuple[int, ...], bytearray]]
"""Each one's type, shape and values."""


def pack(record: object) -> bytes:
    """`record` is a dataclass of plain values, arrays, tuples, enums and further dataclasses."""
    arrays: dict[int, Array] = {}  # By identity, so that an array which several records hold travels once.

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
    values = [(array.dtype.str, array.shape, array.ravel().view(np.uint8).data) for array in arrays.values()]
    return msgspec.msgpack.encode([values, tree])


def unpack(data: bytes) -> object:
    values, tree = msgspec.msgpack.decode(data, type=tuple[_Arrays, Any])
    arrays = [np.frombuffer(buffer, dtype).reshape(shape) for dtype, shape, buffer in values]

    def built(kind: str, content: Any) -> object:
        match kind:
            case "array":
                return arrays[content]
            case "tuple":
                return tuple(built(*each) for each in content)
            case "plain":
                return content
        return _record_type(kind)(**{name: built(*each) for name, each in content.items()})

    return built(*tree)


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def _record_type(name: str) -> Any:
    """The bytes come from a shared store, so they may name nothing but this library's own records."""
    module, _, attribute = name.partition(":")
    kind = getattr(import_module(module), attribute, None) if module.startswith("unshade.") else None
    if not (isinstance(kind, type) and _name(kind) == name and (is_dataclass(kind) or issubclass(kind, Enum))):
        raise ValueError(f"{name} is none of unshade's records")
    return kind
