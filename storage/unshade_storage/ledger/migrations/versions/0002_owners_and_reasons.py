"""Who started a job, why a photo came out as it did, and what protects originals and fixes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("owner", sa.Text()))
    op.add_column("photos", sa.Column("reason", sa.Text()))
    op.add_column("photos", sa.Column("replaced", sa.Boolean()))
    op.add_column("outputs", sa.Column("earlier_options", sa.Text()))
    op.add_column("outputs", sa.Column("owned", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.create_index("outputs_by_original", "outputs", ["source_sha256"])
