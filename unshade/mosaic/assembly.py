"""Puts a mosaic together from its windows' patches, a cell at a time."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from unshade.mosaic import writing
from unshade.mosaic.gdal import Dataset
from unshade.mosaic.grid import Box, shape_of
from unshade.mosaic.patches import COLOURS, Patch, Piece, blended, study_window
from unshade.mosaic.raster import Mosaic, has_mask, window_of
from unshade.mosaic.source import AUXILIARY
from unshade.ops.arrays import Array
from unshade.output import Layer, OutputOptions
from unshade.photo import c2pa
from unshade.photo.page import avoiding
from unshade.pipeline import timed
from unshade.reason import Reason
from unshade.recipe import Recipe
from unshade.rendered import Rendered
from unshade.workspace import watching


@dataclass
class Assembled:
    rendered: Rendered
    """The figures, without the bytes."""
    picture: Path | None = None
    """None where there was nothing to fix."""
    overviews: Path | None = None
    layers: dict[Layer, Path] = field(default_factory=dict)

    def georeferencing(self, layer: Layer) -> Path | None:
        path = Path(f"{self.layers[layer]}{AUXILIARY}")
        return path if path.exists() else None


def assemble(
    mosaic: Mosaic,
    recipe: Recipe,
    options: OutputOptions,
    folder: Path,
    stored: Callable[[int], bytes | None] | None = None,
    between_windows: Callable[[], object] = lambda: None,
    while_writing: Callable[[], object] = lambda: None,
) -> Assembled:
    """Write the files into `folder`. A window whose patch is not `stored` is studied here.

    `while_writing` is called now and then as long as the files grow, also by another thread.
    """
    rendered, changed = Rendered(None), False
    for number in range(len(mosaic.grid)):
        data = (stored and stored(number)) or study_window(mosaic, number, recipe, options).to_bytes()
        (folder / str(number)).write_bytes(data)
        patch = Patch.from_bytes(data)
        rendered.pages += [patch.result] if patch.result else []
        rendered.add(patch.timings, patch.note)
        changed |= patch.changes_pixels
        between_windows()
    _sum_up(rendered, mosaic)
    result = Assembled(rendered, layers={layer: folder / f"{layer}.png" for layer in options.layers})
    if changed and _may_change(mosaic, options, rendered):
        result.picture = folder / "picture.tif"
    if result.picture or result.layers:
        with timed(rendered.timings, "encode"), watching(folder, while_writing):
            _write(mosaic, options, folder, result)
    return result


def _sum_up(rendered: Rendered, mosaic: Mosaic) -> None:
    """The windows count as a file's pages do, and then give way to one page for the whole."""
    if rendered.pages:
        rendered.sum_up()
        names = "shadow_share", "highlight_share", "ratio", "confidence", "reason"
        figures = {name: getattr(rendered, name) for name in names}
        rendered.pages = [replace(rendered.pages[0], width=mosaic.width, height=mosaic.height, **figures)]
    rendered.width, rendered.height, rendered.notes = mosaic.width, mosaic.height, list(dict.fromkeys(rendered.notes))


def _may_change(mosaic: Mosaic, options: OutputOptions, rendered: Rendered) -> bool:
    losses = writing.losses(mosaic.tiff)
    if losses and not options.allow_loss:
        rendered.reason = Reason.WOULD_LOSE
        rendered.notes.append(f"left unchanged: {losses[0]} cannot be carried over (--allow-loss drops it)")
        return False
    rendered.notes += [f"{what} was dropped" for what in losses]
    rendered.notes += [c2pa.NOTE] * (c2pa.TIFF_TAG in mosaic.tiff.first.tags)
    return True


def _write(mosaic: Mosaic, options: OutputOptions, folder: Path, result: Assembled) -> None:
    patch = lru_cache(4)(lambda number: Patch.from_bytes((folder / str(number)).read_bytes()))
    drafts = {name: folder / f"{name}-draft.tif" for name in ("picture", *result.layers)}
    with ExitStack() as stack:
        picture = stack.enter_context(writing.picture_draft(mosaic, drafts["picture"])) if result.picture else None
        layers = {name: stack.enter_context(writing.layer_draft(mosaic, drafts[name])) for name in result.layers}
        for number in range(len(mosaic.grid)):
            cell = mosaic.grid.cell(number)
            quarters = [patch(window).quarters[quarter] for window, quarter in mosaic.grid.covering(number)]
            if picture:
                _write_cell(mosaic, picture, cell, quarters)
            for layer, draft in layers.items():
                with writing.on_local_disk(drafts[layer]):
                    draft.write(_layer(layer, cell, quarters, options), 1, window=window_of(cell))
    if result.picture:
        overviews = folder / "overviews.tif"
        writing.finish_picture(mosaic, drafts["picture"], result.picture, overviews, options.quality)
        result.overviews = overviews if overviews.exists() else None
    for layer, path in result.layers.items():
        writing.finish_layer(drafts[layer], path)


def _write_cell(mosaic: Mosaic, draft: Dataset, cell: Box, quarters: list[dict[str, Piece]]) -> None:
    samples, window = mosaic.samples(cell), window_of(cell)
    top, nodata = 2**mosaic.tiff.first.bitspersample - 1, mosaic.dataset.nodata
    for band, name in enumerate(COLOURS):
        if (change := blended(name, cell, quarters)) is not None:
            old = samples[..., band]
            new = np.clip(np.add(change, old, out=change), 0, top, out=change)
            samples[..., band] = new if nodata is None else avoiding(np.array(nodata, np.float32), new, old)
    valid = mosaic.tiff.dataset.read_masks(1, window=window) if has_mask(mosaic.tiff.dataset) else None
    with writing.on_local_disk(Path(draft.name)):
        if draft.nodata or samples.max():  # What is never written is zero.
            draft.write(np.moveaxis(samples, 2, 0), window=window)
        if valid is not None:
            draft.write_mask(valid, window=window)


def _layer(name: Layer, cell: Box, quarters: list[dict[str, Piece]], options: OutputOptions) -> Array:
    plane = blended(name, cell, quarters)
    if plane is None:
        layer = np.zeros(shape_of(cell), np.uint8)
    else:
        layer = plane.clip(0, 255).astype(np.uint8) if name == "matte" else (plane > 127) * np.uint8(255)
    return layer if options.style_of(name) == "plain" else ~layer
