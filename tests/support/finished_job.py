"""A made-up finished job of any size, for the report."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sqlalchemy import insert

from unshade.output import OutputOptions
from unshade.recipe import Recipe
from unshade_orchestrator.report import choice
from unshade_storage.ledger import Ledger, jobs
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import RESULTS, JobState, State, photos
from unshade_storage.objects import open_store
from unshade_worker.spec import Place, Spec

START, RATE = 1_800_000_000, 200
STEPS = {"fetch": 0.01, "decode": 0.05, "detect": 0.03, "matte": 0.04, "apply": 0.02, "encode": 0.06, "store": 0.01}
_ODDS = {State.DONE: 80, State.UNCHANGED: 15, State.SKIPPED: 4, State.FAILED: 1}


def make_job(ledger: Ledger, folder: Path, count: int, width: int, gallery: int = 96) -> Job:
    """A finished job of `count` files. Those that a gallery of that size shows exist in `folder`."""
    versions = _write_pair(folder, width)
    spec = Spec(
        source=str(folder / "raw"),
        dest=Place(str(folder / "clean")),
        recipe=Recipe(),
        options=OutputOptions(),
        signature="",
    )
    columns = {"source": spec.source, "dest": spec.dest.url, "places": [], "version": "", "priority": 0}
    with ledger.write() as db:
        job = jobs.create(db, ["fused"], spec=spec.to_dict(), listed=True, cleaned=True, **columns)
    counts = _insert(ledger, (row | versions | {"job_id": job.id} for row in _rows(count, width)))
    with ledger.write() as db:
        times = {"created_at": START, "started_at": START, "finished_at": START + count / RATE}
        seconds = {step: [mean * count, count] for step, mean in STEPS.items()}
        jobs.change(db, job.id, state=JobState.DONE, counts=counts, worked=count, seconds=seconds, **times)
        job = jobs.find(db, job.id)
    with ledger.read() as db:
        chosen = choice.choose(db, job, counts, gallery)
    for photo in chosen.doubtful + chosen.sample:
        for side in ("raw", "clean"):
            (folder / side / photo.path).parent.mkdir(parents=True, exist_ok=True)
            (folder / side / photo.path).hardlink_to(folder / f"{side}.jpg")
    return job


def _write_pair(folder: Path, width: int) -> dict[str, str]:
    coarse = np.random.default_rng(0).integers(60, 256, (width * 3 // 16, width // 4, 3), np.uint8)
    clean = cv2.resize(coarse, (width, width * 3 // 4))
    raw = np.hstack([np.floor_divide(clean[:, : width // 2], 2), clean[:, width // 2 :]])
    store = open_store(str(folder))
    return {
        "source_version": store.write("raw.jpg", cv2.imencode(".jpg", raw)[1].tobytes()),
        "output_version": store.write("clean.jpg", cv2.imencode(".jpg", clean)[1].tobytes()),
    }


def _rows(count: int, width: int) -> Iterator[dict[str, Any]]:
    draw = random.Random(0)
    same = {"size": 1, "stage": "fused", "width": width, "height": width * 3 // 4, "timings": STEPS}
    same |= {"source_sha256": "0" * 64, "output_sha256": "0" * 64, "ratio": [1.5, 1.4, 1.2]}
    for number, state in enumerate(draw.choices(list(_ODDS), list(_ODDS.values()), k=count)):
        path = f"flight-{number // 1000:04}/DJI_{number:07}.JPG"
        failures = [f"cannot read /raw/{path}: Permission denied", f"the JPEG file is cut off after {number} bytes"]
        yield same | {
            "path": path,
            "output": path,
            "state": state,
            "error": {State.FAILED: failures[number % 3 == 0], State.SKIPPED: "sidecar"}.get(state),
            "notes": ["the preview image was dropped"] if state == State.DONE and number % 10 == 0 else None,
            "shadow_share": draw.betavariate(2, 7) if state == State.DONE else 0,
            "confidence": draw.random() ** 0.25,
            "finished_at": START + number / RATE,
        }


def _insert(ledger: Ledger, rows: Iterator[dict[str, Any]]) -> dict[str, int]:
    counts = Counter[str](dict.fromkeys(RESULTS, 0))
    while page := list(islice(rows, 5000)):
        counts.update(row["state"] for row in page)
        with ledger.write() as db:
            db.execute(insert(photos), page)
    return counts
