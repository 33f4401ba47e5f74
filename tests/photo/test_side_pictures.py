"""Gain maps, depth images and second copies in JPEG and PNG files."""

import base64
import hashlib
import re
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from tests.photo.samples import (
    VIDEO,
    camera_exif,
    distance,
    halve_top,
    lift_shadow,
    opened,
    rewritten,
    saved,
    segment,
    shaded,
    shadow_mask,
    surface,
)

INSIDE, OUTSIDE = np.s_[32:64, 24:56], np.s_[32:64, 80:120]
PHOTO, COPY = saved(shaded(), "JPEG", quality=95), saved(shaded(), "JPEG", quality=90)
DEPTH = saved(surface(channels=1), "JPEG")
EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"


def step(picture):
    """The shadow's level as a share of the floor's."""
    picture = np.atleast_3d(np.asarray(picture, np.float32))[..., :3]
    return picture[INSIDE].mean() / picture[OUTSIDE].mean()


def ultra_hdr():
    """By Google's own library, which gives the sunlit floor more gain than the shade."""
    light = np.where(shadow_mask(), 0.25, 3.0) * np.random.default_rng(0).uniform(0.97, 1.03, (96, 128))
    return bytes(imagecodecs.ultrahdr_encode(np.dstack([light] * 3 + [light * 0 + 1]).astype(np.float16), 95))


def fill_with_floor(canvas):
    canvas.pixels[24:72, 16:64] = canvas.pixels[24:72, 72:120]


@pytest.mark.parametrize("options", [{}, {"strip_metadata": True}])
def test_an_hdr_screen_shows_no_shadow_where_the_photo_has_none(options):
    data = ultra_hdr()
    new, notes = rewritten(data, fill_with_floor, **options)
    before, after = imagecodecs.ultrahdr_decode(data), imagecodecs.ultrahdr_decode(new)
    assert step(before) < 0.1
    assert step(after) == pytest.approx(1, abs=0.05)
    assert after[OUTSIDE].astype(float).mean() == pytest.approx(before[OUTSIDE].astype(float).mean(), rel=0.02)
    assert notes == []


def test_the_index_and_xmp_say_where_the_gain_map_now_lies():
    listing = b'<rdf:Seq><rdf:li><Container:Item Item:Semantic="GainMap" Item:Length="%d"/></rdf:li></rdf:Seq>'
    gains = Image.fromarray(np.where(shadow_mask(), 20, 200).astype(np.uint8))
    gains.encoderinfo = {"xmp": b'<x hdrgm:GainMapMax="2"/>'}

    def listing_length(length):
        return saved(shaded(), "MPO", save_all=True, append_images=[gains], xmp=listing % length)

    data = listing_length(opened(listing_length(0)).mpinfo[0xB002][1]["Size"])
    new, _ = rewritten(data + VIDEO, lift_shadow)
    picture = opened(new)
    first, second = (entry["Size"] for entry in picture.mpinfo[0xB002])
    assert (new[first + second :], picture.info["xmp"]) == (VIDEO, listing % second)
    picture.seek(1)
    assert step(picture) == pytest.approx(1, abs=0.05)


def test_a_pngs_gain_map_follows_the_change():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gdAT", saved(np.where(shadow_mask(), 20, 200).astype(np.uint8), "PNG"))
    new, _ = rewritten(saved(shaded(), "PNG", pnginfo=chunks), lift_shadow)
    assert step(opened(dict(opened(new).private_chunks)[b"gdAT"])) == pytest.approx(1, abs=0.05)


def test_a_conversion_names_the_gain_map_and_leaves_no_word_of_it():
    new, notes = rewritten(ultra_hdr(), format="png")
    assert notes == ["an HDR gain map was dropped in the conversion to png"]
    assert b"hdrgm:Version" not in new


