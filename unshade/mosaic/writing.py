"""Writes a mosaic's files. Pixels go into a lossless draft in any order, and GDAL copies that into the final layout."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffFileError

from unshade.mosaic.gdal import Dataset
from unshade.mosaic.raster import Mosaic, Tiff, is_whole
from unshade.mosaic.recognition import NOT_WRITTEN_BY_GDAL, beyond_gdal
from unshade.photo import c2pa, tiff_directory, tiff_pages
from unshade.photo.base import LOSSY_QUALITY
from unshade.photo.tiff_tags import DESCRIPTIVE

_DRAFT = {"driver": "GTiff", "tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
_DERIVED_DOMAINS = "IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "EXIF", "COLOR_PROFILE"
_STANDARD_DOMAINS = "RPC", "IMD"
_PHOTOMETRICS: dict[int, str] = {PHOTOMETRIC.RGB: "RGB", PHOTOMETRIC.YCBCR: "YCBCR"}
_STATISTICS = "STATISTICS_"
_FIRST_PRIVATE_TAG = 32768
_NEVER_COPIED = {*NOT_WRITTEN_BY_GDAL, c2pa.TIFF_TAG, 274, *tiff_pages.GEO_TAGS, 34736, 34737, 42112, 42113}
"""Besides the known losses: the orientation, and the tags that GDAL writes in its own way."""
_NEAR_CLASSIC_LIMIT = 2 << 30
"""A larger file may grow past the 4 GB that TIFF holds."""


def picture_draft(mosaic: Mosaic, path: Path) -> Dataset:
    """It has what the TIFF itself says. What its sidecars say stays in them."""
    old = mosaic.tiff.dataset
    rgb = mosaic.tiff.first.photometric in _PHOTOMETRICS
    kind = {"count": old.count, "dtype": old.dtypes[0], "photometric": "RGB" if rgb else "MINISBLACK"}
    new = _draft(old, path, nodata=old.nodata, **kind, **old.tags(ns="COLOR_PROFILE"))
    new.colorinterp, new.descriptions = old.colorinterp, old.descriptions
    new.scales, new.offsets, new.units = old.scales, old.offsets, [unit or "" for unit in old.units]
    _copy_tags(old, new, (0, *old.indexes))
    return new


def layer_draft(mosaic: Mosaic, path: Path) -> Dataset:
    return _draft(mosaic.dataset, path, count=1, dtype="uint8")


def finish_picture(mosaic: Mosaic, draft: Path, path: Path, overviews: Path, quality: int | None) -> None:
    """Write the picture to `path` and, if it has an .ovr file, that to `overviews`."""
    inner = [page for page in mosaic.tiff.pages[1:] if not page.is_mask]
    levels = inner or [page for page in (mosaic.overviews.pages if mosaic.overviews else ()) if not page.is_mask]
    longest = max(mosaic.height, mosaic.width)
    factors = sorted({max(2, round(longest / max(page.imagelength, page.imagewidth))) for page in levels})
    with on_local_disk(path):
        _check(draft)
        if factors:
            with rasterio.open(draft, "r+") as dataset, rasterio.Env(ZSTD_LEVEL_OVERVIEW="1"):
                dataset.build_overviews(factors, Resampling.average)
            _check(draft)
        _copy(draft, path, mosaic.tiff, quality, with_overviews=bool(inner) or _is_cloud_optimised(mosaic.tiff))
        if not _is_cloud_optimised(mosaic.tiff):
            _add_private_tags(mosaic.tiff, path)
        if mosaic.overviews and factors:
            with rasterio.open(draft, overview_level=0) as first_level:
                _copy(first_level, overviews, mosaic.overviews, quality, with_overviews=True)


def losses(tiff: Tiff) -> list[str]:
    """What the new file would lack. A COG cannot be amended once it is written."""
    tags = (key for band in tiff.dataset.indexes for key in tiff.dataset.tags(band))
    has_band_tags = any(not key.startswith(_STATISTICS) for key in tags)
    loses_them = has_band_tags and _has_own_domains(tiff) and _is_cloud_optimised(tiff)
    return beyond_gdal(tiff.first) + ["the bands' metadata"] * loses_them


def finish_layer(draft: Path, path: Path) -> None:
    """A PNG. GDAL puts its georeferencing into an .aux.xml file beside it."""
    with on_local_disk(path):
        _check(draft)
        rasterio.shutil.copy(draft, path, driver="PNG", zlevel=3)


@contextmanager
def on_local_disk(path: Path) -> Iterator[None]:
    """A failure to write is not the mosaic's fault."""
    try:
        yield
    except (RasterioError, CPLE_BaseError, TiffFileError) as error:
        advice = "if its disk is full, set TMPDIR to a folder with more room"
        raise OSError(errno.EIO, f"cannot write in {path.parent} ({error.__cause__ or error}): {advice}") from error


def _draft(like: Dataset, path: Path, **options: Any) -> Dataset:
    points, points_crs = like.gcps
    place = {"gcps": points, "crs": points_crs} if points else {"crs": like.crs}
    place |= {} if like.transform.is_identity else {"transform": like.transform}
    with on_local_disk(path):
        return rasterio.open(path, "w", width=like.width, height=like.height, **place, **_DRAFT, **options)


