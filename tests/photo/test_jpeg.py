import struct

import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.photo.samples import (
    XMP,
    assert_top_is_halved,
    camera_exif,
    decoded,
    iptc_segment,
    opened,
    rewritten,
    saved,
    seeded,
    segment,
    surface,
)
from unshade.errors import PhotoError
from unshade.photo import open_photo
from unshade.photo.jpeg_codec import Frame


def noisy(height=96, width=128):
    return (surface(height, width) + np.random.default_rng(0).normal(0, 6, (height, width, 3))).astype(np.uint8)


def exif_with_thumbnail(thumbnail):
    """An empty first directory, then the thumbnail's."""
    entries = struct.pack("<HHLL", 0x201, 4, 1, 44) + struct.pack("<HHLL", 0x202, 4, 1, len(thumbnail))
    return b"Exif\0\0II*\0" + struct.pack("<LHLH", 8, 0, 14, 2) + entries + bytes(4) + thumbnail


@seeded
@given(
    st.tuples(st.integers(1, 70), st.integers(1, 70)),
    st.sampled_from(["L", "RGB", "CMYK"]),
    st.sampled_from([0, 1, 2]),
    st.booleans(),
    st.integers(1, 3),
)
def test_a_jpeg_keeps_its_tables_subsampling_and_coding(size, mode, subsampling, progressive, tables):
    own = np.random.default_rng(tables).integers(1, 6, (1 if mode == "L" else tables, 64)).tolist()
    picture = Image.fromarray(surface(*size)).convert(mode)
    data = saved(picture, "JPEG", qtables=own, subsampling=subsampling if mode == "RGB" else 0, progressive=progressive)
    before, after = opened(data), opened(rewritten(data)[0])
    assert (after.mode, after.quantization, after.layer) == (mode, before.quantization, before.layer)
    assert ("progressive" in after.info) == progressive
    assert_top_is_halved(np.asarray(before.convert("RGB")), np.asarray(after.convert("RGB")), 0.04)


@pytest.mark.parametrize(
    "settings", [{"quality": 30, "optimize": True}, {"quality": 100}, {"progressive": True}, {"keep_rgb": True}]
)
def test_a_jpeg_keeps_its_size(settings):
    data = saved(noisy(), "JPEG", **settings)
    new, _ = rewritten(data, lambda canvas: None)
    assert len(new) == pytest.approx(len(data), rel=0.1)
    assert np.abs(decoded(new).astype(int) - decoded(data)).mean() < 1


def test_a_progressive_jpeg_of_pure_noise_can_be_written_back():
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    settings = [
        cv2.IMWRITE_JPEG_QUALITY,
        100,
        cv2.IMWRITE_JPEG_PROGRESSIVE,
        1,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        0x111111,
    ]
    data = cv2.imencode(".jpg", noise, settings)[1].tobytes()
    assert_top_is_halved(decoded(data), decoded(rewritten(data)[0]), 0.01)


@pytest.mark.parametrize("sampling", ["440", "411"])
def test_rare_subsampling_is_kept(sampling):
    data = simplejpeg.encode_jpeg(surface(), 77, colorsubsampling=sampling)
    new, notes = rewritten(data)
    assert (opened(new).layer, opened(new).quantization, notes) == (opened(data).layer, opened(data).quantization, [])


def test_ycck_stays_ycck():
    data = simplejpeg.encode_jpeg(surface(channels=4), 95, colorspace="CMYK")
    new = rewritten(data)[0]
    assert simplejpeg.decode_jpeg_header(new)[2] == "YCCK"
    assert_top_is_halved(*(np.asarray(opened(each).convert("RGB")) for each in (data, new)), 0.01)


def test_a_given_quality_replaces_the_tables():
    new, _ = rewritten(saved(surface(), "JPEG", quality=95), quality=40)
    assert opened(new).quantization == opened(saved(surface(), "JPEG", quality=40)).quantization


def test_every_segment_comes_back_byte_for_byte_in_its_order():
    extra = iptc_segment() + segment(0xE5, b"a maker's own data")
    data = saved(surface(), "JPEG", exif=camera_exif(), xmp=XMP, extra=extra, comment="Hello", dpi=(240, 240))
    assert opened(rewritten(data)[0]).applist == opened(data).applist


def test_the_thumbnail_is_redrawn_where_it_lay():
    exif = exif_with_thumbnail(saved(surface(), "JPEG", quality=95))
    new = opened(rewritten(saved(surface(96, 128), "JPEG", exif=exif))[0]).info["exif"]
    assert (new[:50], len(new)) == (exif[:50], len(exif))
    assert_top_is_halved(decoded(exif[50:]), decoded(new[50:]), 0.02)


