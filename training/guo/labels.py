"""Labelled regions and pairs, from masks.

The paper's pairs were marked by hand. A mask shows the light but not the material, so that is inferred here, and a
pair that leaves it open is not used.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from training.guo.examples import Example
from unshade.detect.paired_regions.features import PAIR_COLUMNS, Pairs
from unshade.detect.paired_regions.model import Relation
from unshade.ops.arrays import Array

UNKNOWN = -1
_LIKE_TEXTURE = 0.3
"""The χ² distance of normalised textons below which a shadow and a lit region count as one material."""
_LIKE_COLOUR = 0.2
"""The log ratio, in every channel, below which two regions in one light count as one material."""


class Samples(NamedTuple):
    features: Array
    classes: Array
    weights: Array
    photos: Array


Labeller = Callable[[Example], tuple[Array, Array, Array]]
"""Gives features, classes and weights."""


def regions(example: Example) -> tuple[Array, Array, Array]:
    """Large regions weigh more."""
    areas, light = example.description.areas, _light(example)
    return example.description.singles(), light, np.sqrt(areas / areas.sum())


def pairs(example: Example) -> tuple[Array, Array, Array]:
    """Pairs weigh what they do in the graph, and every photo weighs the same."""
    areas, found = example.description.areas, example.description.pairs()
    weights = np.sqrt(areas[found.darker] * areas[found.lighter])
    return found.features, relations(example, found), weights / weights.sum()


def relations(example: Example, found: Pairs) -> Array:
    darker, lighter = _light(example)[found.darker], _light(example)[found.lighter]
    different, same = (darker == 1) & (lighter == 0), darker == lighter
    if example.materials is None:
        like_texture = found.features[:, PAIR_COLUMNS["texture"][1]] < _LIKE_TEXTURE
        like_colour = np.abs(found.features[:, PAIR_COLUMNS["ratio"]]).max(axis=1) < _LIKE_COLOUR
        one_material = np.where(different, found.touching | like_texture, like_colour)
    else:
        one_material = (example.materials[found.darker] * example.materials[found.lighter]).sum(axis=1) > 0.5
    unknown = (darker == UNKNOWN) | (lighter == UNKNOWN) | (different & ~one_material)
    choices = UNKNOWN, Relation.DIFFERENT_LIGHT, Relation.SAME_LIGHT
    return np.select([unknown, different, same & one_material], choices, Relation.DIFFERENT_MATERIAL)


def draw(examples: list[Example], label: Labeller, count: int, seed: int) -> Samples:
    """About `count` samples, drawn by weight. One that is sure to be drawn keeps the rest of its weight."""
    parts = [label(example) for example in examples]
    features, classes, weights = (np.concatenate(each) for each in zip(*parts, strict=True))
    photos = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    expected = count * weights * (classes != UNKNOWN) / weights[classes != UNKNOWN].sum()
    drawn = np.random.default_rng(seed).random(len(classes)) < expected
    return Samples(features[drawn], classes[drawn], np.maximum(expected[drawn], 1), photos[drawn])


def _light(example: Example) -> Array:
    """1 for each region in shadow and 0 for each in light, unless it has much of both."""
    return np.select([example.shade > 0.7, example.shade < 0.3], [1, 0], UNKNOWN)
