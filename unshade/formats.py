"""Every format and kind of file that is known, and its signs. Nothing here imports an image library."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from unshade.errors import DamagedError, NotAPhotoError, PhotoError, UnknownFormatError

SIGNATURE_LENGTH = 500
"""How much of a file `identify` needs."""


@dataclass(frozen=True)
class PhotoFormat:
    name: str
    label: str
    extensions: str
    """The first is the one that a converted photo gets."""
    signature: bytes
    reader: str
    """A module of `unshade.photo` and its class, imported when the format is first met."""
    media_type: str = ""
    """Where it is not "image/" and the name."""
    copies: float = 3
    """The peak of memory in reading and writing it, as a multiple of the decoded samples."""


@dataclass(frozen=True)
class OtherKind:
    """Files that are not relit."""

    name: str
    extensions: str
    signature: bytes = b""
    tiff_tags: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Tags that mark a TIFF as of this kind: by one of the values, or if there is none by being there."""


_FORMATS = (
    PhotoFormat("jpeg", "JPEG", "jpg jpeg jpe jfif mpo", rb"\xff\xd8\0*\xff", "jpeg.Jpeg", copies=1.6),
    PhotoFormat("png", "PNG", "png", rb"\x89PNG\r\n\x1a\n", "png.Png"),
    PhotoFormat("tiff", "TIFF", "tif tiff btf", rb"(II[*+]\0|MM\0[*+])(?!....(CR\x02|IIII|MMMM))", "tiff.Tiff"),
    PhotoFormat("webp", "WebP", "webp", rb"RIFF....WEBP", "webp.Webp", copies=5),
    PhotoFormat("avif", "AVIF", "avif", rb"....ftyp(....){0,8}avi[fs]", "avif.Avif", copies=9),
    PhotoFormat("heic", "HEIC", "heic heif hif", rb"....ftyp(he[iv][cxms]|m[is]f1)", "heic.Heic", copies=10),
    PhotoFormat("bmp", "BMP", "bmp dib", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bitmap.Bmp"),
    PhotoFormat("pnm", "PNM", "pnm ppm pgm pbm", rb"P[1-6]\s", "bitmap.Pnm", "image/x-portable-anymap"),
    PhotoFormat("pdf", "PDF", "pdf", rb"[\0\s -~\xef\xbb\xbf]*%PDF-\d", "pdf.Pdf", "application/pdf"),
)
RAW = OtherKind(
    "camera RAW file (--format tiff or jpeg develops it)",
    "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mrw nef nrw orf pef raf raw rw2 rwl sr2 srw x3f",
    rb"....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|II....HEAPCCDR|(II\*\0|MM\0\*)....(CR\x02|IIII|MMMM)",
    {
        "DNGVersion": (),
        "PhotometricInterpretation": (32803, 34892),  # A colour filter array, or linear raw.
        "Compression": (32767, 32769, 32770, 32772, 34713, 65000, 65535),  # The makers' own.
    },
)
_OTHER_KINDS = (
    RAW,
    OtherKind("video", "3gp avi insv lrf lrv m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv", rb"....ftyp"),
    OtherKind(
        "sidecar",
        "aae dop json mrk msk nav obs ovr pp3 prj srt thm xml xmp "
        "bmpw bpw jgw jpegw jpgw pgw pngw tfw tiffw tifw webpw wld wpw",
    ),
    OtherKind(
        "unsupported picture format",
        "exr gif hdr ico j2k jp2 jxl psb psd svg tga",
        rb"GIF8[79]a|\xff\x0a|\0\0\0\x0c(JXL |jP  )|8BPS",
    ),
)
_STRAY_START = re.compile(rb"(\xef\xbb\xbf)?[\0\s -~]*(?=\xff\xd8\xff|\x89PNG\r\n)")

FORMATS = {each.name: each for each in _FORMATS}
LABELS = {each.name: each.label for each in _FORMATS} | {"raw": "RAW"}
COPIES = {each.name: each.copies for each in _FORMATS} | {"raw": 4}
FORMAT_BY_EXTENSION = {extension: each for each in _FORMATS for extension in each.extensions.split()}
KIND_BY_EXTENSION = {extension: kind.name for kind in _OTHER_KINDS for extension in kind.extensions.split()}


def stray_length(start: bytes) -> int:
    """How much text or padding precedes a JPEG or PNG, as a faulty download or upload leaves it."""
    found = _STRAY_START.match(start)
    is_known = any(re.match(each.signature, start, re.DOTALL) for each in (*_FORMATS, *_OTHER_KINDS) if each.signature)
    return found.end() if found and not is_known else 0


def identify(start: bytes) -> PhotoFormat:
    """A file is what its first bytes say, whatever its name."""
    if not start:
        raise DamagedError("the file is empty")
    for each in _FORMATS:
        if re.match(each.signature, start, re.DOTALL):
            return each
    for kind in _OTHER_KINDS:
        if kind.signature and re.match(kind.signature, start, re.DOTALL):
            raise NotAPhotoError(kind.name)
    *labels, last = (each.label for each in _FORMATS)
    raise UnknownFormatError(f"the file is no {', '.join(labels)} or {last}")


def name_of(file: BinaryIO) -> str:
    """The file's photo format, or "". This rewinds it."""
    file.seek(0)
    start = file.read(SIGNATURE_LENGTH)
    file.seek(0)
    try:
        return identify(start).name
    except PhotoError:
        return ""


def refuse_by_tiff_tags(value_of: Callable[[str], Any]) -> None:
    """Raise NotAPhotoError if a TIFF directory's tags show another kind of file. A missing tag's value is None."""
    for kind in _OTHER_KINDS:
        for tag, values in kind.tiff_tags.items():
            if value_of(tag) in values if values else value_of(tag) is not None:
                raise NotAPhotoError(kind.name)
