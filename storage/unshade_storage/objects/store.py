"""The interface that folders and buckets share."""

import hashlib
import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol

from unshade_storage.objects.errors import ChangedError, RefusedError

ANY = "*"
"""As `expect`: write whatever is there."""
MISSING = ""
"""As `expect`: write only if nothing is there."""

CHUNK = 1 << 20


class Entry(NamedTuple):
    """One file. `version` changes when its content does. A `problem` says why it cannot be read."""

    key: str
    size: int
    version: str
    problem: str | None = None
    locked: bool = False
    """The problem is a lack of permission, so it may be a folder full of photos."""


class ListingPage(NamedTuple):
    """Part of a listing. `token` is ASCII text that resumes after it, or None on the last page."""

    entries: list[Entry]
    token: str | None


class Origin(NamedTuple):
    """The file that a new one is made from. The new one is no more open, and takes its date, metadata and tags."""

    store: "Store"
    key: str
    derived: bool = False
    """The new file only shows something of it, as a mask does, and has a date of its own."""
    verbatim: bool = False
    """The new file has the very same bytes."""

    def date(self) -> int | None:
        return None if self.derived else self.store.date(self.key)


class Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


def check_key(key: str) -> None:
    """Refuse all but plain relative paths, since some servers resolve the others to another file."""
    if "\0" in key or not {"", ".", ".."}.isdisjoint(key.split("/")):
        raise RefusedError(f"{key!r} is not a plain relative path: it may not start with / or hold .., . or //")


def coarse(version: str) -> str:
    """The part of a version that outlasts a chmod or a `cp -a`. Older ledgers hold no more than that."""
    return version.partition("+")[0]


class Store(ABC):
    """Files under one root, named by keys: relative paths with forward slashes. Safe to share between threads."""

    url: str
    """The root's one spelling, which `open_store` opens again."""

    @abstractmethod
    def locate(self, key: str) -> str:
        """The file's path or address, for people to read."""

    @abstractmethod
    def prefix_of(self, other: "Store") -> str | None:
        """Where `other` lies in this store: "" at its root, a key below it, or None outside it."""

    @abstractmethod
    def as_file(self) -> "tuple[Store, str] | None":
        """If the root is really one file, the store around it and its key."""

    @abstractmethod
    def check(self, *, may_be_empty: bool = False) -> None:
        """Raise unless the root exists and can be listed. A prefix exists by its objects, unless it `may_be_empty`."""

    @abstractmethod
    def check_writable(self, source: "Store | None" = None) -> None:
        """Raise unless files made from `source` can be written. Creates a missing folder, but never a bucket."""

    @abstractmethod
    def survey(self) -> str:
        """What the checks found, as text for `open_store`: the disks that hold a folder, how a server guards writes."""

    @abstractmethod
    def check_mounted(self, survey: str | None) -> None:
        """Raise `UnmountedError` if the disk that an earlier job's `survey` found has left an empty mount point."""

    @abstractmethod
    def pages(
        self, token: str | None = None, *, leave_out: Collection[str] = (), size: int = 1000
    ) -> Iterator[ListingPage]:
        """List the files after `token`, but for those under the prefixes in `leave_out`. Yields at least one page."""

    @abstractmethod
    def stat(self, key: str) -> Entry | None:
        """The file's size and version, or None if it is missing."""

    @abstractmethod
    def date(self, key: str) -> int:
        """When the file was last modified, in nanoseconds since 1970."""

    @abstractmethod
    def versions(self, keys: Sequence[str]) -> dict[str, str]:
        """The versions of many files, far faster than `stat`. Missing files and anything unusual are left out."""

    @abstractmethod
    def ignores_case(self) -> bool:
        """Whether `a.jpg` and `A.JPG` are one file here. Writes a probe."""

    @abstractmethod
    def seekable(self, key: str) -> AbstractContextManager[BinaryIO]:
        """Open a file to read parts of it, such as its header, without fetching the rest."""

    @abstractmethod
    def open(self, key: str, version: str | None = None) -> AbstractContextManager[tuple[Readable, Entry]]:
        """Stream a file. Raises `ChangedError` if it is not `version`, or changes while it is read."""

    @abstractmethod
    def put(
        self, key: str, stream: Readable, size: int, content_type: str | None, expect: str, origin: Origin | None
    ) -> str:
        """Write `size` bytes from a stream, on the terms of `write`."""

    @abstractmethod
    def align(self, key: str, origin: Origin, version: str) -> str:
        """Give `version` of a file what a write would take from `origin`, and return its version after that."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a file, if it is there."""

    @abstractmethod
    def clear(self, prefix: str) -> None:
        """Remove everything under `prefix`."""

    @abstractmethod
    def sweep(self, older_than: float) -> int:
        """Remove what interrupted writes left more than `older_than` seconds ago, and count it."""

    def prepare_for(self, origin: Origin) -> None:  # noqa: B027
        """Ask now what a later write from `origin` would have to wait for. Any failure is left to that write."""

    def read(self, key: str, *, version: str | None = None, limit: int | None = None) -> tuple[bytes, str]:
        """A file's bytes and their version. A file of more than `limit` bytes is refused unread."""
        with self.open(key, version) as (stream, entry):
            if limit is not None and entry.size > limit:
                raise RefusedError(f"{self.locate(key)} has {entry.size:,} bytes, over the limit of {limit:,}")
            return stream.read(), entry.version

    def digest(self, key: str) -> tuple[str, str]:
        """A file's SHA-256 and version, in constant memory."""
        sha256 = hashlib.sha256()
        with self.open(key) as (stream, entry):
            while chunk := stream.read(CHUNK):
                sha256.update(chunk)
        return sha256.hexdigest(), entry.version

    def write(
        self, key: str, data: bytes, *, content_type: str | None = None, expect: str = ANY, origin: Origin | None = None
    ) -> str:
        """Write a file whole or not at all, and return its version.

        `expect` is `ANY`, `MISSING` or the version to replace. Of writers that expect the same, one at most succeeds.
        The others get `ChangedError`, or `UnreachableError` while the race is undecided.
        In a folder, a file without an `origin` is for its owner alone.
        """
        return self.put(key, io.BytesIO(data), len(data), content_type, expect, origin)

    def copy(
        self,
        source: "Store",
        source_key: str,
        key: str,
        *,
        version: str | None = None,
        content_type: str | None = None,
        expect: str = ANY,
    ) -> str:
        """Write `version` of a file from `source`, in constant memory, on the terms of `write`."""
        with source.open(source_key, version) as (stream, entry):
            return self.put(key, stream, entry.size, content_type, expect, Origin(source, source_key, verbatim=True))

    def _require(self, key: str, expect: str) -> None:
        if expect == ANY:
            return
        entry = self.stat(key)
        if (entry.version if entry else MISSING) != expect:
            raise self._changed(key)

    def _check_version(self, entry: Entry, version: str | None) -> None:
        if version not in (None, entry.version, coarse(entry.version)):
            raise self._changed(entry.key)

    def _changed(self, key: str) -> ChangedError:
        return ChangedError(f"{self.locate(key)} was changed meanwhile")
