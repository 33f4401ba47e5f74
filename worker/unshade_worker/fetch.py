"""Reads what a stage needs of one photo."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from unshade.errors import PhotoError
from unshade.output import OutputOptions, mask_names, page_name
from unshade.workspace import Workspace, stays_on_disk
from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.objects import ChangedError, Entry, MissingError, Store
from unshade_worker.contents import Content, sha256_of
from unshade_worker.mosaics import StoredMosaic, find_mosaic, sidecars_of
from unshade_worker.originals import Original
from unshade_worker.outcome import Write, keys_in
from unshade_worker.reruns import Found
from unshade_worker.stores import Stores

READ_UNSEEN = 32 << 20
"""A larger file has its header checked against the pixel limit before it is read."""


@dataclass
class Inputs:
    """The bytes to work on and, at the last stage, the targets: those that are due and those that may stay."""

    original: Original
    data: Content | None = None
    mask: bytes | None = None
    later_masks: dict[str, bytes] = field(default_factory=dict)
    mask_version: str | None = None
    carried: list[bytes] = field(default_factory=list)
    """What each earlier stage added."""
    sidecars: dict[str, Entry] = field(default_factory=dict)
    """By their endings."""
    mosaic: StoredMosaic | None = None
    """In place of `data` and `mask`."""
    workspace: Workspace | None = None
    """Holds a PDF's `data` and result, which may be larger than memory."""
    due: list[Found] = field(default_factory=list)
    kept: list[Write] = field(default_factory=list)
    seconds: float = 0

    @property
    def large_output(self) -> Path | None:
        return self.workspace.result if self.workspace else None


def read_inputs(stores: Stores, photo: PhotoRow) -> Inputs:
    """The first stage reads the source, the others what is carried, and the last the same source again."""
    if photo.carried is None:
        known = Original(photo.path, photo.source_version, photo.source_sha256)
        return read_source(stores, photo.path, photo.size, known)
    inputs = Inputs(Original(photo.path, photo.source_version, photo.source_sha256), mask_version=photo.mask_version)
    if photo.stage == stores.spec.stages[-1]:
        inputs.data, _, inputs.workspace = _read(stores.source, photo.path, photo.source_version)
        inputs.sidecars = sidecars_of(stores, photo.path)
    try:
        inputs.carried = [stores.scratch.read(key)[0] for key in keys_in(photo.carried)]
    except MissingError as error:
        raise ChangedError(f"{error}: do all workers share UNSHADE_SCRATCH_URL?") from error
    return inputs


def missing_mask(masks: Store, path: str) -> PhotoError:
    first, second = mask_names(path)
    return PhotoError(f"its mask is missing: there is neither {masks.locate(first)} nor {masks.locate(second)}")


def read_source(stores: Stores, path: str, size: int, known: Original | None = None) -> Inputs:
    """A mosaic is only hashed, and not even that where it is still the `known` one."""
    sidecars = sidecars_of(stores, path)
    if mosaic := find_mosaic(stores, path, sidecars):
        if known is None or known.version != mosaic.picture.version:
            sha256, version = stores.source.digest(path)
            known = Original(path, version, sha256)
        return Inputs(
            known, mask_version=mosaic.mask.version if mosaic.mask else None, sidecars=sidecars, mosaic=mosaic
        )
    if size > READ_UNSEEN:
        from unshade.files import check_header

        with stores.source.seekable(path) as file:
            check_header(file, stores.spec.options)
    data, version, workspace = _read(stores.source, path)
    inputs = Inputs(Original(path, version, sha256_of(data)), data, sidecars=sidecars, workspace=workspace)
    if stores.masks:
        _read_masks(stores.masks, inputs, stores.spec.options)
    return inputs


def _read(source: Store, path: str, version: str | None = None) -> tuple[Content, str, Workspace | None]:
    """The file's content and version. A PDF is copied to the local disk."""
    if not stays_on_disk(path):
        return *source.read(path, version=version), None
    workspace = Workspace()
    copy = workspace.folder / "source"
    with source.open(path, version) as (stream, entry):
        try:
            with copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
        except OSError as error:
            advice = "set TMPDIR to a folder with more room"
            raise PhotoError(f"cannot copy the PDF to {workspace.folder} ({error.strerror}): {advice}") from error
    return copy, entry.version, workspace


def _read_masks(masks: Store, inputs: Inputs, options: OutputOptions) -> None:
    for name in mask_names(inputs.original.path):
        with suppress(MissingError):
            inputs.mask, inputs.mask_version = masks.read(name)
            _read_later_masks(masks, name, inputs, options)
            return


def _read_later_masks(masks: Store, first: str, inputs: Inputs, options: OutputOptions) -> None:
    """They go into the version. The planner knows only the first's, so it leaves every file of pages to a worker."""
    from unshade.files import later_pages

    labels, digest = later_pages(inputs.data or b"", options), hashlib.sha256()
    for label in labels:
        with suppress(MissingError):
            inputs.later_masks[label] = mask = masks.read(page_name(first, label))[0]
            digest.update(label.encode() + mask)
    if labels:
        inputs.mask_version = f"{digest.hexdigest()[:16]} {inputs.mask_version}"
