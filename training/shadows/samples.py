"""Training samples: real shadows, synthetic ones on surfaces, faces and pages, and photos that must be left alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import drawings, light, shapes
from training.shadows.shapes import blur, log_uniform, waves
from training.shadows.sources import Sources
from unshade.ops.arrays import Array

UNKNOWN = -1.0
_Choice = TypeVar("_Choice")


@dataclass
class Sample:
    image: Array
    """S×S×3, 0 to 1."""
    mask: Array
    gain: Array
    """S×S×3: the log of lit over shaded."""
    trust: Array | float = 1.0
    """The weight of each pixel's gain."""
    has_shadow: float = 1.0
    is_page: float = 0.0
    is_portrait: float = 0.0


class OwnSampler:
    """Draws from photos with masks alone."""

    def __init__(self, pairs: list[tuple[Array, Array]], rng: Generator) -> None:
        self.pairs, self.rng = pairs, rng
        self.shares = {self.labelled: 1.0}

    def draw(self, side: int) -> Sample:
        """A sample of any kind, with its image as uint8."""
        kinds = list(self.shares)
        sample = kinds[self.rng.choice(len(kinds), p=list(self.shares.values()))](side)
        if self.rng.random() < 0.06:
            luma = np.tile([0.299, 0.587, 0.114], (3, 1))
            sample.image, sample.gain = cv2.transform(sample.image, luma), cv2.transform(sample.gain, luma)
        sample.image = light.photograph(self.rng, sample.image)
        return sample

    def labelled(self, side: int) -> Sample:
        return self._real(*self._view(self._any(self.pairs), side))

    def _real(self, photo: Array, mask: Array) -> Sample:
        photo = light.regrade(self.rng, photo ** np.float32(log_uniform(self.rng, 0.8, 1.25)))
        gain, trust = light.edge_ratio(photo, mask)
        far_from_shadow = cv2.dilate(mask, np.ones((9, 9), np.uint8)) < 0.3
        return Sample(photo, mask, gain, 0.6 * trust + 0.6 * far_from_shadow, 1.0 if mask.mean() > 0.01 else UNKNOWN)

    def _view(self, layers: Sequence[Array], side: int, least: float = 0.5, most: float = 1) -> list[Array]:
        """The same random crop of each layer, as a square of 0 to 1."""
        rng = self.rng
        shape = np.array(layers[0].shape[:2])
        size = np.minimum(
            np.sqrt(shape * shape.prod() ** 0.5) * rng.uniform(least, most * 1.15) * rng.uniform(0.9, 1.1, 2), shape
        ).astype(int)
        top, left = rng.integers(0, shape - size + 1)
        flip = rng.choice([1, -1])
        method = cv2.INTER_AREA if size.min() > 1.4 * side else cv2.INTER_LINEAR
        crops = (layer[top : top + size[0], left : left + size[1]] for layer in layers)
        return [
            cv2.resize(crop, (side, side), interpolation=method)[:, ::flip].astype(np.float32) / 255 for crop in crops
        ]

    def _any(self, choices: list[_Choice]) -> _Choice:
        return choices[self.rng.integers(len(choices))]


