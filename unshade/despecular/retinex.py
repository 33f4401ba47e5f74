"""A Retinex as the first stage. Its surrounds come from the working copy, and meet the original pixels in strips."""

import numpy as np

from unshade import retinex
from unshade.apply import strips
from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.scene import Scene
from unshade.settings.bhattacharyya import Retinex


def study(scene: Scene, settings: Retinex) -> None:
    values = scene.image * np.float32(1 / 255)
    surround = retinex.log_surround(values, settings.variant, settings.scales)
    fitted = retinex.Retinex.fit(values, surround, settings.variant, band=settings.edge_band, valid=scene.valid)
    scene.image = (fitted.render(values, surround) * 255 + 0.5).astype(np.uint8)
    scene.maps["surround"] = surround
    scene.facts["retinex"] = settings.variant


def apply(canvas: Canvas, scene: Scene, settings: Retinex, strength: float) -> bool:
    surround = scene.maps["surround"][..., : canvas.pixels.shape[2]]
    # The surround was measured in sRGB, and the canvas may be encoded otherwise.
    power = canvas.gamma / 2.2
    # Averaging took the fine contrast out of the working copy, so its range would clip the photo's.
    sample = _sample(canvas.pixels, surround.shape) ** power
    fitted = retinex.Retinex.fit(sample, surround, settings.variant, band=settings.edge_band, valid=scene.valid)

    def render(values: Array, around: Array) -> Array:
        return fitted.render(values, around) if power == 1 else fitted.render(values**power, around) ** (1 / power)

    strips.repaint(canvas, surround, render, strength)
    return True


def luminance_image(scene: Scene) -> Array:
    """The working copy as the thesis's other steps expect it: under the luminance Retinex, unless it has had one."""
    if "retinex" in scene.facts:
        return scene.image
    copy = Scene(scene.image, scene.valid)
    study(copy, Retinex())
    return copy.image


def is_grey(image: Array) -> bool:
    """Whether an h×w×3 uint8 image has no colour to go by. Codecs leave a level or two in a grey photo."""
    green = image[..., 1:2].astype(np.int16)
    return bool(np.abs(image[..., ::2] - green).max() <= 2)


def _sample(pixels: Array, shape: tuple[int, ...]) -> Array:
    """The full-size pixel at the centre of each pixel of the working copy, as float32 from 0 to 1."""
    rows, columns = ((2 * np.arange(shape[axis]) + 1) * pixels.shape[axis] // (2 * shape[axis]) for axis in (0, 1))
    return np.asarray(pixels[np.ix_(rows, columns)] * np.float32(1 / np.iinfo(pixels.dtype).max))
