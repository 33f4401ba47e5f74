import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.photo.samples import (
    FROM_MASKS,
    camera_exif,
    opened,
    saved,
    shaded,
    shadow_mask,
    tiff,
)
from unshade import PhotoError, Reason, Recipe, RecipeError, process_file
from unshade.errors import MaskError
from unshade.files import advance, render
from unshade.output import OutputOptions
from unshade.recipe import STAGES

PHOTO, MASK = saved(shaded(), "PNG"), saved(shadow_mask(), "PNG")
MATTED = Recipe.preset("guo").only(["matte", "relight"])
PLAIN = OutputOptions()


def two_pages():
    return tiff(np.stack([shaded(), shaded()]), photometric="rgb")


def test_a_shadow_is_relit_and_described():
    rendered = render(PHOTO, FROM_MASKS, PLAIN, mask=MASK)
    after = np.asarray(opened(rendered.data))
    assert after[shadow_mask()].mean() == pytest.approx(170, abs=8)
    assert np.array_equal(after[:, 80:], shaded()[:, 80:])
    assert (rendered.width, rendered.height, rendered.shadow_share) == (128, 96, shadow_mask().mean())
    assert rendered.ratio == pytest.approx([1, 1, 1], abs=0.1)
    assert {"decode", "relight", "apply", "encode"} <= rendered.timings.keys()


@pytest.mark.parametrize(
    ("options", "copied"),
    [
        ({}, True),
        ({"format": "png"}, True),
        ({"quality": 50}, True),
        ({"format": "jpeg"}, False),
        ({"strip_metadata": True}, False),
    ],
)
def test_a_photo_with_nothing_to_fix_is_copied_unless_the_options_ask_for_more(options, copied):
    rendered = render(PHOTO, FROM_MASKS, OutputOptions(**options), mask=saved(np.zeros((96, 128), bool), "PNG"))
    assert (rendered.data is None) == copied


@pytest.mark.parametrize(
    "data", [saved(shaded(), "JPEG", exif=camera_exif()), two_pages()], ids=["turned", "two pages"]
)
def test_stage_by_stage_gives_the_same_bytes_as_all_at_once(data):
    options, carried = OutputOptions(layers=("mask", "matte")), []
    for stage in STAGES[:-1]:
        carried.append(advance(None if carried else data, MATTED, options, [stage], mask=MASK, carried=carried))
    staged, fused = (
        render(data, MATTED, options, STAGES[-1:], carried=carried),
        render(data, MATTED, options, mask=MASK),
    )
    assert fused.data is not None
    assert (staged.data, staged.layers, staged.notes) == (fused.data, fused.layers, fused.notes)


def test_a_page_without_a_mask_is_left_alone_where_nothing_detects():
    rendered = render(two_pages(), FROM_MASKS, PLAIN, mask=MASK)
    first, second = tifffile.imread(io.BytesIO(rendered.data))
    assert (np.array_equal(first, shaded()), np.array_equal(second, shaded())) == (False, True)
    assert rendered.notes == ["a page without a mask of its own was left alone"]


def test_results_and_masks_cover_every_page():
    clear = saved(np.zeros((96, 128), bool), "PNG")
    rendered = render(two_pages(), FROM_MASKS, OutputOptions(layers=("mask",)), mask=clear, later_masks={"2": MASK})
    assert [page.reason for page in rendered.pages] == [Reason.NO_SHADOW, Reason.SHADOW_REMOVED]
    assert [np.mean(opened(page.layers["mask"])) / 255 for page in rendered.pages] == [0, shadow_mask().mean()]
    assert (rendered.reason, rendered.shadow_share) == (Reason.SHADOW_REMOVED, shadow_mask().mean() / 2)
    assert rendered.ratio == pytest.approx([1, 1, 1], abs=0.1)


def test_a_caller_hears_of_each_page_of_several():
    heard = []
    for data in (PHOTO, two_pages()):
        render(data, FROM_MASKS, PLAIN, mask=MASK, between_pages=lambda data=data: heard.append(data))
    assert heard == [two_pages()] * 2


def test_a_wrong_mask_is_named_by_its_page():
    with pytest.raises(MaskError, match=r"^page 2: its mask cannot be read"):
        render(two_pages(), FROM_MASKS, PLAIN, mask=MASK, later_masks={"2": b""})


def test_a_long_document_carries_only_its_masks_between_stages():
    data, given = tiff(np.stack([shaded()] * 9), photometric="rgb"), {"mask": MASK, "later_masks": {"9": MASK}}
    carried = [advance(data, MATTED, PLAIN, STAGES[:1], **given)]
    carried.append(advance(None, MATTED, PLAIN, STAGES[1:-1], carried=carried))
    assert max(map(len, carried)) < 2 * len(MASK) + 199
    assert render(data, MATTED, PLAIN, STAGES[-1:], carried=carried).data == render(data, MATTED, PLAIN, **given).data


def test_process_file_finds_the_later_pages_masks_beside_the_first(folder):
    (folder / "scan.tif").write_bytes(two_pages())
    (folder / "mask.page2.png").write_bytes(MASK)
    process_file(folder / "scan.tif", folder / "new.tif", FROM_MASKS, mask=folder / "mask.png")
    assert np.array_equal(*tifffile.imread(folder / "new.tif"))


def test_a_conversion_names_the_pages_that_it_leaves():
    rendered = render(two_pages(), FROM_MASKS, OutputOptions(format="png"), mask=MASK)
    assert rendered.notes == ["only the first page was converted: png holds one"]


