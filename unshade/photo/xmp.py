"""Keeps XMP true of the new file. Packets are edited as bytes, so that all else stays as it was written."""

import base64
import binascii
import hashlib
import io
import re
import struct
from collections.abc import Callable

from unshade.photo import c2pa, embedded
from unshade.photo.change import Change
from unshade.photo.jpeg_segments import APP1, LONGEST_CONTENT, XMP, Segment

EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"

_EXTENSION_HEAD = struct.Struct(f">{len(EXTENSION)}s32sLL")
"""The name, the whole packet's MD5 and length, and this part's offset."""
_ABOUT_ATTACHMENTS = (
    rb"G?Container:Directory|Device:Container|hdrgm:\w+|G?Camera:(?:MotionPhoto|MicroVideo)\w*|xmpNote:HasExtendedXMP"
)
_BASE64_JPEG = re.compile(rb"""/9j/(?<=[>"'\s]/9j/)[^<"']{100,}""")
_BASE64_PNG_COPY = re.compile(rb"""GImage:Data(?:=["']|>)\s*iVBOR""")
_BASE64_RUN = re.compile(rb"&#\w+;|([\w+/=]+)")
_LISTED = re.compile(rb"<rdf:li\b.*?(?=<rdf:li\b|</rdf:Seq>)", re.DOTALL)
_LENGTH = re.compile(rb"""(Item:Length(?:=["']|>))(\d+)""")
_GAIN_MAP_ONLY = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"
 xmlns:Container="http://ns.google.com/photos/1.0/container/"
 xmlns:Item="http://ns.google.com/photos/1.0/container/item/">
<Container:Directory><rdf:Seq>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>
<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" Item:Mime="image/jpeg" Item:Length="%d"/>
</rdf:li></rdf:Seq></Container:Directory></rdf:Description></rdf:RDF></x:xmpmeta>"""


def renewed(packet: bytes, change: Change) -> bytes:
    """At its old length, without its own thumbnails, and with any copy of the photo relit."""
    # Android's directory need not state the photo's own length, which is about to change.
    packet = _with_length(c2pa.unlinked(packet), b"primary", lambda old: b"0" * len(old))
    if not change.page.changed:
        return packet
    if _BASE64_PNG_COPY.search(packet):
        change.notes.append(embedded.PICTURE_NOTE)
    if b"Thumbnails" in packet:
        packet = _without(rb"x[ma]p:Thumbnails", packet)
    return _BASE64_JPEG.sub(lambda found: _renewed_base64(found[0], change), packet)


def without_attachments(packet: bytes) -> bytes:
    """For a file that has no gain map, video or extended packet any more."""
    return _without(_ABOUT_ATTACHMENTS, packet)


def with_gain_map_length(packet: bytes, old: int, new: int) -> bytes:
    """The stated length may include some padding."""
    return _with_length(
        packet, b"gainmap", lambda stated: b"%d" % (int(stated) + new - old) if abs(int(stated) - old) < 64 else stated
    )


def announcing_gain_map(length: int) -> bytes:
    """The least packet by which Android finds a gain map."""
    return _GAIN_MAP_ONLY % length


def edit_in_segments(segments: list[Segment], edit: Callable[[bytes], bytes]) -> list[Segment]:
    """Edit a JPEG's packet, and the extended one, which runs over many segments and is named by its checksum."""
    segments = [
        Segment(marker, XMP + edit(content[len(XMP) :]) if content.startswith(XMP) else content)
        for marker, content in segments
    ]
    parts = [
        each for each in segments if each.content.startswith(EXTENSION) and len(each.content) > _EXTENSION_HEAD.size
    ]
    for name in {_EXTENSION_HEAD.unpack_from(part.content)[1] for part in parts}:
        own = sorted(part for part in parts if part.content.startswith(EXTENSION + name))
        old = b"".join(part.content[_EXTENSION_HEAD.size :] for part in own)
        if len(old) == _EXTENSION_HEAD.unpack_from(own[0].content)[2] and (new := edit(old)) != old:
            first, new_name = min(map(segments.index, own)), hashlib.md5(new, usedforsecurity=False).hexdigest()
            segments = [
                Segment(
                    marker, content.replace(name, new_name.upper().encode()) if content.startswith(XMP) else content
                )
                for marker, content in segments
                if (marker, content) not in own
            ]
            segments[first:first] = _extension_segments(new, new_name.upper().encode())
    return segments


def _extension_segments(packet: bytes, name: bytes) -> list[Segment]:
    room = LONGEST_CONTENT - _EXTENSION_HEAD.size
    return [
        Segment(APP1, _EXTENSION_HEAD.pack(EXTENSION, name, len(packet), offset) + packet[offset : offset + room])
        for offset in range(0, len(packet), room)
    ]


def _without(names: bytes, packet: bytes) -> bytes:
    """Blank these properties, whether they are elements or attributes."""
    pattern = rb"""<(%b)(?:\s[^>]*)?(?:/>|(?<!/)>.*?</\1>)|(?<=\s)(?:%b)\s*=\s*(["']).*?\2""" % (names, names)
    return re.sub(pattern, lambda found: b" " * len(found[0]), packet, flags=re.DOTALL)


def _with_length(packet: bytes, semantic: bytes, length: Callable[[bytes], bytes]) -> bytes:
    def edited(item: re.Match[bytes]) -> bytes:
        return (
            _LENGTH.sub(lambda found: found[1] + length(found[2]), item[0]) if semantic in item[0].lower() else item[0]
        )

    return _LISTED.sub(edited, packet) if b"Item:Length" in packet else packet


def _renewed_base64(text: bytes, change: Change) -> bytes:
    """Line breaks stay where they are."""
    try:
        block = base64.b64decode(b"".join(_BASE64_RUN.findall(text)) + b"==")
    except binascii.Error:
        return text
    new = io.BytesIO(base64.b64encode(embedded.renew_in_block(block, change)))
    return _BASE64_RUN.sub(lambda run: new.read(len(run[1])).ljust(len(run[1])) if run[1] else run[0], text)
