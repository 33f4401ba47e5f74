"""Fetches the gallery's photos. One that cannot be shown gets a card that says why."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from unshade.canvas import Canvas
from unshade.errors import PhotoError
from unshade.ops.arrays import Array
from unshade.output import Layer, layer_name, mask_names
from unshade_orchestrator.report import pictures
from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.ledger.schema import State
from unshade_storage.objects import RefusedError, StoreError, UnreachableError, coarse, open_store
from unshade_worker.spec import Spec

PICTURE_BYTES = 12_000_000
"""For all the pictures of a page together. They grow by a third as text."""
_THREADS = 4
_SHRUNK_MUCH = 1.5
_LARGE_PIXELS = 40_000_000


@dataclass
class Card:
    photo: PhotoRow
    before: str | None = None
    after: str | None = None
    """None where the output is the original."""
    crops: list[str] = field(default_factory=list)
    """Of a large photo: before and after at its own scale, at the edge of what was corrected."""
    overlay: str | None = None
    overlay_kind: str | None = None
    remarks: list[str] = field(default_factory=list)


class _Picture(NamedTuple):
    small: Array
    canvas: Canvas
    file: bytes


class CardMaker:
    """Makes `count` cards at most, each with an equal share of the page."""

    def __init__(self, count: int) -> None:
        self._budget = PICTURE_BYTES // max(count, 1)
        self._longest = min(1400, int((self._budget * 7) ** 0.5))
        self._one_large_photo = threading.Lock()
        self._outages: dict[str, str] = {}

    @property
    def outages(self) -> list[str]:
        return list(self._outages.values())

    def cards(self, spec: Spec, photos: Sequence[PhotoRow]) -> list[Card]:
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(lambda photo: self._card(spec, photo), photos))

    def _card(self, spec: Spec, photo: PhotoRow) -> Card:
        card = Card(photo, remarks=list(photo.notes or ()))
        pixels = (photo.width or 0) * (photo.height or 0)
        if pixels > spec.options.max_megapixels * 1e6:  # its file alone may be larger than memory
            card.remarks.append("This mosaic is too large to be shown: open it in a GIS.")
            return card
        with self._one_large_photo if pixels > _LARGE_PIXELS else nullcontext():
            before = self._picture(card, spec, "original", spec.source, photo.path, photo.source_version)
            if before is not None:
                self._illustrate(card, spec, before)
        return card

    def _illustrate(self, card: Card, spec: Spec, before: _Picture) -> None:
        photo, images, canvas = card.photo, [before.small], before.canvas
        if photo.state == State.DONE and (
            after := self._picture(card, spec, "output", spec.dest.url, photo.output, photo.output_version)
        ):
            images.append(pictures.like(after.small, before.small))
            if max(photo.width, photo.height) > _SHRUNK_MUCH * self._longest:
                card.crops = self._crops(spec, (before.file, after.file), pictures.strongest_edge(*images))
        room = self._budget * 9 // 10 - sum(map(len, card.crops)) * 3 // 4
        card.before, card.after, *_ = *pictures.as_jpeg(images, room), None
        shadows, card.overlay_kind = self._shadows(spec, photo, canvas, images)
        if shadows is not None:
            glare = self._saved(spec, photo, "highlights", canvas)
            card.overlay = pictures.as_overlay(shadows, glare, self._budget // 10)

    def _crops(self, spec: Spec, files: tuple[bytes, bytes], centre: tuple[float, float]) -> list[str]:
        with suppress(PhotoError):
            crops = [pictures.crop(file, spec.options, centre) for file in files]
            return pictures.as_jpeg(crops, self._budget // 3, keep_scale=True)
        return []

    def _picture(self, card: Card, spec: Spec, role: str, url: str, key: str, version: str) -> _Picture | None:
        try:
            data, found = self._read(url, key)
            picture = _Picture(*pictures.small(data, spec.options, self._longest), data)
        except (StoreError, PhotoError) as error:
            card.remarks.append(f"The {role} cannot be shown: {error}")
            return None
        if coarse(found) != coarse(version):
            card.remarks.append(f"The {role} has changed since this job, and is shown as it is now.")
        return picture

    def _shadows(
        self, spec: Spec, photo: PhotoRow, canvas: Canvas, images: list[Array]
    ) -> tuple[Array | None, str | None]:
        """The best account there is of where the shadows were, and what it is."""
        if (saved := self._saved(spec, photo, "mask", canvas)) is not None:
            return saved, "saved mask"
        for name in mask_names(photo.path) if spec.masks else ():
            if (given := self._mask(spec, str(spec.masks), name, canvas)) is not None:
                return given, "given mask"
        return (pictures.difference(*images), "changed pixels") if len(images) > 1 else (None, None)

    def _saved(self, spec: Spec, photo: PhotoRow, layer: Layer, canvas: Canvas) -> Array | None:
        if layer not in spec.layers:
            return None
        mask = self._mask(spec, spec.layers[layer].url, layer_name(photo.path, layer, spec.options), canvas)
        return mask if mask is None or spec.options.style_of(layer) == "plain" else ~mask

    def _mask(self, spec: Spec, url: str, key: str, canvas: Canvas) -> Array | None:
        with suppress(StoreError, PhotoError):
            return pictures.mask_for(canvas, self._read(url, key)[0], spec.options)
        return None

    def _read(self, url: str, key: str) -> tuple[bytes, str]:
        """Gives a store up after its first outage, so that the page does not wait for each photo in turn."""
        if url not in self._outages:
            try:
                return open_store(url).read(key)
            except UnreachableError as error:
                self._outages[url] = str(error)
        raise RefusedError(f"{url} is out of reach")
