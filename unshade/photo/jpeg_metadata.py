"""A JPEG's metadata segments in the new file."""

import io

from unshade.photo import embedded, previews, xmp
from unshade.photo.change import Change
from unshade.photo.jpeg_segments import APP0, APP1, APP2, ICC, ISO_GAIN_MAP, MPF, XMP, Segment
from unshade.photo.metadata import EXIF_HEADER, orientation_only

_JFIF = b"JFIF\0"
_FOR_DISPLAY = (_JFIF, ICC, b"Adobe", MPF, ISO_GAIN_MAP)
# A preview may run over several such segments. Each has a header of this length.
_PREVIEW_HOLDERS = {b"JFXX": 6, b"Photoshop": 14, b"FPXR": 13}
_KNOWN = (*_FOR_DISPLAY, *_PREVIEW_HOLDERS, EXIF_HEADER, XMP, xmp.EXTENSION)


def renewed(segments: list[Segment], change: Change) -> list[Segment]:
    """With every picture in them brought up to date."""
    segments = xmp.edit_in_segments(segments, lambda packet: xmp.renewed(packet, change))
    for (marker, name), places in _blocks(segments).items():
        header = len(EXIF_HEADER) if name == EXIF_HEADER else _PREVIEW_HOLDERS.get(name, 0)
        block = b"".join(segments[place].content[header:] for place in places)
        if name == EXIF_HEADER:
            block = previews.renew_in_exif(block, change.after)
        elif name == _JFIF:
            block = previews.renew_in_jfif(block, change.after)
        elif name in _PREVIEW_HOLDERS:
            block = previews.renew_jpegs(block, change.after)
        elif not name:
            block = embedded.renew_in_block(block, change)
        new = io.BytesIO(block)
        for place in places:
            old = segments[place].content
            segments[place] = Segment(marker, old[:header] + new.read(len(old[header:])))
    return segments


def for_display(segments: list[Segment], change: Change) -> list[Segment]:
    """What stays when metadata is stripped."""
    kept = [each for each in segments if each.content.startswith(_FOR_DISPLAY)]
    if exif := orientation_only(change.page.orientation):
        kept.insert(sum(each.marker == APP0 for each in kept), Segment(APP1, EXIF_HEADER + exif))
    if profile := change.page.implied_profile:
        kept.append(Segment(APP2, ICC + b"\1\1" + profile))
    return renewed(kept, change) if change.page.changed else kept


def _blocks(segments: list[Segment]) -> dict[tuple[int, bytes], list[int]]:
    """The places of the segments that belong together, by their marker and name. A maker's own have no name."""
    blocks: dict[tuple[int, bytes], list[int]] = {}
    for place, (marker, content) in enumerate(segments):
        blocks.setdefault((marker, next(filter(content.startswith, _KNOWN), b"")), []).append(place)
    return blocks
