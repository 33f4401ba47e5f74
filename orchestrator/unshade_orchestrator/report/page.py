"""Gathers a job's facts and pictures, and renders the page."""

import base64
import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from markupsafe import Markup
from sqlalchemy import Connection

from unshade_orchestrator.report import causes, choice, fixes, formatting, plots
from unshade_orchestrator.report.cards import Card, CardMaker
from unshade_orchestrator.summary import LABELS
from unshade_storage.ledger import Ledger, progress, results
from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import State
from unshade_storage.objects import StoreError, coarse, open_store
from unshade_worker.outcome import RESTORED
from unshade_worker.spec import Spec

_ASSETS = ("theme.css", "page.css", "page.js")


class Report(NamedTuple):
    html: bytes
    outages: list[str]
    """Why pictures are missing, for each store that could not be reached."""


def build(ledger: Ledger, job: Job, gallery_size: int) -> Report:
    spec = Spec.of(job.spec)
    with ledger.read() as db:
        facts = _facts(db, job)
        counts = facts["progress"].counts
        chosen = choice.choose(db, job, counts, gallery_size)
        own = chosen.doubtful + chosen.sample
        earlier = choice.from_earlier_jobs(db, job, gallery_size - len(own)) if counts[State.CURRENT] else []
    maker = CardMaker(len(own) + sum(len(photos) for _, photos in earlier))
    html = _template().render(
        **facts,
        job=job,
        kinds=LABELS,
        recipe=spec.recipe,
        preset=fixes.preset_of(spec.recipe),
        doubtful=maker.cards(spec, chosen.doubtful),
        sample=maker.cards(spec, chosen.sample),
        earlier=_still_current(maker, earlier, own),
        outages=maker.outages,
        commands=fixes.commands(job, spec),
        list_name=fixes.list_name(job),
    )
    return Report(html.encode(), maker.outages)


def _facts(db: Connection, job: Job) -> dict[str, Any]:
    status = progress.of(db, job)
    processed = status.counts[State.DONE] + status.counts[State.UNCHANGED]
    reasons = results.reasons(db, job.id)
    troubles = (State.FAILED, State.CONFLICT, State.GONE)
    return {
        "progress": status,
        "processed": processed,
        "troubles": {state: causes.by_cause(db, job.id, state) for state in troubles if status.counts[state]},
        "set_aside": {state: causes.by_kind(db, job.id, state) for state in (State.SKIPPED, State.COPIED)},
        "reasons": reasons,
        "restored": reasons.get(RESTORED, 0),
        "replaced": results.replacements(db, job.id),
        "notes": causes.by_note(db, job.id),
        "plots": plots.throughput_and_shares(db, job, processed) if processed else None,
        "steps": plots.steps(status.stage_seconds),
    }


def _still_current(maker: CardMaker, earlier: list[tuple[Job, list[PhotoRow]]], shown: list[PhotoRow]) -> list[Card]:
    """Cards for the earlier jobs' photos whose outputs nothing has replaced since."""
    cards, seen = [], {photo.path for photo in shown}
    for job, photos in earlier:
        with suppress(StoreError):
            versions = open_store(job.dest).versions([photo.output for photo in photos])
            kept = [p for p in photos if p.path not in seen and _is_as_written(p, versions)]
            cards += maker.cards(Spec.of(job.spec), kept)
            seen.update(photo.path for photo in kept)
    return cards


def _is_as_written(photo: PhotoRow, versions: dict[str, str]) -> bool:
    return coarse(versions.get(photo.output, "")) == coarse(photo.output_version)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": formatting.counted,
        "duration": formatting.duration,
        "figure": formatting.figure,
        "legible": formatting.legible,
        "percent": formatting.percent,
        "moment": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%d %b %Y, %H:%M} UTC".lstrip("0"),
        "listed": lambda path: quote(path, errors="surrogateescape"),
    }
    theme, own, script = (Markup((files(__package__) / "templates" / name).read_text("utf-8")) for name in _ASSETS)
    style = theme + own
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html", globals={"style": style, "script": script, "script_hash": script_hash})
