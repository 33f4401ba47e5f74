"""The windows of a mosaic, as tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "windows",
        sa.Column("photo_id", _ID, sa.ForeignKey("photos.id"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("job_id", _ID, sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("batch_id", _ID),
        sa.Column("attempts", sa.Integer(), nullable=False, server_default="0"),
    )
    op.create_index("windows_by_state", "windows", ["job_id", "state", "photo_id", "number"])
    held = sa.text("batch_id IS NOT NULL")
    op.create_index("windows_by_batch", "windows", ["batch_id"], sqlite_where=held, postgresql_where=held)
