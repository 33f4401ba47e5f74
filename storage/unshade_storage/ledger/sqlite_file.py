"""The ledger's file, when it is SQLite: private, and journalled as its disk allows."""

import sqlite3
import stat
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event

from unshade_storage.ledger.errors import LedgerDamagedError, LedgerUnreachableError
from unshade_storage.mounts import mount_of


def engine_for(url: URL) -> Engine:
    path = Path(str(url.database)).resolve()
    try:
        _keep_private(path)
    except OSError as error:
        raise LedgerUnreachableError(f"cannot make the ledger {url.database}: {error.strerror}") from error
    engine = create_engine(url, connect_args={"timeout": 60, "isolation_level": None})
    # WAL needs memory that all users of the file share, which those on different machines do not.
    event.listen(engine, "connect", partial(_set_up, may_use_wal=not mount_of(path).is_network))
    return engine


def is_damage(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def damaged(path: str, cause: str) -> LedgerDamagedError:
    return LedgerDamagedError(
        f"the ledger {path} is damaged ({cause}). No photo is affected. Move it away, with any -wal and -shm files "
        "beside it, and put a backup in its place if you have one. Without one, the next run starts a new ledger: it "
        "adopts the outputs that it would make again, and keeps all others, such as fixes, as conflicts"
    )


def _keep_private(path: Path) -> None:
    """It names every photo. SQLite gives its side files the same mode. A ledger that a group may write is shared."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)  # closing a file that is in use would drop this process's locks on it
    mode = path.stat().st_mode
    if stat.S_ISREG(mode) and mode & stat.S_IROTH and not mode & stat.S_IWGRP:
        for ending in ("", "-wal", "-shm"):
            with suppress(OSError):
                Path(f"{path}{ending}").chmod(0o600)


def _set_up(connection: sqlite3.Connection, record: object, *, may_use_wal: bool) -> None:
    if not may_use_wal:
        _set_journal(connection, "DELETE")
    elif _pragma(connection, "page_count") == 0:  # an older one may be in use from afar, if this machine serves it
        _set_journal(connection, "WAL")
    if _pragma(connection, "journal_mode") == "wal":
        # A power cut may lose the last commits. Their outputs are then adopted by the next run.
        connection.execute("PRAGMA synchronous = NORMAL")


def _set_journal(connection: sqlite3.Connection, mode: str) -> None:
    """Switching does not wait for a process that is doing the same."""
    for _ in range(100):
        try:
            connection.execute(f"PRAGMA journal_mode = {mode}")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            time.sleep(0.05)


def _pragma(connection: sqlite3.Connection, name: str) -> object:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]
