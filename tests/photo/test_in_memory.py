"""What `process` takes besides plain arrays."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.photo.samples import FROM_MASKS, camera_exif, distance, opened, saved, shaded, shadow_mask
from unshade import PhotoError, process
from unshade.files import render
from unshade.output import OutputOptions


def relit(image):
    return process(image, FROM_MASKS, mask=shadow_mask())


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_and_what_it_hides_come_back_as_they_were(colours, scale):
    alpha = np.full((96, 128), 200, np.uint8)
    alpha[:30] = 0
    before = np.dstack([shaded()[..., :colours], alpha]) * scale
    after = relit(before).image
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    assert np.array_equal(after[..., -1], before[..., -1])
    assert np.array_equal(after[:30], before[:30])
    assert (before[40:60, 24:56, 0].mean() / scale, after[40:60, 24:56, 0].mean() / scale) == pytest.approx(
        (95, 190), abs=9
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_pillow_image_is_turned_upright(orientation, turns, kind):
    data = saved(np.rot90(shaded(), turns), kind, exif=camera_exif(orientation))
    picture = opened(data)
    assert np.array_equal(relit(picture).image, relit(shaded()).image)
    assert np.array_equal(ImageOps.exif_transpose(picture), shaded())


@pytest.mark.parametrize(
    ("mode", "wanted"), [("P", "RGB"), ("CMYK", "RGB"), ("YCbCr", "RGB"), ("LA", "LA"), ("RGBA", "RGBA")]
)
def test_a_pillow_image_in_any_mode_is_read_by_its_colours(mode, wanted):
    picture = Image.fromarray(shaded()).quantize() if mode == "P" else Image.fromarray(shaded()).convert(mode)
    assert distance(relit(picture).image, relit(np.asarray(picture.convert(wanted))).image) < 1


def test_a_16_bit_pillow_image_keeps_its_depth():
    grey = shaded()[..., 0] * np.uint16(256)
    assert np.array_equal(
        relit(Image.frombytes("I;16B", (128, 96), grey.astype(">u2").tobytes())).image, relit(grey).image
    )


@pytest.mark.parametrize(
    ("picture", "cause"), [(Image.new("F", (128, 96)), "mode F"), (opened(saved(shaded(), "PNG")[:999]), "cut off")]
)
def test_a_pillow_image_that_is_no_photo_gets_its_cause(picture, cause):
    with pytest.raises(PhotoError, match=cause):
        relit(picture)


def test_printing_a_result_prints_no_pixels():
    assert str(relit(shaded())) == "<Result: 96×128×3 uint8, shadow removed>"
    options = OutputOptions(layers=("mask",))
    printed = str(render(saved(shaded(), "PNG"), FROM_MASKS, options, mask=saved(shadow_mask(), "PNG")))
    assert ("shadow_share=0.1875" in printed, "PNG" in printed) == (True, False)
