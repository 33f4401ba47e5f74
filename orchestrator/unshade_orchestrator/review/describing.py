"""The job and its files, as the page is told of them."""

from typing import Any

from unshade.output import why_not_a_photo
from unshade.reason import Reason
from unshade.scene import Scene
from unshade_orchestrator.report.formatting import counted, legible
from unshade_orchestrator.review.desk import Desk, Standing
from unshade_orchestrator.review.edits import recipe_after
from unshade_orchestrator.review.marks import Marks
from unshade_orchestrator.summary import LABELS
from unshade_storage.ledger import jobs, progress
from unshade_storage.ledger.schema import OPEN, State
from unshade_worker.outcome import OUTPUT_KEPT, RESTORED
from unshade_worker.spec import Spec


def job(desk: Desk) -> dict[str, Any]:
    with desk.ledger.read() as db:
        now = progress.of(db, jobs.find(db, desk.job_id))
    counts = now.counts | {State.PENDING: now.pending}
    return {
        "id": now.job,
        "state": now.state,
        "open": now.state in OPEN,
        "summary": legible(f"{counted(now.total, 'file')} in {now.source}"),
        "states": [(state, f"{_label(state)} ({count:,})") for state, count in counts.items() if count],
        "reasons": [*Reason, RESTORED, OUTPUT_KEPT],
    }


def file(standing: Standing, spec: Spec) -> dict[str, Any]:
    found, review = standing.file, standing.review
    return {
        "key": found.key,
        "name": legible(found.path),
        "state": found.state,
        "outcome": found.reason or _label(found.state),
        "remarks": [legible(text) for text in (found.error, *(found.notes or ())) if text],
        "confidence": found.confidence,
        "isPhoto": why_not_a_photo(found.path, spec.options) is None,
        "hasOutput": standing.record is not None,
        "output": standing.record and standing.record.sha256,
        "decision": "edited" if standing.is_edited else review and review.decision,
        "edits": len(standing.edits),
        "strength": recipe_after(standing.edits, spec.recipe).strength,
        "stamp": standing.stamp,
    }


def note(scene: Scene, marks: Marks) -> str | None:
    """Why marks may show no effect."""
    if not marks.shadow.any():
        return None
    return scene.note or (None if scene.relighting else "this job relights no shadows in this picture")


def _label(state: str) -> str:
    return LABELS.get(State(state), "waiting")
