"""Groups a job's failures, skipped files and notes, in flat memory."""

import json
import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection, Text, cast, func, select

from unshade_storage.ledger import results
from unshade_storage.ledger.schema import State, photos

MOST_GROUPS = 20
MOST_EXAMPLES = 50
_EXAMPLES_IN_ALL = 150
_MOST_KINDS = 1000
_OTHERS = "other causes"
# A word that holds the mark for the file's name, without its last punctuation; or a number.
_PARTICULARS = re.compile(r"(?<!\S)[^\s\0]*\0(\S*[^\s:,;])?|\b(0x[0-9a-f]+|\d+([,.]\d+)*)\b")


@dataclass
class Cause:
    """Files that share a cause, and the first few of them with their own messages."""

    cause: str
    count: int = 0
    examples: list[tuple[str, str]] = field(default_factory=list)


def by_cause(db: Connection, job_id: int, state: State) -> list[Cause]:
    """The largest group first. Messages that differ only in a file's name or in numbers make one group."""
    groups: dict[str, Cause] = {}
    for path, message in results.causes(db, job_id, state):
        message = message or "no cause was recorded"
        kind = _kind(message, path)
        if kind not in groups and len(groups) >= _MOST_KINDS:
            kind = _OTHERS
        group = groups.get(kind) or groups.setdefault(kind, Cause(message))
        group.count += 1
        if message != group.cause:
            group.cause = kind
        if len(group.examples) < MOST_EXAMPLES:
            group.examples.append((path, message))
    return _largest(list(groups.values()))


def by_kind(db: Connection, job_id: int, state: State) -> list[Cause]:
    """Like `by_cause` with one example each, for states whose few messages the database can group far faster."""
    query = select(photos.c.error, func.count(), func.min(photos.c.path)).group_by(photos.c.error)
    rows = db.execute(query.where(photos.c.job_id == job_id, photos.c.state == state).limit(_MOST_KINDS))
    return _largest([Cause(kind or state, count, [(path, kind)]) for kind, count, path in rows])


def by_note(db: Connection, job_id: int) -> list[Cause]:
    notes = cast(photos.c.notes, Text)
    query = select(notes, func.count(), func.min(photos.c.path)).group_by(notes).limit(_MOST_KINDS)
    counts, examples = Counter[str](), dict[str, str]()
    for listed, count, path in db.execute(query.where(photos.c.job_id == job_id, photos.c.notes.is_not(None))):
        for note in json.loads(listed):
            counts[note] += count
            examples.setdefault(note, path)
    return _largest([Cause(note, count, [(examples[note], note)]) for note, count in counts.items()])


def _kind(message: str, path: str) -> str:
    """The message with an ellipsis for each number and for each path that names the file or its mask."""
    stem = posixpath.splitext(path)[0]
    marked = message.replace(path, "\0").replace(f"/{stem}.", "\0").replace(f" {stem}.", " \0")
    return _PARTICULARS.sub("…", marked)


def _largest(groups: list[Cause]) -> list[Cause]:
    groups.sort(key=lambda group: -group.count)
    kept, rest = groups[:MOST_GROUPS], groups[MOST_GROUPS:]
    if rest:
        examples = [group.examples[0] for group in rest[:MOST_EXAMPLES]]
        kept.append(Cause(_OTHERS, sum(group.count for group in rest), examples))
    for group in kept:
        del group.examples[_EXAMPLES_IN_ALL // len(kept) :]
    return kept
