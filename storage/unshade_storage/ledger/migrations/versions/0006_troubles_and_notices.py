"""What each worker finds wrong, and which jobs the webhook has yet to hear of."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("workers", sa.Column("troubles", sa.JSON()))
    op.add_column("workers", sa.Column("has_webhook", sa.Boolean()))
    op.add_column("jobs", sa.Column("notice_due", sa.Double()))
    owed = sa.text("notice_due IS NOT NULL AND runner IS NULL")
    op.create_index("jobs_by_notice", "jobs", ["notice_due"], sqlite_where=owed, postgresql_where=owed)
