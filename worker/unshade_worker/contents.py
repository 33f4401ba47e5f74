"""A new file's content: in memory, or on the local disk where it may be too large for that."""

import hashlib
from functools import partial
from pathlib import Path

from unshade.mosaic import is_mosaic
from unshade.mosaic.source import Opener, Source
from unshade.output import OutputOptions
from unshade_storage.objects import Origin, Store

Content = bytes | Path

_PREVIEW_SIDE = 1024


def size_of(content: Content) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def stored(store: Store, key: str) -> Opener:
    return partial(store.seekable, key)


def sha256_of(content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(store: Store, key: str, content: Content, *, origin: Origin, content_type: str, expect: str) -> str:
    if isinstance(content, bytes):
        return store.write(key, content, content_type=content_type, expect=expect, origin=origin)
    with content.open("rb") as file:
        return store.put(key, file, size_of(content), content_type, expect, origin)


def comparable(opener: Opener, options: OutputOptions) -> bytes:
    """A photo's own bytes, or a preview that stands for a mosaic."""
    from unshade.photo import check_header

    if is_mosaic(Source(opener), options):
        from unshade.mosaic.preview import preview

        return preview(Source(opener), options, _PREVIEW_SIDE)
    with opener() as file:
        check_header(file, options)
        file.seek(0)
        return file.read()
