"""Compare-and-set on a file, with no lock that a frozen or killed writer could keep.

All writers of one file stage their bytes in one folder beside it. Each then deletes the others' staged files, looks at
the file's version, and renames its own into place. Of two writers, the later to stage therefore either sees the
earlier one's result, or has taken away the file that the earlier one would rename.
"""

import errno
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STAGING_PREFIX = ".unshade-tmp-"


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A new name in the staging folder of `target`. Whatever is left under it is removed afterwards."""
    name = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    path = target.with_name(STAGING_PREFIX + name) / secrets.token_hex(8)
    with suppress(FileExistsError):
        path.parent.mkdir(target.parent.stat().st_mode & 0o777)
    if path.parent.is_symlink():
        raise NotADirectoryError(errno.ENOTDIR, "its staging folder is a link")
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink(missing_ok=True)
            path.parent.rmdir()


def evict_rivals(path: Path) -> None:
    """Delete what other writers, alive or dead, have staged beside `path`."""
    for rival in path.parent.iterdir():
        if rival != path:
            # Windows cannot delete an open file, but its writer has yet to evict this one.
            with suppress(FileNotFoundError, PermissionError):
                rival.unlink()


def sweep(root: Path, older_than: float) -> int:
    """Remove the staging folders under `root` in which nothing has happened for `older_than` seconds."""
    swept = 0
    pending = [root]
    while pending:
        folder = pending.pop()
        with suppress(FileNotFoundError, PermissionError):
            if not folder.name.startswith(STAGING_PREFIX):
                with os.scandir(folder) as entries:
                    pending.extend(Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False))
            elif not older_than or _idle_seconds(folder) > older_than:
                shutil.rmtree(folder, ignore_errors=True)
                swept += 1
    return swept


def _idle_seconds(folder: Path) -> float:
    return time.time() - max(path.lstat().st_mtime for path in (folder, *folder.iterdir()))
