"""A job's progress and its closing summary, as text for people."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from unshade_storage.ledger import results
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.progress import Progress
from unshade_storage.ledger.schema import OPEN, JobState, State

LABELS = {
    State.DONE: "done",
    State.UNCHANGED: "unchanged",
    State.CURRENT: "already up to date",
    State.COPIED: "copied",
    State.SKIPPED: "skipped",
    State.CONFLICT: "in conflict",
    State.GONE: "gone",
    State.FAILED: "failed",
}
MOST_NAMED, MOST_EXAMPLES = 50, 10

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass
class Group:
    """The files that share a note, or a reason for being skipped."""

    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Details:
    """The files that a person should hear about, or the first of them."""

    problems: dict[State, list[tuple[str, str]]]
    skipped: dict[str, Group]
    copied: dict[str, Group]
    notes: dict[str, Group]
    reasons: dict[str, int]
    replaced: int

    @classmethod
    def of(cls, db: Connection, job_id: int) -> "Details":
        troubles = State.FAILED, State.CONFLICT, State.GONE
        return cls(
            {state: list(results.causes(db, job_id, state, MOST_NAMED)) for state in troubles},
            _grouped(results.causes(db, job_id, State.SKIPPED)),
            _grouped(results.causes(db, job_id, State.COPIED)),
            _grouped(results.notes(db, job_id)),
            results.reasons(db, job_id),
            results.replacements(db, job_id),
        )


def printable(text: str) -> str:
    """File names may hold undecodable bytes, and control characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1].replace("\\udc", "\\x"), text)


def duration(seconds: float) -> str:
    minutes, whole = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {whole} s" if minutes else f"{seconds:.1f} s"


def size(count: float) -> str:
    for unit in ("kB", "MB", "GB"):
        if (count := count / 1000) < 1000:
            return f"{count:.{1 if count < 10 else 0}f} {unit}"
    return f"{count / 1000:,.1f} TB"


def tally(now: Progress) -> str:
    parts = [f"{now.counts[state]:,} {label}" for state, label in LABELS.items() if now.counts[state]]
    return ", ".join(parts + ([f"{now.pending:,} to do"] if now.pending else [])) or "no files"


def one_line(now: Progress) -> str:
    parts = [f"job {now.job}: {now.total - now.pending:,} of {now.total:,}{'' if now.listed else ' so far'}"]
    parts += [f"{now.counts[State.FAILED]:,} failed"] if now.counts[State.FAILED] else []
    parts += [f"mosaic windows {_windows(now)}"] if now.windows else []
    parts += _speed(now) + ([] if now.state == JobState.RUNNING else [now.state])
    return printable(", ".join(parts) + (f" ({why})" if (why := now.reason or "; ".join(now.troubles)) else ""))


def status(now: Progress) -> str:
    rows = {
        f"job {now.job}": f"{now.state}{'' if now.listed or now.state not in OPEN else ', still listing'}",
        "waiting" if now.state == JobState.RUNNING else "reason": now.reason,
        "source": now.source,
        "dest": now.dest,
        "files": f"{now.total:,}: {tally(now)}{'' if now.counts[State.FAILED] else ', 0 failed'}",
        "windows": _windows(now) if now.windows else None,
        "time": ", ".join([duration(now.elapsed), *_speed(now)]),
        "workers": f"{now.workers}, with {now.slots} slots" if now.state in OPEN else None,
        "queues": ", ".join(f"{q} {n:,}" for q, n in now.queues.items())
        if len(now.queues) > 1 and now.pending
        else None,
        "per photo": ", ".join(f"{step} {seconds * 1000:.0f} ms" for step, seconds in now.stage_seconds.items()),
    }
    lines = [*rows.items(), *(("trouble", trouble) for trouble in now.troubles)]
    return "\n".join(printable(f"{name:<10} {value}") for name, value in lines if value)


