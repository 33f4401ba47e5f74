"""PDF files. pikepdf's own image reader, which the library does not use, reads the results back."""

import base64
import io
import tracemalloc
import zlib

import numpy as np
import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from tests.photo.samples import (
    FROM_MASKS,
    MAKER_NOTE,
    assert_top_is_halved,
    camera_exif,
    rewritten,
    saved,
    shaded,
    shadow_mask,
)
from unshade import PhotoError, Reason, RecipeError, process_file
from unshade.files import render
from unshade.output import OutputOptions, content_type, output_name
from unshade.photo import open_photo, upright_srgb

MASK, GREY = saved(shadow_mask(), "PNG"), shaded()[..., 0]
JPEG = saved(shaded(), "JPEG", quality=95, exif=camera_exif(6))
SCAN = b"q 400 0 0 300 0 0 cm /Scan Do Q "
WORDS = b"BT /F 9 Tf 100 150 Td (Invoice) Tj ET "
PALETTE = Image.fromarray(np.vstack([shaded(), shaded() // 2])).quantize()


def image(data=JPEG, **entries):
    usual = {"Filter": Name.DCTDecode, "ColorSpace": Name.DeviceRGB, "BitsPerComponent": 8, "Width": 128, "Height": 96}
    return data, {"Subtype": Name.Image} | usual | entries


def document(*contents, scan=None, **entries):
    """A page for each content, each with an image of its own."""
    pdf, (data, described) = pikepdf.new(), scan or image()
    for content in contents:
        page = pdf.add_blank_page(page_size=(400, 300))
        page.Contents = pdf.make_stream(content)
        page.Resources = Dictionary(XObject=Dictionary(Scan=pdf.make_stream(data, **described)))
        for key, value in entries.items():
            page[f"/{key}"] = value
    return pdf


def as_bytes(pdf, **settings):
    stream = io.BytesIO()
    pdf.save(stream, **settings)
    return stream.getvalue()


def reopened(data):
    return pikepdf.open(io.BytesIO(data))


def pixels(data, page=0):
    with reopened(data) as pdf:
        return np.asarray(pikepdf.PdfImage(pdf.pages[page].Resources.XObject.Scan).as_pil_image().convert("RGB"))


def relit(pdf, **options):
    return render(as_bytes(pdf), FROM_MASKS, OutputOptions(**options), mask=MASK)


def deflated(samples, **entries):
    return image(zlib.compress(samples.tobytes()), Filter=Name.FlateDecode, **entries)


INKS = Image.fromarray(shaded()).convert("CMYK")
SCANS = {
    "JPEG": (image(), 0.01),
    "grey JPEG": (image(saved(GREY, "JPEG", quality=95), ColorSpace=Name.DeviceGray), 0.01),
    "JPEG as text": (image(base64.a85encode(JPEG) + b"~>", Filter=[Name.ASCII85Decode, Name.DCTDecode]), 0.01),
    "deflated": (deflated(shaded()), 0),
    "inverted grey": (deflated(~GREY, ColorSpace=Name.DeviceGray, Decode=[1, 0]), 0),
    "inks": (deflated(np.asarray(INKS), ColorSpace=Name.DeviceCMYK), 0.005),
    "lossless JPEG 2000": (image(saved(shaded(), "JPEG2000"), Filter=Name.JPXDecode), 0),
    "JPEG 2000": (
        image(saved(shaded(), "JPEG2000", irreversible=True, quality_layers=[9]), Filter=Name.JPXDecode),
        0.01,
    ),
    "palette": (
        deflated(np.asarray(PALETTE)[:96], ColorSpace=[Name.Indexed, Name.DeviceRGB, 255, bytes(PALETTE.getpalette())]),
        0.01,
    ),
}


@pytest.mark.parametrize("kind", SCANS)
def test_a_scan_is_changed_in_its_own_kind_of_compression(kind):
    scan, tolerance = SCANS[kind]
    data = as_bytes(document(SCAN, scan=scan))
    new, _ = rewritten(data)
    assert_top_is_halved(pixels(data), pixels(new), tolerance)
    assert len(new) < 1.5 * len(data)


def test_16_bits_stay():
    before = shaded() * np.uint16(251)
    pdf = reopened(rewritten(as_bytes(document(SCAN, scan=deflated(before.astype(">u2"), BitsPerComponent=16))))[0])
    after = np.frombuffer(pdf.pages[0].Resources.XObject.Scan.read_bytes(), ">u2")
    assert_top_is_halved(before, after.astype(np.uint16).reshape(before.shape))


def test_the_inks_of_a_jpeg_are_read_as_the_pdf_says():
    data = saved(INKS, "PDF", quality=95)
    assert_top_is_halved(shaded(), upright_srgb(rewritten(data)[0]), 0.01)


def test_text_links_bookmarks_and_attachments_stay():
    contents = SCAN + b"3 Tr " + WORDS, WORDS + b"q 200 0 0 120 0 0 cm /Scan Do Q"
    pdf = document(*contents, Rotate=90)
    link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[pdf.pages[1].obj, Name.Fit])
    pdf.pages[0].Annots, pdf.pages[0].Thumb = [link], pdf.make_stream(b"shadow")
    pdf.docinfo.Title, pdf.attachments["a.txt"] = "Accounts", b"attached"
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    rendered = relit(pdf)
    new = reopened(rendered.data)
    first, second = new.pages
    assert pixels(rendered.data)[shadow_mask()].mean() == pytest.approx(170, abs=8)
    assert second.Resources.XObject.Scan.read_raw_bytes() == JPEG
    assert (first.Contents.read_bytes(), second.Contents.read_bytes(), first.Rotate) == (*contents, 90)
    assert first.Annots[0].Dest[0].objgen == new.open_outline().root[0].destination[0].objgen == second.obj.objgen
    assert (new.docinfo.Title, new.attachments["a.txt"].get_file().read_bytes()) == ("Accounts", b"attached")
    assert (Name.Thumb in first, rendered.notes, new.check_pdf_syntax()) == (False, [], [])


def test_the_same_pdf_gives_the_same_bytes():
    data = as_bytes(document(SCAN))
    assert rewritten(data)[0] == rewritten(data)[0]


@pytest.mark.parametrize(
    ("content", "is_scan"),
    [
        (WORDS + SCAN, True),
        (SCAN + b"BT /F 9 Tf 300 10 Td (Scanned with an app) Tj ET", True),
        (SCAN + b"q 3 Tr Q " + WORDS, False),
        (SCAN + b"BT 10 0 0 10 5 290 Tm 2 TL (One) Tj T* (Two) Tj ET", False),
        (b"q 200 0 0 150 0 99 cm /Scan Do Q BT 200 10 Td (7) Tj ET", False),
        (SCAN + b"0 0 9 9 re f " * 30, False),
        (b"q 40 0 0 30 0 0 cm /Scan Do Q", False),
    ],
    ids=[
        "text under it",
        "a footer",
        "text on it",
        "lines from the top",
        "a figure and a page number",
        "a drawing",
        "a logo",
    ],
)
def test_only_a_scanned_page_is_relit(content, is_scan):
    assert (relit(document(content)).data is not None) == is_scan


@pytest.mark.parametrize(
    ("pdf", "note"),
    [
        (document(WORDS), "has no scanned page"),
        (document(SCAN, scan=deflated(np.packbits(GREY > 99), BitsPerComponent=1)), "has no scanned page"),
        (document(SCAN, scan=image(ColorSpace=[Name.Lab, Dictionary()])), "rare colour space"),
        (document(b"400 0 0 150 0 0 cm /Scan Do 1 0 0 1 0 1 cm /Scan Do"), "in several pieces"),
    ],
    ids=["born-digital", "bilevel", "Lab", "bands"],
)
def test_a_pdf_with_nothing_to_relight_is_copied_with_the_reason(pdf, note):
    rendered = relit(pdf, layers=("mask",))
    assert (rendered.data, rendered.reason, list(rendered.layers)) == (None, Reason.UNSUITABLE, ["mask"])
    assert [note in each for each in rendered.notes] == [True]


def test_pages_are_labelled_as_a_reader_counts_them_and_a_shared_image_comes_once():
    pdf = document(WORDS, SCAN, SCAN, b"q 150 0 0 99 0 0 cm /Scan Do Q 1 0 0 1 200 0 cm /Form Do")
    pdf.pages[2].Resources = pdf.pages[1].Resources
    own = document(SCAN)
    form = pdf.copy_foreign(own.pages[0].as_form_xobject())
    form.Matrix, pdf.pages[3].Resources.XObject.Form = [0.4, 0, 0, 0.4, 0, 0], form
    photo = open_photo(as_bytes(pdf))
    assert [photo.label(index) for index in range(photo.pages)] == ["2", "4", "4-2"]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        (b"400 0 0 300 0 0", shaded()),
        (b"400 0 0 -300 0 300", shaded()[::-1]),
        (b"0 300 -400 0 400 0", np.rot90(shaded())),
    ],
    ids=["plain", "mirrored", "turned"],
)
def test_a_scan_is_studied_as_the_page_shows_it(matrix, shown, rotation):
    data = as_bytes(document(matrix + b" cm /Scan Do", scan=deflated(shaded()), Rotate=rotation))
    assert np.array_equal(upright_srgb(data), np.rot90(shown, -rotation // 90))


@pytest.mark.parametrize("password", ["secret", ""])
def test_an_encrypted_pdf_says_so(password):
    with pytest.raises(PhotoError, match="the PDF is encrypted: remove its password"):
        open_photo(as_bytes(document(SCAN), encryption=pikepdf.Encryption(owner="owner", user=password)))


def test_a_cut_off_pdf_loses_no_pages_silently():
    with pytest.raises(PhotoError, match="the PDF file is damaged or cut off"):
        open_photo(as_bytes(document(SCAN, SCAN))[:-2000])


def test_a_signed_pdf_is_left_unless_the_loss_is_allowed():
    pdf = document(SCAN)
    field = pdf.make_indirect(Dictionary(FT=Name.Sig, T="Signer", V=Dictionary(ByteRange=[0, 1, 2, 3], Contents="x")))
    pdf.Root.AcroForm = Dictionary(Fields=[field], SigFlags=3)
    left, changed = relit(pdf), relit(pdf, allow_loss=True)
    assert (left.data, left.reason) == (None, Reason.WOULD_LOSE)
    assert left.notes == ["left unchanged: the PDF's digital signature cannot be carried over (--allow-loss drops it)"]
    assert (b"ByteRange" in changed.data, changed.notes) == (False, ["the PDF's digital signature was dropped"])


def test_content_credentials_go_and_other_attachments_stay():
    pdf = document(SCAN)
    pdf.attachments["manifest"], pdf.attachments["a.txt"] = b"signature", b"attached"
    pdf.attachments["manifest"].obj.AFRelationship = Name.C2PA_Manifest
    pdf.Root.AF = [each.obj for each in pdf.attachments.values()]
    rendered = relit(pdf)
    new = reopened(rendered.data)
    assert (list(new.attachments), len(new.Root.AF), "C2PA" in rendered.notes[0]) == (["a.txt"], 1, True)


@pytest.mark.parametrize("content", [SCAN, SCAN + WORDS], ids=["scanned", "born-digital"])
def test_stripping_reaches_the_exif_in_its_images(content):
    pdf = document(content)
    pdf.docinfo.Author, pdf.Root.Metadata = "Somebody", pdf.make_stream(b"<x>Somebody</x>")
    assert MAKER_NOTE in as_bytes(pdf, fix_metadata_version=False)
    new, _ = rewritten(as_bytes(pdf, fix_metadata_version=False), None, strip_metadata=True)
    assert (MAKER_NOTE in new, b"Somebody" in new, b"/Metadata" in new) == (False, False, False)
    assert np.array_equal(pixels(new), pixels(as_bytes(pdf)))


def test_a_pdf_stays_a_pdf(tmp_path):
    assert (output_name("a.PDF", OutputOptions(format="png")), content_type("a.PDF")) == ("a.PDF", "application/pdf")
    assert relit(document(SCAN), format="png").data.startswith(b"%PDF")
    document(SCAN).save(tmp_path / "a.pdf")
    with pytest.raises(RecipeError, match="a PDF stays a PDF"):
        process_file(tmp_path / "a.pdf", tmp_path / "a.png")


def test_memory_does_not_grow_with_the_pages(tmp_path):
    page = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    peaks = []
    for count in (2, 2, 20):  # The first run imports.
        document(*[SCAN] * count, scan=image(saved(page, "JPEG"), Width=800, Height=600)).save(tmp_path / "a.pdf")
        tracemalloc.start()
        process_file(
            tmp_path / "a.pdf", tmp_path / "b.pdf", FROM_MASKS.only([]), options=OutputOptions(strip_metadata=True)
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + page.nbytes
    assert np.array_equal(*(pixels((tmp_path / name).read_bytes(), 19) for name in ("a.pdf", "b.pdf")))


def test_an_image_keeps_what_its_dictionary_says():
    pdf = document(SCAN, scan=image(Note="Zoë", Binary=b"\xff\0", Ratio=0.25, Odd=Name("/a b")))
    pdf.pages[0].Resources.XObject.Scan.OC = pdf.make_indirect(Dictionary(Name="Layer"))
    new = reopened(relit(pdf).data)
    scan = new.pages[0].Resources.XObject.Scan
    assert (scan.Note, bytes(scan.Binary), scan.Ratio, scan.Odd) == ("Zoë", b"\xff\0", 0.25, "/a b")
    assert (scan.OC.is_indirect, scan.OC.Name) == (True, "Layer")
