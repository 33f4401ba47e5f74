"""The corrected masks of a job with their photos, laid out for fine-tuning the detector."""

import hashlib
import re
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZipFile

import cv2
import numpy as np

from unshade.errors import PhotoError
from unshade.photo import masks
from unshade_orchestrator.report import pictures
from unshade_orchestrator.review import browsing, views
from unshade_orchestrator.review.desk import Desk, ReviewError
from unshade_orchestrator.summary import printable
from unshade_storage.ledger import reviews
from unshade_storage.ledger.reviews import Review
from unshade_storage.objects import MissingError, RefusedError, Store

_LONGEST = 1600


def corrected(desk: Desk) -> list[Review]:
    with desk.ledger.read() as db:
        found = reviews.with_masks(db, desk.destination_id)
        own = browsing.in_job(db, desk.job_id, [review.source_path for review in found]) if found else set()
    if not own:
        raise ReviewError("there is no corrected mask yet: paint on a photo, and accept it")
    return [review for review in found if review.source_path in own]


def write_zip(desk: Desk, source: Store, file: IO[bytes]) -> None:
    """Photos in input/ and their masks in mask/, upright and of one size. left-out.txt names any that had to be."""
    left_out = []
    with ZipFile(file, "w") as archive:
        for number, review in enumerate(corrected(desk), 1):
            try:
                photo, mask = _pair(desk, source, review)
            except (MissingError, RefusedError, PhotoError) as error:
                left_out.append(printable(f"{review.source_path}: {error}"))
                continue
            name = f"{number:05}-{re.sub(r'[^A-Za-z0-9_-]+', '_', PurePosixPath(review.source_path).stem)[:80]}"
            archive.writestr(f"input/{name}.jpg", photo)
            archive.writestr(f"mask/{name}.png", mask)
        if left_out:
            archive.writestr("left-out.txt", "\n".join(left_out) + "\n")


def _pair(desk: Desk, source: Store, review: Review) -> tuple[bytes, bytes]:
    data = source.read(review.source_path)[0]
    if hashlib.sha256(data).hexdigest() != review.source_sha256:
        raise PhotoError("the original has changed since its mask was drawn")
    image = pictures.small(data, desk.spec.options, _LONGEST)[0]
    small = np.asarray(cv2.imdecode(np.frombuffer(review.mask or b"", np.uint8), cv2.IMREAD_GRAYSCALE))
    return views.jpeg(image), masks.write((cv2.resize(small, image.shape[1::-1]) > 127) * np.uint8(255), "plain")