@pytest.mark.parametrize("size", [(1, 1), (50, 20000), (20000, 50)])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_tiny_and_very_long_photos_work(kind, size):
    data, mask = saved(shaded(*size), kind), saved(shadow_mask(*size), "PNG")
    rendered = render(data, FROM_MASKS, OutputOptions(layers=("mask",), strip_metadata=True), mask=mask)
    assert opened(rendered.data).size == opened(rendered.layers["mask"]).size == size[::-1]


@pytest.mark.parametrize(("style", "shadow"), [("plain", 255), ("colmap", 0), ("odm", 0)])
def test_a_saved_mask_lies_as_the_photo_is_stored_in_the_styles_sense(style, shadow):
    data = saved(shaded(), "JPEG", exif=camera_exif(6))
    layers = render(data, MATTED, OutputOptions(layers=("mask", "matte"), mask_style=style), mask=MASK).layers
    assert opened(layers["mask"]).mode == "L"
    assert np.array_equal(opened(layers["mask"]), np.where(shadow_mask(), shadow, 255 - shadow))
    assert np.asarray(opened(layers["matte"]))[shadow_mask()].mean() > 200


WHITE = shadow_mask() * np.uint8(255)
SAVED_MASKS = {
    "ones": saved(shadow_mask().astype(np.uint8), "PNG"),
    "16 bits": saved(WHITE * np.uint16(257), "PNG"),
    "colour": saved(np.dstack([WHITE, 0 * WHITE, 0 * WHITE]), "PNG"),
    "palette": saved(Image.fromarray(WHITE).quantize(2), "PNG"),
    "white on transparent": saved(np.dstack([WHITE | 255, WHITE]), "PNG"),
    "JPEG": saved(WHITE, "JPEG"),
}


@pytest.mark.parametrize("kind", SAVED_MASKS)
def test_a_mask_reads_the_same_however_an_editor_saved_it(kind):
    assert (
        render(PHOTO, FROM_MASKS, PLAIN, mask=SAVED_MASKS[kind]).data
        == render(PHOTO, FROM_MASKS, PLAIN, mask=MASK).data
    )


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (saved(WHITE[:50], "PNG"), "the mask is 128×50, but the photo is 128×96$"),
        (saved(WHITE.T, "PNG"), "save the mask unturned"),
        (MASK[:60], "its mask cannot be read: the PNG file is damaged"),
        (b"", "its mask cannot be read: the file is empty"),
        (saved(np.dstack([0 * WHITE, WHITE]), "PNG"), "paint shadows white"),
    ],
    ids=["size", "turned", "cut off", "empty", "black on transparent"],
)
def test_a_wrong_mask_gets_its_cause(mask, cause):
    with pytest.raises(MaskError, match=cause):
        render(saved(shaded(), "JPEG", exif=camera_exif(6)), FROM_MASKS, PLAIN, mask=mask)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photo.png").write_bytes(PHOTO)
    (tmp_path / "mask.png").write_bytes(MASK)
    return tmp_path


@pytest.mark.parametrize(("name", "kind"), [("a.png", "PNG"), ("a.JPG", "JPEG"), ("a", "PNG")])
def test_process_file_writes_the_format_that_dest_names(folder, name, kind):
    rendered = process_file(folder / "photo.png", folder / "new" / name, FROM_MASKS, mask=folder / "mask.png")
    assert [path.read_bytes() for path in (folder / "new").iterdir()] == [rendered.data]
    assert opened(rendered.data).format == kind


@pytest.mark.parametrize(
    ("photo_mode", "folder_mode", "replaced_mode", "wanted"),
    [
        (0o600, 0o755, None, 0o600),
        (0o644, 0o700, None, 0o600),
        (0o644, 0o755, 0o640, 0o640),
        (0o444, 0o755, None, 0o644),
    ],
)
def test_process_file_keeps_the_date_and_is_no_more_open_than_the_source(
    photo_mode, folder_mode, replaced_mode, wanted
):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # Pytest's own folder is private.
        source, dest = Path(name, "photo.png"), Path(name, "new.png")
        source.write_bytes(PHOTO)
        os.utime(source, (1e9, 1e9))
        source.chmod(photo_mode)
        source.parent.chmod(folder_mode)
        if replaced_mode:
            dest.touch(replaced_mode)
        process_file(source, dest, Recipe().only([]))
        Path(name, "usual").touch()
        usual = Path(name, "usual").stat().st_mode
        assert (dest.stat().st_mode & 0o777, dest.stat().st_mtime) == (wanted & usual, 1e9)


def test_process_file_never_writes_to_an_original(folder):
    (folder / "link.png").hardlink_to(folder / "photo.png")
    for name in ("photo.png", "mask.png", "link.png", "new/../photo.png"):
        with pytest.raises(RecipeError, match="never overwritten"):
            process_file(folder / "photo.png", folder / name, FROM_MASKS, mask=folder / "mask.png")
    assert ((folder / "photo.png").read_bytes(), (folder / "mask.png").read_bytes()) == (PHOTO, MASK)


def test_process_file_names_a_bad_photo_and_leaves_nothing(folder):
    (folder / "photo.png").write_bytes(PHOTO[:300])
    with pytest.raises(PhotoError, match=r"photo\.png: the PNG file is damaged"):
        process_file(folder / "photo.png", folder / "new/a.png")
    assert not (folder / "new").exists()


def test_a_jpeg_loads_no_other_formats_library(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(shaded(), "JPEG"))
    script = (
        "import sys, unshade.output; assert not {'numpy', 'PIL', 'cv2'} & set(sys.modules);"
        "unshade.process_file('a.jpg', 'b.jpg', unshade.Recipe().only([]));"
        "assert not {'tifffile', 'pillow_heif', 'imagecodecs'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "b.jpg").read_bytes() == (tmp_path / "a.jpg").read_bytes()
