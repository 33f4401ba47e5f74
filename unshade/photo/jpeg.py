"""JPEG and MPO files. Metadata segments pass into the new file byte for byte, but for their previews."""

import io
import struct
import warnings
from typing import Any

from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from unshade.errors import NotAPhotoError, TooLargeError, UnsupportedError
from unshade.output import OutputOptions
from unshade.photo import colour, previews
from unshade.photo.base import LOSSY_QUALITY, Photo, blaming_the_file, check_size
from unshade.photo.jpeg_codec import Frame, Part, segment
from unshade.photo.metadata import EXIF_HEADER, Metadata, orientation_only, without_thumbnails
from unshade.photo.page import Page

_APP0, _APP1, _APP2, _APP13, _APP14 = 0xE0, 0xE1, 0xE2, 0xED, 0xEE
_ICC, _MPF, _XMP = b"ICC_PROFILE\0", b"MPF\0", b"http://ns.adobe.com/xap/1.0/\0"
_FOR_DISPLAY = (b"JFIF\0", _ICC, b"Adobe")
# A preview may run over several such segments. Each has a header of this length.
_PREVIEW_HOLDERS = {b"JFXX": 6, b"Photoshop": 14, b"FPXR": 13}
_MP_ENTRIES, _IPTC_RESOURCE = 0xB002, 0x0404
_LONGEST_SEGMENT, _LONGEST_SIDE = 65533, 65500


class Jpeg(Photo):
    """Each view of a stereo or multi-angle MPO is a page."""

    format = "jpeg"
    header = JpegImageFile

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self._frames = [first := _open_frame(data)]
        if any(content.startswith(b"FLIR\0") for _, content in first.segments):
            raise NotAPhotoError("thermal image")
        self.metadata = _metadata(first)
        self._entries = _listed_pictures(first)
        views = [entry for entry in self._entries[1:] if entry["Attribute"]["MPType"].startswith("Multi-Frame")]
        if views and len(views) == len(self._entries) - 1:
            self._frames += [_open_frame(data, self._index_offset + entry["DataOffset"]) for entry in views]
        elif any("Thumbnail" not in entry["Attribute"]["MPType"] for entry in self._entries[1:]):
            self.notes.append("an HDR gain map or depth image was dropped")
        self.pages = len(self._frames)
        self._streams: dict[int, list[Part]] = {}

    def glimpse(self, longest: int) -> Page:
        with blaming_the_file(self.format):
            return self._decode(0, longest)

    def finish(self) -> bytes | None:
        if not self._streams:
            return None
        with blaming_the_file(self.format):
            return b"".join([*(self._views() if self.pages > 1 else self._streams[0]), self._kept_trailer()])

    def not_converted(self) -> list[str]:
        extended = any(b"/xmp/extension/" in content[:40] for _, content in self._frames[0].segments)
        return ["extended XMP"] * extended + ["data after the picture"] * bool(self._trailer())

    def _decode(self, index: int, longest: int = 0) -> Page:
        frame = self._frames[index]
        check_size(frame.header.size, self.options)
        metadata = _metadata(frame)
        page = Page(
            frame.decode(longest),
            {"L": "grey", "RGB": "rgb", "CMYK": "cmyk"}[frame.header.mode],  # type: ignore[arg-type]
            orientation=metadata.orientation,
            profile=frame.header.info.get("icc_profile"),
        )
        # Cameras mark Adobe RGB by this tag alone.
        if page.profile is None and metadata.tag(ExifTags.Interop.InteropIndex, ExifTags.IFD.Interop) == "R03":
            page.implied_profile = colour.adobe_rgb()
        return page

    def _encode(self, index: int, page: Page) -> None:
        frame = self._frames[index]
        segments = self._segments_for(frame, page)
        if page.changed:
            frame = Frame(frame.encode(page.samples, self.options.quality, self.notes))
        self._streams[index] = [b"\xff\xd8", *(segment(*each) for each in segments), *frame.bare()]

    def _segments_for(self, frame: Frame, page: Page) -> list[tuple[int, bytes]]:
        segments = [each for each in frame.segments if self.pages > 1 or not each[1].startswith(_MPF)]
        if not self.options.strip_metadata:
            return _renewed(segments, page)
        kept = [each for each in segments if each[1].startswith((*_FOR_DISPLAY, _MPF))]
        if exif := orientation_only(page.orientation):
            kept.insert(sum(marker == _APP0 for marker, _ in kept), (_APP1, EXIF_HEADER + exif))
        if page.implied_profile:
            kept.append((_APP2, _ICC + b"\1\1" + page.implied_profile))
        return kept

    @property
    def _index_offset(self) -> int:
        """Where the MP index starts. Its offsets count from there."""
        return self.data.index(self._frames[0].header.info["mp"])

    def _views(self) -> list[bytes]:
        """The streams of all views, with their sizes and offsets brought up to date in the first."""
        streams = [
            b"".join(self._streams.get(at) or [each.data[: each.length]]) for at, each in enumerate(self._frames)
        ]
        old = new = self._frames[0].header.info["mp"]
        order, start = "<" if old.startswith(b"II") else ">", streams[0].index(old)
        at = old.index(struct.pack(f"{order}2L", self._entries[0]["Size"], self._entries[0]["DataOffset"]))
        for index, stream in enumerate(streams):
            offset = sum(map(len, streams[:index])) - start if index else 0
            place = at + 16 * index
            new = new[:place] + struct.pack(f"{order}2L", len(stream), offset) + new[place + 8 :]
        return [streams[0].replace(old, new, 1), *streams[1:]]

    def _trailer(self) -> bytes:
        """What follows the last picture, unless it is padding."""
        ends = [self._index_offset + entry["DataOffset"] + entry["Size"] for entry in self._entries[1:]]
        trailer = self.data[max([self._frames[0].length, *ends]) :]
        return trailer if trailer.strip(b"\0\xff\r\n") else b""

    def _kept_trailer(self) -> bytes:
        """Phones put a video or their own records there, and find them by counting from the file's end."""
        trailer = self._trailer()
        if trailer and (self.options.strip_metadata or b"\xff\xd8\xff" in trailer[:64]):
            self.notes.append("data after the picture, such as a preview, depth image or video, was dropped")
            return b""
        if b"ftyp" in trailer:
            self.notes.append("a motion photo's video was kept as it was")
        return trailer


