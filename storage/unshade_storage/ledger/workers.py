"""The processes that hand out work: each worker's launcher, and each `unshade run`."""

import os
import socket
from collections.abc import Sequence
from typing import Any

import psutil
from sqlalchemy import Connection, Row, delete, func, insert, select, update

from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.schema import workers

Worker = Row[*tuple[Any, ...]]
"""A row of `workers`. That of a run serves no queues."""

_DAY = 24 * 3600


def report(db: Connection, worker_id: str, slots: int, queues: Sequence[str], lease: float, spare: int = 0) -> None:
    """Say that this process is alive, and what it offers. Its slots share the `spare` bytes for large photos."""
    values = {"slots": slots, "queues": list(queues), "lease_until": Now() + lease, "spare_memory": spare}
    if not db.execute(update(workers).where(workers.c.id == worker_id).values(values)).rowcount:
        db.execute(delete(workers).where(workers.c.lease_until < Now() - _DAY))
        me = {"id": worker_id, "host": socket.gethostname(), "pid": os.getpid()}
        db.execute(insert(workers).values(values | me | {"born_at": psutil.Process().create_time()}))


def note(db: Connection, worker_id: str, **columns: Any) -> bool:
    """False if the worker has not reported yet."""
    return db.execute(update(workers).where(workers.c.id == worker_id).values(**columns)).rowcount == 1


def leave(db: Connection, worker_id: str) -> None:
    db.execute(delete(workers).where(workers.c.id == worker_id))


def alive(db: Connection) -> list[Worker]:
    """The cluster's workers that take work."""
    return [row for row in db.execute(select(workers).where(workers.c.lease_until > Now())) if row.queues]


def count(db: Connection) -> int:
    """Of the processes that are alive."""
    return db.execute(select(func.count()).where(workers.c.lease_until > Now())).scalar_one()


def runner(db: Connection, worker_id: str) -> Worker | None:
    """The run of that id, if it lives. On its own machine its death shows at once, and elsewhere by its lease."""
    leased = (workers.c.lease_until > Now()).label("leased")
    row = db.execute(select(workers, leased).where(workers.c.id == worker_id)).first()
    if row is None:
        return None
    return row if (is_running(row.pid, row.born_at) if row.host == socket.gethostname() else row.leased) else None


def is_running(pid: int, born_at: float) -> bool:
    try:
        process = psutil.Process(pid)
        # A process id is used again in time, and a start time moves a little when the clock is set.
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - born_at) < 2
    except psutil.Error:
        return False
