import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.photo.samples import seeded
from unshade import RecipeError
from unshade.output import OutputOptions, content_type, layer_name, mask_names, output_name, why_not_a_photo

words = st.text("aZ é写-._\\\n\udcff", min_size=1, max_size=6).filter(lambda word: word.strip("."))
paths = st.builds(
    lambda parts, extension: "/".join(parts) + extension,
    st.lists(words, min_size=1, max_size=3),
    st.sampled_from([".jpg", ".JPEG", ".png", ".Tif", ".HEIC"]),
)


@pytest.mark.parametrize(
    "path",
    ["a.JPG", "-a b/é.heic", "thermal baths.jpg", "pool_depth.jpg", "masks/mask.jpg", "DJI_0001_W.JPG", "tandem.tif"],
)
def test_ordinary_names_are_photos(path):
    assert why_not_a_photo(path) is None


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("a/._b.jpg", "system file"),
        ("@eaDir/b.jpg/SYNOPHOTO_THUMB_M.jpg", "system file"),
        ("a.jpg.xmp", "sidecar"),
        ("a.MOV", "video"),
        ("a.CR3", "camera RAW file (--format tiff or jpeg develops it)"),
        ("a_mask.JPG", "mask"),
        ("odm_dem/dsm.tif", "elevation or depth data"),
        ("DJI_20240101_0001_T.JPG", "thermal image"),
        ("DJI_20240101_0001_MS_NIR.TIF", "multispectral band"),
        ("a.gif", "unsupported picture format"),
        ("a.jpg/notes", "not a photo"),
        ("jpg", "not a photo"),
    ],
)
def test_other_files_are_known_by_name(path, kind):
    assert why_not_a_photo(path) == kind


@seeded
@given(paths, st.sampled_from(["jpeg", "png", "tiff", "webp"]), st.sampled_from(["plain", "colmap", "odm"]))
def test_every_derived_name_stays_in_its_photos_folder(path, target, style):
    options = OutputOptions(format=target, mask_style=style)
    converted = output_name(path, options)
    assert output_name(path, OutputOptions()) == path
    assert (content_type(converted), output_name(converted, options)) == (f"image/{target}", converted)
    for name in (converted, layer_name(path, "mask", options), *mask_names(path)):
        assert name.startswith(posixpath.splitext(path)[0])
        assert name.count("/") == path.count("/")


def test_masks_are_named_as_colmap_and_opendronemap_look_for_them():
    names = [layer_name("a/b.JPG", "mask", OutputOptions(mask_style=style)) for style in ("plain", "colmap", "odm")]
    assert names == ["a/b.JPG.png", "a/b.JPG.png", "a/b_mask.png"]
    assert mask_names("a/b.JPG") == ["a/b.JPG.png", "a/b.png"]


@pytest.mark.parametrize(
    "wrong", [{"format": "gif"}, {"quality": 0}, {"max_megapixels": float("nan")}, {"layers": ("x",)}]
)
def test_a_wrong_option_is_refused(wrong):
    with pytest.raises(RecipeError):
        OutputOptions(**wrong)
