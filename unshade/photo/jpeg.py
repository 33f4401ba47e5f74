"""JPEG and MPO files. Metadata passes into the new file byte for byte, but for what would no longer be true."""

import io
import struct
from functools import cached_property, partial
from typing import BinaryIO

from PIL import ExifTags, Image

from unshade.errors import NotAPhotoError, TooLargeError
from unshade.output import OutputOptions
from unshade.photo import c2pa, colour, embedded, jpeg_index, jpeg_metadata, xmp
from unshade.photo.base import LOSSY_QUALITY, Photo, blaming_the_file, check_size
from unshade.photo.jpeg_codec import IPTC_RESOURCE, Frame, Part
from unshade.photo.jpeg_index import Entry
from unshade.photo.jpeg_segments import (
    APP1,
    APP13,
    ISO_GAIN_MAP,
    LONGEST_CONTENT,
    MPF,
    PHOTOSHOP,
    START,
    XMP,
    Segment,
    content_after,
    joined,
)
from unshade.photo.metadata import EXIF_HEADER, Metadata
from unshade.photo.page import Model, Page

_MODELS: dict[str, Model] = {"L": "grey", "RGB": "rgb", "CMYK": "cmyk"}
_LONGEST_SIDE = 65500
_LONGEST_HEADER = 16 << 20


class Jpeg(Photo):
    """Each view of a stereo or multi-angle MPO is a page."""

    format = "jpeg"

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self._first = first = Frame(data)
        if content_after(b"FLIR\0", first.segments):
            raise NotAPhotoError("thermal image")
        self.metadata = first.metadata
        self._segments, self._coded = c2pa.without_manifest(first.segments), list[Part]()
        self.signed = len(self._segments) < len(first.segments)
        self._index = next(iter(content_after(MPF, first.segments)), b"")
        self._entries = jpeg_index.read(self._index)
        self._views = [first]
        if any(entry.is_view for entry in self._entries[1:]):
            self._views += [frame for frame, entry in self._listed.items() if entry.is_view]
        self.pages = len(self._views)
        self._replaced: dict[Frame, bytes] = {}

    @classmethod
    def check_header(cls, file: BinaryIO, options: OutputOptions) -> None:
        start = file.read(1 << 18)
        try:
            frame = Frame(start)
        except EOFError:
            frame = Frame(start + file.read(_LONGEST_HEADER))
        check_size(frame.size, options)

    def glimpse(self, longest: int) -> Page:
        with blaming_the_file(self.format):
            return self._decode(0, longest)

    def not_converted(self) -> list[str]:
        extended = ["extended XMP"] * bool(content_after(xmp.EXTENSION, self._segments))
        return extended + ["an HDR gain map"] * bool(self._gain_map) + self._attachments()

    def decoded_size(self, index: int) -> int:
        frame = self._views[index]
        check_size(frame.size, self.options)
        return frame.size[0] * frame.size[1] * len(frame.mode)

    def _decode(self, index: int, longest: int = 0) -> Page:
        frame = self._views[index]
        check_size(frame.size, self.options)
        metadata = frame.metadata
        page = Page(frame.decode(longest), _MODELS[frame.mode], orientation=metadata.orientation, profile=frame.profile)
        # Cameras mark Adobe RGB by this tag alone.
        if page.profile is None and metadata.tag(ExifTags.Interop.InteropIndex, ExifTags.IFD.Interop) == "R03":
            page.implied_profile = colour.adobe_rgb()
        return page

    def _encode(self, index: int, page: Page) -> None:
        frame, change = self._views[index], self.change(index, page)
        for_output = jpeg_metadata.for_display if self.options.strip_metadata else jpeg_metadata.renewed
        segments = for_output(c2pa.without_manifest(frame.segments), change)
        # Encoding uses the pixels up, so all that follows them comes first.
        for other in self._kept_frames() if index == 0 and page.changed else ():
            if other is self._gain_map:
                self._replaced[other] = embedded.adjusted_gain_map(other, change)
            elif other not in self._views:
                is_preview = other in self._listed and self._listed[other].is_preview
                self._replaced[other] = (embedded.redrawn if is_preview else embedded.renewed)(other, change)
        coded = (Frame(frame.encode(page.samples, self.options.quality, self.notes)) if page.changed else frame).bare()
        if index == 0:
            self._segments, self._coded = segments, coded
        else:
            self._replaced[frame] = b"".join([START, joined(segments), *coded])

    def _assemble(self) -> bytes | None:
        if not self._coded and not self._replaced:
            return None
        trailer, coded = self._new_trailer(), self._coded or self._first.bare()
        segments = self._describing(dict(trailer))
        first_length = position = len(START) + len(joined(segments)) + sum(map(len, coded))
        places = {}
        for frame, part in trailer:
            if frame is not None:
                places[frame] = range(position, position + len(part))
            position += len(part)
        segments = self._pointing_to(places, segments, first_length)
        return b"".join([START, joined(segments), *coded, *(part for _, part in trailer)])

    @cached_property
    def _trailer(self) -> embedded.Trailer:
        return embedded.Trailer(self.data, self._first.end)

    @cached_property
    def _listed(self) -> dict[Frame, Entry]:
        """Editors often leave an index behind whose pictures have moved, or are gone."""
        entries, frames, index_at = self._entries[1:], self._trailer.frames, self.data.find(self._index)
        by_start = {index_at + entry.offset: entry for entry in entries}
        found = {frame: by_start[frame.start] for frame in frames if frame.start in by_start}
        if found:
            return found
        return {
            frame: entry
            for frame, entry in zip(frames, entries, strict=False)
            if abs(frame.end - frame.start - entry.length) < 64
        }

    @cached_property
    def _gain_map(self) -> Frame | None:
        return next(filter(embedded.is_gain_map, self._listed), None)

    def _kept_frames(self) -> list[Frame]:
        frames = self._trailer.frames
        return list(filter(self._is_displayed, frames)) if self.options.strip_metadata else frames

    def _is_displayed(self, frame: Frame) -> bool:
        return frame in self._views or frame is self._gain_map

    def _attachments(self) -> list[str]:
        """What follows the photo that its display does not need."""
        previews = [frame for frame, entry in self._listed.items() if entry.is_preview]
        others = any(not self._is_displayed(frame) and frame not in previews for frame in self._trailer.frames)
        return ["a depth image, matte or further picture"] * others + self._trailer.contents()

    def _new_trailer(self) -> list[tuple[Frame | None, bytes]]:
        if not self.options.strip_metadata:
            return list(self._trailer.parts(self._replaced, self.notes))
        for what in self._attachments():
            self.lose(what)
        parts = dict(self._trailer.parts(self._replaced, []))
        if self._gain_map is not None:
            gain_map = Frame(parts[self._gain_map])
            kept = [
                each for each in c2pa.without_manifest(gain_map.segments) if not each.content.startswith(EXIF_HEADER)
            ]
            parts[self._gain_map] = b"".join([START, joined(kept), *gain_map.bare()])
        return [(frame, parts[frame]) for frame in self._kept_frames()]

    def _describing(self, parts: dict[Frame | None, bytes]) -> list[Segment]:
        """The first picture's segments, at their final lengths."""
        segments = self._segments if self._coded else xmp.edit_in_segments(self._segments, c2pa.unlinked)
        if not any(frame in parts for frame in self._listed):
            segments = [each for each in segments if not each.content.startswith((MPF, ISO_GAIN_MAP))]
        if (gain_map := self._gain_map) is None:
            return segments
        old, new = gain_map.end - gain_map.start, len(parts[gain_map])
        if not self.options.strip_metadata:
            return xmp.edit_in_segments(segments, partial(xmp.with_gain_map_length, old=old, new=new))
        announced = b"hdrgm:" in self.metadata.xmp
        return segments + [Segment(APP1, XMP + xmp.announcing_gain_map(new))] * announced

    def _pointing_to(self, places: dict[Frame, range], segments: list[Segment], first_length: int) -> list[Segment]:
        """The segments, with the new places of the pictures that follow the first."""
        new, position = [], len(START)
        for marker, content in segments:
            position += 4
            if places and content == MPF + self._index:
                entries = [self._entries[0]._replace(length=first_length)]
                entries += [
                    entry._replace(length=len(places[frame]), offset=places[frame].start - position - len(MPF))
                    for frame, entry in self._listed.items()
                    if frame in places
                ]
                content = MPF + jpeg_index.write(self._index, entries)
            elif content.startswith(EXIF_HEADER):
                exif = content.removeprefix(EXIF_HEADER)
                exif_at = self.data.find(EXIF_HEADER) + len(EXIF_HEADER), position + len(EXIF_HEADER)
                for frame, place in places.items():
                    exif = jpeg_index.repointed(exif, exif_at, (frame.start, place.start))
                content = EXIF_HEADER + exif
            new.append(Segment(marker, content))
            position += len(content)
        return new


