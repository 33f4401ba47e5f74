"""Batches that their workers fill and commit at once, counts that they append, and memory that they queue for."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _close_batches(op.get_bind())
    op.create_table(
        "tallies",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("job_id", _ID, nullable=False),
        sa.Column("change", sa.JSON(), nullable=False),
    )
    op.add_column("photos", sa.Column("suspect", sa.Boolean()))
    for name, kind in (("size", sa.Integer()), ("first_id", _ID), ("finished", sa.Integer())):
        op.add_column("batches", sa.Column(name, kind, nullable=False, server_default="0"))
    op.add_column("batches", sa.Column("alone", sa.Boolean()))
    op.add_column("batches", sa.Column("memory", sa.BigInteger()))
    op.add_column("batches", sa.Column("memory_turn", sa.BigInteger()))
    op.add_column("workers", sa.Column("spare_memory", sa.BigInteger()))
    op.create_index("batches_by_worker", "batches", ["worker"])


def _close_batches(db: sa.Connection) -> None:
    """The results in an open batch were counted only when it closed."""
    jobs = sa.table("jobs", sa.column("id"), sa.column("counts", sa.JSON()), sa.column("worked"))
    members = """
        SELECT photos.job_id, photos.state, batches.stage, photos.stage, count(*)
        FROM photos JOIN batches ON batches.id = photos.batch_id GROUP BY 1, 2, 3, 4
    """
    pending = sa.text("UPDATE spans SET pending = pending + :more WHERE job_id = :job AND stage = :stage")
    for job_id, state, was_in, is_in, count in db.execute(sa.text(members)).all():
        db.execute(pending, {"more": -count, "job": job_id, "stage": was_in})
        if state == "active":
            db.execute(pending, {"more": count, "job": job_id, "stage": is_in})
        else:
            job = db.execute(sa.select(jobs).where(jobs.c.id == job_id)).one()
            counts = Counter(job.counts) + Counter({state: count})
            db.execute(jobs.update().where(jobs.c.id == job_id).values(counts=counts, worked=job.worked + count))
    op.execute("UPDATE destinations SET needs_sweep = true WHERE EXISTS (SELECT 1 FROM batches)")
    for table in ("photos", "windows"):
        op.execute(f"UPDATE {table} SET state = 'pending' WHERE batch_id IS NOT NULL AND state = 'active'")
        op.execute(f"UPDATE {table} SET batch_id = NULL WHERE batch_id IS NOT NULL")
    op.execute("DELETE FROM batches")