def test_stripping_an_unchanged_jpeg_loses_no_quality():
    data = saved(noisy(), "JPEG", exif=camera_exif(1), comment="Hello")
    assert rewritten(data, None, strip_metadata=True)[0] == saved(noisy(), "JPEG")


def mpo(kind):
    """Two pictures, the second listed as of that MP type."""
    data = saved(surface(), "MPO", save_all=True, append_images=[Image.fromarray(surface(seed=1))], quality=95)
    entry = opened(data).mpinfo[0xB002][1]
    place = struct.pack("<LL", entry["Size"], entry["DataOffset"])
    return data.replace(bytes(4) + place, struct.pack("<L", kind) + place)


def test_both_views_of_a_stereo_photo_are_changed():
    before, after = opened(mpo(0x020002)), opened(rewritten(mpo(0x020002))[0])
    for view in (0, 1):
        before.seek(view)
        after.seek(view)
        assert_top_is_halved(np.asarray(before), np.asarray(after), 0.01)


def test_a_cameras_large_preview_is_redrawn():
    new, notes = rewritten(mpo(0x010001))
    preview = opened(new)
    preview.seek(1)
    assert_top_is_halved(surface(), np.asarray(preview), 0.02)
    assert notes == []


def test_a_picture_of_something_else_is_kept_and_named():
    other = saved(255 - surface(seed=1), "JPEG")
    new, notes = rewritten(saved(surface(), "JPEG") + other)
    assert (new.endswith(other), notes) == (True, ["a further picture in the file was kept as it was"])


def test_a_motion_photos_video_stays_at_the_end_unless_metadata_is_stripped():
    video = b"\0\0\0\x18ftypmp42" + bytes(range(200))
    data = saved(surface(), "JPEG") + video
    new, notes = rewritten(data)
    assert (new.endswith(video), notes) == (True, ["a motion photo's video was kept as it was"])
    new, notes = rewritten(data, strip_metadata=True)
    assert video not in new
    assert "dropped" in notes[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, middle: data[:middle] + b"\xff\xd9",
        lambda data, middle: data[:middle].ljust(len(data), b"\0"),
        lambda data, middle: data[:middle] + data[middle + 3000 :],
    ],
    ids=["closed after the cut", "a download that left zeros", "a lost block"],
)
@pytest.mark.parametrize("stray", [b"", b"\0\0"], ids=["", "stray bytes in the header"])
def test_damage_that_viewers_would_paint_grey_is_an_error(damage, stray):
    data = saved(noisy(200, 300), "JPEG", quality=95).replace(b"\xff\xdb", stray + b"\xff\xdb", 1)
    with pytest.raises(PhotoError, match="damaged or cut off"):
        open_photo(damage(data, len(data) // 2)).read(0)


@pytest.mark.parametrize("marker", [b"\xff\xdb", b"\xff\xd9"])
@pytest.mark.parametrize("count", [12, 500])
def test_padding_that_some_cameras_write_is_no_damage(marker, count):
    data = saved(surface(), "JPEG")
    padded = data.replace(marker, bytes(count) + marker, 1)
    assert np.array_equal(decoded(rewritten(padded)[0]), decoded(rewritten(data)[0]))


def test_a_broken_exif_block_is_carried_along():
    exif = b"Exif\0\0II*\0\xff\xff\xff\x7fnonsense"
    new, _ = rewritten(saved(surface(), "JPEG", extra=segment(0xE1, exif)))
    assert exif in new


def test_12_bit_jpeg_is_refused_by_name():
    data = saved(surface(), "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c")
    with pytest.raises(PhotoError, match="12-bit JPEG is not supported"):
        open_photo(data)


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("size", [(2301, 2203), (40, 30001)])
def test_a_large_jpeg_has_the_pixels_that_encoding_it_whole_would_give(size, subsampling):
    data = saved(Image.fromarray(noisy(*size)), "JPEG", quality=88, subsampling=subsampling)
    frame = Frame(data)
    pixels = frame.decode()
    whole = saved(Image.fromarray(pixels), "JPEG", quality=88, subsampling=subsampling)
    in_strips = frame.encode(pixels, None, [])
    assert np.array_equal(simplejpeg.decode_jpeg(in_strips), simplejpeg.decode_jpeg(whole))
    assert len(in_strips) < 1.001 * len(whole)
