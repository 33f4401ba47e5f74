"""A Retinex as the first stage. Its surrounds come from the working copy, and meet the original pixels in strips."""

from dataclasses import dataclass

import numpy as np

from unshade import retinex
from unshade.apply.engine import Corrector
from unshade.apply.repaint import Repaint
from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.reason import Reason
from unshade.settings.bhattacharyya import Retinex, Variant
from unshade.stages import Despeculation
from unshade.working_copy import WorkingCopy


def study(photo: WorkingCopy, settings: Retinex) -> Despeculation:
    values = photo.image * np.float32(1 / 255)
    surround = retinex.log_surround(values, settings.variant, settings.scales)
    fitted = retinex.Retinex.fit(values, surround, settings.variant, band=settings.edge_band, valid=photo.valid)
    image = (fitted.render(values, surround) * 255 + 0.5).astype(np.uint8)
    correction = RetinexCorrection(surround, photo.valid, settings.variant, settings.edge_band)
    return Despeculation(WorkingCopy(image, photo.valid, has_retinex=True), Reason.LIGHT_EVENED, (correction,))


@dataclass(frozen=True)
class RetinexCorrection:
    log_surround: Array
    valid: Array | None
    variant: Variant
    edge_band: int

    def fit(self, canvas: Canvas, strength: float) -> Corrector:
        surround = canvas.stored(self.log_surround)[..., : canvas.pixels.shape[2]]
        valid = None if self.valid is None else canvas.stored(self.valid)
        # The surround was measured in sRGB, and the canvas may be encoded otherwise.
        power = canvas.gamma / 2.2
        # Averaging took the fine contrast out of the working copy, so its range would clip the photo's.
        sample = _sample(canvas.pixels, surround.shape) ** power
        fitted = retinex.Retinex.fit(sample, surround, self.variant, band=self.edge_band, valid=valid)

        def render(values: Array, around: Array) -> Array:
            return fitted.render(values, around) if power == 1 else fitted.render(values**power, around) ** (1 / power)

        return Repaint(surround, render, canvas.pixels.shape, strength)


def luminance_image(photo: WorkingCopy) -> Array:
    """The working copy as the thesis's other steps expect it: under the luminance Retinex, unless it has had one."""
    return photo.image if photo.has_retinex else study(photo, Retinex()).photo.image


def is_grey(image: Array) -> bool:
    """Whether an h×w×3 uint8 image has no colour to go by. Codecs leave a level or two in a grey photo."""
    green = image[..., 1:2].astype(np.int16)
    return bool(np.abs(image[..., ::2] - green).max() <= 2)


def _sample(pixels: Array, shape: tuple[int, ...]) -> Array:
    """The full-size pixel at the centre of each pixel of the working copy, as float32 from 0 to 1."""
    rows, columns = ((2 * np.arange(shape[axis]) + 1) * pixels.shape[axis] // (2 * shape[axis]) for axis in (0, 1))
    return np.asarray(pixels[np.ix_(rows, columns)] * np.float32(1 / np.iinfo(pixels.dtype).max))
