import io

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from tests.photo.samples import (
    IPTC,
    MAKER_NOTE,
    SRGB,
    XMP,
    assert_top_is_halved,
    camera_exif,
    decoded,
    halve_top,
    iptc_segment,
    opened,
    rewritten,
    saved,
    seeded,
    surface,
)
from unshade.photo import open_photo, thumbnail, upright_srgb

sizes = st.tuples(st.integers(1, 70), st.integers(1, 70))
depths = st.sampled_from([np.uint8, np.uint16])
KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"]
pillow_heif.register_heif_opener()


def camera_file(kind, orientation=6):
    settings = {"exif": camera_exif(orientation), "icc_profile": SRGB, "xmp": XMP}
    if kind == "PNG":
        settings["pnginfo"] = PngImagePlugin.PngInfo()
        settings["pnginfo"].add_itxt("XML:com.adobe.xmp", XMP.decode())
    if kind == "TIFF":
        settings["exif"] = Image.Exif()
        settings["exif"].load(camera_exif(orientation))
        settings["exif"][700] = XMP
    if kind == "HEIF":  # Through Pillow, its orientation would be reset.
        stream = io.BytesIO()
        pillow_heif.encode("RGB", (64, 48), surface().tobytes(), stream, **settings)
        return stream.getvalue()
    return saved(surface(), kind, **settings)


def as_a_viewer_shows(data):
    return np.asarray(ImageOps.exif_transpose(opened(data)).convert("RGB"))


def assert_has_camera_metadata(data):
    image = opened(data)
    assert image.getexif().get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] == (46, 50, 33.5)
    assert image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote] == MAKER_NOTE
    assert (image.info["xmp"], image.info["icc_profile"]) == (XMP, SRGB)


@seeded
@given(sizes, depths, st.sampled_from([".png", ".tif", ".pnm", ".bmp"]), st.sampled_from([1, 3, 4]))
def test_a_lossless_file_keeps_its_depth_channels_alpha_and_other_pixels(size, dtype, extension, channels):
    dtype, channels = np.uint8 if extension == ".bmp" else dtype, min(channels, 3) if extension == ".pnm" else channels
    before = surface(*size, channels, dtype)
    data = cv2.imencode(extension, before)[1].tobytes()
    new, notes = rewritten(data)
    after = decoded(new)
    assert (new[:2], notes) == (data[:2], [])
    assert_top_is_halved(before[..., :3], after[..., :3])
    assert np.array_equal(before[..., 3:], after[..., 3:])


@pytest.mark.parametrize("kind", KINDS)
def test_gps_maker_notes_xmp_and_the_profile_come_back(kind):
    new, notes = rewritten(camera_file(kind))
    assert (opened(new).format, notes) == (kind, [])
    assert_has_camera_metadata(new)


