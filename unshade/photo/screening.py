"""Tells photos from measurements that are stored like photos. Relighting would falsify those."""

import re

import numpy as np
from PIL import ExifTags

from unshade.errors import NotAPhotoError
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page

_THERMAL = re.compile(rb"ImageSource(=.|>)Infrared|ns\.flir\.com|Camera:TlinearGain")
_BAND_NAMES = re.compile(rb"""(?:Camera|drone-dji):BandName(?:=["']([^"']*)|>(.*?)</[\w-]+:BandName)""", re.DOTALL)
_COLOUR_BANDS: tuple[list[bytes], ...] = ([], [b"rgb"], [b"blue", b"green", b"red"], [b"redgreenblue"])
_FEWEST_16_BIT_LEVELS = 4096


def refuse_data(metadata: Metadata) -> None:
    """Raise NotAPhotoError where the camera's tags show that the file is no photo."""
    if _THERMAL.search(metadata.xmp) or str(metadata.tag(ExifTags.Base.Make)).startswith("FLIR"):
        raise NotAPhotoError("thermal image")
    for attribute, element in _BAND_NAMES.findall(metadata.xmp):
        names = re.findall(rb"\w+", re.sub(rb"<.*?>", b" ", attribute + element).lower())
        if sorted(names) not in _COLOUR_BANDS:
            raise NotAPhotoError("multispectral band")


def may_be_measurements(page: Page) -> bool:
    """Temperatures and heights fill a sliver of 16 bits. So does a 12-bit camera's photo, so this is no proof."""
    return page.model == "grey" and page.top == 65535 and bool(0 < np.ptp(page.samples[..., 0]) < _FEWEST_16_BIT_LEVELS)


def is_two_tone(page: Page) -> bool:
    """Whether the page is a mask or a black-and-white scan, which has no shadow."""
    if page.top == 1:
        return True
    pixels = page.canvas.pixels
    white = np.iinfo(pixels.dtype).max
    step = max(1, max(pixels.shape) // 32)
    return all(((part == 0) | (part == white)).all() for part in (pixels[::step, ::step], pixels))
