"""Bhattacharyya (2004), chapter 3: seeds, a wavefront grown out from each, and colouring inwards.

Chosen here, where the thesis is silent:
- Material boundaries come from the photo itself, before the luminance Retinex changes its contrast.
- Highlights are found in the working copy, so those too small to show there stay.
- A grey photo has no saturation to find seeds by. It gets the Retinex alone, and a note that says so.
"""

from dataclasses import dataclass, replace

import numpy as np

from unshade import models
from unshade.apply import repaint
from unshade.apply.engine import Corrector
from unshade.canvas import Canvas
from unshade.despecular import retinex as retinex_stage
from unshade.despecular.wavefront import colouring, growth, seeds
from unshade.ops.arrays import Array
from unshade.reason import Reason
from unshade.retinex import edges as edge_image
from unshade.retinex import intensity
from unshade.settings.bhattacharyya import Retinex, Wavefront
from unshade.stages import Despeculation
from unshade.working_copy import WorkingCopy

NO_HIGHLIGHTS = "grey photo: no highlights were looked for, as the wavefront finds its seeds by colour"


def study(photo: WorkingCopy, settings: Wavefront) -> Despeculation:
    start = retinex_stage.study(photo, Retinex()) if settings.retinex else Despeculation(photo, Reason.NO_GLARE)
    if retinex_stage.is_grey(photo.image):
        return replace(start, photo=replace(start.photo, was_grey=True), note=NO_HIGHLIGHTS)
    edges = edge_image(photo.image, band=settings.edge_band)[..., 0] == 0
    if photo.valid is not None:
        edges |= ~photo.valid
    found = find(retinex_stage.luminance_image(start.photo), edges, settings)
    coloured, highlights = colouring.colour_inwards(start.photo.image.astype(np.float32), found, edges)
    if not highlights.any():
        return start
    repaired = replace(start.photo, image=(coloured + 0.5).astype(np.uint8))
    return Despeculation(repaired, Reason.GLARE_REMOVED, (*start.corrections, Colouring(highlights, edges)), highlights)


@dataclass(frozen=True)
class Colouring:
    """The correction that colours highlights inwards."""

    highlights: Array
    material_edges: Array

    def fit(self, canvas: Canvas, strength: float) -> Corrector | None:
        highlights, edges = canvas.stored(self.highlights), canvas.stored(self.material_edges)
        # The colours are taken from the canvas, so they fit its colour space and the strength of its Retinex.
        small = repaint.miniature(canvas, edges.shape)
        return repaint.paint(canvas, *colouring.colour_inwards(small, highlights, edges), strength)


def find(image: Array, edges: Array, settings: Wavefront) -> Array:
    """h×w bool: the highlights of a luminance Retinex `image` (h×w×3 uint8), given its material `edges` (bool)."""
    height = intensity(image * np.float32(1 / 255))[..., 0]
    candidates = seeds.candidates(image, seeds.load_mask(models.locate(settings)))
    grown = growth.grow(height, edges, seeds.peaks(candidates & ~edges, height), settings)
    return colouring.on_the_plain(colouring.clear_specks(grown, edges, settings.speck), edges, settings.matte_rim)
