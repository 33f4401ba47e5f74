"""The ledger's tables. Times are seconds since 1970 on the database's clock."""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
    true,
)

from unshade_storage.ledger.columns import AnyText, Id


class JobState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


class State(StrEnum):
    """Where a file stands. All but the first two are results."""

    PENDING = "pending"
    ACTIVE = "active"
    DONE = "done"
    UNCHANGED = "unchanged"
    CURRENT = "current"
    SKIPPED = "skipped"
    COPIED = "copied"
    CONFLICT = "conflict"
    GONE = "gone"
    FAILED = "failed"


OPEN = (JobState.RUNNING, JobState.PAUSED)
"""A job in one of these states holds its destination."""
RESULTS = tuple(state for state in State if state not in (State.PENDING, State.ACTIVE))

metadata = MetaData()
_Json = JSON(none_as_null=True)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


destinations = Table(
    "destinations",
    metadata,
    Column("id", Id, primary_key=True),
    Column("url", AnyText, nullable=False, unique=True),
    Column("ignores_case", Boolean, nullable=False),
    Column("needs_sweep", Boolean, nullable=False),
)

outputs = Table(
    "outputs",
    metadata,
    Column("destination_id", Id, ForeignKey("destinations.id"), primary_key=True),
    Column("path", AnyText, primary_key=True),
    Column("job_id", Id, nullable=False),
    Column("source", AnyText, nullable=False),
    Column("source_path", AnyText, nullable=False),
    Column("source_version", Text),
    Column("source_sha256", Text),
    Column("options", Text),
    Column("models", _Json),
    Column("version", Text),
    Column("sha256", Text),
    Column("announced", Text, nullable=False),
    Column("fix", Boolean, nullable=False),
    Column("earlier_options", Text),
    Column("owned", Boolean, nullable=False, server_default=true()),
    Index("outputs_by_original", "source_sha256"),
    sqlite_with_rowid=False,
)

reviews = Table(
    "reviews",
    metadata,
    Column("destination_id", Id, ForeignKey("destinations.id"), primary_key=True),
    Column("path", AnyText, primary_key=True),
    Column("source_path", AnyText, nullable=False),
    Column("source_sha256", Text, nullable=False),
    Column("edits", _Json, nullable=False),
    Column("decision", Text),
    Column("decided_edits", _Json, nullable=False),
    Column("decided_sha256", Text),
    Column("mask", LargeBinary),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("state", Text, nullable=False),
    Column("reason", AnyText),
    Column("source", AnyText, nullable=False),
    Column("dest", AnyText, nullable=False),
    Column("places", _Json, nullable=False),
    Column("spec", _Json, nullable=False),
    Column("version", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("runner", Text),
    Column("listed", Boolean, nullable=False, default=False),
    Column("listing_token", Text),
    Column("cleaned", Boolean, nullable=False, default=False),
    Column("lease_token", Text),
    Column("lease_until", Double, nullable=False, default=0),
    Column("not_before", Double, nullable=False, default=0),
    Column("turn", BigInteger, nullable=False, default=0),
    Column("on_trial", Boolean, nullable=False, default=True),
    Column("counts", _Json, nullable=False, default={}),
    Column("worked", BigInteger, nullable=False, default=0),
    Column("seconds", _Json, nullable=False, default={}),
    Column("marks", _Json, nullable=False, default=[]),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("owner", AnyText),
    Column("notice_due", Double),
    _partial("jobs_by_notice", "notice_due", where="notice_due IS NOT NULL AND runner IS NULL"),
    _partial("one_open_job_per_dest", "dest", where="state IN ('running', 'paused')", unique=True),
    Index("jobs_by_cleaned", "cleaned"),
    sqlite_autoincrement=True,
)

spans = Table(
    "spans",
    metadata,
    Column("job_id", Id, ForeignKey("jobs.id"), primary_key=True),
    Column("stage", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("pending", BigInteger, nullable=False),
    Column("pace", Double),
)

photos = Table(
    "photos",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("path", AnyText, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("batch_id", Id),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("stalls", Integer, nullable=False, server_default="0"),
    Column("carried", Text),
    Column("error", AnyText),
    Column("notes", _Json),
    Column("source_version", Text),
    Column("source_sha256", Text),
    Column("mask_version", Text),
    Column("output", AnyText),
    Column("output_version", Text),
    Column("output_sha256", Text),
    Column("width", Integer),
    Column("height", Integer),
    Column("shadow_share", Double),
    Column("highlight_share", Double),
    Column("ratio", _Json),
    Column("confidence", Double),
    Column("timings", _Json),
    Column("finished_at", Double),
    Column("reason", Text),
    Column("replaced", Boolean),
    Column("suspect", Boolean),
    Index("photos_by_state", "job_id", "state", "stage", "id"),
    _partial("photos_by_batch", "batch_id", where="batch_id IS NOT NULL"),
    _partial("photos_by_confidence", "job_id", "confidence", "id", "state", "reason", where="confidence IS NOT NULL"),
)

windows = Table(
    "windows",
    metadata,
    Column("photo_id", Id, ForeignKey("photos.id"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("state", Text, nullable=False),
    Column("batch_id", Id),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Index("windows_by_state", "job_id", "state", "photo_id", "number"),
    _partial("windows_by_batch", "batch_id", where="batch_id IS NOT NULL"),
)

path_lists = Table(
    "path_lists",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("paths", LargeBinary, nullable=False),
    Index("path_lists_by_job", "job_id", "kind", "id"),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, ForeignKey("jobs.id"), nullable=False),
    Column("stage", Text, nullable=False),
    Column("sent_at", Double, nullable=False),
    Column("token", Text),
    Column("worker", Text),
    Column("pid", Integer),
    Column("claimed_at", Double),
    Column("lease_until", Double),
    Column("photo_id", Id),
    Column("steps", Integer, nullable=False, default=0),
    Column("size", Integer, nullable=False, server_default="0"),
    Column("first_id", Id, nullable=False, server_default="0"),
    Column("finished", Integer, nullable=False, server_default="0"),
    Column("alone", Boolean),
    Column("memory", BigInteger),
    Column("memory_turn", BigInteger),
    Index("batches_by_worker", "worker"),
    sqlite_autoincrement=True,
)

tallies = Table(
    "tallies",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", Id, nullable=False),  # a foreign key would have every worker lock the job's row
    Column("change", _Json, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("born_at", Double, nullable=False),
    Column("slots", Integer, nullable=False),
    Column("queues", _Json, nullable=False),
    Column("lease_until", Double, nullable=False),
    Column("spare_memory", BigInteger),
    Column("troubles", _Json),
    Column("has_webhook", Boolean),
)

reconciler = Table(
    "reconciler",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("ticked_at", Double, nullable=False),
)
