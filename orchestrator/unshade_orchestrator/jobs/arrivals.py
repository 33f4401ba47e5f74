"""Tells which files of a watched source are new or changed, and no longer being written."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress

import psutil

from unshade.mosaic.source import find_sidecars
from unshade.output import mask_names
from unshade_storage.objects import Entry, FolderStore, Store
from unshade_worker.stores import Stores

_TABLE = """
CREATE TABLE files (
    path BLOB PRIMARY KEY, size, version, problem BLOB, locked,
    look, stamp, steady DEFAULT FALSE, taken
) WITHOUT ROWID
"""
_SEE = """
INSERT INTO files (path, size, version, problem, locked, look, stamp) VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET (size, version, problem, locked, look, stamp, steady) = (
    excluded.size, excluded.version, excluded.problem, excluded.locked, excluded.look, excluded.stamp,
    stamp = excluded.stamp
)
"""
_READY = """
SELECT path, size, version, problem, locked FROM files
WHERE path > ? AND steady AND taken IS NOT stamp ORDER BY path LIMIT ?
"""


class Arrivals:
    """Remembers every file that it has seen, in a temporary database, so that memory stays flat.

    A file is ready when two looks in a row find it and its mask the same, and no process here has it open for writing.
    """

    def __init__(self) -> None:
        self._seen, self._looks = sqlite3.connect(""), 0
        self._seen.execute(_TABLE)

    def close(self) -> None:
        self._seen.close()

    def look(self, stores: Stores, pages: Iterable[list[Entry]]) -> None:
        """Take in a whole listing of the source."""
        self._looks += 1
        with self._seen:
            for entries in pages:
                rows = zip(entries, _mask_versions(stores.masks, entries), strict=True)
                self._seen.executemany(_SEE, (self._row(entry, mask) for entry, mask in rows))
            self._seen.execute("DELETE FROM files WHERE look < ?", [self._looks])
            if self._seen.execute(_READY, [b"", 1]).fetchone():
                opened = ([_stored(key)] for key in _open_for_writing(stores.source))
                self._seen.executemany("UPDATE files SET steady = FALSE WHERE path = ?", opened)

    def ready(self, stores: Stores, after: str, count: int) -> tuple[list[Entry], str | None]:
        """Up to `count` files that follow `after`, and where to go on, if there may be more."""
        rows = self._seen.execute(_READY, [_stored(after), count]).fetchall()
        found = [Entry(_text(path), size, version, _text(why) or None, lock) for path, size, version, why, lock in rows]
        whole = [entry for entry in found if not find_sidecars(entry.key, self._unsteady, stores.spec.options)]
        return whole, found[-1].key if len(found) == count else None

    def take(self, paths: Iterable[str]) -> None:
        """These are not ready again until they change."""
        with self._seen:
            self._seen.executemany("UPDATE files SET taken = stamp WHERE path = ?", ([_stored(p)] for p in paths))

    def _row(self, entry: Entry, mask: str | None) -> tuple[object, ...]:
        key, size, version, problem, locked = entry
        return _stored(key), size, version, _stored(problem or ""), locked, self._looks, f"{version} {mask}"

    def _unsteady(self, path: str) -> object:
        return self._seen.execute("SELECT 1 FROM files WHERE path = ? AND NOT steady", [_stored(path)]).fetchone()


def _mask_versions(masks: Store | None, entries: Sequence[Entry]) -> list[str | None]:
    if masks is None:
        return [None] * len(entries)
    names = [mask_names(entry.key) for entry in entries]
    found = masks.versions([name for pair in names for name in pair])
    return [found.get(best) or found.get(other) for best, other in names]


def _open_for_writing(source: Store) -> set[str]:
    """Only Linux says how a file was opened, and only of the processes that this user may inspect."""
    keys: set[str] = set()
    if psutil.LINUX and isinstance(source, FolderStore):
        root = source.url.rstrip("/") + "/"
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                written = (file.path for file in process.open_files() if file.mode != "r")
                keys.update(path.removeprefix(root) for path in written if path.startswith(root))
    return keys


def _stored(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(stored: bytes) -> str:
    return stored.decode(errors="surrogatepass")
