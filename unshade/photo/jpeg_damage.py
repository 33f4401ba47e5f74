"""Tells a JPEG that is merely untidy from one that has lost pixels, once libjpeg has complained of it."""

import io
import re

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from unshade.ops.arrays import Array

_SPARE = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_FEW_SPARE_BYTES = 100
_BLOCK = 8


def decode_if_whole(stream: bytes, complaint: str) -> Array:
    """Bytes may be left over after any run of blocks. libjpeg reports only its first trouble, so look for others."""
    spare = _SPARE.search(complaint)
    if not spare and "subsampling" not in complaint:  # simplejpeg knows only the common kinds.
        raise ValueError(complaint)
    picture = JpegImageFile(io.BytesIO(stream))
    in_one_scan = "progressive" not in picture.info
    samples = np.atleast_3d(np.array(picture))
    # libjpeg fills what is missing with grey.
    if not (spare and spare[2] == "d9") and np.all(samples[-4:, -4:] == 128):
        raise ValueError("its pixels end early")
    restarts = np.frombuffer(b"".join(_RESTART.findall(stream, stream.index(b"\xff\xda"))), np.uint8)
    if in_one_scan and np.any(np.diff(restarts) % 8 > 1):
        raise ValueError("a run of blocks is missing")
    if spare and int(spare[1]) >= _FEW_SPARE_BYTES and _is_torn(samples, _BLOCK * picture.layer[0][2]):
        raise ValueError("its blocks have slipped")
    return samples


def _is_torn(samples: Array, height: int) -> bool:
    """Whether the picture breaks off across its whole width, between rows of blocks that are `height` high.

    Garbled data leaves bytes over too: the decoder falls out of step, and finishes early. All later blocks then have
    the wrong place and level. The tear starts in mid-row and ends a row lower, as no edge in a scene does.
    """
    borders = np.arange(height, len(samples) - 1, height)
    width = samples.shape[1] // _BLOCK * _BLOCK
    if len(borders) < 2 or not width:
        return False
    rows = samples[borders[:, None] + np.arange(-2, 2), :width].astype(np.float32)
    steps = np.abs(np.diff(rows, axis=1)).reshape(len(borders), 3, width // _BLOCK, -1).mean(axis=3)
    broken = steps[:, 1] > steps[:, 0] + steps[:, 2] + 4
    shares = broken.mean(axis=1)
    across = (broken[1:] | broken[:-1]).mean(axis=1)
    straight = np.maximum(shares[1:], shares[:-1]) > 0.97 * across
    return bool(np.any((across > 0.5 + 2 * np.median(shares)) & ~straight))
