"""The batch that holds one window of a mosaic."""

from functools import partial

from sqlalchemy import Connection

from unshade.errors import PhotoError
from unshade_storage.ledger import batches, jobs, windows
from unshade_storage.ledger.batches import Claim
from unshade_storage.ledger.windows import Window
from unshade_storage.objects import ChangedError, MissingError, RefusedError, UnreachableError
from unshade_worker import compiling
from unshade_worker.log import event
from unshade_worker.mosaics import find_mosaic, sidecars_of
from unshade_worker.reruns import Transact
from unshade_worker.stores import Stores


def work_on_window(transact: Transact, stores: Stores, claim: Claim, window: Window) -> None:
    """A window that cannot be studied ends without a patch.

    The task that puts the mosaic together then studies it, and meets the trouble as any photo's task would.
    """

    def exempt(exempt: bool) -> None:
        transact(lambda db: batches.step(db, claim, None if exempt else window.photo_id))

    try:
        mosaic = find_mosaic(stores, window.path, sidecars_of(stores, window.path))
        studied = mosaic is not None and not mosaic.has_patch(window.number)
        if mosaic and studied:
            exempt(False)
            with compiling.watched(exempt):
                patch = mosaic.study(window.number)
            exempt(True)
            mosaic.keep_patch(window.number, patch)
    except (PhotoError, ChangedError, MissingError, RefusedError, UnreachableError) as error:
        exempt(True)
        if isinstance(error, UnreachableError) and not stores.is_healthy():
            raise
        studied = False
    transact(partial(_finish, claim, window))
    event("window", job=window.job_id, batch=claim.batch_id, path=window.path, number=window.number, studied=studied)


def _finish(claim: Claim, window: Window, db: Connection) -> None:
    batches.step(db, claim, None)
    windows.finish(db, window)
    jobs.serve_again(db, window.job_id)
