"""Camera RAW files. A DNG and an RW2 are whole; of other makers' files there are only the parts that hold tags."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.photo.raw_files import IFD, PLACE, SHOT, Tag, dng, rw2
from tests.photo.samples import FROM_MASKS, MAKER_NOTE, XMP, box, camera_exif, decoded, opened, saved, shadow_mask
from unshade import PhotoError, process_file
from unshade.errors import NotAPhotoError
from unshade.files import check_header, render
from unshade.output import OutputOptions, layer_name, output_name, why_not_a_photo
from unshade.photo import open_photo, raw_tags

MASK, TIFF = saved(shadow_mask(), "PNG"), OutputOptions(format="tiff")


@pytest.mark.parametrize(("kind", "dtype"), [("tiff", np.uint16), ("png", np.uint16), ("jpeg", np.uint8)])
def test_a_raw_file_is_developed_and_relit_with_its_tags(kind, dtype):
    check_header(io.BytesIO(dng()), OutputOptions(format=kind))
    new = render(dng(), FROM_MASKS, OutputOptions(format=kind), mask=MASK).data
    after = decoded(new) / np.iinfo(dtype).max
    assert (decoded(new).dtype, after.shape) == (dtype, (96, 128, 3))
    # Twice 20% of the light is 0.66 in sRGB, and the camera's white balance makes it grey.
    for part in (after[32:64, 24:56], after[32:64, 80:120]):
        assert part.mean(axis=(0, 1)) == pytest.approx([0.66] * 3, abs=0.04)
    exif = opened(new).getexif()
    assert (exif[Tag.Model], exif.get_ifd(IFD.GPSInfo), XMP in new) == ("Camera", PLACE, True)
    assert exif.get_ifd(IFD.Exif) == {Tag.DateTimeOriginal: SHOT[Tag.DateTimeOriginal], Tag.ColorSpace: 1}


def test_the_deepest_shade_and_the_brightest_light_keep_their_steps():
    light = np.concatenate([np.linspace(0.001, 0.002, 64), np.linspace(0.5, 0.95, 64)]) * np.ones((96, 1))
    row = open_photo(dng(light), TIFF).read(0).canvas.pixels[48, :, 1].astype(int)
    assert np.all(np.diff(row[6:58:2]) > 0)
    assert np.all(np.diff(row[70:122:2]) > 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_stays_a_tag(orientation):
    new = opened(render(dng(orientation=orientation), FROM_MASKS, OutputOptions(format="jpeg"), mask=MASK).data)
    assert (new.size, new.getexif()[Tag.Orientation]) == ((128, 96), orientation)


def test_without_a_format_it_is_skipped_with_the_way_to_include_it(tmp_path):
    (tmp_path / "a.dng").write_bytes(dng())
    with pytest.raises(NotAPhotoError, match="--format tiff or jpeg develops it"):
        process_file(tmp_path / "a.dng", tmp_path / "b.dng")
    process_file(tmp_path / "a.dng", tmp_path / "b.tif", FROM_MASKS.only([]))
    assert decoded((tmp_path / "b.tif").read_bytes()).dtype == np.uint16
    assert (why_not_a_photo("a.NEF", TIFF), why_not_a_photo("._a.NEF", TIFF)) == (None, "system file")


def test_a_raw_file_and_its_jpeg_get_different_names():
    options = OutputOptions(format="jpeg", mask_style="odm")
    assert [output_name(name, options) for name in ("a/b.CR2", "a/b.jpg")] == ["a/b.CR2.jpg", "a/b.jpg"]
    assert [layer_name(name, "mask", options) for name in ("b.CR2", "b.jpg")] == ["b.CR2_mask.png", "b_mask.png"]


@pytest.mark.parametrize("data", [dng()[:9000], b"FUJIFILMCCD-RAW " + bytes(9000)], ids=["cut off", "empty"])
def test_a_damaged_raw_file_says_so(data):
    with pytest.raises(PhotoError, match="the RAW file is damaged"):
        render(data, FROM_MASKS, TIFF, mask=MASK)


def test_a_dng_whose_pixels_end_early_is_not_filled_with_black():
    with pytest.raises(PhotoError, match="the RAW file is damaged or cut off"):
        open_photo(dng()[:-100], TIFF)


def test_an_rw2_is_developed_only_if_it_is_whole():
    assert open_photo(rw2(), TIFF).read(0).canvas.pixels.shape == (320, 448, 3)
    with pytest.raises(PhotoError, match="the RAW file is damaged or cut off"):
        open_photo(rw2()[:-100], TIFF)


def test_a_raw_file_without_a_header_is_known_by_its_length():
    kodak_c330 = np.random.default_rng(0).bytes(2_247_168)
    assert open_photo(kodak_c330, TIFF).read(0).canvas.pixels.shape == (912, 1216, 3)
    with pytest.raises(PhotoError, match="the file is no JPEG"):
        open_photo(kodak_c330[:-1], TIFF)


def test_the_pixel_limit_holds():
    with pytest.raises(PhotoError, match="over the limit"):
        open_photo(dng(), OutputOptions(format="png", max_megapixels=0.01))


def directory(name, tags):
    exif = Image.Exif()
    exif.update(tags)
    return box(name, exif.tobytes()[6:])


CANON = directory(b"CMT1", {Tag.Make: "Camera"}) + directory(b"CMT2", SHOT) + directory(b"CMT4", PLACE)


@pytest.mark.parametrize(
    ("data", "preview"),
    [
        (box(b"ftyp", b"crx ") + box(b"moov", box(b"uuid", bytes(16) + CANON)), b""),
        (b"MMOR" + camera_exif()[10:], b""),
        (b"FUJIFILMCCD-RAW ", saved(shadow_mask().astype(np.uint8), "JPEG", exif=camera_exif())),
    ],
    ids=["CR3", "ORF", "RAF"],
)
def test_the_place_is_found_wherever_a_maker_keeps_it(data, preview):
    metadata = raw_tags.read(data, preview, 8)
    assert (metadata.tag(Tag.Make), metadata.orientation, MAKER_NOTE in metadata.exif) == ("Camera", 8, False)
    assert metadata.tag(ExifTags.GPS.GPSLatitude, IFD.GPSInfo) == PLACE[ExifTags.GPS.GPSLatitude]