def write_new(page: Page, metadata: Metadata, quality: int | None, notes: list[str]) -> bytes:
    """An 8-bit grey or RGB page from another format."""
    if max(page.samples.shape) > _LONGEST_SIDE:
        raise TooLargeError(f"JPEG holds at most {_LONGEST_SIDE} pixels a side: choose another format")
    iptc = metadata.iptc
    resource = b"8BIM" + struct.pack(">HHL", _IPTC_RESOURCE, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
    blocks = {
        "EXIF": (_APP1, metadata.exif and EXIF_HEADER + metadata.exif),
        "XMP": (_APP1, metadata.xmp and _XMP + metadata.xmp),
        "IPTC": (_APP13, iptc and b"Photoshop 3.0\0" + resource),
    }
    notes += [
        f"{name} was dropped: too long for JPEG" for name, each in blocks.items() if len(each[1]) > _LONGEST_SEGMENT
    ]
    extra = b"".join(segment(*each) for each in blocks.values() if 0 < len(each[1]) <= _LONGEST_SEGMENT)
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


def _open_frame(data: bytes, start: int = 0) -> Frame:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Frame(data, start)
    except SyntaxError as error:
        if "12-bit" in str(error):
            raise UnsupportedError("12-bit JPEG is not supported: convert it to 16-bit TIFF or PNG") from error
        raise


def _metadata(frame: Frame) -> Metadata:
    info = frame.header.info
    dpi = info.get("dpi") if info.get("jfif_unit") else None
    return Metadata.from_info(info, iptc=info.get("photoshop", {}).get(_IPTC_RESOURCE, b""), dpi=dpi)


def _listed_pictures(frame: Frame) -> list[dict[str, Any]]:
    """The MP index. Editors often leave one behind that lists pictures which are gone."""
    try:
        with warnings.catch_warnings(action="ignore"):
            entries: list[dict[str, Any]] = (frame.header._getmp() or {}).get(_MP_ENTRIES, [])
    except (SyntaxError, TypeError, IndexError, struct.error):
        return []
    return entries if entries and len(frame.data) > frame.length + 64 else []


def _renewed(segments: list[tuple[int, bytes]], page: Page) -> list[tuple[int, bytes]]:
    """The segments, with their previews redrawn."""
    contents = [content for _, content in segments]
    for index, content in enumerate(contents):
        if content.startswith(EXIF_HEADER):
            contents[index] = EXIF_HEADER + previews.renew_in_exif(content.removeprefix(EXIF_HEADER), page)
        elif content.startswith(_XMP):
            contents[index] = without_thumbnails(content)
    for name, header in _PREVIEW_HOLDERS.items():
        parts = [index for index, content in enumerate(contents) if content.startswith(name)]
        block = io.BytesIO(previews.renew_jpegs(b"".join(contents[index][header:] for index in parts), page))
        for index in parts:
            contents[index] = contents[index][:header] + block.read(len(contents[index][header:]))
    return [(marker, content) for (marker, _), content in zip(segments, contents, strict=True)]
