"""All that a HEIC or AVIF file holds besides its picture. libheif reads the results back."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags

from tests.photo.samples import (
    FROM_MASKS,
    VIDEO,
    assert_top_is_halved,
    box,
    camera_exif,
    distance,
    heic,
    lift_shadow,
    opened,
    rewritten,
    saved,
    shaded,
    shadow_mask,
    surface,
)
from unshade import Reason
from unshade.files import render
from unshade.output import OutputOptions
from unshade.photo import upright_srgb
from unshade.photo.heif_container import Container, Item, Property

pillow_heif.register_heif_opener()
GAIN_MAP, MATTE = "urn:com:apple:photo:2020:aux:hdrgainmap", "urn:com:apple:photo:2018:aux:portraiteffectsmatte"
DEPTH = "urn:mpeg:hevc:2015:auxid:2"
PHOTO, MASK = heic(shaded()), saved(shadow_mask(), "PNG")
GAINS = np.where(shadow_mask(), 20, 200).astype(np.uint8)


def coded_item(samples):
    file = Container.read(heic(samples))
    file.items[file.primary].hidden = True
    return file.items[file.primary]


def with_auxiliaries(data, pictures):
    file = Container.read(data)
    for name, item in pictures.items():
        item.properties.append(Property(b"auxC", bytes(4) + name.encode() + b"\0", True))
        item.links = {b"auxl": [file.primary]}
        file.add(item)
    return file.to_bytes()


def auxiliary(data, name):
    file = pillow_heif.open_heif(data)
    [number] = file.info["aux"][name]
    return np.asarray(file.get_aux_image(number))


def portrait():
    grey = surface(96, 128)
    pictures = {GAIN_MAP: GAINS, MATTE: grey[..., 0], DEPTH: grey[..., 1]}
    return with_auxiliaries(PHOTO, {name: coded_item(each) for name, each in pictures.items()})


def test_a_portrait_keeps_its_depth_and_matte_and_its_gain_map_follows():
    data = portrait()
    new, notes = rewritten(data, lift_shadow)
    before, after = (np.asarray(pillow_heif.open_heif(each).info["depth_images"][0]) for each in (data, new))
    assert np.array_equal(before, after)
    assert np.array_equal(auxiliary(data, MATTE), auxiliary(new, MATTE))
    assert (distance(auxiliary(new, GAIN_MAP), 200) < 2, notes) == (True, [])


def test_stripping_keeps_the_gain_map_alone():
    new, notes = rewritten(portrait(), None, strip_metadata=True)
    info = pillow_heif.open_heif(new).info
    assert (list(info["aux"]), info["depth_images"]) == ([GAIN_MAP], [])
    assert notes == ["a depth image, matte or further picture was dropped"]
    assert np.array_equal(opened(new), opened(PHOTO))


def test_an_iso_gain_map_follows_and_keeps_its_description():
    file = Container.read(PHOTO)
    gains = file.add(coded_item(GAINS))
    tone_map = file.add(Item(b"tmap", b"headroom and gamma", links={b"dimg": [file.primary, gains]}))
    file.items[tone_map].properties = [each for each in file.items[gains].properties if each.kind == b"ispe"]
    file.groups[99] = Item(b"altr", bytes(4), description=b"", members=[tone_map, file.primary])
    new = Container.read(rewritten(file.to_bytes(), lift_shadow)[0])
    assert (new.items[tone_map].data, new.groups[99].members) == (b"headroom and gamma", [tone_map, file.primary])
    assert new.items[tone_map].links == {b"dimg": [new.primary, gains]}
    new.remove({tone_map})
    new.primary, new.items[gains].hidden = gains, False
    assert distance(opened(new.to_bytes()), 200) < 2


def unreadable_gain_map():
    item = coded_item(GAINS)
    item.kind = b"vvc1"
    return with_auxiliaries(PHOTO, {GAIN_MAP: item})


@pytest.mark.parametrize(
    ("data", "what"),
    [(unreadable_gain_map(), "an unreadable HDR gain map"), (PHOTO + box(b"moov", bytes(40)), "a video track")],
    ids=["gain map", "track"],
)
def test_a_photo_that_would_lose_something_is_left_unless_that_is_allowed(data, what):
    left, changed = (render(data, FROM_MASKS, OutputOptions(allow_loss=each), mask=MASK) for each in (False, True))
    assert (left.data, left.reason) == (None, Reason.WOULD_LOSE)
    assert left.notes == [f"left unchanged: {what} cannot be carried over (--allow-loss drops it)"]
    assert (changed.notes, changed.reason) == ([f"{what} was dropped"], Reason.SHADOW_REMOVED)
    assert np.asarray(opened(changed.data))[shadow_mask()].mean() > 160


@pytest.mark.parametrize("after", [box(b"mpvd", VIDEO), box(b"sefd", b"MotionPhoto_Data" + VIDEO + b"SEFT"), VIDEO])
def test_a_motion_photo_keeps_its_video(after):
    new, notes = rewritten(PHOTO + after)
    assert (new.endswith(after), notes) == (True, ["a motion photo's video was kept as it was"])
    assert_top_is_halved(shaded(), np.asarray(opened(new)), 0.02)
    new, notes = rewritten(PHOTO + after, strip_metadata=True)
    assert (b"frames" in new, notes) == (False, ["a motion photo's video was dropped"])


def test_samsungs_pointer_follows_the_video():
    record = b"MotionPhoto_Datampv2" + struct.pack(">LL", len(PHOTO) + 8, len(VIDEO))
    new, _ = rewritten(PHOTO + box(b"mpvd", VIDEO) + box(b"sefd", record))
    start, length = struct.unpack(">LL", new[-8:])
    assert (new[start : start + length], start != len(PHOTO) + 8) == (VIDEO, True)


@pytest.mark.parametrize("options", [{}, {"strip_metadata": True}])
@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_a_heic_that_only_exif_turns_stays_so(orientation, options):
    file = Container.read(PHOTO)
    file.add(Item(b"Exif", b"\0\0\0\6" + camera_exif(orientation), True, links={b"cdsc": [file.primary]}))
    data = file.to_bytes()
    new, _ = rewritten(data, **options)
    after = pillow_heif.open_heif(new)
    assert_top_is_halved(shaded(), np.asarray(after), 0.02)
    assert opened(saved(shaded(), "JPEG", exif=after.info["exif"])).getexif()[ExifTags.Base.Orientation] == orientation
    assert upright_srgb(data).shape == upright_srgb(saved(shaded(), "JPEG", exif=camera_exif(orientation))).shape


def test_the_gain_map_of_a_turned_heic_follows_in_the_right_place():
    item = coded_item(GAINS)
    data = heic(shaded(), exif=camera_exif(6))
    turned = Container.read(data)
    item.properties += [each for each in turned.items[turned.primary].properties if each.kind == b"irot"]
    new, _ = rewritten(with_auxiliaries(data, {GAIN_MAP: item}), lift_shadow)
    assert distance(auxiliary(new, GAIN_MAP), 200) < 2


NOISE = np.random.default_rng(0).integers(0, 256, (64, 66, 3), np.uint8)


@pytest.mark.parametrize(
    "data",
    [
        heic(NOISE, quality=-1, chroma=444, matrix_coefficients=0),
        heic(NOISE, quality=-1, chroma=444),
        heic(NOISE, quality=-1),
        heic(NOISE[:37, :45, 0], quality=-1),
        bytes(imagecodecs.avif_encode(NOISE, 100, speed=10)),
        saved(NOISE, "AVIF", quality=100, speed=10),
        saved(NOISE[..., 0], "AVIF", quality=100, speed=10),
    ],
    ids=["RGB", "4:4:4", "4:2:0", "grey", "AVIF RGB", "AVIF 4:2:0", "AVIF grey"],
)
def test_a_lossless_file_stays_lossless(data):
    decode = imagecodecs.avif_decode if b"avif" in data[:16] else lambda each: np.asarray(pillow_heif.open_heif(each))
    assert_top_is_halved(decode(data), decode(rewritten(data)[0]))


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
def test_a_lossy_file_with_alpha_stays_small_and_its_alpha_exact(kind):
    data = saved(np.dstack([shaded(), surface(96, 128, 1)]), kind, quality=70)
    new, _ = rewritten(data)
    assert np.array_equal(opened(new).getchannel("A"), opened(data).getchannel("A"))
    assert len(new) < len(saved(shaded(), kind, quality=100)) / 2


def test_tiles_and_the_thumbnail_are_renewed():
    stream = io.BytesIO()
    pillow_heif.from_bytes("RGB", (200, 150), shaded(150, 200).tobytes()).save(stream, tile_size=64, thumbnails=[80])
    new, _ = rewritten(stream.getvalue(), lift_shadow)
    file = Container.read(new)
    assert len(file.items[file.primary].links[b"dimg"]) == 12
    assert len(file.items) == len(Container.read(stream.getvalue()).items)
    [file.primary] = file.linked_to(file.primary, b"thmb")
    file.items[file.primary].links.pop(b"thmb")
    for picture in (opened(new), opened(file.to_bytes())):
        assert distance(picture, (190, 170, 150)) < 5
