import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.photo.samples import (
    FROM_MASKS,
    rewritten,
    saved,
    seeded,
    segment,
    shaded,
    shadow_mask,
    surface,
    tiff,
)
from unshade.errors import NotAPhotoError, PhotoError
from unshade.files import check_header, render
from unshade.output import OutputOptions
from unshade.photo import upright_srgb

pillow_heif.register_heif_opener()
KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "BMP", "PPM"]
FILES = {kind: saved(shaded(), kind) for kind in KINDS} | {"LZW": tiff(shaded(), compression="lzw")}
MASK = saved(shadow_mask(), "PNG")
GEO = [(33550, "d", 3, (1, 1, 0))]


def run(data, **options):
    return render(data, FROM_MASKS, OutputOptions(**options), mask=MASK)


@pytest.mark.parametrize(("data", "cause"), [(b"", "is empty"), (b"<html>Not found</html>", "is no JPEG, PNG")])
def test_a_file_that_is_no_picture_fails_with_its_cause(data, cause):
    with pytest.raises(PhotoError, match=cause) as error:
        run(data)
    assert not isinstance(error.value, NotAPhotoError)


@pytest.mark.parametrize("kind", FILES)
def test_a_cut_off_file_never_gives_a_picture(kind):
    for length in np.linspace(20, len(FILES[kind]) - 13, 25, dtype=int):
        with pytest.raises(PhotoError) as error:
            upright_srgb(FILES[kind][:length])
        assert not isinstance(error.value, NotAPhotoError)


@pytest.mark.parametrize("kind", FILES)
@seeded
@given(st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_corrupt_file_gives_a_readable_photo_or_a_photo_error(kind, faults):
    data = bytearray(FILES[kind])
    for place, value in faults:
        data[place % len(data)] = value
    try:
        new, _ = rewritten(bytes(data), max_megapixels=0.1)
    except PhotoError:
        return
    assert upright_srgb(new).shape == upright_srgb(bytes(data)).shape


@pytest.mark.parametrize("kind", FILES)
def test_the_pixel_limit_says_how_to_raise_it_or_to_tile(kind):
    with pytest.raises(PhotoError, match=r"128×96 is over the limit of 0.01 megapixels.*--max-megapixels"):
        run(FILES[kind], max_megapixels=0.01)


def enormous(kind):
    """A header that claims 60000×60000 pixels."""
    data = FILES[kind]
    if kind == "JPEG":
        return data.replace(struct.pack(">HH", 96, 128), struct.pack(">HH", 60000, 60000), 1)
    if kind == "PNG":
        header = b"IHDR" + struct.pack(">LL", 60000, 60000) + data[24:29]
        return data[:12] + header + struct.pack(">L", zlib.crc32(header)) + data[33:]
    for code, side in ((256, 128), (257, 96)):
        data = data.replace(struct.pack("<HHLL", code, 4, 1, side), struct.pack("<HHLL", code, 4, 1, 60000))
    return data


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_an_enormous_photo_is_refused_from_its_header(kind):
    with pytest.raises(PhotoError, match="60000×60000 is over the limit of 250 megapixels"):
        check_header(io.BytesIO(enormous(kind)[:1000]), OutputOptions())
    with pytest.raises(PhotoError, match="over the limit"):
        run(enormous(kind))


def xmp_jpeg(xmp):
    return saved(shaded(), "JPEG", xmp=xmp)


GREY = shaded()[..., 1]
SECOND_FRAME = {"save_all": True, "append_images": [Image.fromarray(shaded() // 2)]}
BANDS = b"<Camera:BandName><rdf:Seq>%b</rdf:Seq></Camera:BandName>"
NOT_PHOTOS = [
    ("elevation", tiff(GREY.astype(np.float32))),
    ("elevation", tiff(GREY.astype(np.int16))),
    ("single-band map", tiff(GREY * np.uint16(200), extratags=GEO)),
    ("multispectral", tiff(surface(channels=5), photometric="minisblack", planarconfig="contig")),
    ("multispectral", tiff(surface(channels=4), photometric="rgb", extrasamples=["unspecified"], extratags=GEO)),
    ("multispectral", xmp_jpeg(b"<Camera:BandName>Red</Camera:BandName>")),
    ("multispectral", xmp_jpeg(b'drone-dji:BandName="NIR"')),
    ("multispectral", xmp_jpeg(BANDS % b"<rdf:li>Red</rdf:li><rdf:li>Green</rdf:li><rdf:li>NIR</rdf:li>")),
    ("thermal", xmp_jpeg(b'drone-dji:ImageSource="InfraredCamera"')),
    ("thermal", saved(shaded(), "JPEG", extra=segment(0xE1, b"FLIR\0\1\0\0"))),
    ("camera RAW", tiff(shaded(), extratags=[(50706, "B", 4, (1, 4, 0, 0))])),
    ("camera RAW", tiff(GREY, photometric="cfa")),
    ("camera RAW", b"II*\0\x10\0\0\0CR\x02\0" + bytes(100)),
    *(("animation", saved(shaded(), kind, **SECOND_FRAME)) for kind in ("PNG", "WEBP", "AVIF")),
    ("unsupported picture format", saved(shaded(), "GIF")),
]


@pytest.mark.parametrize(("kind", "data"), NOT_PHOTOS, ids=[kind for kind, _ in NOT_PHOTOS])
def test_data_that_only_looks_like_a_photo_is_named_and_not_relit(kind, data):
    with pytest.raises(NotAPhotoError, match=kind):
        run(data)


def test_a_narrow_range_of_16_bits_is_left_alone_with_a_note():
    rendered = run(saved(GREY + np.uint16(29_000), "PNG"))
    assert (rendered.data, rendered.notes) == (None, ["left alone: looks like 16-bit elevation or temperature data"])


def test_a_mask_among_the_photos_is_left_alone():
    rendered = run(saved(np.uint8(255) * ~shadow_mask(), "PNG"))
    assert (rendered.data, rendered.shadow_share > 0, "relight" in rendered.timings) == (None, True, False)


@pytest.mark.parametrize(
    "data",
    [
        saved(GREY, "JPEG"),
        saved(GREY * np.uint16(257), "PNG"),
        tiff(GREY * np.uint16(257)),
        tiff(shaded(), extratags=GEO),
        xmp_jpeg(BANDS % b"<rdf:li>Red</rdf:li><rdf:li>Green</rdf:li><rdf:li>Blue</rdf:li>"),
    ],
    ids=["grey JPEG", "16-bit grey PNG", "16-bit grey TIFF", "orthophoto", "survey camera"],
)
def test_an_ordinary_grey_or_mapped_photo_is_a_photo(data):
    assert upright_srgb(run(data).data)[shadow_mask()].mean() == pytest.approx(170, abs=12)
