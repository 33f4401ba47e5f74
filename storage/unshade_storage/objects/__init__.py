"""Files in a folder or a bucket, behind one interface."""

import os
import re
from pathlib import Path

from unshade_storage.objects.errors import (
    ChangedError,
    DiskFullError,
    MissingError,
    RefusedError,
    StoreError,
    UnmountedError,
    UnreachableError,
)
from unshade_storage.objects.folder import FolderStore
from unshade_storage.objects.store import ANY, MISSING, Entry, ListingPage, Origin, Store, check_key, coarse

__all__ = [
    "ANY",
    "MISSING",
    "ChangedError",
    "DiskFullError",
    "Entry",
    "FolderStore",
    "ListingPage",
    "MissingError",
    "Origin",
    "RefusedError",
    "Store",
    "StoreError",
    "UnmountedError",
    "UnreachableError",
    "check_key",
    "coarse",
    "has_own_s3",
    "open_source",
    "open_store",
]

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


def open_store(url: str, survey: str | None = None) -> Store:
    """The store at a folder's path or at `s3://bucket/prefix`. The place need not exist yet.

    A job passes what `Store.survey` gave when it began.
    """
    if not url:
        raise RefusedError("an empty name is no folder; use . for the current one")
    scheme = _SCHEME.match(url)
    if scheme is None:
        return FolderStore(Path(url), survey)
    if scheme[1].lower() != "s3":
        raise RefusedError(f"cannot open a {scheme[0]} address: give a folder or s3://bucket/prefix")
    from unshade_storage.objects.s3 import S3Store  # boto3 is slow to import, and folders do not need it

    bucket, _, prefix = url[scheme.end() :].partition("/")
    return S3Store(bucket, prefix.rstrip("/"), survey)


def has_own_s3() -> bool:
    """Whether the environment names an S3 server."""
    return bool(os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"))


def open_source(url: str) -> tuple[Store, str | None]:
    """The store at `url`; or, where `url` names one file, the store around that file and its key."""
    store = open_store(url)
    return store.as_file() or (store, None)
