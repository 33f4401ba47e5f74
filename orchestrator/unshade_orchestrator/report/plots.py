"""The figures behind the page's plots, counted by the database."""

import math
from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Integer, cast, func, select

from unshade_orchestrator.report.formatting import counted, duration, figure
from unshade_storage.ledger.columns import now
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import State, photos

_MOST_COLUMNS = 48
_SHARE_COLUMNS = 20
_STEPS = ("fetch", "decode", "despecular", "detect", "matte", "relight", "apply", "encode", "store")


@dataclass(frozen=True)
class Bar:
    value: float
    label: str


@dataclass(frozen=True)
class Plot:
    bars: list[Bar]
    ticks: list[str]
    """Evenly spaced labels along the bars."""
    caption: str

    @property
    def top(self) -> float:
        """A round number that no bar exceeds, and whose half is round too."""
        highest = max(bar.value for bar in self.bars) or 1
        unit: float = 10 ** math.floor(math.log10(highest))
        return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= highest)


def throughput_and_shares(db: Connection, job: Job, processed: int) -> tuple[Plot, Plot]:
    """Photos a second over the job's life, and photos by the share of them in shadow, from one pass over the job."""
    start = job.started_at or job.created_at
    span = max((job.finished_at or now(db)) - start, 0.001)
    columns = max(1, min(_MOST_COLUMNS, processed // 4))
    moment = _whole(db, (photos.c.finished_at - start) * (columns / span)).label("moment")
    # Column 0 is for no shadow at all, so that the others show how much the shadowed photos have.
    share = (_whole(db, photos.c.shadow_share * _SHARE_COLUMNS) + cast(photos.c.shadow_share > 0, Integer)).label("bin")
    query = select(moment, share, func.count()).group_by("moment", "bin")
    query = query.where(photos.c.job_id == job.id, photos.c.state.in_((State.DONE, State.UNCHANGED)))
    moments, shares = Counter[int](), Counter[int]()
    for at, column, count in db.execute(query):
        moments[min(max(at or 0, 0), columns - 1)] += count
        shares[min(column or 0, _SHARE_COLUMNS)] += count
    return _throughput([moments[column] for column in range(columns)], span), _shares(shares)


def steps(seconds: dict[str, float]) -> list[Bar]:
    """The mean seconds of each step, in the order that a photo takes them."""
    order = [step for step in _STEPS if step in seconds] + sorted(seconds.keys() - _STEPS)
    return [Bar(seconds[step], step) for step in order]


def _whole(db: Connection, value: ColumnElement[float]) -> ColumnElement[int]:
    """PostgreSQL rounds in a cast, where SQLite cuts and may have no floor()."""
    return cast(value if db.dialect.name == "sqlite" else func.floor(value), Integer)


def _throughput(counts: list[int], span: float) -> Plot:
    width = span / len(counts)
    bars = [
        Bar(count / width, f"From {duration(column * width)}: {figure(count / width)} photos a second")
        for column, count in enumerate(counts)
    ]
    return Plot(bars, ["0", duration(span / 2), duration(span)], "Photos a second, since the first one started")


def _shares(counts: Counter[int]) -> Plot:
    step = 100 // _SHARE_COLUMNS
    bars = [
        Bar(counts[column], f"{(column - 1) * step} to {column * step}% shadow: {counted(counts[column], 'photo')}")
        for column in range(1, _SHARE_COLUMNS + 1)
    ]
    caption = "Photos by their area in shadow" + (f"; {counts[0]:,} had none" if counts[0] else "")
    return Plot(bars, ["0%", "25%", "50%", "75%", "100%"], caption)
