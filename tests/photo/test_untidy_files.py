"""Files whose pixels all decode, whatever surrounds them."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, TiffImagePlugin

from tests.photo.samples import (
    assert_top_is_halved,
    camera_exif,
    heic,
    opened,
    rewritten,
    saved,
    segment,
    shaded,
    surface,
    tiff,
)
from unshade.errors import PhotoError
from unshade.files import check_header
from unshade.output import OutputOptions
from unshade.photo import upright_srgb

JPEG, PNG = saved(shaded(), "JPEG", quality=95), saved(shaded(), "PNG")
RESTARTED = saved(shaded(), "JPEG", quality=95, restart_marker_rows=1)
WEBP = saved(shaded(), "WEBP", quality=95, exif=camera_exif(1))
SPARE = bytes(range(1, 200))


def with_chunk(name, content, checksum=None):
    checksum = zlib.crc32(name + content) if checksum is None else checksum
    return PNG[:33] + struct.pack(">L", len(content)) + name + content + struct.pack(">L", checksum) + PNG[33:]


def with_segment(marker, content):
    return JPEG[:2] + segment(marker, content) + JPEG[2:]


UNTIDY = {
    "JPEG, spare bytes before the end": JPEG[:-2] + SPARE + JPEG[-2:],
    "JPEG, spare bytes before a restart": RESTARTED.replace(b"\xff\xd2", SPARE[:20] + b"\xff\xd2"),
    "JPEG, spare bytes in the header": JPEG.replace(b"\xff\xc0", SPARE + b"\xff\xc0", 1),
    "JPEG, no end marker": JPEG[:-2],
    "JPEG, text before it": b"\xef\xbb\xbfContent-Type: image/jpeg\r\n\r\n" + JPEG,
    "JPEG, unknown JFIF version": JPEG.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "JPEG, wrong scan parameters": JPEG.replace(b"\x11\0\x3f\0", b"\x11\0\0\0", 1),
    "JPEG, half a profile": with_segment(0xE2, b"ICC_PROFILE\0\1\2nonsense"),
    "JPEG, broken index": with_segment(0xE2, b"MPF\0II*\0\xff\xff\0\0"),
    "JPEG, broken Photoshop block": with_segment(0xED, b"Photoshop 3.0\x008BIM\x04\x04"),
    "JPEG, short Adobe segment": with_segment(0xEE, b"Adobe"),
    "JPEG, cut-off second picture": JPEG + JPEG[:900],
    "PNG, wrong checksum on text": with_chunk(b"tEXt", b"Title\0Harbour", 0),
    "PNG, broken profile": with_chunk(b"iCCP", b"name\0\0nonsense"),
    "PNG, broken compressed text": with_chunk(b"zTXt", b"Title\0\7nonsense"),
    "PNG, short resolution": with_chunk(b"pHYs", b"\0"),
    "PNG, no end marker": PNG[:-12],
    "PNG, bytes after it": PNG + SPARE,
    "WebP, cut-off EXIF": WEBP[:-20],
    "WebP, wrong length": WEBP[:4] + bytes(4) + WEBP[8:],
    "HEIC, bytes after it": heic(shaded()) + SPARE,
    "HEIC, broken EXIF": heic(shaded(), exif=camera_exif(1)).replace(b"MM\0*", b"????"),
    "TIFF, broken XMP and profile": tiff(shaded(), extratags=[(700, "B", 4, b"<\xff\0<"), (34675, 7, 4, b"none")]),
    "TIFF, broken no-data value": tiff(shaded(), extratags=[(42113, "s", 0, "none")]),
    "TIFF, EXIF beyond the end": tiff(shaded(), extratags=[(34666, "I", 1, 1 << 30)]).replace(
        b"\x6a\x87\4\0", b"\x69\x87\4\0"
    ),
    "TIFF, resolution over zero": tiff(shaded(), resolution=(77, 77)).replace(b"M\0\0\0\1\0\0\0", b"M" + bytes(7)),
    "BMP, bytes after it": saved(shaded(), "BMP") + SPARE,
}


@pytest.mark.parametrize("options", [{}, {"strip_metadata": True}, {"format": "tiff"}])
@pytest.mark.parametrize("fault", UNTIDY)
def test_a_file_whose_pixels_decode_is_a_photo(fault, options):
    check_header(io.BytesIO(UNTIDY[fault]), OutputOptions())
    assert_top_is_halved(shaded(), upright_srgb(rewritten(UNTIDY[fault], **options)[0]), 0.02)


def test_spare_bytes_do_not_hide_a_lost_run_of_blocks():
    data = UNTIDY["JPEG, spare bytes before a restart"]
    with pytest.raises(PhotoError, match="damaged"):
        upright_srgb(data[: data.index(b"\xff\xd3")] + data[data.index(b"\xff\xd4") :])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (JPEG[:999], "the JPEG file is damaged or cut off"),
        (heic(shaded())[:-99], "the HEIC file is damaged or cut off"),
        (tiff(shaded(), compression="lzw")[:999], "the TIFF file is damaged or cut off"),
        (JPEG.replace(b"\xff\xc0", b"\xff\xc3", 1), "lossless JPEG is not supported: convert it to TIFF or PNG"),
    ],
    ids=["JPEG", "HEIC", "TIFF", "lossless JPEG"],
)
def test_a_refusal_quotes_no_library(data, cause):
    with pytest.raises(PhotoError, match=f"^{cause}$"):
        upright_srgb(data)


def old_style_tiff(stream, strip_start):
    """A whole JPEG stream after the header. Its strip is all of it, or only its coded data."""
    tag, mode = ExifTags.Base, opened(stream).mode
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update(
        {tag.ImageWidth: 128, tag.ImageLength: 96, tag.RowsPerStrip: 96, tag.Compression: 6, tag.Make: "Scanner"}
    )
    tags.update({tag.BitsPerSample: (8,) * len(mode), tag.SamplesPerPixel: len(mode), tag.JPEGProc: 1})
    tags.update(
        {tag.PhotometricInterpretation: 6 if mode == "RGB" else 1, tag.StripByteCounts: len(stream) - strip_start}
    )
    tags.update({tag.JpegIFOffset: 0, tag.JpegIFByteCount: strip_start or len(stream), tag.StripOffsets: strip_start})
    tags[tag.JpegIFOffset] = 8 + len(tags.tobytes(8))  # Pillow counts strips from the directory's end by itself.
    return b"II*\0\x08\0\0\0" + tags.tobytes(8) + stream


@pytest.mark.parametrize("options", [{}, {"strip_metadata": True}])
@pytest.mark.parametrize("tables_apart", [False, True])
@pytest.mark.parametrize("picture", [shaded(), shaded()[..., 0]], ids=["colour", "grey"])
def test_a_scanners_old_style_jpeg_comes_back_in_todays_style(picture, tables_apart, options):
    stream = saved(picture, "JPEG", quality=95)
    scan = stream.index(b"\xff\xda") + (14 if picture.ndim == 3 else 10)
    after = opened(rewritten(old_style_tiff(stream, scan if tables_apart else 0), **options)[0])
    assert (after.info["compression"], ExifTags.Base.Make in after.tag_v2) == ("jpeg", not options)
    assert_top_is_halved(picture, np.asarray(after), 0.02)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("extra", [["unspecified"] * 2, ["unassalpha", "unspecified", "unspecified"]])
def test_photoshops_extra_channels_stay_as_they_are(extra, planes):
    before = surface(channels=3 + len(extra))
    stored = np.moveaxis(before, 2, 0) if planes == "separate" else before
    data = tiff(stored, photometric="rgb", planarconfig=planes, extrasamples=extra, software="Adobe Photoshop 25.0")
    after = tifffile.imread(io.BytesIO(rewritten(data)[0]))
    after = np.moveaxis(after, 0, 2) if planes == "separate" else after
    assert np.array_equal(after[..., 3:], before[..., 3:])
    assert_top_is_halved(before[..., :3], after[..., :3])
