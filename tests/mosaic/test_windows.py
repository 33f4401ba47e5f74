"""Windows cover a mosaic, and their results meet without seams."""

from itertools import cycle

import numpy as np
import pytest
import rasterio

from tests.support import maps
from unshade import pipeline, process_file
from unshade.mosaic.grid import Grid, shape_of
from unshade.mosaic.raster import open_mosaic
from unshade.mosaic.source import Source, opener_of
from unshade.output import OutputOptions


@pytest.mark.parametrize("size", [(1, 1), (100, 640), (641, 159), (1121, 1601), (700, 2500)])
def test_the_weights_add_up_to_one_in_every_cell(size):
    grid, total = Grid.of(*size, 1.0), np.zeros(size)
    for number in range(len(grid)):
        assert max(shape_of(grid.window(number))) <= 640
        for window, quarter in grid.covering(number):
            box, weights = list(grid.quarters(window))[quarter]
            assert [a.start + b.start for a, b in zip(grid.window(window), box, strict=True)] == [
                span.start for span in grid.cell(number)
            ]
            total[grid.cell(number)][: len(weights), : weights.shape[1]] += weights
    assert np.allclose(total, 1)


@pytest.mark.parametrize(("crs", "pixel", "top"), [(32633, 0.05, 5e6), (2263, 0.164, 2e5), (4326, 6.35e-7, 60)])
def test_a_window_shows_about_sixty_metres_in_any_unit(tmp_path, crs, pixel, top):
    place = {"crs": f"EPSG:{crs}", "transform": rasterio.Affine(pixel, 0, 10, 0, -pixel, top)}
    path, size = tmp_path / "ortho.tif", {"width": 20_000, "height": 20_000}
    rasterio.open(path, "w", count=3, dtype="uint8", tiled=True, sparse_ok=True, **size, **place).close()
    with open_mosaic(Source(opener_of(path)), OutputOptions()) as mosaic:
        assert 1200 < shape_of(mosaic.grid.window(0))[0] <= 1290


def test_windows_that_disagree_leave_no_seam(tmp_path, monkeypatch):
    lifts = cycle([np.uint8(60), np.uint8(0), np.uint8(30), np.uint8(5)])

    def lift(canvas, *_):
        canvas.pixels += next(lifts)
        return True

    monkeypatch.setattr(pipeline, "study", lambda *_: None)
    monkeypatch.setattr(pipeline, "finish", lift)
    source = maps.write(tmp_path / "ortho.tif", np.full((3, 800, 1300), 100, np.uint8), tiled=True)
    process_file(source, tmp_path / "out.tif")
    after = maps.read(tmp_path / "out.tif").astype(int)
    assert (after.min(), after.max()) == (100, 160)
    assert max(np.abs(np.diff(after, axis=axis)).max() for axis in (1, 2)) <= 2