def write_new(page: Page, metadata: Metadata, quality: int | None, notes: list[str]) -> bytes:
    """An 8-bit grey or RGB page from another format."""
    if max(page.samples.shape) > _LONGEST_SIDE:
        raise TooLargeError(f"JPEG holds at most {_LONGEST_SIDE} pixels a side: choose another format")
    iptc = metadata.iptc
    resource = b"8BIM" + struct.pack(">HHL", IPTC_RESOURCE, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
    blocks = {
        "EXIF": Segment(APP1, metadata.exif and EXIF_HEADER + metadata.exif),
        "XMP": Segment(APP1, metadata.xmp and XMP + metadata.xmp),
        "IPTC": Segment(APP13, iptc and PHOTOSHOP + resource),
    }
    notes += [
        f"{name} was dropped: too long for JPEG" for name, each in blocks.items() if len(each.content) > LONGEST_CONTENT
    ]
    extra = joined(each for each in blocks.values() if 0 < len(each.content) <= LONGEST_CONTENT)
    quality = quality or LOSSY_QUALITY
    stream = io.BytesIO()
    Image.fromarray(page.samples[..., 0] if page.model == "grey" else page.samples).save(
        stream,
        "JPEG",
        quality=quality,
        subsampling="4:4:4" if quality >= 90 else "4:2:0",
        extra=extra,
        icc_profile=page.profile,
        dpi=metadata.dpi or (0, 0),
    )
    return stream.getvalue()
