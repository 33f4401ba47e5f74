"""The further JPEG pictures that phones and cameras put after a photo, or into its metadata.

Makers index them in many ways, few of them published. A picture that keeps its place and length breaks none.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.photo import boxes, c2pa, previews
from unshade.photo.change import Change, as_8_bits, is_grey, resized
from unshade.photo.jpeg_codec import Frame, find_frames, nearest_quality, of_length
from unshade.photo.jpeg_segments import APP14, ISO_GAIN_MAP, START, Segment, content_after, joined
from unshade.photo.metadata import EXIF_HEADER

VIDEO_NOTE = "a motion photo's video was kept as it was"
PICTURE_NOTE = "a further picture in the file was kept as it was"

_GAIN_MAP_SIGNS = (b"hdrgm:GainMapMax", b"hdrgm:HDRCapacityMax", b"aux:hdrgainmap", b"HDRGainMapVersion")
_LARGEST_PICTURE = 250e6
_MOST_RECORDS = 1 << 16
"""More bytes than this, of no known kind, could hold a picture."""
_BLACK = 8


class Trailer:
    """What follows a photo in its file, from `start` on."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self.data, self.start = data, start
        self.frames: list[Frame] = []
        self.video_length = 0
        while start < len(data):
            frame = next(find_frames(data, start), None)
            if video := boxes.find_video(data, start, frame.start if frame else len(data)):
                self.video_length += len(video)
                start = video.stop
            elif frame:
                self.frames.append(frame)
                start = frame.end
            else:
                break

    @property
    def is_padding(self) -> bool:
        return not self.frames and not self.data[self.start :].strip(b"\0\xff\r\n")

    def contents(self) -> list[str]:
        """Its parts other than pictures, as a note names them."""
        return ["a motion photo's video"] * bool(self.video_length) + ["data after the picture"] * (self._unknown > 64)

    def parts(self, replaced: dict[Frame, bytes], notes: list[str]) -> Iterator[tuple[Frame | None, bytes]]:
        """Each picture with its new or old bytes, and what lies between them."""
        notes += [VIDEO_NOTE] * bool(self.video_length)
        notes += ["data of an unknown kind after the picture was kept as it was"] * (self._unknown > _MOST_RECORDS)
        position = self.start
        for frame in self.frames:
            yield None, self.data[position : frame.start]
            yield frame, replaced.get(frame) or self.data[frame.start : frame.end]
            position = frame.end
        yield None, b"" if self.is_padding else self.data[position:]

    def renewed(self, change: Change) -> bytes:
        """At the same length, unless it is mere padding."""
        replaced = {frame: renewed(frame, change) for frame in self.frames if change.page.changed}
        return b"".join(part for _, part in self.parts(replaced, change.notes))

    @property
    def _unknown(self) -> int:
        starts = [self.start, *(frame.end for frame in self.frames)]
        ends = [*(frame.start for frame in self.frames), len(self.data)]
        return (
            sum(len(self.data[a:b].strip(b"\0\xff\r\n")) for a, b in zip(starts, ends, strict=True)) - self.video_length
        )


def is_gain_map(frame: Frame) -> bool:
    # A photo announces its gain map by the same ISO segment, but with only a version in it.
    described = any(len(content) > 4 for content in content_after(ISO_GAIN_MAP, frame.segments))
    return described or any(sign in frame.metadata.xmp for sign in _GAIN_MAP_SIGNS)


def renew_in_block(block: bytes, change: Change) -> bytes:
    """Let every JPEG inside `block` follow the change."""
    new = bytearray(block)
    for frame in find_frames(block):
        new[frame.start : frame.end] = renewed(frame, change)
    return bytes(new)


def renewed(frame: Frame, change: Change) -> bytes:
    """At its old length: a gain map adjusted, a copy of the photo relit, and any other picture as it is."""
    old, pixels = frame.data[frame.start : frame.end], _decoded(frame)
    if pixels is not None:
        new = _adjusted(pixels, change) if is_gain_map(frame) else _relit(pixels, change)
        if new is None and (is_gain_map(frame) or is_grey(pixels)):  # Depth and mattes show no shadow.
            return old
        quality = nearest_quality(frame.luma_table)
        if new is not None and (stream := of_length(new, len(old), _segments_for(frame, change), quality)):
            return old[:1] + stream[1:]
    change.notes.append(PICTURE_NOTE)
    return old


def redrawn(preview: Frame, change: Change) -> bytes:
    """A picture that is known to be a preview, at its old length."""
    length, pixels = preview.end - preview.start, previews.drawn(change.after, preview.size)
    return of_length(pixels, length, _segments_for(preview, change)) or renewed(preview, change)


def adjusted_gain_map(frame: Frame, change: Change) -> bytes:
    """With its own tables, at whatever length that takes."""
    if (pixels := _decoded(frame)) is None:
        change.notes.append(PICTURE_NOTE)
    elif (gains := _adjusted(pixels, change)) is not None:
        coded = Frame(frame.encode(gains, None, [])).bare()
        return b"".join([START, joined(c2pa.without_manifest(frame.segments)), *coded])
    return frame.data[frame.start : frame.end]


def _decoded(frame: Frame) -> Array | None:
    """A faulty side picture does not fail its photo."""
    with suppress(ValueError, OSError):
        if frame.mode != "CMYK" and frame.size[0] * frame.size[1] <= _LARGEST_PICTURE:
            return np.atleast_3d(frame.decode())
    return None


def _adjusted(gains: Array, change: Change) -> Array | None:
    from unshade.photo import gain_maps  # Most files have none, and are spared the import of SciPy.

    return gain_maps.adjusted(gains, change)


def _segments_for(frame: Frame, change: Change) -> list[Segment]:
    """Adobe's segment goes, since it tells how the old samples were coded."""
    return [
        Segment(marker, previews.renew_jpegs(content, change.after) if content.startswith(EXIF_HEADER) else content)
        for marker, content in c2pa.without_manifest(frame.segments)
        if marker != APP14
    ]


def _relit(picture: Array, change: Change) -> Array | None:
    """The picture with the photo's change, if it shows the same view. It may be stored upright where that is not."""
    for orientation in dict.fromkeys((1, change.page.orientation)):
        turn = Canvas(picture, orientation)
        stored = turn.stored(picture)
        if _is_same_view(stored, change.before):
            return turn.upright(_with_change(stored, change))
    return None


def _is_same_view(picture: Array, photo: Array) -> bool:
    scale = min(1, 48 / max(picture.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    ours = as_8_bits(resized(picture, (height, width)), 3).astype(np.float32)
    theirs = resized(previews.drawn(photo, (4 * width, 4 * height)), (height, width)).astype(np.float32)
    difference = ours - theirs
    return bool(
        np.abs(difference).mean() < 16 and difference.var(axis=(0, 1)).sum() < 0.2 * theirs.var(axis=(0, 1)).sum() + 4
    )


def _with_change(picture: Array, change: Change) -> Array:
    """Multiply by what the photo was multiplied by, so that the sharp original of a blurred portrait stays sharp."""
    height, width, channels = picture.shape
    if abs(width * change.after.shape[0] / change.after.shape[1] - height) > 1:
        return as_8_bits(previews.drawn(change.after, (width, height)), channels)
    before, after = (as_8_bits(resized(each, picture.shape), channels) for each in (change.before, change.after))
    new, black = np.empty_like(picture), np.float32(_BLACK)
    for top in range(0, height, 64):
        rows = slice(top, top + 64)
        ratio = (after[rows] + black) / (before[rows] + black)
        new[rows] = ((picture[rows] + black) * ratio - black).round().clip(0, 255)
    return new
