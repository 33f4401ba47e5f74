"""RAW files that LibRaw develops."""

import numpy as np
from PIL import ExifTags, TiffImagePlugin, TiffTags

from tests.photo.samples import MAKER_NOTE, XMP, shadow_mask

Tag, IFD = ExifTags.Base, ExifTags.IFD
SHOT = {Tag.DateTimeOriginal: "2024:05:06 07:08:09", Tag.MakerNote: MAKER_NOTE}
PLACE = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (46.0, 50.0, 33.5)}


def dng(light=None, orientation=1):
    """A grey scene, on a sensor that is half as sensitive to red as to green."""
    if light is None:
        light = np.where(shadow_mask(), 0.04, 0.2) * np.random.default_rng(0).normal(1, 0.01, (96, 128))
    height, width = light.shape
    mosaic = (light * np.tile([[0.5, 1], [1, 0.8]], (height // 2, width // 2)) * 65535).astype("<u2").tobytes()
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.tagtype.update({Tag.DNGVersion: TiffTags.BYTE, 33421: TiffTags.SHORT, 33422: TiffTags.BYTE})
    tags.tagtype.update({Tag.ColorMatrix1: TiffTags.SIGNED_RATIONAL, Tag.AsShotNeutral: TiffTags.RATIONAL})
    tags.update({Tag.ImageWidth: width, Tag.ImageLength: height, Tag.BitsPerSample: 16, Tag.SamplesPerPixel: 1})
    tags.update({Tag.Compression: 1, Tag.PhotometricInterpretation: 32803, 33421: (2, 2), 33422: b"\0\1\1\2"})
    tags.update({Tag.RowsPerStrip: height, Tag.StripOffsets: 0, Tag.StripByteCounts: len(mosaic)})
    tags[Tag.NewSubfileType] = 0
    tags.update({Tag.DNGVersion: b"\1\4\0\0", Tag.AsShotNeutral: (0.5, 1, 0.8), Tag.Orientation: orientation})
    tags[Tag.ColorMatrix1] = (1.62, -0.77, -0.25, -0.97, 1.88, 0.04, 0.04, -0.16, 0.85)
    tags.update({Tag.Make: "Maker", Tag.Model: "Camera", Tag.XMLPacket: XMP, IFD.Exif: SHOT, IFD.GPSInfo: PLACE})
    return b"II*\0\x08\0\0\0" + tags.tobytes(8) + mosaic


def rw2():
    """A black photo of 448×320 pixels, 14 to each 16 bytes."""
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    sensor = {1: b"0310", 2: 448, 3: 320, 4: 0, 5: 0, 6: 320, 7: 448, 9: 4, 0xA: 12, 0x2D: 4, 0x118: 1024}
    tags.tagtype.update(dict.fromkeys(sensor, TiffTags.SHORT) | {1: TiffTags.UNDEFINED, 0x118: TiffTags.LONG})
    tags.update(sensor | {Tag.Make: "Panasonic", Tag.Model: "Camera"})
    return (b"IIU\0\x08\0\0\0" + tags.tobytes(8)).ljust(1024 + 448 * 320 * 16 // 14, b"\0")
