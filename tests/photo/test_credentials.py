"""C2PA manifests, each in the place that the specification gives it. They are not signed: only the place matters."""

import struct

import numpy as np
import pytest
from PIL import PngImagePlugin

from tests.photo.samples import (
    FROM_MASKS,
    assert_top_is_halved,
    box,
    heic,
    opened,
    rewritten,
    saved,
    segment,
    shaded,
    tiff,
)
from unshade.files import render
from unshade.output import OutputOptions
from unshade.photo import upright_srgb

NOTE = "Content Credentials (C2PA) were removed: their signature holds only for the original"
MANIFEST = box(b"jumb", box(b"jumd", b"c2pa" + bytes(12) + b"\3c2pa\0") + b"signature " * 20)
IN_A_BOX = box(b"uuid", bytes.fromhex("d8fec3d61b0e483c92975828877ec481") + bytes(4) + b"manifest\0" + MANIFEST)
SEGMENTS = segment(0xEB, b"JP\0\1\0\0\0\1" + MANIFEST[:99]) + segment(0xEB, b"JP\0\1\0\0\0\2" + MANIFEST[99:])


def png():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"caBX", MANIFEST)
    return saved(shaded(), "PNG", pnginfo=chunks)


def webp():
    body = saved(shaded(), "WEBP", xmp=b"<x/>")[8:] + b"C2PA" + struct.pack("<L", len(MANIFEST)) + MANIFEST
    return b"RIFF" + struct.pack("<L", len(body)) + body


SIGNED = {
    "jpeg": saved(shaded(), "JPEG", extra=SEGMENTS),
    "png": png(),
    "webp": webp(),
    "tiff": tiff(shaded(), extratags=[(0xCD41, 7, len(MANIFEST), MANIFEST)]),
    "heic": heic(shaded()) + IN_A_BOX,
    "avif": saved(shaded(), "AVIF", speed=10) + IN_A_BOX,
}


@pytest.mark.parametrize("options", [{}, {"strip_metadata": True}, {"format": "png"}])
@pytest.mark.parametrize("kind", SIGNED)
def test_a_changed_photo_loses_its_manifest_with_a_note(kind, options):
    new, notes = rewritten(SIGNED[kind], **options)
    assert (b"signature" in new, b"c2pa" in new.lower(), notes) == (False, False, [NOTE])
    assert_top_is_halved(shaded(), upright_srgb(new), 0.02)


@pytest.mark.parametrize("kind", SIGNED)
def test_an_unchanged_photo_stays_signed(kind):
    rendered = render(SIGNED[kind], FROM_MASKS, OutputOptions(), mask=saved(np.zeros((96, 128), bool), "PNG"))
    assert (rendered.data, rendered.notes) == (None, [])


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF"])
def test_a_link_to_a_manifest_elsewhere_goes_too(kind):
    new, notes = rewritten(saved(shaded(), kind, xmp=b'<x dcterms:provenance="https://example.com/a.c2pa" b="kept"/>'))
    assert (opened(new).info["xmp"].split(), notes) == ([b"<x", b'b="kept"/>'], [NOTE])


def test_other_boxes_and_a_museums_provenance_stay():
    other = segment(0xEB, b"JP\0\2\0\0\0\1" + box(b"jumb", box(b"jumd", b"json" + bytes(12))))
    xmp = b'<x dcterms:provenance="Bequeathed in 1921"/>'
    new, _ = rewritten(saved(shaded(), "JPEG", extra=SEGMENTS + other, xmp=xmp))
    assert (other in new, xmp in new, b"signature" in new) == (True, True, False)
