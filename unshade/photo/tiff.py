"""TIFF files. New strips or tiles go into a copy of the file, so every tag stays where and what it was."""

import io
import logging
from itertools import chain
from typing import BinaryIO

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPage, TiffPages, TiffWriter

from unshade import formats
from unshade.errors import DamagedError, NotAPhotoError
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink
from unshade.output import OutputOptions
from unshade.photo import c2pa, previews, tiff_directory, tiff_old_jpeg, tiff_pages, tiff_tags, xmp
from unshade.photo.base import Photo, check_size
from unshade.photo.change import Change
from unshade.photo.page import Page
from unshade.photo.tiff_tags import XMP
from unshade.photo.tiff_tags import write_new as write_new

_PHOTOSHOP, _PHOTOSHOP_LAYERS = 34377, 37724
_CHECKED = (COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
# GDAL's own mark on a cloud-optimised file that was edited in place.
_COG_MARKS = b"KNOWN_INCOMPATIBLE_EDITION=NO\n ", b"KNOWN_INCOMPATIBLE_EDITION=YES\n"

# What matters of tifffile's complaints is raised here as an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Tiff(Photo):
    """Overviews and GDAL's masks are no pages: they belong to the picture before them."""

    format = "tiff"

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self._source = TiffFile(io.BytesIO(data))
        self._groups = _grouped(self._source)
        for picture, *others in self._groups:
            _check(picture, options)
            if any(_ends_early(each, data) for each in (picture, *others)):
                raise EOFError("its pixels end early")
        self.pages = len(self._groups)
        self.metadata = tiff_tags.read_metadata(self._groups[0][0], data)
        self.signed = any(c2pa.TIFF_TAG in page.aspage().tags for page in self._source.pages)
        self._output: io.BytesIO | None = None

    @classmethod
    def check_header(cls, file: BinaryIO, options: OutputOptions) -> None:
        for picture, *_ in _grouped(TiffFile(file)):
            _check(picture, options)

    def not_converted(self) -> list[str]:
        picture = self._groups[0][0]
        found = {
            "GeoTIFF georeferencing": tiff_pages.is_georeferenced(picture),
            "Photoshop's layer data": _PHOTOSHOP_LAYERS in picture.tags,
            "an extra channel": tiff_pages.has_spare_channel(picture),
        }
        return [name for name, present in found.items() if present]

    def decoded_size(self, index: int) -> int:
        return int(self._groups[index][0].nbytes)

    def _decode(self, index: int) -> Page:
        picture, *others = self._groups[index]
        page = tiff_pages.read(picture, self.data)
        for mask in others:
            if mask.is_mask and mask.shaped[2:4] == picture.shaped[2:4]:
                page.holes = mask.asarray(maxworkers=1).reshape(picture.shaped[2:4]) == 0
        return page

    def _encode(self, index: int, page: Page) -> None:
        if self.options.strip_metadata:
            self._append_bare(index, page)
            return
        self._output = self._output or io.BytesIO(self.data)
        for old in self._groups[index]:
            if old.compression == COMPRESSION.OJPEG and _is_like(old, self._groups[index][0]):
                tiff_old_jpeg.modernise(self._output, old, self.data, page.samples.shape[2])
                self.notes.append("old-style JPEG compression was replaced by today's")
        self._output.seek(0)
        picture, *others = _grouped(TiffFile(self._output))[index]
        self._replace_pixels(picture, page.samples)
        for overview in others:
            if not overview.is_mask:
                self._renew_overview(overview, picture, page)
        if _PHOTOSHOP_LAYERS in picture.tags:
            self.notes.append("Photoshop's layers were kept as they were: only the flattened picture was relit")
        self._renew_previews(picture, self.change(index, page))

    def _assemble(self) -> bytes | None:
        if self._output is None:
            return None
        if self.signed and not self.options.strip_metadata:
            tiff_directory.remove_everywhere(self._output, c2pa.TIFF_TAG)
        return self._output.getvalue()

    def _append_bare(self, index: int, page: Page) -> None:
        """Write the page afresh, since tags that are merely unlinked could still be read."""
        picture, *others = self._groups[index]
        self._output = self._output or io.BytesIO()
        self._output.seek(0)
        with TiffWriter(self._output, bigtiff=self._source.is_bigtiff, append=index > 0) as writer:
            tiff_pages.write_like(writer, picture, page.samples, self.options.quality, tiff_tags.for_display(picture))
            if page.holes is not None:
                writer.write(~page.holes, photometric="mask", subfiletype=4, compression="zlib", metadata=None)
        if tiff_pages.is_georeferenced(picture):
            self.notes.append("GeoTIFF georeferencing was stripped with the metadata")
        if any(not each.is_mask for each in others):
            self.notes.append("overviews were dropped with the metadata")

    def _replace_pixels(self, picture: TiffPage, samples: Array) -> None:
        assert self._output is not None
        if picture.is_final and picture.bitspersample in (8, 16):
            stored = np.moveaxis(samples, 2, 0) if picture.shaped[0] > 1 else samples
            dtype = samples.dtype.newbyteorder(picture.parent.byteorder)
            np.ndarray(stored.shape, dtype, self._output.getbuffer(), picture.dataoffsets[0])[:] = stored
            return
        tiff_pages.replace_segments(self._output, picture, samples, self.options.quality)
        if (at := self.data.find(_COG_MARKS[0], 0, 1024)) >= 0:
            self._overwrite(at, _COG_MARKS[1])
            self.notes.append("the GeoTIFF is no longer cloud-optimised: `gdal_translate -of COG` makes it so again")

    def _renew_overview(self, overview: TiffPage, picture: TiffPage, page: Page) -> None:
        size = overview.imagewidth, overview.imagelength
        if not _is_like(overview, picture):
            self.notes.append("a preview of another kind than its picture was kept as it was")
        elif page.model == "palette" or page.nodata is not None:  # An average would make values that mean nothing.
            rows, columns = (
                np.arange(new) * old // new for new, old in zip(size[::-1], page.samples.shape, strict=False)
            )
            self._replace_pixels(overview, page.samples[rows[:, None], columns])
        else:
            self._replace_pixels(overview, np.dstack([shrink(band, size) for band in np.moveaxis(page.samples, 2, 0)]))

    def _renew_previews(self, picture: TiffPage, change: Change) -> None:
        for tag in picture.tags.values():
            if tag.code in (XMP, _PHOTOSHOP):
                block = self.data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]
                renewed = xmp.renewed(block, change) if tag.code == XMP else previews.renew_jpegs(block, change.after)
                self._overwrite(tag.valueoffset, renewed)

    def _overwrite(self, offset: int, content: bytes) -> None:
        assert self._output is not None
        self._output.seek(offset)
        self._output.write(content)


