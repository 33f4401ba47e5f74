"""The metadata that formats have in common."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from PIL import ExifTags, Image

EXIF_HEADER = b"Exif\0\0"


@dataclass(frozen=True)
class Metadata:
    """Blocks stay bytes, as the camera wrote them: maker notes hold offsets that rewriting would break."""

    exif: bytes = b""
    """From the TIFF header on."""
    xmp: bytes = b""
    iptc: bytes = b""
    dpi: tuple[float, float] | None = None

    @classmethod
    def from_info(cls, info: dict[Any, Any], **others: Any) -> Self:
        """From the `info` of an image that Pillow opened."""
        xmp = info.get("xmp") or b""
        exif = (info.get("exif") or b"").removeprefix(EXIF_HEADER)
        return cls(exif, xmp.encode() if isinstance(xmp, str) else xmp, **others)

    def tag(self, code: int, *directories: int) -> Any:
        """An EXIF tag's value, from the last of `directories`, or None where it is missing or unreadable."""
        with reading_exif(self.exif) as exif:
            return (exif.get_ifd(directories[-1]) if directories else exif).get(code)
        return None

    @property
    def orientation(self) -> int:
        return valid_orientation(self.tag(ExifTags.Base.Orientation))


@contextmanager
def reading_exif(block: bytes) -> Iterator[Image.Exif]:
    """A broken EXIF block is carried along as it is, and does not fail its photo."""
    exif = Image.Exif()
    faults = (SyntaxError, ValueError, KeyError, TypeError, OSError, OverflowError, struct.error)
    with warnings.catch_warnings(action="ignore"), suppress(*faults):
        with suppress(*faults):
            exif.load(block)
        yield exif


def valid_orientation(value: Any) -> int:
    return int(value) if value in range(1, 9) else 1


def orientation_only(orientation: int) -> bytes:
    if orientation == 1:
        return b""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes().removeprefix(EXIF_HEADER)
