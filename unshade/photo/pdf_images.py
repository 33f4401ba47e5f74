"""The samples of a PDF's images, and storing others in their place with the same kind of compression."""

import io

import numpy as np
import pikepdf
from pikepdf import Name, Object
from PIL import Image
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import c2pa, jpeg_metadata, png
from unshade.photo.base import check_size
from unshade.photo.change import Change, resized
from unshade.photo.jpeg_codec import Frame
from unshade.photo.jpeg_segments import APP14, START, joined
from unshade.photo.page import Model, Page

_JPEG, _JPEG_2000 = Name.DCTDecode, Name.JPXDecode
_LOSSLESS = (Name.FlateDecode, Name.LZWDecode, Name.RunLengthDecode, Name.ASCII85Decode, Name.ASCIIHexDecode)
_CHANNELS = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3, "/DeviceCMYK": 4}
_MODELS: dict[int, Model] = {1: "grey", 3: "rgb", 4: "cmyk"}
_PNG_PREDICTOR = 15
_JPEG_2000_ROOM = 1.5
"""A relit picture may take this many times the old one's bytes, in which a lossless one stays lossless."""


def is_readable(image: Object) -> bool:
    """Whether its samples are plain amounts of grey, RGB or ink, or a palette's indices, in a known compression."""
    *wrappers, last = _listed(image, Name.Filter) or [Name.FlateDecode]
    if any(each not in _LOSSLESS for each in wrappers) or Name.Mask in image:
        return False
    if _is_indexed(image):
        plain = _channels(image[Name.ColorSpace][1]) in (1, 3) and _decode_range(image) in ([], [0, 255])
        return plain and last in _LOSSLESS and image.get(Name.BitsPerComponent) == 8
    channels = _channels(image.get(Name.ColorSpace))
    if _decode_range(image) not in ([], [0, 1] * channels, [1, 0] * channels):
        return False
    if last == _JPEG_2000:
        return Jpeg2KImageFile(io.BytesIO(_coded(image))).mode in ("L", "RGB")
    if last == _JPEG:
        untransformed = any(each and each.get(Name.ColorTransform) == 0 for each in _listed(image, Name.DecodeParms))
        return channels > 0 and not (untransformed and channels == 3)
    return channels > 0 and last in _LOSSLESS and image.get(Name.BitsPerComponent) in (8, 16)


def read(image: Object, orientation: int, options: OutputOptions) -> Page:
    samples = _samples(image, options)
    space = image.get(Name.ColorSpace)
    if _is_indexed(image):
        page = Page(samples, "palette", palette=_palette(image[Name.ColorSpace]))
    else:
        page = Page(~samples if _is_inverted(image) else samples, _MODELS[samples.shape[2]])
    page.orientation = orientation
    if isinstance(space, pikepdf.Array) and space[0] == Name.ICCBased:
        page.profile = space[1].read_bytes()
    if (opacity := image.get(Name.SMask)) is not None and is_readable(opacity):
        page.holes = resized(read(opacity, 1, options).samples, samples.shape)[..., 0] == 0
    return page


def write(image: Object, change: Change, quality: int | None) -> None:
    """This uses the changed page up."""
    samples = ~change.page.samples if _is_inverted(image) else change.page.samples
    _, width, channels = samples.shape
    if is_jpeg(image):
        old = Frame(_coded(image))
        segments = jpeg_metadata.renewed(c2pa.without_manifest(old.segments), change)
        coded = Frame(old.encode(samples, quality, change.notes)).bare()
        image.write(b"".join([START, joined(segments), *coded]), filter=_JPEG)
    elif _codec(image) == _JPEG_2000:
        image.write(_as_jpeg_2000(samples, _coded(image)), filter=_JPEG_2000)
    else:
        layout = pikepdf.Dictionary(
            Predictor=_PNG_PREDICTOR, Colors=channels, BitsPerComponent=8 * samples.itemsize, Columns=width
        )
        image.write(png.compressed(samples), filter=Name.FlateDecode, decode_parms=layout)


