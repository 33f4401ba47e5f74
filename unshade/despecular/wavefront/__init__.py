"""Bhattacharyya (2004), chapter 3: seeds, a wavefront grown out from each, and colouring inwards.

Chosen here, where the thesis is silent:
- Material boundaries come from the photo itself, before the luminance Retinex changes its contrast.
- Highlights are found in the working copy, so those too small to show there stay.
- A grey photo has no saturation to find seeds by. It gets the Retinex alone, and a note that says so.
"""

import numpy as np

from unshade import models
from unshade.apply import strips
from unshade.canvas import Canvas
from unshade.despecular import retinex as retinex_stage
from unshade.despecular.wavefront import colouring, growth, seeds
from unshade.ops.arrays import Array
from unshade.retinex import edges as edge_image
from unshade.retinex import intensity
from unshade.scene import Scene
from unshade.settings.bhattacharyya import Retinex, Wavefront

NO_HIGHLIGHTS = "grey photo: no highlights were looked for, as the wavefront finds its seeds by colour"


def study(scene: Scene, settings: Wavefront) -> None:
    photo = scene.image
    if settings.retinex:
        retinex_stage.study(scene, Retinex())
    if retinex_stage.is_grey(photo):
        scene.facts |= {"grey": True, "note": NO_HIGHLIGHTS}
        return
    edges = edge_image(photo, band=settings.edge_band)[..., 0] == 0
    if scene.valid is not None:
        edges |= ~scene.valid
    found = find(retinex_stage.luminance_image(scene), edges, settings)
    coloured, highlights = colouring.colour_inwards(scene.image.astype(np.float32), found, edges)
    scene.image = (coloured + 0.5).astype(np.uint8)
    scene.highlights = highlights.astype(np.float32)
    scene.maps["material_edges"] = edges


def apply(canvas: Canvas, scene: Scene, settings: Wavefront, strength: float) -> bool:
    changed = settings.retinex and retinex_stage.apply(canvas, scene, Retinex(), strength)
    if scene.highlights is None or not scene.highlights.any():
        return changed
    # The colours are taken from the canvas, so they fit its colour space and the strength of its Retinex.
    small = strips.miniature(canvas, scene.image.shape)
    coloured, highlights = colouring.colour_inwards(small, scene.highlights > 0.5, scene.maps["material_edges"])
    return strips.paint(canvas, coloured, highlights, strength) or changed


def find(image: Array, edges: Array, settings: Wavefront) -> Array:
    """h×w bool: the highlights of a luminance Retinex `image` (h×w×3 uint8), given its material `edges` (bool)."""
    height = intensity(image * np.float32(1 / 255))[..., 0]
    candidates = seeds.candidates(image, seeds.load_mask(models.locate(settings)))
    grown = growth.grow(height, edges, seeds.peaks(candidates & ~edges, height), settings)
    return colouring.on_the_plain(colouring.clear_specks(grown, edges, settings.speck), edges, settings.matte_rim)
