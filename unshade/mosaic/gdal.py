"""Lets GDAL read files that only Python can open, and no others."""

import io
import logging
import posixpath
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import rasterio
from rasterio.abc import FileContainer
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning

from unshade.errors import UnsupportedError

Dataset = Any
"""One of rasterio's, which has no type annotations."""

_SETTINGS = {
    "GDAL_CACHEMAX": 96 << 20,
    "GDAL_NUM_THREADS": "1",
    "GDAL_PAM_ENABLED": "YES",
    "GDAL_TIFF_INTERNAL_MASK": "YES",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",  # Or a damaged tile would pass as grey.
    "GTIFF_REPORT_COMPD_CS": "YES",  # Or the vertical datum would be lost.
}

logging.getLogger("rasterio").addHandler(logging.NullHandler())


@contextmanager
def environment() -> Iterator[None]:
    with rasterio.Env(**_SETTINGS), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.simplefilter("ignore", NodataShadowWarning)
        yield


@contextmanager
def reading(files: Mapping[str, BinaryIO], driver: str = "GTiff") -> Iterator[Dataset]:
    """Open the first of `files`. It finds the others beside it, by their names."""
    folder = _Folder(files)
    try:
        with ExitStack() as stack:
            path = f"{uuid.uuid4().hex}/{next(iter(files))}"
            dataset = stack.enter_context(rasterio.open(path, driver=driver, opener=folder))
            if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):  # GDAL would open it, wherever it is.
                raise UnsupportedError("its metadata names another file for its overviews: remove OVERVIEW_FILE")
            yield dataset
    finally:
        if folder.failures:  # GDAL saw only a short read, and blames the file or goes on without it.
            raise folder.failures[0]


class _Folder(FileContainer):  # type: ignore[misc]
    def __init__(self, files: Mapping[str, BinaryIO]) -> None:
        self._files = files
        self.failures: list[BaseException] = []

    def open(self, path: str, mode: str = "r", **_: object) -> "_Cursor":
        return _Cursor(self._find(path), self.failures)

    def size(self, path: str) -> int:
        return self._find(path).seek(0, io.SEEK_END)

    def isfile(self, path: str) -> bool:
        return posixpath.basename(path) in self._files

    def isdir(self, path: str) -> bool:
        return "." not in path

    def ls(self, path: str) -> list[str]:
        return list(self._files)

    def mtime(self, path: str) -> int:
        return 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)

    def _find(self, path: str) -> BinaryIO:
        if not self.isfile(path):
            raise FileNotFoundError(path)
        return self._files[posixpath.basename(path)]


class _Cursor(io.RawIOBase):
    """A place of its own in a shared file. An exception cannot pass through GDAL, so it is kept for later."""

    def __init__(self, file: BinaryIO, failures: list[BaseException]) -> None:
        self._file, self._failures, self._position = file, failures, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        start = self._file.seek(0, whence) if whence == io.SEEK_END else self._position * (whence == io.SEEK_CUR)
        self._position = start + offset
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        try:
            self._file.seek(self._position)
            data = b"" if self._failures else self._file.read(size)
        except BaseException as failure:
            self._failures.append(failure)
            return b""
        self._position += len(data)
        return data
