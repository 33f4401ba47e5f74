"""Any part of an upright photo, as a file that a browser shows."""

from dataclasses import replace
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from unshade.apply.engine import Window, Windows
from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.working_copy import WorkingCopy
from unshade_orchestrator.review.desk import ReviewError

_Place = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class View(msgspec.Struct, frozen=True):
    """A box in the upright photo's pixels, shrunk if a side of it is over `longest`."""

    side: Literal["before", "after"]
    left: _Place = 0
    top: _Place = 0
    right: _Place = 2**31
    bottom: _Place = 2**31
    longest: Annotated[int, msgspec.Meta(ge=16, le=4096)] = 1600


def upright_size(canvas: Canvas) -> tuple[int, int]:
    height, width = canvas.pixels.shape[:2]
    return (height, width) if canvas.orientation > 4 else (width, height)


def picture(view: View, canvas: Canvas, corrected: Windows | None = None) -> tuple[bytes, str]:
    """The file and its type. It is lossless wherever it holds the photo's own pixels."""
    window = _stored_window(view, canvas)
    part = np.ascontiguousarray(canvas.pixels[window] if corrected is None else corrected[window])
    height, width = part.shape[:2]
    scale = min(1, view.longest / max(height, width))
    image = WorkingCopy.of(replace(canvas, pixels=part, valid=None), max(1, int(height * width * scale**2))).image
    return (jpeg(image), "image/jpeg") if scale < 1 else (png(image), "image/png")


def jpeg(image: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 92))[1].tobytes()


def png(image: Array) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


def _stored_window(view: View, canvas: Canvas) -> Window:
    width, height = upright_size(canvas)
    spans = [(view.top, min(view.bottom, height), height), (view.left, min(view.right, width), width)]
    if any(start >= stop for start, stop, _ in spans):
        raise ReviewError(f"that part lies outside the picture, which is {width}×{height}")
    # The stored corner that comes to the top left tells which of the stored axes run backwards.
    backwards = divmod(int(canvas.upright(np.arange(4).reshape(2, 2))[0, 0]), 2)
    rows, columns = (
        slice(length - stop, length - start) if flipped else slice(start, stop)
        for (start, stop, length), flipped in zip(
            spans[::-1] if canvas.orientation > 4 else spans, backwards, strict=True
        )
    )
    return rows, columns
