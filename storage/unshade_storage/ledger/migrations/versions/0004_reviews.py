"""What people drew and decided in `unshade review`, and the index that sorts a job by confidence."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    identity = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "reviews",
        sa.Column("destination_id", identity, sa.ForeignKey("destinations.id"), primary_key=True),
        sa.Column("path", sa.Text(), primary_key=True),
        sa.Column("source_path", sa.Text(), nullable=False),
        sa.Column("source_sha256", sa.Text(), nullable=False),
        sa.Column("edits", sa.JSON(), nullable=False),
        sa.Column("decision", sa.Text()),
        sa.Column("decided_edits", sa.JSON(), nullable=False),
        sa.Column("decided_sha256", sa.Text()),
        sa.Column("mask", sa.LargeBinary()),
    )
    scored = sa.text("confidence IS NOT NULL")
    columns = ["job_id", "confidence", "id", "state", "reason"]
    op.create_index("photos_by_confidence", "photos", columns, sqlite_where=scored, postgresql_where=scored)
