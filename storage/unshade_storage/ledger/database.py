"""Opens the database, keeps its schema current and hands out transactions."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, exc, inspect, make_url, text

from unshade_storage.ledger import sqlite_file
from unshade_storage.ledger.errors import LedgerError, LedgerFullError, LedgerUnreachableError

REVISION = "0006"
"""The newest migration. Naming it here spares every command the import of Alembic."""

_MIGRATION_LOCK = 0x756E7368616465
_POSTGRESQL_DISK_FULL = "53100"
# A process that freezes inside a transaction must not keep its locks. A reader holds none, and may wait on a slow pipe.
_BEGIN_WRITING = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = 0"


class Ledger:
    """A SQLite or PostgreSQL database. It connects, and migrates, on first use. Open it after a fork."""

    def __init__(self, url: str) -> None:
        self._url = _parse(url)
        self.is_sqlite = self._url.drivername == "sqlite"
        self.engine = sqlite_file.engine_for(self._url) if self.is_sqlite else _postgresql(self._url)
        self._migrated = False

    def __str__(self) -> str:
        """Where the database is, without any password."""
        return self._url.set(drivername=self._url.get_backend_name(), query={}).render_as_string()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view, which blocks no writer, but for SQLite on a network folder."""
        self.migrate()
        with self._connection() as db:
            db.exec_driver_sql("BEGIN" if self.is_sqlite else _BEGIN_READING)
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends without an error."""
        self.migrate()
        with self._transaction() as db:
            yield db

    def migrate(self) -> None:
        """Bring the schema up to date. Any number of processes may do so at once."""
        if self._migrated:
            return
        with self._connection() as db:
            found = _revision(db)
        if found > REVISION:
            raise LedgerError(f"the ledger at {self} was made by a newer unshade: upgrade this one")
        if found != REVISION:
            self._upgrade()
        self._migrated = True

    def compact(self) -> None:
        """Give the room of deleted rows back to the disk. PostgreSQL reuses it by itself."""
        if self.is_sqlite:
            with self._connection() as db:
                db.exec_driver_sql("VACUUM")
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()

    def close(self) -> None:
        self.engine.dispose()

    def _upgrade(self) -> None:
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", f"{__package__}:migrations")
        with self._transaction() as db:
            if not self.is_sqlite:
                db.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            settings.attributes["connection"] = db
            command.upgrade(settings, "head")

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._connection() as db:
            # SQLite's deferred transaction fails, instead of waiting, when another has written since it began.
            db.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN_WRITING)
            yield db
            db.commit()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db
        except exc.IntegrityError:
            raise
        except exc.DBAPIError as error:
            raise self._explain(error) from error
        except sqlite3.DatabaseError as error:  # from the driver's own cursor
            raise self._explain(exc.DatabaseError(None, None, error)) from error

    def _explain(self, error: exc.DBAPIError) -> LedgerError:
        cause = str(error.orig).strip().partition("\n")[0]
        if sqlite_file.is_damage(error.orig):
            return sqlite_file.damaged(str(self._url.database), cause)
        if self._is_full(error):
            return LedgerFullError(f"cannot write to the ledger at {self}: the disk is full")
        if isinstance(error, exc.OperationalError | exc.InterfaceError) or error.connection_invalidated:
            return LedgerUnreachableError(f"cannot reach the ledger at {self}: {cause}")
        return LedgerError(f"cannot use the ledger at {self}: {cause}")

    def _is_full(self, error: exc.DBAPIError) -> bool:
        if not self.is_sqlite:
            return getattr(error.orig, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        # Depending on which of its files was to grow, SQLite may only say "disk I/O error".
        name, folder = getattr(error.orig, "sqlite_errorname", ""), Path(str(self._url.database)).parent
        return name == "SQLITE_FULL" or (folder.is_dir() and shutil.disk_usage(folder).free < 1 << 16)


def _parse(url: str) -> URL:
    wanted = "the ledger's URL must read sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise LedgerError(wanted) from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        if "@" in (parsed.host or ""):
            raise LedgerError("write an @ in the password of the ledger's URL as %40")
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed.set(drivername="sqlite")
    raise LedgerError(wanted)


def _postgresql(url: URL) -> Engine:
    """Nothing outlasts a transaction, not even a prepared statement: behind a pooler the next has another session."""
    limits = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    unset = {key: value for key, value in limits.items() if key not in url.query}
    return create_engine(url, connect_args=unset | {"prepare_threshold": None, "autocommit": True})


def _revision(db: Connection) -> str:
    if not inspect(db).has_table("alembic_version"):
        return ""
    return db.scalar(text("SELECT version_num FROM alembic_version")) or ""
