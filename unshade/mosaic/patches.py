"""Studies one window, and keeps its share of the result until the mosaic is put together."""

from collections.abc import Iterator

import imagecodecs
import msgspec
import numpy as np

from unshade import pipeline
from unshade.mosaic.grid import Box, shape_of
from unshade.mosaic.raster import Mosaic
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.pages import describe, screen, study
from unshade.pipeline import timed
from unshade.recipe import STAGES, Recipe
from unshade.rendered import PageResult

COLOURS = "0", "1", "2"
"""The planes that hold what is added to the bands. The others are named after their layers."""


class Piece(msgspec.Struct):
    """A compressed plane of integers."""

    shape: tuple[int, int]
    dtype: str
    data: bytes

    def unpacked(self) -> Array:
        return np.frombuffer(imagecodecs.zstd_decode(self.data), self.dtype).reshape(self.shape)


class Patch(msgspec.Struct):
    result: PageResult | None = None
    """None where the window holds no data."""
    timings: dict[str, float] = {}
    note: str | None = None
    quarters: list[dict[str, Piece]] = msgspec.field(default_factory=lambda: [{}, {}, {}, {}])
    """The weighted planes in each of the grid's quarters. One of zeros is left out."""

    @property
    def changes_pixels(self) -> bool:
        return any(name in quarter for quarter in self.quarters for name in COLOURS)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Patch":
        return msgspec.msgpack.decode(data, type=cls)


def study_window(mosaic: Mosaic, number: int, recipe: Recipe, options: OutputOptions) -> Patch:
    patch, box = Patch(), mosaic.grid.window(number)
    with timed(patch.timings, "decode"):
        samples = mosaic.samples(box)
        if not samples.max():
            return patch
        page = mosaic.page(box, samples)
        if page.canvas.valid is not None and not page.canvas.valid.any():
            return patch
        scene = pipeline.prepare(page.canvas, recipe, mosaic.given_mask(box))
    screen(page, scene)
    study(scene, recipe, options, STAGES)
    page.changed = pipeline.finish(page.canvas, scene, recipe)
    page.commit()
    patch.result, patch.note = describe("1", page, scene, recipe), scene.note
    patch.timings |= scene.timings
    for layer in options.layers:
        _keep(patch, layer, pipeline.layer(page.canvas, scene, layer), mosaic.grid.quarters(number))
    if page.changed:
        del page, scene
        for name, change in zip(COLOURS, _changes(mosaic, box, samples), strict=True):
            _keep(patch, name, change, mosaic.grid.quarters(number))
    return patch


def blended(name: str, cell: Box, quarters: list[dict[str, Piece]]) -> Array | None:
    """The sum of the planes `name` over a cell, or None where all are zero."""
    pieces = [quarter[name] for quarter in quarters if name in quarter]
    if not pieces:
        return None
    total = np.zeros(shape_of(cell), np.int32)
    for piece in pieces:
        total[: piece.shape[0], : piece.shape[1]] += piece.unpacked()
    return total


def _changes(mosaic: Mosaic, box: Box, relit: Array) -> Iterator[Array]:
    """The window is read again, since a copy would have added to the study's peak of memory."""
    before, signed = mosaic.samples(box), np.promote_types(relit.dtype, np.int8)
    return (np.subtract(relit[..., band], before[..., band], dtype=signed) for band in range(len(COLOURS)))


def _keep(patch: Patch, name: str, plane: Array, quarters: Iterator[tuple[Box, Array]]) -> None:
    for kept, (box, weights) in zip(patch.quarters, quarters, strict=True):
        weighted = np.rint(np.multiply(weights, plane[box], out=weights), out=weights).astype(plane.dtype)
        if weighted.any():
            kept[name] = Piece(shape_of(box), weighted.dtype.str, bytes(imagecodecs.zstd_encode(weighted.tobytes(), 1)))