def strip(image: Object) -> None:
    """A JPEG may still hold its camera's EXIF. Only Adobe's segment, which tells how it is coded, counts in a PDF."""
    frame = Frame(_coded(image))
    kept = [each for each in frame.segments if each.marker == APP14]
    last = next(reversed(_listed(image, Name.DecodeParms)), None)
    parameters = last if isinstance(last, pikepdf.Dictionary) else None
    image.write(b"".join([START, joined(kept), *frame.bare()]), filter=_JPEG, decode_parms=parameters)


def is_jpeg(image: Object) -> bool:
    return _codec(image) == _JPEG


def _samples(image: Object, options: OutputOptions) -> Array:
    if is_jpeg(image):
        frame = Frame(_coded(image))
        check_size(frame.size, options)
        return np.atleast_3d(frame.decode())
    if _codec(image) == _JPEG_2000:
        picture = Jpeg2KImageFile(io.BytesIO(_coded(image)))
        check_size(picture.size, options)
        return np.atleast_3d(np.array(picture))
    width, height = int(image[Name.Width]), int(image[Name.Height])
    check_size((width, height), options)
    channels = 1 if _is_indexed(image) else _channels(image[Name.ColorSpace])
    dtype = np.dtype(np.uint16 if image[Name.BitsPerComponent] == 16 else np.uint8)
    data = image.read_bytes(pikepdf.StreamDecodeLevel.specialized)
    stored = np.frombuffer(data, dtype.newbyteorder(">"), height * width * channels)
    return stored.astype(dtype).reshape(height, width, channels)


def _coded(image: Object) -> bytes:
    """The codec's own stream, without what it is wrapped in."""
    *wrappers, _ = _listed(image, Name.Filter)
    if not wrappers:
        return image.read_raw_bytes()
    with pikepdf.new() as scratch:
        wrapped = scratch.make_stream(image.read_raw_bytes(), Filter=[Name(str(each)) for each in wrappers])
        return wrapped.read_bytes(pikepdf.StreamDecodeLevel.specialized)


def _as_jpeg_2000(samples: Array, old: bytes) -> bytes:
    style = old.index(b"\xff\x52", old.index(b"\xff\x4f\xff\x51"))  # The coding style, after the stream's start.
    stream = io.BytesIO()
    Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples).save(
        stream,
        "JPEG2000",
        irreversible=old[style + 13] == 0,
        mct=old[style + 8],
        quality_layers=[samples.size / (_JPEG_2000_ROOM * len(old))],
    )
    return stream.getvalue()


def _listed(image: Object, key: Name) -> list[Object]:
    value = image.get(key)
    return [] if value is None else list(value.as_list()) if isinstance(value, pikepdf.Array) else [value]


def _codec(image: Object) -> Object | None:
    return next(reversed(_listed(image, Name.Filter)), None)


def _channels(space: Object | None) -> int:
    """0 for a colour space that is not read."""
    if isinstance(space, pikepdf.Array):
        return int(space[1][Name.N]) if space[0] == Name.ICCBased else _channels(space[0])
    return _CHANNELS.get(str(space), 0)


def _decode_range(image: Object) -> list[float]:
    return [float(each) for each in _listed(image, Name.Decode)]


def _is_inverted(image: Object) -> bool:
    """`Frame` takes inks to be stored inverted, as they are in a JPEG file. A PDF says so where they are."""
    assumed = is_jpeg(image) and _channels(image.get(Name.ColorSpace)) == 4
    return assumed != (_decode_range(image)[:1] == [1])


def _is_indexed(image: Object) -> bool:
    return _listed(image, Name.ColorSpace)[:1] == [Name.Indexed]


def _palette(space: Object) -> Array:
    table = space[3].read_bytes() if isinstance(space[3], pikepdf.Stream) else bytes(space[3])
    count, channels = int(space[2]) + 1, _channels(space[1])
    colours = np.frombuffer(table, np.uint8, count * channels).reshape(count, channels)
    return np.column_stack([np.broadcast_to(colours, (count, 3)), np.full(count, 255, np.uint8)])
