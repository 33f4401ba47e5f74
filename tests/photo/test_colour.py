import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

import unshade
from tests.library import pictures
from tests.photo.samples import (
    SRGB,
    rewritten,
    saved,
    surface,
    tiff,
)
from unshade.errors import PhotoError
from unshade.photo import colour, open_photo, upright_srgb


def png_with(samples, name, content):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(name, content)
    return saved(samples, "PNG", pnginfo=chunks)


def test_srgb_and_unusable_profiles_cost_no_conversion():
    for profile in (SRGB, b"nonsense", SRGB[:200]):
        canvas = open_photo(saved(surface(), "PNG", icc_profile=profile)).read(0).canvas
        assert (canvas.gamma, canvas.to_srgb) == (2.2, None)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_linear_photo_is_studied_in_srgb_with_its_dark_tones_whole(channels):
    dark = np.full((4, 4, channels), round(0.0052 * 65535), np.uint16).squeeze()  # sRGB's 16, and 1.3 in 8 bits
    data = tiff(dark, iccprofile=colour.power_profile(1.0, channels))
    assert upright_srgb(data)[0, 0].tolist() == [16, 16, 16]
    assert open_photo(data).read(0).canvas.gamma == pytest.approx(1, abs=0.05)


def test_a_pngs_gamma_counts_as_its_profile():
    data = png_with(np.full((4, 4, 3), 55, np.uint8), b"gAMA", (100_000).to_bytes(4))
    assert upright_srgb(data)[0, 0].tolist() == [128, 128, 128]
    assert upright_srgb(rewritten(data, None, format="tiff")[0])[0, 0].tolist() == [128, 128, 128]


def test_adobe_rgb_is_known_by_its_profile_or_by_the_cameras_tag():
    green = np.full((16, 16, 3), (144, 255, 60), np.uint8)  # sRGB's purest green, in Adobe RGB
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "R03"}}
    tagged = saved(green, "JPEG", exif=exif, quality=100)
    for data in (
        saved(green, "PNG", icc_profile=colour.adobe_rgb()),
        tagged,
        rewritten(tagged, None, strip_metadata=True)[0],
    ):
        assert upright_srgb(data)[0, 0].tolist() == pytest.approx([0, 255, 0], abs=14)


@pytest.mark.parametrize("profile", [colour.adobe_rgb(), colour.coded_profile(12, 13)], ids=["Adobe RGB", "P3"])
def test_a_shadow_that_is_bluer_than_srgb_can_show_comes_back_untinted(profile, tmp_path):
    lit = pictures.surface(colour=(60, 95, 135))
    shadow = pictures.disc(lit.shape)
    shaded = pictures.shade(lit, shadow, left=np.float32([0.3, 0.55, 0.65]))
    (source := tmp_path / "in.png").write_bytes(saved(shaded, "PNG", icc_profile=profile))
    unshade.process_file(source, dest := tmp_path / "out.png")
    relit = np.asarray(Image.open(dest))
    off = relit[shadow].mean(axis=0) - lit[shadow].mean(axis=0)
    assert np.abs(off).max() < 8
    assert np.ptp(off) < 3.6


def test_pq_is_refused_since_a_gain_would_be_wrong_on_it():
    with pytest.raises(PhotoError, match="PQ curve"):
        upright_srgb(png_with(surface(), b"cICP", bytes([9, 16, 0, 1])))
