"""The queue in which a machine's batches wait for its spare memory. A batch's share is freed when it closes."""

from sqlalchemy import Connection, func, select, update

from unshade_storage.ledger.schema import batches, workers


def ask(db: Connection, batch_id: int, worker: str, memory: int) -> bool:
    """Give up the batch's share, and join the end of the queue for `memory` bytes. Returns `is_granted`."""
    db.execute(select(workers.c.id).where(workers.c.id == worker).with_for_update())
    last = db.scalar(select(func.max(batches.c.memory_turn)).where(batches.c.worker == worker)) or 0
    db.execute(update(batches).where(batches.c.id == batch_id).values(memory=memory, memory_turn=last + 1))
    return is_granted(db, batch_id, worker)


def is_granted(db: Connection, batch_id: int, worker: str) -> bool:
    """Whether the batch fits beside all that asked before it. The first always goes, however much it needs."""
    turn = select(batches.c.memory_turn).where(batches.c.id == batch_id).scalar_subquery()
    shares = db.scalars(select(batches.c.memory).where(batches.c.worker == worker, batches.c.memory_turn <= turn)).all()
    spare = db.scalar(select(workers.c.spare_memory).where(workers.c.id == worker)) or 0
    return len(shares) <= 1 or sum(shares) <= spare
