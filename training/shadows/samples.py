"""Training samples from real photos, faces and pages, and the shares in which every kind is drawn."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import corrected, dark_things, drawings, light, pairs, shapes, standing
from training.shadows.sample import UNKNOWN, Sample, lay_on, mask_of, over, unshaded
from training.shadows.shapes import blur, log_uniform, waves
from training.shadows.sources import Sources, read
from training.shadows.synthetic import SyntheticSampler
from unshade.ops.arrays import Array


class Sampler(SyntheticSampler):
    """Draws from every source, in fixed shares."""

    def __init__(self, sources: Sources, rng: Generator) -> None:
        super().__init__(sources, rng)
        self.pages = [drawings.page(rng, sources.shadowless) for _ in range(150)]
        self.shares = {
            self.labelled: 0.2,
            self.everyday: 0.12,
            self.unlit: 0.03,
            self.town: 0.06,
            self.district: 0.03,
            self.mosaic: 0.01,
            self.pair: 0.12,
            self.backlit: 0.01,
            self.shadowless: 0.06,
            self.graphic: 0.01,
            self.surface: 0.04,
            self.soft: 0.03,
            self.staged: 0.12,
            self.road: 0.01,
            self.still_life: 0.05,
            self.aerial: 0.01,
            self.dappled: 0.01,
            self.scene: 0.01,
            self.portrait: 0.03,
            self.face: 0.02,
            self.page: 0.02,
        }

    def pair(self, side: int) -> Sample:
        shaded, lit = self._view([read(path) for path in self._any(self.sources.srd)], side, 0.7)
        lit = pairs.matched(shaded, lit)
        mask, gain = pairs.shadow_of(shaded, lit, side / 320)
        has_shadow = 1.0 if mask.mean() > 0.01 else UNKNOWN
        sample = Sample(shaded, mask, gain, has_shadow=has_shadow, lit=lit, is_complete=False, is_real_pair=True)
        if self.rng.random() < 0.25:
            # Almost nothing stands in these shadows.
            things = standing.Things.under_one_sun(self.rng, side, self.sources.cutouts)
            lay_on(sample, things.picture, things.shape)
        return sample

    def town(self, side: int) -> Sample:
        tiles = self.sources.city
        photo, mask, known = self._view(corrected.furnished(self.rng, self._any(tiles), tiles), side, 0.6)
        if self.rng.random() < 0.25:
            photo, water = dark_things.pond(self.rng, photo)
            mask, known = mask * (1 - water), np.maximum(known, water)
        return self._real(photo, mask, known)

    def district(self, side: int) -> Sample:
        """Four orthophotos at half size, whose shadows are as small as they are in the whole of a drone's frame."""
        return self._four([self._any(self.sources.city)[:3] for _ in range(4)], side)

    def everyday(self, side: int) -> Sample:
        return self._real(*self._view(self._any(self.sources.everyday)[:3], side, 0.6))

    def mosaic(self, side: int) -> Sample:
        """Four real photos at half size, for shadows that are small in a frame that may have no others."""
        others = [self._any(self.sources.shadowless) for _ in range(self.rng.integers(4))]
        parts = [(photo, np.zeros(photo.shape[:2], np.uint8)) for photo in others]
        parts += [self._any(self.masked) for _ in range(4 - len(others))]
        return self._four(parts, side)

    def shadowless(self, side: int) -> Sample:
        photos = self.sources.shadowless if self.rng.random() < 0.85 else self.sources.patterns
        [photo] = self._view([self._any(photos)], side)
        if self.rng.random() < 0.4:
            photo = dark_things.blackened(self.rng, photo, np.zeros((side, side), np.float32))
        return unshaded(light.regrade(self.rng, photo))

    def unlit(self, side: int) -> Sample:
        return unshaded(light.regrade(self.rng, *self._view([self._any(self.sources.unlit)], side, 0.6)))

    def graphic(self, side: int) -> Sample:
        if self.rng.random() < 0.25:
            return unshaded(*self._view([self._any(self.pages)], side))
        return unshaded(drawings.graphic(self.rng, side).astype(np.float32) / 255)

    def portrait(self, side: int) -> Sample:
        shaded, lit = self._view(self._any(self.sources.portraits), side, 0.75)
        mask, gain = pairs.shadow_of(shaded, lit, side / 170)
        both = np.vstack([shaded * (tone := self._skin_tone(lit)), lit * tone])
        shaded, lit = np.split(light.regrade(self.rng, both, 0.7), 2)
        return Sample(shaded, mask, gain, is_portrait=1.0, lit=lit, is_complete=False, is_real_pair=True)

    def face(self, side: int) -> Sample:
        rng = self.rng
        photo = self._any(self.sources.faces) if rng.random() < 0.6 else self._any(self.sources.portraits)[1]
        [lit] = self._view([photo], side, 0.75)
        lit = light.regrade(rng, lit * self._skin_tone(lit), 0.7)
        if rng.random() < 0.3:
            return replace(unshaded(lit), is_portrait=1.0)
        head = np.zeros((side, side), np.float32)
        cv2.ellipse(head, (side // 2, side // 2), (round(side * 0.36), side // 2), 0, 0, 360, 1, -1)
        cover = shapes.soften(rng, shapes.outline(rng, side, self.outlines, 0.15), log_uniform(rng, 1.5, 7))
        cover *= blur(head, side / 40)
        # Red light travels under the skin, into the shadow.
        gain = light.shadow_gain(rng, cover, rng.uniform(0.35, 1.3)) * np.float32([rng.uniform(0.75, 1), 1.05, 1.05])
        has_shadow = float(cover.max() > 0.3)
        return Sample(lit * np.exp(-gain), mask_of(cover), gain, has_shadow=has_shadow, is_portrait=1.0, lit=lit)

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
        lit = over((sheet[..., :3] * (1 - black) + black) * paper, self._material(side), sheet[..., 3])
        uneven = rng.uniform(0, 0.15) * waves(rng, side, 1) + rng.uniform(0, 0.05) * waves(rng, side, 4)
        uneven = np.maximum(uneven - np.percentile(uneven[::4, ::4], 3), 0)[..., None] * np.float32(
            rng.normal(1, 0.08, 3)
        )
        cover = shapes.soften(rng, shapes.outline(rng, side, self.outlines), log_uniform(rng, 1, 14))
        cover *= (shaded := rng.random() < 0.9)
        gain = light.shadow_gain(rng, cover, log_uniform(rng, 0.15, 1.7)) + uneven
        return Sample(lit * np.exp(-gain), mask_of(cover), gain, has_shadow=float(shaded), is_page=1.0, lit=lit)

    def _four(self, parts: list[tuple[Array, ...]], side: int) -> Sample:
        views = [self._view(parts[index], side // 2, 0.7) for index in self.rng.permutation(4)]
        return self._real(*(np.vstack([np.hstack(each[:2]), np.hstack(each[2:])]) for each in zip(*views, strict=True)))

    def _skin_tone(self, lit: Array) -> Array:
        """A factor that darkens skin alone, so that dark skin is seen lit as well as in shadow."""
        if self.rng.random() < 0.55:
            return np.ones(1, np.float32)
        red, _, blue = cv2.split(blur(lit, 2))
        skin = np.clip(((red - blue) / (red + 0.1) - 0.05) * 8, 0, 1)
        return np.exp(skin[..., None] * np.float32(-self.rng.uniform(0.2, 1) * np.array([0.9, 1.05, 1.05])))
