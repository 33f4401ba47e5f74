"""Files of several pages, and RAW files, in a job."""

import io

import numpy as np
import pikepdf
from PIL import Image

from tests.photo.raw_files import dng
from tests.photo.samples import saved, shaded, shadow_mask
from tests.support.commands import unshade

MASK = saved(shadow_mask(), "PNG")


def shadow_levels(path):
    with pikepdf.open(path) as pdf:
        images = [
            pikepdf.PdfImage(each).as_pil_image() for page in pdf.pages for each in page.Resources.XObject.values()
        ]
        return [round(np.asarray(each)[shadow_mask()].mean() / 85) for each in images]


def test_each_page_of_a_pdf_has_a_mask_that_can_be_edited(album):
    album.put(
        album.source / "scan.pdf", saved(shaded(), "PDF", save_all=True, append_images=[Image.fromarray(shaded())])
    )
    album.put(album.masks / "scan.pdf.png", MASK)
    album.put(album.masks / "scan.pdf.page2.png", album.blank_mask())
    saving = "--save-masks", album.root / "saved"
    assert album.run(*saving)["done"] == 1
    assert shadow_levels(album.dest / "scan.pdf") == [2, 1]
    assert album.run(*saving)["current"] == 1

    album.put(album.masks / "scan.pdf.page2.png", MASK)
    assert album.run(*saving)["done"] == 1
    assert shadow_levels(album.dest / "scan.pdf") == [2, 2]
    masks = {name: np.mean(Image.open(io.BytesIO(data))) for name, data in album.files(album.root / "saved").items()}
    assert masks == dict.fromkeys(["scan.pdf.png", "scan.pdf.page2.png"], 255 * shadow_mask().mean())


def test_raw_files_are_developed_beside_their_jpegs_once_a_format_is_named(album):
    album.add("IMG_1.jpg")
    album.put(album.source / "IMG_1.dng", dng())
    album.put(album.masks / "IMG_1.dng.png", MASK)
    summary = unshade("run", *album.words(), "--workers", 1).stdout
    assert "camera RAW file (--format tiff or jpeg develops it) (1): IMG_1.dng" in summary
    assert album.run("--format", "jpeg")["done"] == 2
    assert album.photos() == {"IMG_1.jpg", "IMG_1.dng.jpg"}
