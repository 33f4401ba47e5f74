"""What HEIC and AVIF files share. Only the pictures that change are coded again: all else stays byte for byte."""

import re
import struct
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from unshade.canvas import Canvas
from unshade.errors import NotAPhotoError, PhotoError, UnsupportedError
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import c2pa, colour, embedded, gain_maps, heif_pictures
from unshade.photo.base import Photo, blaming_the_file, check_size
from unshade.photo.change import Change, as_8_bits, resized
from unshade.photo.heif_container import DESCRIBES, PREMULTIPLIED_BY, SOURCES, THUMBNAIL_OF, Container, Item
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page

_SEQUENCE_BRANDS = (b"avis", b"msf1", b"hevc", b"hevx", b"hevm", b"hevs")
_XMP_TYPE = b"\0application/rdf+xml"
_DESCRIPTIONS = (b"udes", b"altt", b"crtt", b"mdft")
_SAMSUNG_VIDEO = b"MotionPhoto_Datampv2"
"""Then the video's offset in the file."""
_SIDE_QUALITY = 80


@dataclass(frozen=True)
class Coding:
    depth: int
    chroma: int
    """400, 420, 422 or 444."""
    lossless: bool
    codes: tuple[int, ...] | None = None
    """Of H.273: primaries, curve, matrix, and whether the range is full."""
    tile_side: int = 0


