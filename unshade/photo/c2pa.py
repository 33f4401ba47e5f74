"""Content Credentials, and where the C2PA specification puts them in each format.

A manifest signs a hash of the file. On any other bytes it reports tampering, and only a signer can add the edit to it.
So it is not copied, which is what the specification's PNG chunk, "not safe to copy", demands of every editor.
"""

import re

from unshade.photo.jpeg_segments import APP11, Segment

NOTE = "Content Credentials (C2PA) were removed: their signature holds only for the original"
PNG_CHUNK, WEBP_CHUNK, TIFF_TAG = b"caBX", b"C2PA", 0xCD41
BOX_UUID = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")

_LINK = re.compile(
    rb"""dcterms:provenance\s*=\s*(["'])(?:self#jumbf|https?://)\S*?\1"""
    rb"|<dcterms:provenance\b[^>]*>\s*(?:self#jumbf|https?://)[^<\s]*\s*</dcterms:provenance>"
)


def is_linked(xmp: bytes) -> bool:
    """Whether XMP points to a manifest, which may lie on a server."""
    return _LINK.search(xmp) is not None


def unlinked(xmp: bytes) -> bytes:
    return _LINK.sub(lambda found: b" " * len(found[0]), xmp)


def without_manifest(segments: list[Segment]) -> list[Segment]:
    """A JUMBF box runs over the APP11 segments that start with one instance number. Only the first says what it is."""
    boxes = {content[:4] for marker, content in segments if marker == APP11 and b"jumdc2pa" in content[:48]}
    return [each for each in segments if each.marker != APP11 or each.content[:4] not in boxes]
