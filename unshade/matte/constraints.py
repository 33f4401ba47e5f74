"""Which pixels of a hard mask the matte must agree with (Guo, Dai and Hoiem, 2012, sections 3.2 and 5.1)."""

import cv2
import numpy as np

from unshade.ops.arrays import Array, kernel
from unshade.settings.guo import ClosedForm


def choose(side: Array, settings: ClosedForm) -> Array:
    """h×w bool: the pixels to constrain within `side`, which is either the shadow or the light."""
    match settings.constraints:
        case "thinned":
            return thin(_erode(side, settings.erosion), settings.thinning)
        case "band":
            return _erode(side, 2 * settings.band + 1)
        case "uniform":
            return _sample(side, np.ones(side.shape), settings.share)
        case "distance":
            return _sample(side, cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 3), settings.share)


def thin(mask: Array, iterations: int) -> Array:
    """Peel a bool mask towards its skeleton (Guo and Hall, 1989), as MATLAB's bwmorph does."""
    padded = np.pad(mask, 1).astype(np.uint8)
    outline = padded > cv2.erode(padded, np.ones((3, 3), np.uint8))
    _peel(padded.ravel(), outline.ravel(), padded.shape[1], iterations, _REMOVABLE)
    return padded[1:-1, 1:-1] > 0


def _erode(side: Array, size: int) -> Array:
    return cv2.erode(side.astype(np.uint8), np.ones((size, size), np.uint8)) > 0


def _sample(side: Array, odds: Array, share: float) -> Array:
    """About `share` of each connected region, each pixel with a chance in proportion to its `odds`."""
    labels: Array = cv2.connectedComponents(side.astype(np.uint8))[1].ravel()
    means = np.bincount(labels, odds.ravel()) / np.maximum(np.bincount(labels), 1)
    draws = np.random.default_rng(0).random(labels.size)
    return np.asarray(side & (draws * means[labels] < share * odds.ravel()).reshape(side.shape))


def _removable(code: int, second_pass: bool) -> bool:
    """Whether a pixel goes. The bits of `code` are its neighbours, anticlockwise from the east."""
    x = [code >> (i + 4 * second_pass) % 8 & 1 for i in range(9)]
    crossings = sum(not x[i] and (x[i + 1] or x[i + 2]) for i in range(0, 8, 2))
    sides = min(sum(x[i] | x[i + 1] for i in range(start, 8, 2)) for start in (0, 1))
    return crossings == 1 and sides in (2, 3) and not ((x[1] or x[2] or not x[7]) and x[0])


_REMOVABLE = np.array([[_removable(code, second) for code in range(256)] for second in (False, True)])


@kernel
def _peel(pixels: Array, listed: Array, width: int, iterations: int, removable: Array) -> None:
    """Thin flat `pixels` in place, looking only at the outline, which `listed` marks."""
    around = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    outline = [int(pixel) for pixel in np.flatnonzero(listed)]
    for step in range(2 * min(iterations, len(pixels) // width)):
        gone = [pixel for pixel in outline if removable[step % 2, _code(pixels, pixel, around)]]
        for pixel in gone:
            pixels[pixel] = 0
        outline = [pixel for pixel in outline if pixels[pixel]]
        for pixel in gone:
            for offset in around:
                if pixels[pixel + offset] and not listed[pixel + offset]:
                    listed[pixel + offset] = True
                    outline.append(pixel + offset)


@kernel
def _code(pixels: Array, pixel: int, around: tuple[int, ...]) -> int:
    code = 0
    for bit in range(8):
        code += pixels[pixel + around[bit]] * (1 << bit)
    return code
