"""Fill Numba's cache by running every preset, so that a new container starts on its first photo at once."""

import itertools

import cv2
import numpy as np

from unshade.files import advance, render
from unshade.ops.arrays import Array
from unshade.optional import is_installed
from unshade.output import OutputOptions
from unshade.recipe import PRESETS, STAGES


def picture(width: int) -> tuple[Array, Array]:
    """Rough ground with a shadow and a glint, as float BGR from 0 to 1, and the shadow's uint8 mask."""
    height = width * 3 // 4
    mask = cv2.circle(np.zeros((height, width), np.uint8), (width // 3, height // 2), height // 3, 255, -1)
    ground = np.random.default_rng(0).uniform(0.85, 1, (height, width, 1)) * (0.45, 0.6, 0.75)
    light = 1 - cv2.GaussianBlur(mask, (0, 0), width / 300)[..., None] / 255 * (0.5, 0.6, 0.65)
    rows, columns = np.ogrid[:height, :width]
    glint = np.exp(-((rows - height / 3) ** 2 + (columns - width * 0.8) ** 2) / (width / 50) ** 2)
    return np.minimum(ground * light + glint[..., None], 1), mask


def main() -> None:
    options = OutputOptions(layers=("mask", "matte", "highlights"))
    recipes = [recipe for recipe in PRESETS.values() if is_installed(recipe.detect)]
    for width, depth, channels in itertools.product((320, 1000), (8, 16), (1, 3)):
        pixels, mask = picture(width)
        data = cv2.imencode(".png", (pixels[..., :channels] * (2**depth - 1)).astype(f"uint{depth}"))[1].tobytes()
        # With a mask the later stages run even if the detector finds nothing here.
        for recipe, given in itertools.product(recipes, (None, cv2.imencode(".png", mask)[1].tobytes())):
            render(data, recipe, options, mask=given)
            if depth == 8 and channels == 3:  # a staged job's arrays may have other types
                carried: list[bytes] = []
                for stage in STAGES[:-1]:
                    carried.append(advance(data, recipe, options, [stage], mask=given, carried=carried))
                render(data, recipe, options, STAGES[-1:], mask=given, carried=carried)


if __name__ == "__main__":
    main()