def table(listed: Iterable[tuple[Job, Progress]]) -> str:
    rows = [["JOB", "STATE", "STARTED", "TIME", "FILES", "TO DO", "FAILED", "CONFLICTS", "OWNER", "SOURCE", "DEST"]]
    for job, now in listed:
        state = "waiting" if now.state == JobState.RUNNING and now.reason else now.state
        state = "troubled" if now.troubles else state
        started = datetime.fromtimestamp(job.created_at).strftime("%Y-%m-%d %H:%M")
        counts = now.total, now.pending, now.counts[State.FAILED], now.counts[State.CONFLICT]
        cells = [str(now.job), state, started, duration(now.elapsed), *(f"{count:,}" for count in counts)]
        rows.append([*cells, *map(printable, (job.owner or "-", now.source, now.dest))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def origin(job: Job) -> dict[str, Any]:
    """What JSON about one job of several says besides its progress."""
    facts = {name: getattr(job, name) for name in ("owner", "priority", "created_at", "finished_at")}
    return facts | {"on_cluster": job.runner is None}


def summary(now: Progress, details: Details) -> str:
    return "\n".join(map(printable, _summary_lines(now, details)))


def as_json(now: Progress, details: Details | None = None) -> dict[str, Any]:
    facts = asdict(now)
    facts |= facts.pop("counts")
    if details:
        problems = details.problems.items()
        facts["problems"] = [{"path": p, "state": state, "error": e} for state, rows in problems for p, e in rows]
        facts["others"] = {kind: asdict(group) for kind, group in (details.skipped | details.copied).items()}
        facts["notes"] = {note: asdict(group) for note, group in details.notes.items()}
        facts |= {"reasons": details.reasons, "replaced": details.replaced}
    return facts


def _windows(now: Progress) -> str:
    writing = now.windows_done == now.windows and now.state == JobState.RUNNING
    return f"{now.windows_done:,} of {now.windows:,}{', writing' if writing else ''}"


def _speed(now: Progress) -> list[str]:
    rate = [f"{now.rate:,.{1 if now.rate >= 1 else 2}f} photos/s"] if now.rate else []
    return rate + ([f"{duration(now.seconds_left)} left"] if now.seconds_left else [])


def _summary_lines(now: Progress, details: Details) -> Iterator[str]:
    ending = "finished in" if now.state == JobState.DONE else f"{now.state} after"
    yield f"Job {now.job} {ending} {duration(now.elapsed)}: {tally(now)}."
    if details.replaced:
        yield f"{details.replaced:,} replaced a file in DEST."
    if details.reasons:
        yield f"Photos: {', '.join(f'{count:,} {reason}' for reason, count in details.reasons.items())}."
    for heading, groups in (("Skipped", details.skipped), ("Copied", details.copied), ("Notes", details.notes)):
        yield from [f"{heading}:"] if groups else []
        for text, group in groups.items():
            more = ", ..." if group.count > len(group.examples) else ""
            yield f"  {text} ({group.count:,}): {', '.join(group.examples)}{more}"
    for state, rows in details.problems.items():
        yield from [f"{LABELS[state].capitalize()}:"] if rows else []
        yield from (f"  {path}: {cause}" for path, cause in rows)
        if (unnamed := now.counts[state] - len(rows)) > 0:
            yield f"  and {unnamed:,} more: `unshade results {now.job} --state {state}`"
    if now.reason:
        yield f"Stopped: {now.reason}"
    if now.state in (JobState.INTERRUPTED, JobState.PAUSED):
        again = "The same command" if now.state == JobState.INTERRUPTED else f"`unshade resume {now.job}`"
        yield f"{again} goes on from here."


def _grouped(rows: Iterable[tuple[str, str]]) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    for path, text in rows:
        group = groups.setdefault(text if text in groups or len(groups) < MOST_NAMED else "other", Group())
        group.count += 1
        group.examples += [path] if group.count <= MOST_EXAMPLES else []
    return groups
