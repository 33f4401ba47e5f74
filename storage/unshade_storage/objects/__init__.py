"""Files in a folder or a bucket, behind one interface."""

import re
from pathlib import Path

from unshade_storage.objects.errors import (
    ChangedError,
    DiskFullError,
    MissingError,
    RefusedError,
    StoreError,
    UnreachableError,
)
from unshade_storage.objects.folder import FolderStore
from unshade_storage.objects.store import ANY, MISSING, Entry, ListingPage, Store, check_key

__all__ = [
    "ANY",
    "MISSING",
    "ChangedError",
    "DiskFullError",
    "Entry",
    "FolderStore",
    "ListingPage",
    "MissingError",
    "RefusedError",
    "Store",
    "StoreError",
    "UnreachableError",
    "check_key",
    "open_source",
    "open_store",
]

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


def open_store(url: str) -> Store:
    """The store at a folder's path or at `s3://bucket/prefix`. The place need not exist yet."""
    if not url:
        raise RefusedError("an empty name is no folder; use . for the current one")
    scheme = _SCHEME.match(url)
    if scheme is None:
        return FolderStore(Path(url))
    if scheme[1].lower() != "s3":
        raise RefusedError(f"cannot open a {scheme[0]} address: give a folder or s3://bucket/prefix")
    from unshade_storage.objects.s3 import S3Store  # boto3 is slow to import, and folders do not need it

    bucket, _, prefix = url[scheme.end() :].partition("/")
    return S3Store(bucket, prefix.rstrip("/"))


def open_source(url: str) -> tuple[Store, str | None]:
    """The store at `url`; or, where `url` names one file, the store around that file and its key."""
    store = open_store(url)
    return store.as_file() or (store, None)
