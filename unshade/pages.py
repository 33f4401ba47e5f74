"""The steps that a file's pages and a mosaic's windows share."""

from collections.abc import Collection

import numpy as np

from unshade import pipeline
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo.page import Page
from unshade.photo.screening import is_two_tone, may_be_measurements
from unshade.recipe import Recipe
from unshade.rendered import PageResult
from unshade.scene import Scene
from unshade.stages import Finding


def screen(page: Page, scene: Scene) -> None:
    """Mark a page that is no photo as one to leave alone."""
    if may_be_measurements(page):
        scene.left_alone = Finding(note="left alone: looks like 16-bit elevation or temperature data")
    elif is_two_tone(page):
        scene.left_alone = Finding()


def study(scene: Scene, recipe: Recipe, options: OutputOptions, stages: Collection[str]) -> None:
    pipeline.study(scene, recipe, stages if options.layers else set(stages) & set(recipe.correcting_stages))


def describe(label: str, page: Page, scene: Scene, recipe: Recipe) -> PageResult:
    height, width = page.samples.shape[:2]
    shares, reason = (_share(scene.mask), _share(scene.highlights)), pipeline.reason(scene, recipe)
    return PageResult(label, width, height, *shares, scene.ratio, scene.confidence, reason)


def _share(small: Array | None) -> float:
    return 0.0 if small is None else int(np.count_nonzero(small)) / small.size
