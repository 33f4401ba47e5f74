import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.photo.samples import (
    assert_top_is_halved,
    opened,
    rewritten,
    saved,
    seeded,
    surface,
    tiff,
)
from unshade.errors import PhotoError
from unshade.photo import open_photo

GEO = [(33550, "d", 3, (0.05, 0.05, 0.0)), (33922, "d", 6, (0, 0, 0, 5e5, 5e6, 0)), (34735, "H", 4, (1, 1, 0, 0))]


def pages(data):
    return list(tifffile.TiffFile(io.BytesIO(data)).pages)


def tags(page):
    return {tag.name: tag.value for tag in page.tags if not tag.name.endswith(("Offsets", "ByteCounts"))}


@seeded
@given(
    st.tuples(st.integers(2, 70), st.integers(5, 70)),
    st.sampled_from([np.uint8, np.uint16]),
    st.fixed_dictionaries(
        {
            "bigtiff": st.booleans(),
            "byteorder": st.sampled_from("<>"),
            "planarconfig": st.sampled_from(["contig", "separate"]),
        }
    ),
    st.sampled_from([{}, {"rowsperstrip": 7}, {"tile": (16, 32)}]),
    st.sampled_from([(None, None), ("lzw", None), ("lzw", 2), ("zlib", 2), ("packbits", None), ("zstd", None)]),
    st.booleans(),
)
def test_every_layout_keeps_its_tags_and_its_other_pixels(size, dtype, layout, cut, coding, strip):
    before, planar = surface(*size, dtype=dtype), layout["planarconfig"] == "separate"
    stored = np.moveaxis(before, 2, 0) if planar else before
    data = tiff(stored, photometric="rgb", compression=coding[0], predictor=coding[1], extratags=GEO, **layout, **cut)
    [old], [new] = pages(data), pages(rewritten(data, strip_metadata=strip)[0])
    assert_top_is_halved(before, np.moveaxis(new.asarray(), 0, 2) if planar else new.asarray())
    private = {"ImageDescription", "Software", "ModelPixelScaleTag", "ModelTiepointTag", "GeoKeyDirectoryTag"}
    assert tags(new) == {name: value for name, value in tags(old).items() if not strip or name not in private}


@pytest.mark.parametrize("strip", [False, True])
def test_every_page_is_changed(strip):
    originals, stream = [surface(), surface(30, 20, 1)[..., 0], surface(dtype=np.uint16)], io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        for each in originals:
            writer.write(each, compression="lzw")
    for before, page in zip(originals, pages(rewritten(stream.getvalue(), strip_metadata=strip)[0]), strict=True):
        assert_top_is_halved(before, page.asarray())


@pytest.mark.parametrize("strip", [False, True])
def test_gdals_mask_protects_pixels(strip):
    valid, stream = np.arange(64) >= np.full((48, 1), 10), io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(surface(), extratags=GEO)
        writer.write(valid, photometric="mask", subfiletype=4)
    picture, mask = (page.asarray() for page in pages(rewritten(stream.getvalue(), strip_metadata=strip)[0]))
    assert np.array_equal(mask, valid)
    assert np.array_equal(picture[:, :10], surface()[:, :10])
    assert_top_is_halved(surface()[:, 10:], picture[:, 10:])


@pytest.mark.parametrize("subifds", [0, 1])
def test_overviews_are_redrawn(subifds):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(surface(96, 128), tile=(32, 32), compression="zlib", subifds=subifds, metadata=None)
        writer.write(surface(), tile=(32, 32), compression="zlib", subfiletype=1, metadata=None)
    new = tifffile.TiffFile(io.BytesIO(rewritten(stream.getvalue())[0]))
    assert_top_is_halved(surface(), new.series[0].levels[1].asarray(), 0.005)


def test_holes_stay_and_relighting_makes_no_new_ones():
    before = np.full((4, 4, 3), 200, np.uint8)
    before[0, 0] = 255

    def overexpose(canvas):
        assert np.argwhere(~canvas.valid).tolist() == [[0, 0]]
        canvas.pixels[:] = 255

    [page] = pages(rewritten(tiff(before, extratags=[*GEO, (42113, "s", 0, "255")]), overexpose)[0])
    assert np.array_equal(page.asarray(), np.where(before == 255, 255, 254))


def test_premultiplied_colours_are_studied_as_they_show():
    samples = np.full((2, 2, 4), (100, 60, 20, 128), np.uint8)
    data = tiff(samples, photometric="rgb", extrasamples=["assocalpha"])
    assert open_photo(data).read(0).canvas.pixels[0, 0].tolist() == [199, 120, 40]
    assert pages(rewritten(data)[0])[0].asarray()[:, 0].tolist() == [[50, 30, 10, 128], [100, 60, 20, 128]]


def test_a_scan_whose_zero_is_white_darkens_upwards():
    [page] = pages(rewritten(tiff(np.full((2, 2), 55, np.uint8), photometric="miniswhite"))[0])
    assert page.asarray()[:, 0].tolist() == [155, 55]


@pytest.mark.parametrize("strip", [False, True])
def test_bands_that_gdal_names_as_colours_are_a_photo(strip):
    names = "".join(f'<Item role="colorinterp">{name}</Item>' for name in ("Blue", "Green", "Red"))
    before = surface(dtype=np.uint16)
    data = tiff(before, photometric="minisblack", planarconfig="contig", extratags=[*GEO, (42112, "s", 0, names)])
    new, _ = rewritten(data, strip_metadata=strip)
    assert_top_is_halved(before[..., ::-1], open_photo(new).read(0).canvas.pixels)


def test_a_spare_channel_is_no_alpha():
    samples = surface(channels=4) * np.uint8([1, 1, 1, 0])
    [page] = pages(rewritten(tiff(samples, photometric="rgb", extrasamples=["unspecified"]))[0])
    assert_top_is_halved(samples, page.asarray())


def test_cmyk_keeps_its_inks_outside_the_change():
    inks = 255 - surface(channels=4)
    data = tiff(inks, photometric="separated")
    new, _ = rewritten(data)
    assert np.array_equal(np.asarray(opened(new))[24:], inks[24:])
    assert_top_is_halved(*(np.asarray(opened(each).convert("RGB")) for each in (data, new)), 0.003)


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr", "CMYK"])
def test_libtiff_reads_a_jpeg_compressed_file_back(mode):
    data = saved(Image.fromarray(surface()).convert(mode), "TIFF", compression="jpeg", quality=95)
    assert_top_is_halved(*(np.asarray(opened(each).convert("RGB")) for each in (data, rewritten(data)[0])), 0.01)


def test_a_file_of_one_strip_does_not_double():
    noise = np.random.default_rng(0).integers(0, 100, (1200, 900, 3), np.uint8)
    data = saved(noise, "TIFF", compression="tiff_adobe_deflate", strip_size=1 << 30)

    def brighten(canvas):
        canvas.pixels[:300] += canvas.pixels[-300:]

    new, _ = rewritten(data, brighten)
    assert len(new) < 1.25 * len(data)
    assert np.array_equal(np.asarray(opened(new))[300:], noise[300:])


def test_a_conversion_names_the_georeferencing_that_it_drops():
    _, notes = rewritten(tiff(surface(), extratags=GEO), format="png")
    assert notes == ["GeoTIFF georeferencing was dropped in the conversion to png"]


def test_a_file_cut_off_between_its_pages_is_an_error():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(surface())
        writer.write(surface())
    with pytest.raises(PhotoError, match="a page is missing"):
        open_photo(stream.getvalue()[: pages(stream.getvalue())[1].offset])
