"""Files for the tests, written and read back by other libraries than the ones under test wherever there is one."""

import io
import struct

import cv2
import numpy as np
import pillow_heif
import tifffile
from hypothesis import settings
from PIL import ExifTags, Image, ImageCms

from unshade import Recipe
from unshade.output import OutputOptions
from unshade.photo import convert, open_photo

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description drone-dji:RtkStdLat="0.01123"/></x:xmpmeta>'
IPTC = b"\x1c\x02\x05\x00\x07Harbour"
MAKER_NOTE = b"Maker note whose offsets count from the TIFF header"
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
FROM_MASKS = Recipe.preset("guo").only(["relight"])


def surface(height=48, width=64, channels=3, dtype=np.uint8, seed=0):
    """A smooth, bright picture that looks different under every turn and flip."""
    coarse = np.random.default_rng(seed).uniform(0.55, 0.9, (3, 4, channels))
    smooth = np.atleast_3d(cv2.resize(coarse, (width, height)))
    return (smooth * np.iinfo(dtype).max).astype(dtype)


def shadow_mask(height=96, width=128):
    mask = np.zeros((height, width), bool)
    mask[height // 4 : 3 * height // 4, width // 8 : width // 2] = True
    return mask


def shaded(height=96, width=128):
    """An even floor with a shadow that halves it."""
    floor = np.random.default_rng(0).normal((190, 170, 150), 2, (height, width, 3))
    return np.where(shadow_mask(height, width)[..., None], floor / 2, floor).astype(np.uint8)


def saved(picture, kind, **settings):
    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    stream = io.BytesIO()
    picture.save(stream, kind, **settings)
    return stream.getvalue()


def tiff(samples, **settings):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **settings)
    return stream.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def decoded(data):
    """By OpenCV: as stored, at full depth, in BGR order."""
    return np.atleast_3d(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))


def camera_exif(orientation=6):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Camera", ExifTags.Base.Orientation: orientation})
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (46.0, 50.0, 33.5)}
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: MAKER_NOTE}
    return exif.tobytes()


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def iptc_segment():
    return segment(0xED, b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">L", len(IPTC)) + IPTC)


def halve_top(canvas):
    top = slice(0, (len(canvas.pixels) + 1) // 2)
    np.copyto(
        canvas.pixels[top], canvas.pixels[top] // 2, where=True if canvas.valid is None else canvas.valid[top, :, None]
    )


def rewritten(data, change=halve_top, **options):
    """The file after `change` has worked on every page's canvas, and the notes on it."""
    photo, new = open_photo(data, OutputOptions(**options)), None
    for index in range(photo.pages):
        page = photo.read(index)
        if change:
            change(page.canvas)
            page.changed = True
        new = convert.encode(photo, index, page)
    return new or photo.finish(), photo.notes


def assert_top_is_halved(before, after, tolerance=0.0):
    """With a tolerance, for lossy files, it is the mean error as a share of the range."""
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    wanted = before.copy()
    wanted[: (len(before) + 1) // 2] //= 2
    assert np.abs(after.astype(int) - wanted).mean() <= tolerance * np.iinfo(before.dtype).max


def box(kind, content):
    return struct.pack(">L", 8 + len(content)) + kind + content


VIDEO = box(b"ftyp", b"mp42\0\0\0\0mp42") + box(b"mdat", b"frames" * 100)


def heic(samples, **settings):
    stream = io.BytesIO()
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[np.atleast_3d(samples).shape[2]]
    pillow_heif.encode(mode, samples.shape[1::-1], samples.tobytes(), stream, **{"quality": 90} | settings)
    return stream.getvalue()


def lift_shadow(canvas):
    """Undoes the shadow of `shaded`."""
    canvas.pixels[shadow_mask(*canvas.pixels.shape[:2])] *= 2


def distance(first, second):
    return np.abs(np.asarray(first).astype(int) - np.asarray(second)).mean()
