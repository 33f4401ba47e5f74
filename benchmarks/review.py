"""The CPU time that the review app's server takes for a page of files, and for a preview.

python -m benchmarks.review PHOTO
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from unshade.output import OutputOptions
from unshade.recipe import Recipe
from unshade_orchestrator.review import browsing, views
from unshade_orchestrator.review.draft import Draft, mask_of
from unshade_orchestrator.review.edits import Strength, Stroke
from unshade_storage.ledger import Ledger, jobs
from unshade_storage.ledger.schema import State
from unshade_worker.child import load_image_library
from unshade_worker.spec import Place, Spec
from unshade_worker.stores import Stores

# The padding makes a row as wide as a real one.
_A_MILLION_FILES = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
INSERT INTO photos (job_id, path, size, state, stage, confidence, reason, timings)
SELECT 1, printf('flight-%04d/DJI_%07d.JPG', i / 1000, i), 1, iif(i % 1000, 'done', 'failed'), 'fused',
    iif(i % 1000, i * 7919 % 100000 / 1e5, NULL), iif(i % 1000, 'shadow removed', NULL), printf('%400d', i) FROM n
"""
_QUERIES = {
    "the first page": browsing.Query(),
    "a page in the middle": browsing.Query(after="500001", after_confidence=0.5),
    "as listed": browsing.Query(order="listed"),
    "the failures": browsing.Query(state=State.FAILED),
    "a reason that no photo has": browsing.Query(reason="unsuitable picture"),
    "a search for one name": browsing.Query(search="0777777"),
}


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{what}: {time.process_time() - start:.3f} s")


def pages(folder: Path) -> None:
    with closing(Ledger(f"sqlite:///{folder}/ledger.sqlite")) as ledger:
        with ledger.write() as db:
            job = jobs.create(db, ["fused"], source="raw", dest="clean", places=[], version="", priority=0, spec={})
            db.exec_driver_sql("PRAGMA cache_size = -200000")
            db.exec_driver_sql(_A_MILLION_FILES)
        ledger.close()  # so that the queries get the usual cache
        for what, query in _QUERIES.items():
            with timed(what), ledger.read() as db:
                browsing.page(db, job.id, query)


def previews(folder: Path, photo: Path) -> None:
    shutil.copy(photo, folder)
    spec = Spec(
        source=str(folder), dest=Place(f"{folder}/clean"), recipe=Recipe(), options=OutputOptions(), signature=""
    )
    for turn in ("cold", "warm"):
        draft = Draft(Stores(spec), photo.name)
        with timed(f"{turn}, studying {views.upright_size(draft.original)}"):
            mask = mask_of(draft.scene(())[0])
        inside = np.argwhere(mask)
        down, across = inside[len(inside) // 2] / mask.shape
        edits = {
            "a click on a shadow": Stroke("shadow", ((across, down),)),
            "a stroke of shadow from corner to corner": Stroke("shadow", ((0, 0), (1, 1)), 0.02),
            "leaving alone": Stroke("leave", ((0.3, 0.5), (0.7, 0.5)), 0.02),
            "strength": Strength(0.5),
        }
        for what, edit in edits.items():
            with timed(f"{turn}, {what}"):
                views.picture(views.View("after"), draft.original, draft.preview((edit,)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, help="one that has a shadow")
    photo = parser.parse_args().photo
    load_image_library()
    with tempfile.TemporaryDirectory() as folder:
        previews(Path(folder), photo)
        pages(Path(folder))


if __name__ == "__main__":
    main()