@pytest.mark.parametrize("target", ["jpeg", "png", "tiff", "webp"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_conversion_carries_metadata_and_shows_the_same_way_up(kind, target):
    data = camera_file(kind)
    new, _ = rewritten(data, lambda canvas: None, format=target)
    assert opened(new).format == target.upper()
    assert_has_camera_metadata(new)
    assert np.abs(as_a_viewer_shows(new).astype(int) - as_a_viewer_shows(data)).mean() < 2


@pytest.mark.parametrize("target", ["jpeg", "png", "tiff"])
def test_iptc_and_resolution_survive_a_conversion_and_the_way_back(target):
    data = saved(surface(), "JPEG", extra=iptc_segment(), dpi=(300, 300))
    back = opened(rewritten(rewritten(data, format=target)[0], format="jpeg")[0])
    assert (back.info["photoshop"][0x404], back.info["dpi"]) == (IPTC, (300, 300))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", KINDS)
def test_a_photo_is_studied_upright_and_stored_as_it_was(kind, orientation):
    data = camera_file(kind, orientation)
    seen = as_a_viewer_shows(data)
    assert np.abs(upright_srgb(data).astype(int) - seen).mean() < 1
    new, _ = rewritten(data, lambda canvas: None)
    assert np.abs(as_a_viewer_shows(new).astype(int) - seen).mean() < 2
    page = open_photo(new).read(0)
    assert (page.orientation, page.samples.shape) == (orientation, (48, 64, 3))


@pytest.mark.parametrize("change", [None, halve_top])
@pytest.mark.parametrize("kind", KINDS)
def test_stripping_leaves_only_what_display_needs(kind, change):
    new, _ = rewritten(camera_file(kind), change, strip_metadata=True)
    assert not any(secret in new for secret in (MAKER_NOTE, b"Camera", b"RtkStdLat"))
    assert opened(new).info["icc_profile"] == SRGB
    assert as_a_viewer_shows(new).shape == (64, 48, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_file_gives_the_same_bytes(kind):
    data = camera_file(kind)
    assert rewritten(data) == rewritten(data)


@pytest.mark.parametrize(("kind", "settings"), [("PNG", {}), ("TIFF", {}), ("WEBP", {"lossless": True, "exact": True})])
def test_what_lies_under_transparent_pixels_stays(kind, settings):
    before = surface(channels=4)
    before[:, :10, 3] = 0
    after = np.asarray(opened(rewritten(saved(before, kind, **settings))[0]))
    assert np.array_equal(after[:, :10], before[:, :10])
    assert_top_is_halved(before[:, 10:, :3], after[:, 10:, :3])


@pytest.mark.parametrize("kind", ["WEBP", "HEIF", "AVIF"])
def test_a_lossy_file_keeps_its_alpha_exactly(kind):
    data = saved(surface(channels=4), kind, quality=90)
    before, after = (np.asarray(opened(each)) for each in (data, rewritten(data)[0]))
    assert np.array_equal(before[..., 3], after[..., 3])
    assert_top_is_halved(before[..., :3], after[..., :3], 0.01)


@pytest.mark.parametrize(("mode", "channels"), [("RGB;16", 3), ("L;16", 1)])
@pytest.mark.parametrize("bits", [10, 12])
def test_heic_keeps_its_depth(bits, mode, channels):
    stream = io.BytesIO()
    pillow_heif.encode(mode, (64, 48), surface(channels=channels, dtype=np.uint16).tobytes(), stream, bit_depth=bits)
    before, after = (
        pillow_heif.open_heif(each, convert_hdr_to_8bit=False) for each in (stream, rewritten(stream.getvalue())[0])
    )
    assert (before.info["bit_depth"], after.info["bit_depth"]) == (bits, bits)
    assert_top_is_halved(np.asarray(before), np.asarray(after), 0.01)


@pytest.mark.parametrize("channels", [1, 3])
def test_avif_keeps_its_depth(channels):
    before = surface(channels=channels, dtype=np.uint16).squeeze() >> 6
    after = imagecodecs.avif_decode(rewritten(imagecodecs.avif_encode(before, 90, bitspersample=10, speed=10))[0])
    assert_top_is_halved(before << 6, after << 6, 0.01)


def test_an_orientation_in_xmp_alone_does_not_turn_a_heic():
    stream = io.BytesIO()
    pillow_heif.encode("RGB", (64, 48), surface().tobytes(), stream, xmp=b'<x tiff:Orientation="6"/>')
    new, _ = rewritten(stream.getvalue(), lambda canvas: None)
    assert np.abs(as_a_viewer_shows(new).astype(int) - as_a_viewer_shows(stream.getvalue())).mean() < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_xmps_own_thumbnail_goes_and_the_rest_stays(kind):
    xmp = b"<a>kept</a><xmp:Thumbnails>stale</xmp:Thumbnails>"
    data = rewritten(saved(surface(), "JPEG", xmp=xmp), None, format=kind.lower(), quality=90)[0]
    assert opened(rewritten(data or saved(surface(), "JPEG", xmp=xmp))[0]).info["xmp"].rstrip() == b"<a>kept</a>"


def test_every_picture_of_a_heic_collection_is_changed():
    data = saved(surface(), "HEIF", save_all=True, append_images=[Image.fromarray(surface(seed=1))])
    pictures = list(zip(pillow_heif.open_heif(data), pillow_heif.open_heif(rewritten(data)[0]), strict=True))
    assert len(pictures) == 2
    for before, after in pictures:
        assert_top_is_halved(np.asarray(before), np.asarray(after), 0.01)


@pytest.mark.parametrize(("kind", "colours"), [("PNG", 256), ("PNG", 16), ("TIFF", 256), ("BMP", 256)])
def test_a_palette_stays_and_changed_pixels_take_its_colours(kind, colours):
    picture = Image.fromarray(np.vstack([surface(), surface() // 2])).quantize(colours)
    new, notes = rewritten(saved(picture, kind))
    before, after = np.asarray(picture.convert("RGB")), np.asarray(opened(new).convert("RGB"))
    assert (opened(new).mode, notes) == ("P", ["relit pixels took the palette's nearest colours"])
    assert np.array_equal(before[48:], after[48:])
    assert_top_is_halved(before, after, 0.02)


def test_no_changed_pixel_becomes_a_pngs_transparent_colour():
    before = np.full((4, 4, 3), 100, np.uint8)
    before[0, 0] = 50
    after = np.asarray(opened(rewritten(saved(before, "PNG", transparency=(50, 50, 50)))[0]).convert("RGBA"))
    assert np.argwhere(after[..., 3] == 0).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "data", [b"P2\n# scan\n2 2\n1000\n400 800\n400 800\n", b"P5\n# scan\n2 2\n1000\n" + b"\x01\x90\x03\x20" * 2]
)
def test_pnm_keeps_its_header_and_range(data):
    new, _ = rewritten(data)
    assert new[:19] == data[:19]
    assert (np.asarray(opened(new)) / 65.535).round().tolist() == [[200, 400], [400, 800]]
    assert b"scan" not in rewritten(data, strip_metadata=True)[0]


def test_a_conversion_names_the_depth_and_alpha_that_it_loses():
    samples = surface(channels=4, dtype=np.uint16)
    samples[:, :32, 3] = 0
    data = cv2.imencode(".png", samples)[1].tobytes()
    new, notes = rewritten(data, format="jpeg")
    assert notes == [
        "depth was reduced to 8 bits: jpeg holds no more",
        "transparency was flattened onto white: jpeg has no alpha",
    ]
    assert decoded(new)[:, :24].min() > 250
    new, notes = rewritten(data, None, format="tiff")
    assert (notes, np.array_equal(decoded(new), samples)) == ([], True)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_thumbnail_is_small_and_upright(kind):
    data = saved(surface(600, 800), kind, exif=camera_exif(6))
    wanted = cv2.resize(as_a_viewer_shows(data), (75, 100), interpolation=cv2.INTER_AREA)
    assert np.abs(thumbnail(data, 100).astype(int) - wanted).mean() < 1
