"""A mosaic in a job's source, and the patches of its windows in the job's destination."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from unshade.errors import NotAPhotoError, PhotoError
from unshade.mosaic import is_mosaic
from unshade.mosaic.source import OVERVIEWS, Source, find_sidecars
from unshade.output import format_by_name, mask_names, why_not_a_photo
from unshade_storage.objects import (
    ChangedError,
    DiskFullError,
    Entry,
    FolderStore,
    MissingError,
    Origin,
    RefusedError,
    Store,
)
from unshade_worker import compatibility
from unshade_worker.contents import stored
from unshade_worker.stores import Stores
from unshade_worker.targets import patch_folder

if TYPE_CHECKING:
    from unshade.mosaic.assembly import Assembled
    from unshade.mosaic.raster import Mosaic

_NEARLY_FULL = 16 << 20
_WINDOWS_TIMED = 5


@dataclass
class StoredMosaic:
    """Its methods load GDAL."""

    stores: Stores
    picture: Entry
    sidecars: dict[str, Entry]
    mask: Entry | None

    @property
    def source(self) -> Source:
        source, masks = self.stores.source, self.stores.masks
        sidecars = {ending: stored(source, entry.key) for ending, entry in self.sidecars.items()}
        mask = stored(masks, self.mask.key) if masks and self.mask else None
        return Source(stored(source, self.picture.key), sidecars, mask)

    def count_windows(self) -> int:
        with self._opened() as mosaic:
            return len(mosaic.grid)

    def has_patch(self, number: int) -> bool:
        return self._dest.stat(self._patch_key(number)) is not None

    def study(self, number: int) -> bytes:
        from unshade.mosaic.patches import study_window

        with self._opened() as mosaic:
            return study_window(mosaic, number, self.stores.spec.recipe, self.stores.spec.options).to_bytes()

    def keep_patch(self, number: int, patch: bytes) -> None:
        self._dest.write(self._patch_key(number), patch, origin=Origin(self.stores.source, self.picture.key, True))

    def assemble(self, version: str, folder: Path, split: bool, exempt: Callable[[bool], object]) -> "Assembled":
        from unshade.mosaic.assembly import assemble

        self._require(version)
        spec, clock = self.stores.spec, (partial(exempt, False), partial(exempt, True))
        try:
            with self._opened() as mosaic:
                return assemble(mosaic, spec.recipe, spec.options, folder, self._patch if split else None, *clock)
        except OSError as error:
            if shutil.disk_usage(folder).free > _NEARLY_FULL:
                raise
            advice = "make room, or set TMPDIR to another folder"
            raise DiskFullError(f"{folder.parent} is too small to put {self.picture.key} together: {advice}") from error

    def estimate_seconds(self) -> float:
        """For studying all windows, from a few."""
        count, start = self.count_windows(), time.perf_counter()
        numbers = {(2 * index + 1) * count // (2 * _WINDOWS_TIMED) for index in range(_WINDOWS_TIMED)}
        for number in numbers:
            self.study(number)
        return (time.perf_counter() - start) * count / len(numbers)

    @contextmanager
    def _opened(self) -> Iterator["Mosaic"]:
        from unshade.mosaic.raster import open_mosaic

        try:
            with open_mosaic(self.source, self.stores.spec.options) as mosaic:
                yield mosaic
        except PhotoError:
            self._require(self.picture.version)  # a file that is being rewritten is not damaged
            raise
        self._require(self.picture.version)

    def _require(self, version: str) -> None:
        now = self.stores.source.stat(self.picture.key)
        if now is None or now.version != version:
            raise ChangedError(f"{self.stores.source.locate(self.picture.key)} was changed meanwhile")

    def _patch(self, number: int) -> bytes | None:
        with suppress(MissingError):
            return self._dest.read(self._patch_key(number))[0]
        return None

    @property
    def _dest(self) -> Store:
        return self.stores.places[self.stores.spec.dest.url]

    def _patch_key(self, number: int) -> str:
        return f"{patch_folder(self.stores.spec.source, self.picture.key)}/{self._fingerprint}-{number}"

    @cached_property
    def _fingerprint(self) -> str:
        """Of all that a patch depends on, so that one of another file or recipe is never taken."""
        spec, files = self.stores.spec, (self.picture, *self.sidecars.values(), self.mask)
        terms = compatibility.version(), spec.signature, sorted(spec.models.items()), spec.options.layers, files
        return hashlib.sha256(ascii(terms).encode()).hexdigest()[:16]


def looks_for_sidecars(stores: Stores, path: str = "") -> bool:
    """In a bucket that takes a dozen requests, so there only a TIFF does it, and the listing finds the others'."""
    return format_by_name(path) == "tiff" or isinstance(stores.source, FolderStore) or bool(stores.spec.renamed)


def sidecars_of(stores: Stores, path: str) -> dict[str, Entry]:
    if not looks_for_sidecars(stores, path):
        return {}
    return find_sidecars(path, partial(_look, stores.source), stores.spec.options)


def find_mosaic(stores: Stores, path: str, sidecars: dict[str, Entry]) -> StoredMosaic | None:
    if format_by_name(path) != "tiff" or (picture := stores.source.stat(path)) is None:
        return None

    mask = next(filter(None, map(stores.masks.stat, mask_names(path))), None) if stores.masks else None
    found = StoredMosaic(stores, picture, sidecars, mask)
    return found if is_mosaic(found.source, stores.spec.options) else None


def is_redrawn(stores: Stores, path: str) -> bool:
    """Whether the file holds the overviews of a picture that is relit, and not of one that is copied."""
    owner, ending = path[: -len(OVERVIEWS)], path[-len(OVERVIEWS) :]
    if ending.lower() != OVERVIEWS or why_not_a_photo(owner):
        return False
    from unshade.files import check_header

    try:
        with stores.source.seekable(owner) as file:
            check_header(file, stores.spec.options)
    except (NotAPhotoError, MissingError, RefusedError):
        return False
    except PhotoError:  # a mosaic is over the limit for photos
        return True
    return True


def _look(store: Store, name: str) -> Entry | None:
    """A bucket that may not be listed refuses a question about a file that is not there."""
    with suppress(RefusedError):
        return store.stat(name)
    return None