def _copy_tags(old: Dataset, new: Dataset, bands: Iterable[int]) -> None:
    """Band 0 is the whole dataset. Statistics would be out of date."""
    for band in bands:
        for domain in (None, *(each for each in old.tag_namespaces(band) if each not in _DERIVED_DOMAINS)):
            tags = {key: text for key, text in old.tags(band, domain).items() if not key.startswith(_STATISTICS)}
            _set_tags(new, band, domain, tags)


def _set_tags(dataset: Dataset, band: int, domain: str | None, tags: dict[str, str]) -> None:
    if domain and domain.startswith("xml:") and tags:
        # Such a domain is one text, and rasterio writes only KEY=VALUE.
        text = c2pa.unlinked(tags[domain].encode()).decode()
        key, equals, value = text.partition("=")
        tags = {key: value} if equals else {}
    if tags:
        dataset.update_tags(band, domain, **tags)


def _copy(draft: Path | Dataset, path: Path, like: Tiff, quality: int | None, *, with_overviews: bool) -> None:
    sparse = not all(like.first.databytecounts)
    options = _layout(like) | _compression(like, quality) | {"sparse_ok": sparse}
    own_domains = _has_own_domains(like)
    options |= {"copy_src_mdd": "YES"} if own_domains else {}
    rasterio.shutil.copy(draft, path, driver="GTiff", copy_src_overviews=with_overviews, **options)
    if own_domains and not _is_cloud_optimised(like):  # With that option, GDAL 3.10 leaves the bands' tags out.
        with rasterio.open(path, "r+") as dataset:
            _copy_tags(like.dataset, dataset, dataset.indexes)
    _check(path, may_be_sparse=sparse)


def _add_private_tags(like: Tiff, path: Path) -> None:
    """And descriptive ones, such as the camera's make, of which GDAL knows only some."""
    with path.open("r+b") as file:
        new = TiffFile(file).pages.first
        tags = {
            tag.code: tiff_directory.Value.of_tag(tag)
            for tag in like.first.tags.values()
            if (tag.code >= _FIRST_PRIVATE_TAG or tag.code in DESCRIPTIVE)
            and not (tag.code in new.tags or tag.code in _NEVER_COPIED or tag.dtype in (DATATYPE.IFD, DATATYPE.IFD8))
        }
        if tags:
            tiff_directory.edit(file, new, (), tags)


def _has_own_domains(tiff: Tiff) -> bool:
    return bool(set(tiff.dataset.tag_namespaces()) - {*_DERIVED_DOMAINS, *_STANDARD_DOMAINS})


def _is_cloud_optimised(tiff: Tiff) -> bool:
    return bool(tiff.dataset.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG")


def _layout(like: Tiff) -> dict[str, Any]:
    page, file = like.first, like.first.parent
    may_outgrow = file.filehandle.size > _NEAR_CLASSIC_LIMIT and page.compression != COMPRESSION.NONE
    options: dict[str, Any] = {
        "tiled": page.is_tiled,
        "blockysize": page.tilelength if page.is_tiled else tiff_pages.rows_per_strip(page),
        "interleave": "band" if page.shaped[0] > 1 else "pixel",
        "photometric": _PHOTOMETRICS.get(page.photometric, "MINISBLACK"),
        "endianness": "little" if file.byteorder == "<" else "big",
        "bigtiff": "YES" if file.is_bigtiff or may_outgrow else "IF_NEEDED",
    }
    options |= {"blockxsize": page.tilewidth} if page.is_tiled else {}
    options |= {"nbits": page.bitspersample} if page.bitspersample not in (8, 16) else {}
    return options | ({"alpha": "premultiplied"} if EXTRASAMPLE.ASSOCALPHA in page.extrasamples else {})


def _compression(like: Tiff, quality: int | None) -> dict[str, Any]:
    page, stated = like.first, like.dataset.tags(ns="IMAGE_STRUCTURE")
    if page.compression == COMPRESSION.JPEG:
        quality = quality or stated.get("JPEG_QUALITY") or tiff_pages.jpeg_quality(page)
        return {"compress": "JPEG", "jpeg_quality": quality}
    if page.compression == COMPRESSION.WEBP:
        if stated.get("COMPRESSION_REVERSIBILITY") == "LOSSLESS":
            return {"compress": "WEBP", "webp_lossless": True}
        return {"compress": "WEBP", "webp_level": quality or stated.get("WEBP_LEVEL", LOSSY_QUALITY)}
    kept = {key: stated[key] for key in ("PREDICTOR", "MAX_Z_ERROR", "MAX_Z_ERROR_OVERVIEW") if key in stated}
    return {"compress": stated.get("COMPRESSION", "NONE")} | kept


def _check(path: Path, *, may_be_sparse: bool = False) -> None:
    """rasterio raises nothing for a write that fails while a file is being closed."""
    with TiffFile(path) as file:
        if not all(is_whole(page.aspage(), may_be_sparse=may_be_sparse) for page in file.pages):
            raise TiffFileError("the file came out incomplete")
