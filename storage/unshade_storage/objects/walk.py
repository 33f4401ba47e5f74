"""Walks a folder in name order, so that a listing can resume after any file."""

import os
import sqlite3
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from unshade_storage.objects.errors import is_about_one_file
from unshade_storage.objects.staging import STAGING_PREFIX
from unshade_storage.objects.store import Entry

SORTED_IN_MEMORY = 100_000
LEADS_OUTSIDE = "is a link that leads out of the folder"
NOT_A_FILE = "is not a regular file"


def version_of(status: os.stat_result) -> str:
    """No editor can keep the last part as it was. The inode is left out, as it differs between mounts of one share."""
    return f"{status.st_size}-{status.st_mtime_ns}+{status.st_ctime_ns}"


class Walk:
    """One pass over the files under `root`. Links are followed while they stay inside it and make no loop."""

    def __init__(self, root: Path, leave_out: Iterable[str]) -> None:
        self._root = root
        self._left_out = [root / prefix for prefix in leave_out]

    def after(self, key: str | None) -> Iterator[Entry]:
        """The files that follow `key`. Raises `OSError` if the root itself cannot be read."""
        return self._folder((self._root,), "", key.split("/") if key else [])

    def _folder(self, trail: tuple[Path, ...], prefix: str, resume: Sequence[str]) -> Iterator[Entry]:
        """`trail` holds the real folders entered on the way here, and ends with this one."""
        base = os.path.join(trail[-1], "")  # noqa: PTH118 (a Path for each file would double the listing's time)
        first = resume[0] if resume else ""
        for name in _sorted_names(base, first):
            if name == first:
                if len(resume) > 1:
                    yield from self._visit(trail, prefix + name, Path(base, name), resume[1:])
            elif (status := plain_file(base + name)) is not None:
                yield Entry(prefix + name, status.st_size, version_of(status))
            else:
                yield from self._visit(trail, prefix + name, Path(base, name), ())

    def _visit(self, trail: tuple[Path, ...], key: str, path: Path, resume: Sequence[str]) -> Iterator[Entry]:
        """Anything but a plain file: a folder, a link, a device, or something that cannot be looked at."""
        try:
            real = Path(os.path.realpath(path, strict=True))
            status = real.stat()
            if real in trail or any(real.is_relative_to(out) or same_folder(real, out) for out in self._left_out):
                return
            if not real.is_relative_to(self._root):
                yield Entry(key, 0, "", LEADS_OUTSIDE)
            elif stat.S_ISDIR(status.st_mode):
                yield from self._folder((*trail, real), key + "/", resume)
            else:
                problem = None if stat.S_ISREG(status.st_mode) else NOT_A_FILE
                yield Entry(key, status.st_size, version_of(status), problem)
        except FileNotFoundError:
            if path.is_symlink():
                yield Entry(key, 0, "", "is a link to nothing")
        except OSError as error:
            if not is_about_one_file(error):
                raise
            yield Entry(key, 0, "", f"cannot be read: {error.strerror}", locked=isinstance(error, PermissionError))


def plain_file(path: str) -> os.stat_result | None:
    """The status of a regular file that is not a link, else None."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def same_folder(one: Path, other: Path) -> bool:
    """Also true of two spellings on a case-insensitive disk, and of two mounts of one folder."""
    try:
        return one == other or one.samefile(other)
    except OSError:
        return False


def _sorted_names(folder: str, first: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        names = (name for entry in entries if (name := entry.name) >= first and not name.startswith(STAGING_PREFIX))
        head = list(islice(names, SORTED_IN_MEMORY))
        if len(head) == SORTED_IN_MEMORY:
            yield from _sorted_on_disk(chain(head, names))
            return
    yield from sorted(head)


def _sorted_on_disk(names: Iterable[str]) -> Iterator[str]:
    """Sort in flat memory. UTF-8 keeps the order of code points, so both ways of sorting agree."""
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE names (name BLOB)")
        database.executemany("INSERT INTO names VALUES (?)", ((n.encode(errors="surrogatepass"),) for n in names))
        for (name,) in database.execute("SELECT name FROM names ORDER BY name"):
            yield name.decode(errors="surrogatepass")
