"""Reads one version of an S3 object, from start to end or in pieces."""

import io
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from unshade_storage.objects.errors import UnreachableError
from unshade_storage.objects.s3_client import explained

_PAUSES_AFTER_A_CUT = (0.2, 1.0, 2.0)

Get = Callable[..., Any]
"""GetObject for one key, taking any further parameters."""


class Download:
    """An object's bytes. boto3 does not retry a cut body, so this asks again for the rest of the same version."""

    def __init__(self, get: Get, address: str) -> None:
        self._get, self._address, self._position = get, address, 0
        with explained("read", address):
            self.answer = get()
        self._body = self.answer["Body"]

    def read(self, size: int = -1, /) -> bytes:
        left = self.answer["ContentLength"] - self._position
        size = left if size < 0 else min(size, left)
        for pause in _PAUSES_AFTER_A_CUT:
            with suppress(UnreachableError):
                return self._read(size)
            time.sleep(pause)
            self.close()
            with explained("read", self._address):
                self._body = self._get(Range=f"bytes={self._position}-", IfMatch=self.answer["ETag"])["Body"]
        return self._read(size)

    def close(self) -> None:
        self._body.close()

    def _read(self, size: int) -> bytes:
        with explained("read", self._address):
            data: bytes = self._body.read(size)
        if len(data) < size:
            raise UnreachableError(f"cannot read {self._address}: the connection was cut")
        self._position += size
        return data


class Ranges(io.RawIOBase):
    """An object as a seekable file that fetches only what is read."""

    def __init__(self, get: Get, address: str, size: int) -> None:
        self._get, self._address, self._size, self._position = get, address, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        with (
            explained("read", self._address),
            closing(self._get(Range=f"bytes={self._position}-{end - 1}")["Body"]) as body,
        ):
            data = body.read()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
