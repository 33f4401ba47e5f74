"""An opened mosaic: its header, its scale, and its pixels by window."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window
from tifffile import COMPRESSION, TiffFile, TiffFileError, TiffPage

from unshade import formats
from unshade.errors import DamagedError, MaskError, TooLargeError
from unshade.mosaic import gdal
from unshade.mosaic.gdal import Dataset
from unshade.mosaic.grid import Box, Grid, shape_of
from unshade.mosaic.source import HOLES, OVERVIEWS, Source, sidecar_name
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import masks, tiff_pages, tiff_tags
from unshade.photo.base import check_size
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page
from unshade.photo.screening import refuse_data

MOST_GIGAPIXELS = 100
_NAME = "mosaic.tif"
_METRES_PER_DEGREE = 111_320
_MASK_DRIVERS = {"png": "PNG", "tiff": "GTiff", "jpeg": "JPEG", "webp": "WEBP", "bmp": "BMP", "pnm": "PNM"}
_DAMAGED = "the TIFF file is damaged or cut off"


class Tiff:
    """One TIFF file as it is without its sidecars, through both libraries: each tells what the other does not."""

    def __init__(self, file: BinaryIO, stack: ExitStack) -> None:
        file.seek(0)
        self.pages: list[TiffPage] = [page.aspage() for page in TiffFile(file).pages]
        self.first = self.pages[0]
        if not all(is_whole(page, may_be_sparse=True) for page in self.pages):
            raise DamagedError(_DAMAGED)
        self.dataset: Dataset = stack.enter_context(gdal.reading({_NAME: file}))


class Mosaic:
    def __init__(self, source: Source, options: OutputOptions, stack: ExitStack) -> None:
        file = stack.enter_context(source.picture())
        sidecars = {ending: stack.enter_context(opener()) for ending, opener in source.sidecars.items()}
        for ending in sidecars.keys() & {HOLES, OVERVIEWS, HOLES + OVERVIEWS}:
            if (
                formats.name_of(sidecars[ending]) != "tiff"
            ):  # GDAL would take any format, also one that names other files.
                raise DamagedError(f"its {ending} file is no TIFF: delete that, or make it anew")
        self.tiff = Tiff(file, stack)
        self.overviews = Tiff(sidecars.pop(OVERVIEWS), stack) if OVERVIEWS in sidecars else None
        beside = {sidecar_name(_NAME, ending): sidecar for ending, sidecar in sidecars.items()}
        self.dataset: Dataset = stack.enter_context(gdal.reading({_NAME: file} | beside))
        self.height, self.width = self.dataset.shape
        self._check(options)
        if HOLES in sidecars and not has_mask(self.dataset):
            raise DamagedError(f"its {HOLES} file is no mask that GDAL can use: delete that, or make it anew")
        self.grid = Grid.of(self.height, self.width, _metres_per_pixel(self.dataset))
        self._given = self._open_mask(stack.enter_context(source.mask()), stack) if source.mask else None

    def samples(self, box: Box) -> Array:
        """H×W×C, as stored."""
        return _read(self.dataset, box)

    def page(self, box: Box, samples: Array) -> Page:
        page, nodata = tiff_pages.page_of(self.tiff.first, samples), self.dataset.nodata
        holes = self.dataset.read_masks(1, window=window_of(box)) == 0 if has_mask(self.dataset) else None
        if self.tiff.first.compression == COMPRESSION.JPEG and samples.shape[2] > 3:
            faint = samples[..., 3] <= page.top // 2  # JPEG's ringing lifts the alpha outside the map above zero.
            holes = faint if holes is None else holes | faint
        keyed = nodata is not None and 0 <= nodata <= page.top
        return replace(page, holes=holes, nodata=(int(nodata),) * 3 if keyed else None)

    def given_mask(self, box: Box) -> Array | None:
        if (given := self._given) is None:
            return None
        with _blaming_the_mask():
            samples = _read(given, box)
            if given.colorinterp[0] == ColorInterp.palette:
                palette = np.array(list(given.colormap(1).values()), np.uint8)
                return masks.white_parts(Page(samples, "palette", palette=palette))
            bits = int(given.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8 * samples.itemsize))
            return masks.white_parts(Page.of(samples, top=2**bits - 1))

    def _check(self, options: OutputOptions) -> None:
        if self.height * self.width > MOST_GIGAPIXELS * 1e9:
            limit = f"the limit of {MOST_GIGAPIXELS} gigapixels for a mosaic"
            raise TooLargeError(f"{self.width}×{self.height} is over {limit}: cut it up with `gdal_retile`")
        check_size(self.dataset.block_shapes[0][::-1], options)
        xmp = self.tiff.first.tags.valueof(tiff_tags.XMP)
        refuse_data(Metadata(xmp=xmp if isinstance(xmp, bytes) else b""))

    def _open_mask(self, file: BinaryIO, stack: ExitStack) -> Dataset:
        with _blaming_the_mask():
            given = stack.enter_context(
                gdal.reading({"given.mask": file}, _MASK_DRIVERS.get(formats.name_of(file), "PNG"))
            )
        if given.shape != self.dataset.shape:
            raise MaskError(f"the mask is {given.width}×{given.height}, but the photo is {self.width}×{self.height}")
        return given


@contextmanager
def open_mosaic(source: Source, options: OutputOptions) -> Iterator[Mosaic]:
    """For one thread. Reading that fails in the block is put down to the file, unless its store was at fault."""
    try:
        with gdal.environment(), ExitStack() as stack:
            yield Mosaic(source, options, stack)
    except (RasterioError, TiffFileError) as error:
        raise DamagedError(_DAMAGED) from error


def window_of(box: Box) -> Window:
    return Window.from_slices(*box)


def has_mask(dataset: Dataset) -> bool:
    """Whether a mask of its own says where there is data, and no alpha band or no-data value."""
    return bool(dataset.mask_flag_enums[0] == [MaskFlags.per_dataset])


def is_whole(page: TiffPage, *, may_be_sparse: bool) -> bool:
    counts = np.array(page.databytecounts)
    inside = len(counts) >= math.prod(page.chunked) and max(counts + page.dataoffsets) <= page.parent.filehandle.size
    return bool(inside and (may_be_sparse or counts.all()))


def _read(dataset: Dataset, box: Box) -> Array:
    samples = np.empty((*shape_of(box), dataset.count), dataset.dtypes[0])
    dataset.read(window=window_of(box), out=np.moveaxis(samples, 2, 0))
    return samples


@contextmanager
def _blaming_the_mask() -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        raise MaskError("its mask cannot be read: it is damaged, or no PNG") from error


def _metres_per_pixel(dataset: Dataset) -> float | None:
    """A world file names no unit. Its pixels count as metres, unless they are too small for that."""
    size, crs = math.sqrt(abs(dataset.transform.determinant)), dataset.crs
    if dataset.transform.is_identity or not 0 < size < math.inf:
        return None
    if crs.is_geographic if crs else size < 1e-4:
        latitude = dataset.xy(dataset.height // 2, dataset.width // 2)[1]
        return size * _METRES_PER_DEGREE * math.sqrt(abs(math.cos(math.radians(latitude))))
    return size * float(crs.linear_units_factor[1] if crs and crs.is_projected else 1)
