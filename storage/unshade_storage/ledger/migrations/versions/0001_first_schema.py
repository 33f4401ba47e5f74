"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# What an autoscaler asks. A job that is being listed or cleaned up counts as one photo at least.
BACKLOG = """
CREATE VIEW backlog AS
SELECT CAST(COALESCE(SUM(CASE WHEN pending > 0 THEN pending ELSE 1 END), 0) AS BIGINT) AS photos
FROM (
    SELECT (SELECT SUM(pending) FROM spans WHERE job_id = jobs.id) AS pending
    FROM jobs
    WHERE runner IS NULL AND cleaned = FALSE AND state = 'running'
) AS unfinished
"""


def upgrade() -> None:
    op.create_table(
        "destinations",
        sa.Column("id", ID, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("ignores_case", sa.Boolean(), nullable=False),
        sa.Column("needs_sweep", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("url"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("dest", sa.Text(), nullable=False),
        sa.Column("places", sa.JSON(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("runner", sa.Text()),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("listing_token", sa.Text()),
        sa.Column("cleaned", sa.Boolean(), nullable=False),
        sa.Column("lease_token", sa.Text()),
        sa.Column("lease_until", sa.Double(), nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("on_trial", sa.Boolean(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("worked", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.JSON(), nullable=False),
        sa.Column("marks", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_cleaned", "jobs", ["cleaned"])
    op.create_index(
        "one_open_job_per_dest",
        "jobs",
        ["dest"],
        unique=True,
        sqlite_where=sa.text("state IN ('running', 'paused')"),
        postgresql_where=sa.text("state IN ('running', 'paused')"),
    )
    op.create_table(
        "reconciler",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("ticked_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("born_at", sa.Double(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("queues", sa.JSON(), nullable=False),
        sa.Column("lease_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "batches",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=False),
        sa.Column("token", sa.Text()),
        sa.Column("worker", sa.Text()),
        sa.Column("pid", sa.Integer()),
        sa.Column("claimed_at", sa.Double()),
        sa.Column("lease_until", sa.Double()),
        sa.Column("photo_id", ID),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["jobs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "outputs",
        sa.Column("destination_id", ID, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("source_path", sa.Text(), nullable=False),
        sa.Column("source_version", sa.Text()),
        sa.Column("source_sha256", sa.Text()),
        sa.Column("options", sa.Text()),
        sa.Column("models", sa.JSON()),
        sa.Column("version", sa.Text()),
        sa.Column("sha256", sa.Text()),
        sa.Column("announced", sa.Text(), nullable=False),
        sa.Column("fix", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["destination_id"],
            ["destinations.id"],
        ),
        sa.PrimaryKeyConstraint("destination_id", "path"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "path_lists",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("paths", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["jobs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("path_lists_by_job", "path_lists", ["job_id", "kind", "id"])
    op.create_table(
        "photos",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("batch_id", ID),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("stalls", sa.Integer(), server_default="0", nullable=False),
        sa.Column("carried", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("notes", sa.JSON()),
        sa.Column("source_version", sa.Text()),
        sa.Column("source_sha256", sa.Text()),
        sa.Column("mask_version", sa.Text()),
        sa.Column("output", sa.Text()),
        sa.Column("output_version", sa.Text()),
        sa.Column("output_sha256", sa.Text()),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("shadow_share", sa.Double()),
        sa.Column("highlight_share", sa.Double()),
        sa.Column("ratio", sa.JSON()),
        sa.Column("confidence", sa.Double()),
        sa.Column("timings", sa.JSON()),
        sa.Column("finished_at", sa.Double()),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["jobs.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "photos_by_batch",
        "photos",
        ["batch_id"],
        sqlite_where=sa.text("batch_id IS NOT NULL"),
        postgresql_where=sa.text("batch_id IS NOT NULL"),
    )
    op.create_index("photos_by_state", "photos", ["job_id", "state", "stage", "id"])
    op.create_table(
        "spans",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("pending", sa.BigInteger(), nullable=False),
        sa.Column("pace", sa.Double()),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["jobs.id"],
        ),
        sa.PrimaryKeyConstraint("job_id", "stage"),
    )
    op.execute("INSERT INTO reconciler (id, ticked_at) VALUES (1, 0)")
    op.execute(BACKLOG)