class Sampler(OwnSampler):
    """Draws from every source, in fixed shares."""

    def __init__(self, sources: Sources, rng: Generator) -> None:
        super().__init__(sources.labelled, rng)
        self.sources = sources
        self.outlines = [mask for _, mask in sources.labelled if 12 < mask.mean() < 150]
        self.pages = [drawings.page(rng, sources.shadowless) for _ in range(150)]
        self.shares = {
            self.labelled: 0.17,
            self.mosaic: 0.07,
            self.taught: 0.06,
            self.shadowless: 0.12,
            self.graphic: 0.02,
            self.surface: 0.23,
            self.aerial: 0.06,
            self.scene: 0.03,
            self.portrait: 0.06,
            self.face: 0.09,
            self.page: 0.09,
        }

    def taught(self, side: int) -> Sample:
        sample = self._real(*self._view(self._any(self.sources.taught), side))
        sample.has_shadow = 1.0 if (sample.mask > 0.9).mean() > 0.03 else UNKNOWN
        return sample

    def mosaic(self, side: int) -> Sample:
        """Four real photos at half size, for shadows that are small in a frame that may have no others."""
        others = [self._any(self.sources.shadowless) for _ in range(self.rng.integers(4))]
        pairs = [(photo, np.zeros(photo.shape[:2], np.uint8)) for photo in others]
        pairs += [self._any(self.pairs) for _ in range(4 - len(others))]
        views = [self._view(pairs[index], side // 2, 0.7) for index in self.rng.permutation(4)]
        return self._real(*(np.vstack([np.hstack(each[:2]), np.hstack(each[2:])]) for each in zip(*views, strict=True)))

    def shadowless(self, side: int) -> Sample:
        photos = self.sources.shadowless if self.rng.random() < 0.85 else self.sources.patterns
        return _unshaded(light.regrade(self.rng, *self._view([self._any(photos)], side)))

    def graphic(self, side: int) -> Sample:
        if self.rng.random() < 0.25:
            return _unshaded(*self._view([self._any(self.pages)], side))
        return _unshaded(drawings.graphic(self.rng, side).astype(np.float32) / 255)

    def surface(self, side: int) -> Sample:
        """One or two materials, at times with a thing lying on them, which the shadow goes around."""
        rng, lit = self.rng, self._material(side)
        if rng.random() < 0.35:
            lit = _over(self._material(side), lit, blur(shapes.outline(rng, side, self.outlines), 0.7))
        elif rng.random() < 0.15:
            tiles = shapes.warp(rng, drawings.checkerboard(rng, side), side, 1)
            lit = _over(lit * np.float32(rng.uniform(0.35, 0.8) * rng.normal(1, 0.1, 3)), lit, tiles)
        lit = light.regrade(rng, lit * np.exp(rng.uniform(0, 0.12) * waves(rng, side, 1))[..., None])
        sample = _unshaded(lit) if rng.random() < 0.1 else self._cast(lit, log_uniform(rng, 0.5, 7), (0.2, 1.5))
        if rng.random() < 0.25:
            [thing] = self._view([self._any(self.sources.shadowless)], side)
            _lay_on(sample, thing, (waves(rng, side, 3) > 0.9).astype(np.float32))
        elif rng.random() < 0.15:
            _lay_on(sample, *drawings.cable(rng, side))
        return sample

    def aerial(self, side: int) -> Sample:
        """Trees or roofs from above, each with its shadow to one side."""
        rng = self.rng
        grass = self._material(side, 0.4).mean(axis=2, keepdims=True) * np.float32(rng.normal([1.05, 1.2, 0.7], 0.1))
        lit = _over(self._material(side, 0.4), grass, blur(shapes.outline(rng, side, self.outlines), 0.7))
        tops, shape = drawings.trees(rng, side) if rng.random() < 0.7 else drawings.roofs(rng, side)
        reach = rng.normal(0, 1, 2)
        reach *= log_uniform(rng, 6, 32) / np.linalg.norm(reach)
        moves = (np.column_stack([np.eye(2), reach * share]) for share in (0.35, 0.7, 1))
        cover = blur(np.max([cv2.warpAffine(shape, move, (side, side)) for move in moves], 0), rng.uniform(0.5, 1.2))
        gain = light.shadow_gain(rng, cover, rng.uniform(0.5, 1.3))
        sample = Sample(
            light.shade(rng, np.clip(lit * np.float32(rng.uniform(0.9, 1.3)), 0, 1), gain), _mask_of(cover), gain
        )
        _lay_on(sample, tops, shape)
        return sample

    def scene(self, side: int) -> Sample:
        lit = light.regrade(self.rng, *self._view([self._any(self.sources.shadowless)], side, 0.35, 0.7))
        return self._cast(lit, log_uniform(self.rng, 0.6, 4), (0.4, 1.3))

    def portrait(self, side: int) -> Sample:
        shaded, lit = self._view(self._any(self.sources.portraits), side, 0.75)
        gain = np.maximum(np.log(blur(lit, side / 170) + 0.03) - np.log(blur(shaded, side / 170) + 0.03), 0)
        depth = gain.mean(axis=2)
        gain *= np.clip(blur(depth, side / 60) / 0.05 - 0.5, 0, 1)[..., None]
        mask = np.clip(depth / max(0.2, np.percentile(depth, 99)) * 4 - 1, 0, 1)
        return Sample(light.regrade(self.rng, shaded * self._skin_tone(lit), 0.7), mask, gain, is_portrait=1.0)

    def face(self, side: int) -> Sample:
        rng = self.rng
        photo = self._any(self.sources.faces) if rng.random() < 0.6 else self._any(self.sources.portraits)[1]
        [lit] = self._view([photo], side, 0.75)
        lit = light.regrade(rng, lit * self._skin_tone(lit), 0.7)
        if rng.random() < 0.3:
            return replace(_unshaded(lit), is_portrait=1.0)
        head = np.zeros((side, side), np.float32)
        cv2.ellipse(head, (side // 2, side // 2), (round(side * 0.36), side // 2), 0, 0, 360, 1, -1)
        cover = shapes.soften(rng, shapes.outline(rng, side, self.outlines, 0.15), log_uniform(rng, 1.5, 7))
        cover *= blur(head, side / 40)
        # Red light travels under the skin, into the shadow.
        gain = light.shadow_gain(rng, cover, rng.uniform(0.35, 1.3)) * np.float32([rng.uniform(0.75, 1), 1.05, 1.05])
        return Sample(lit * np.exp(-gain), _mask_of(cover), gain, has_shadow=float(cover.max() > 0.3), is_portrait=1.0)

    def page(self, side: int) -> Sample:
        """A page's gain evens out all of its light, up to that of its brightest part."""
        rng = self.rng
        [ink] = self._view([self._any(self.pages)], side * 5 // 4, 0.5)
        sheet = np.dstack([ink, np.ones(ink.shape[:2], np.float32)])
        corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
        seen = (corners - 0.5) * rng.uniform(0.85, 1.25) + 0.5 + rng.normal(0, log_uniform(rng, 0.005, 0.08), (4, 2))
        sheet = cv2.warpPerspective(
            sheet, cv2.getPerspectiveTransform(corners * len(sheet), np.float32(seen * side)), (side, side)
        )
        paper = np.float32(rng.uniform(0.5, 0.98) * np.exp(rng.normal(0, 0.025, 3)))
        black = np.float32(rng.uniform(0.03, 0.25))
        lit = _over((sheet[..., :3] * (1 - black) + black) * paper, self._material(side), sheet[..., 3])
        uneven = rng.uniform(0, 0.15) * waves(rng, side, 1) + rng.uniform(0, 0.05) * waves(rng, side, 4)
        uneven = np.maximum(uneven - np.percentile(uneven[::4, ::4], 3), 0)[..., None] * np.float32(
            rng.normal(1, 0.08, 3)
        )
        cover = shapes.soften(rng, shapes.outline(rng, side, self.outlines), log_uniform(rng, 1, 14))
        cover *= (shaded := rng.random() < 0.9)
        gain = light.shadow_gain(rng, cover, log_uniform(rng, 0.15, 1.7)) + uneven
        return Sample(lit * np.exp(-gain), _mask_of(cover), gain, has_shadow=float(shaded), is_page=1.0)

    def _cast(self, lit: Array, softness: float, depths: tuple[float, float]) -> Sample:
        rng = self.rng
        cover = shapes.soften(rng, shapes.outline(rng, len(lit), self.outlines), softness)
        gain = light.shadow_gain(rng, cover, (log_uniform(rng, *depths) + rng.uniform(*depths)) / 2)
        return Sample(light.shade(rng, lit, gain), _mask_of(cover), gain, has_shadow=float(cover.max() > 0.3))

    def _material(self, side: int, contrast: float = 1) -> Array:
        rng = self.rng
        photo = self._any(self.sources.plain_surfaces if rng.random() < 0.7 else self.sources.patterns)
        tiled = shapes.warp(rng, cv2.pyrDown(photo), side, rng.uniform(0.25, 1)) if rng.random() < 0.3 else photo
        [view] = self._view([tiled], side)
        mean = np.float32(cv2.mean(view)[:3])
        contrast *= np.float32(1 if rng.random() < 0.6 else rng.uniform(0.05, 1))
        return np.asarray((mean + (view - mean) * contrast) * np.float32(rng.uniform(0.35, 0.8) / (mean.max() + 0.02)))

    def _skin_tone(self, lit: Array) -> Array:
        """A factor that darkens skin alone, so that dark skin is seen lit as well as in shadow."""
        if self.rng.random() < 0.55:
            return np.ones(1, np.float32)
        red, _, blue = cv2.split(blur(lit, 2))
        skin = np.clip(((red - blue) / (red + 0.1) - 0.05) * 8, 0, 1)
        return np.exp(skin[..., None] * np.float32(-self.rng.uniform(0.2, 1) * np.array([0.9, 1.05, 1.05])))


def _unshaded(image: Array) -> Sample:
    return Sample(image, np.zeros(image.shape[:2], np.float32), np.zeros_like(image), has_shadow=0.0)


def _lay_on(sample: Sample, thing: Array, shape: Array) -> None:
    ground = 1 - blur(shape, 0.7)
    sample.image = _over(sample.image, thing, ground)
    sample.mask, sample.gain = sample.mask * ground, sample.gain * ground[..., None]


def _mask_of(cover: Array) -> Array:
    return np.clip(cover * 4 - 1.4, 0, 1)


def _over(top: Array, bottom: Array, share: Array) -> Array:
    return np.asarray(bottom + (top - bottom) * cv2.merge([share] * 3))