def _ends_early(page: TiffPage, data: bytes) -> bool:
    """By the page's own account, which may overstate it. So where its decoder would notice, that has the last word."""
    if page.compression == COMPRESSION.OJPEG and tiff_old_jpeg.whole_stream(page, data):
        return False
    noticed = page.compression in _CHECKED and not page.is_reduced
    ends = np.add(page.dataoffsets, 1 if noticed else page.databytecounts)
    return bool(len(ends) < np.prod(page.chunked) or max(ends) > len(data))


def _is_like(overview: TiffPage, picture: TiffPage) -> bool:
    return bool((overview.samplesperpixel, overview.dtype) == (picture.samplesperpixel, picture.dtype))


def _check(picture: TiffPage, options: OutputOptions) -> None:
    if kind := tiff_pages.why_not_a_photo(picture):
        raise NotAPhotoError(kind)
    check_size((picture.imagewidth, picture.imagelength), options)
    check_size((picture.tilewidth or 1, picture.tilelength or 1), options)


def _grouped(file: TiffFile) -> list[list[TiffPage]]:
    """Each picture, followed by its overviews and masks."""
    groups: list[list[TiffPage]] = []
    for listed in file.pages:
        page = listed.aspage()
        if c2pa.TIFF_TAG in page.tags and "ImageWidth" not in page.tags:
            continue
        if not groups or not (page.is_reduced or page.is_mask):
            groups.append([])
        groups[-1] += [page, *(each.aspage() for each in (TiffPages(page) if page.subifds else ()))]
    for page in chain(*groups):
        formats.refuse_by_tiff_tags(page.tags.valueof)
    if not groups or _has_lost_pages(file):
        raise DamagedError("the TIFF file is damaged or cut off: a page is missing")
    return groups


def _has_lost_pages(file: TiffFile) -> bool:
    """tifffile stops without an error at a link to a page that is not there."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))