class Heif(Photo):
    """Each top-level picture is a page, the primary one first."""

    brand: ClassVar[bytes]
    codec: ClassVar[bytes]
    least_quality: ClassVar[int]

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        if data[8:12] in _SEQUENCE_BRANDS:
            raise NotAPhotoError("animation")
        # One stays as it was read, and the other becomes the new file.
        self._file, self._new = self._container(), self._container()
        self._pictures = heif_pictures.pages(self._file)
        for number in self._pictures:
            check_size(self._file.items[number].size, options)
        self.pages = len(self._pictures)
        self.metadata = self._metadata(self._pictures[0])
        self.signed = any(_is_manifest(kind, content) for kind, _, content in self._file.other_boxes)
        self._coded: tuple[int, Array] | None = None
        self._is_written = False

    def not_converted(self) -> list[str]:
        maps = ["an HDR gain map"] * bool(heif_pictures.gain_maps(self._file, self._pictures[0]))
        return maps + self._attachments(self._pictures[0]) + self._after_the_pictures()

    @abstractmethod
    def _decode_file(self, data: bytes) -> Array:
        """Of one picture, with samples as deep as they are coded."""

    @abstractmethod
    def _encode_file(self, samples: Array, coding: Coding, quality: int | None) -> bytes:
        """A file of one picture. Without a quality it is lossless."""

    @abstractmethod
    def _configuration(self, coded: Item) -> Coding: ...

    @abstractmethod
    def _orientation(self, item: Item, metadata: Metadata) -> int:
        """Of the page: the picture is taken to be stored as this says."""

    def decoded_size(self, index: int) -> int:
        width, height = self._file.items[self._pictures[index]].size
        return width * height * (6 if self._coding(self._pictures[index]).depth > 8 else 3)

    def _decode(self, index: int) -> Page:
        number = self._pictures[index]
        if self._coded is None or self._coded[0] != number:
            self._coded = number, self._decoded(number)
        coding, item = self._coding(number), self._file.items[number]
        samples, top = self._as_stored(self._coded[1], number, number).copy(), 2**coding.depth - 1
        if (alpha := heif_pictures.alpha(self._file, number)) is not None:
            opacity = resized(self._as_stored(self._decoded(alpha)[..., :1], alpha, number), samples.shape)
            samples = np.dstack([samples, _rescaled(opacity, 2 ** self._coding(alpha).depth - 1, top)])
        page = Page.of(samples, top=top, orientation=self._orientation(item, self._metadata(number)))
        page.premultiplied = alpha is not None and PREMULTIPLIED_BY in item.links
        colours = heif_pictures.colours(self._file, number)
        page.profile = colours.get(b"colr", b"prof") or colours.get(b"colr", b"rICC")
        if coding.codes:
            primaries, curve, *_ = coding.codes
            page.implied_profile = colour.coded_profile(primaries, curve, 1 if page.model == "grey" else 3)
        return page

    def _encode(self, index: int, page: Page) -> None:
        number, change = self._pictures[index], self.change(index, page)
        if self.options.strip_metadata:
            self._strip(number)
        self._renew_metadata(number, self.metadata_for(index, page, self._metadata(number)))
        if index == 0:
            self._new.other_boxes = self._renewed_boxes(change)
        self._is_written = True
        if not page.changed:
            return
        self._renew_side_pictures(number, change)
        assert self._coded is not None
        self._replace(number, number, self._coded[1], page.samples[..., : self._coded[1].shape[2]])

    def _assemble(self) -> bytes | None:
        if not self._is_written:
            return None
        if self.options.strip_metadata:
            self._remove_all_but_display()
        if lost := {number for number, item in self._new.items.items() if item.data is None}:
            self.notes.append("a record that the file names but does not hold was dropped")
            self._new.remove(lost | {each for number in lost for each in self._new.linked_to(number, SOURCES)})
        parts, moves = [self._new.to_bytes()], {}
        for kind, start, content in self._new.other_boxes:
            if kind == b"moov":  # Its tables point all over the old file.
                self.lose("a video track")
            elif not _is_manifest(kind, content):
                moves[range(start, start + len(content))] = sum(map(len, parts)) - start
                parts.append(content)
        return b"".join([parts[0], *(self._with_video_offset(part, moves) for part in parts[1:])])

    def _container(self) -> Container:
        file = Container.read(self.data)
        for number in heif_pictures.pages(file):
            heif_pictures.gather_tile_alphas(file, number)
            for tile in file.with_sources(number)[1:] if file.items[number].kind != b"iden" else ():
                file.items[tile].hidden = True
        return file

    def _metadata(self, picture: int) -> Metadata:
        exif, xmp = (self._metadata_item(self._file, picture, kind) for kind in (b"Exif", b"mime"))
        block = (exif.data if exif else None) or b""
        return Metadata(block[_exif_start(block) :], (xmp.data if xmp else None) or b"")

    def _metadata_item(self, file: Container, picture: int, kind: bytes) -> Item | None:
        items = (file.items[number] for number in file.linked_to(picture, DESCRIBES))
        readable = (item for item in items if item.kind == kind and item.data)
        return next(
            (item for item in readable if kind == b"Exif" or item.description.rstrip(b"\0").endswith(_XMP_TYPE)), None
        )

    def _renew_metadata(self, picture: int, metadata: Metadata) -> None:
        if (exif := self._metadata_item(self._new, picture, b"Exif")) and exif.data:
            exif.data = exif.data[: _exif_start(exif.data)] + metadata.exif
        if xmp := self._metadata_item(self._new, picture, b"mime"):
            xmp.data = metadata.xmp

    def _coding(self, number: int) -> Coding:
        item, coded = self._file.items[number], heif_pictures.first_coded(self._file, number)
        if coded.kind != self.codec and coded.kind in heif_pictures.CODECS:
            raise UnsupportedError(
                f"HEIF with {heif_pictures.CODECS[coded.kind]} pictures is not supported: convert it to TIFF or PNG"
            )
        stated, nclx = self._configuration(coded), heif_pictures.colours(self._file, number).get(b"colr", b"nclx")
        codes = None if nclx is None else (*struct.unpack_from(">3H", nclx), nclx[6] >> 7)
        # Storing RGB itself has no other use than to lose nothing.
        lossless = stated.lossless or (codes is not None and codes[2] == 0)
        return Coding(stated.depth, stated.chroma, lossless, codes, max(coded.size) if item.kind == b"grid" else 0)

    def _decoded(self, number: int) -> Array:
        for each in self._file.with_sources(number):
            check_size(self._file.items[each].size, self.options)
        self._coding(number)
        return np.atleast_3d(self._decode_file(heif_pictures.alone(self._file, number, self.brand)))

    def _turn(self, picture: int) -> int:
        """From the picture as its container shows it to the page. Where only EXIF turns it, the two are the same."""
        item = self._file.items[picture]
        return self._orientation(item, self._metadata(picture)) if heif_pictures.is_turned(item) else 1

    def _as_stored(self, coded: Array, number: int, picture: int) -> Array:
        """The pixels of item `number`, lying as the page of `picture` does."""
        shown = heif_pictures.shown(coded, self._file.items[number], self._file.items[picture])
        return Canvas(shown, self._turn(picture)).stored(shown)

    def _replace(self, number: int, picture: int, coded: Array, stored: Array) -> None:
        """Code item `number` again, with `stored` in the part of it that shows."""
        coded, coding = coded.copy(), self._coding(number)
        shown = heif_pictures.shown(coded, self._file.items[number], self._file.items[picture])
        shown[...] = Canvas(stored, self._turn(picture)).upright(stored)
        # These files do not state their quality, but one that spends more bits on a pixel has a higher one.
        bits = 8 * sum(len(self._file.items[each].data or b"") for each in self._file.with_sources(number))
        least = self.least_quality if number == picture else _SIDE_QUALITY
        like_before = None if coding.lossless else round(np.interp(bits / coded[..., 0].size, [1.5, 5], [least, 95]))
        quality = (self.options.quality if number == picture else None) or like_before
        heif_pictures.exchange(self._new, number, Container.read(self._encode_file(coded, coding, quality)))

    def _renew_side_pictures(self, picture: int, change: Change) -> None:
        """Depth images and mattes show no shadow, and stay as they are."""
        for number in heif_pictures.gain_maps(self._file, picture):
            if (coded := self._decoded_if_sound(number)) is None:  # Another decoder might paint the shadow back.
                self.lose("an unreadable HDR gain map")
                self._remove({number, *self._new.linked_to(number, SOURCES)})
                self._new.brands = self._new.brands.replace(b"tmap", b"")
            elif (gains := gain_maps.adjusted(self._as_stored(coded, number, picture), change)) is not None:
                self._replace(number, picture, coded, gains)
        for number in self._new.linked_to(picture, THUMBNAIL_OF):
            if (coded := self._decoded_if_sound(number)) is None:
                self.notes.append("an unreadable thumbnail was dropped")
                self._remove({number})
            else:
                shape = self._as_stored(coded, number, picture).shape
                drawn = as_8_bits(resized(change.after, shape), shape[2])
                self._replace(number, picture, coded, _rescaled(drawn, 255, 2 ** self._coding(number).depth - 1))
        if any(b"thumbnail" in name for name in heif_pictures.auxiliaries(self._new, picture).values()):
            self.notes.append(embedded.PICTURE_NOTE)

    def _decoded_if_sound(self, number: int) -> Array | None:
        with suppress(PhotoError), blaming_the_file(self.format):
            return self._decoded(number)
        return None

    def _remove(self, numbers: set[int]) -> None:
        sources = [
            each
            for number in numbers
            if self._new.items[number].kind != b"tmap"
            for each in self._new.with_sources(number)[1:]
        ]
        self._new.remove(numbers)
        heif_pictures.remove_unused(self._new, sources)

    def _attachments(self, picture: int) -> list[str]:
        shown = {heif_pictures.alpha(self._file, picture), *heif_pictures.gain_maps(self._file, picture)}
        others = heif_pictures.auxiliaries(self._file, picture).keys() - shown
        return ["a depth image, matte or further picture"] * bool(others)

    def _after_the_pictures(self) -> list[str]:
        kept = (content for kind, _, content in self._file.other_boxes if not _is_manifest(kind, content))
        return embedded.Trailer(b"".join(kept)).contents()

    def _renewed_boxes(self, change: Change) -> list[tuple[bytes, int, bytes]]:
        """A motion photo's video and Samsung's records follow the pictures, as they do in a JPEG."""
        others = [each for each in self._file.other_boxes if not _is_manifest(each[0], each[2])]
        return [
            (kind, start, content if kind == b"moov" else self.kept_trailer(content, change))
            for kind, start, content in others
        ]

    def _with_video_offset(self, content: bytes, moves: dict[range, int]) -> bytes:
        before, sign, after = content.rpartition(_SAMSUNG_VIDEO)
        if not sign:
            return content
        offset = int.from_bytes(after[:4])
        move = next((move for span, move in moves.items() if offset in span), None)
        if move is None and self.data[offset + 4 : offset + 8] == b"ftyp":
            self.lose("a motion photo's video")
        return before + sign + (offset + (move or 0)).to_bytes(4) + after[4:]

    def _strip(self, picture: int) -> None:
        for what in self._attachments(picture):
            self.lose(what)
        self._remove(set(self._new.linked_to(picture, THUMBNAIL_OF)))

    def _remove_all_but_display(self) -> None:
        file, kept = self._new, set[int]()
        for picture in self._pictures:
            maps, alpha = heif_pictures.gain_maps(file, picture), heif_pictures.alpha(file, picture)
            shown = [picture, *maps, *([] if alpha is None else [alpha]), *file.linked_to(picture, SOURCES)]
            kept.update(each for number in shown for each in file.with_sources(number))
            described = [self._metadata_item(file, number, b"mime") for number in maps]
            exif = self._metadata_item(file, picture, b"Exif") if self._metadata(picture).orientation != 1 else None
            kept.update(number for number, item in file.items.items() if item in (exif, *described))
        file.remove(file.items.keys() - kept)
        file.meta_boxes = [each for each in file.meta_boxes if each[0] in (b"hdlr", b"dinf")]
        for item in (file.items | file.groups).values():
            item.properties = [each for each in item.properties if each.kind not in _DESCRIPTIONS]


def _is_manifest(kind: bytes, content: bytes) -> bool:
    return kind == b"uuid" and c2pa.BOX_UUID in content[:32]


def _exif_start(data: bytes) -> int:
    """The item starts with the offset of its TIFF header, which some writers get wrong or leave out."""
    found = re.search(rb"II\*\0|MM\0\*", data[:64])
    return found.start() if found else len(data)


def _rescaled(samples: Array, top: int, new_top: int) -> Array:
    if top == new_top:
        return samples
    return np.asarray((samples * np.float32(new_top / top)).round(), np.uint8 if new_top == 255 else np.uint16)
