"""Reads what a stage needs of one photo."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field

from unshade.errors import PhotoError
from unshade.output import mask_names
from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.objects import ChangedError, MissingError, Store
from unshade_worker.originals import Original
from unshade_worker.outcome import Write
from unshade_worker.reruns import Found
from unshade_worker.stores import Stores

READ_UNSEEN = 32 << 20
"""A larger file has its header checked against the pixel limit before it is read."""


@dataclass
class Inputs:
    """The bytes to work on and, at the last stage, the targets: those that are due and those that may stay."""

    original: Original
    data: bytes | None = None
    mask: bytes | None = None
    mask_version: str | None = None
    carried: bytes | None = None
    due: list[Found] = field(default_factory=list)
    kept: list[Write] = field(default_factory=list)
    seconds: float = 0


def read_inputs(stores: Stores, photo: PhotoRow) -> Inputs:
    """The first stage reads the source, the others what is carried, and the last the same source again."""
    if photo.carried is None:
        return read_source(stores, photo.path, photo.size)
    inputs = Inputs(Original(photo.path, photo.source_version, photo.source_sha256), mask_version=photo.mask_version)
    if photo.stage == stores.spec.stages[-1]:
        inputs.data, _ = stores.source.read(photo.path, version=photo.source_version)
    try:
        inputs.carried, _ = stores.scratch.read(photo.carried)
    except MissingError as error:
        raise ChangedError(f"{error}: do all workers share UNSHADE_SCRATCH_URL?") from error
    return inputs


def missing_mask(masks: Store, path: str) -> PhotoError:
    first, second = mask_names(path)
    return PhotoError(f"its mask is missing: there is neither {masks.locate(first)} nor {masks.locate(second)}")


def read_source(stores: Stores, path: str, size: int) -> Inputs:
    if size > READ_UNSEEN:
        from unshade.files import check_header

        with stores.source.seekable(path) as file:
            check_header(file, stores.spec.options)
    data, version = stores.source.read(path)
    inputs = Inputs(Original(path, version, hashlib.sha256(data).hexdigest()), data)
    if stores.masks:
        inputs.mask, inputs.mask_version = _read_mask(stores.masks, path)
    return inputs


def _read_mask(masks: Store, path: str) -> tuple[bytes, str] | tuple[None, None]:
    for name in mask_names(path):
        with suppress(MissingError):
            return masks.read(name)
    return None, None