def test_a_depth_image_stays_byte_for_byte_where_the_index_says():
    data = saved(shaded(), "MPO", save_all=True, append_images=[Image.fromarray(surface()[..., 0])])
    new, notes = rewritten(data, lift_shadow)
    before, after = opened(data), opened(new)
    before.seek(1)
    after.seek(1)
    assert (new[after.offset :], notes) == (data[before.offset :], [])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("records", [b"", b"a maker's records" * 9])
@pytest.mark.parametrize("first_byte", [b"\xff", b"\0"])
def test_a_second_copy_after_the_photo_is_relit_in_its_place(kind, records, first_byte):
    trailer = records + first_byte + COPY[1:] + DEPTH + records
    new, notes = rewritten(saved(shaded(), kind) + trailer, lift_shadow)
    before, copy, after = np.split(
        np.frombuffer(new[-len(trailer) :], np.uint8), [len(records) + 1, -len(DEPTH + records)]
    )
    assert (before.tobytes(), after.tobytes(), notes) == (records + first_byte, DEPTH + records, [])
    assert step(opened(b"\xff" + copy.tobytes())) == pytest.approx(1, abs=0.05)


def test_a_copy_that_is_stored_upright_is_relit_too():
    upright = saved(np.rot90(shaded(), -1), "JPEG", quality=90)
    new, _ = rewritten(saved(shaded(), "JPEG", exif=camera_exif(6)) + upright, lift_shadow)
    assert step(np.rot90(opened(new[-len(upright) :]))) == pytest.approx(1, abs=0.05)


def test_a_copy_in_a_makers_own_segments_is_relit():
    extra = segment(0xE4, COPY[:900]) + segment(0xE4, COPY[900:])
    new, _ = rewritten(saved(shaded(), "JPEG", extra=extra), lift_shadow)
    copy = b"".join(content for name, content in opened(new).applist if name == "APP4")
    assert step(opened(copy)) == pytest.approx(1, abs=0.05)


def test_a_copy_in_extended_xmp_is_relit_and_its_checksum_renewed():
    packet = b'<x GImage:Data="%b" GDepth:Data="%b"/>' % (base64.b64encode(COPY), base64.b64encode(DEPTH))
    name = hashlib.md5(packet).hexdigest().upper().encode()
    extra = b"".join(
        segment(0xE1, EXTENSION + name + struct.pack(">LL", len(packet), at) + packet[at : at + 999])
        for at in range(0, len(packet), 999)
    )
    new = opened(
        rewritten(saved(shaded(), "JPEG", xmp=b'<x HasExtendedXMP="%b"/>' % name, extra=extra), lift_shadow)[0]
    )
    parts = [content.removeprefix(EXTENSION) for _, content in new.applist if content.startswith(EXTENSION)]
    packet = b"".join(part[40:] for part in parts)
    name = hashlib.md5(packet).hexdigest().upper().encode()
    assert (new.info["xmp"], {part[:32] for part in parts}) == (b'<x HasExtendedXMP="%b"/>' % name, {name})
    copy, depth = map(base64.b64decode, re.findall(rb'Data="(.*?)"', packet))
    assert (step(opened(copy)), depth) == (pytest.approx(1, abs=0.05), DEPTH)


def test_a_makers_pointer_follows_the_preview_after_the_photo():
    def pointing_to(offset):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: struct.pack(">HHHLL", 1, 0x0088, 4, 1, offset)}
        return saved(shaded(), "JPEG", exif=exif, quality=95)

    new, _ = rewritten(pointing_to(len(pointing_to(0))) + COPY, halve_top)
    note = opened(new).getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote]
    assert int.from_bytes(note[-4:]) == len(new) - len(COPY) != len(pointing_to(0))
    assert distance(opened(new[-len(COPY) :]), opened(new)) < 3


def test_stripping_leaves_no_further_picture():
    new, notes = rewritten(PHOTO + COPY + DEPTH, strip_metadata=True)
    assert (new.count(b"\xff\xd8"), notes) == (1, ["a depth image, matte or further picture was dropped"])
