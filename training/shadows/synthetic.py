"""Training samples with synthetic shadows on the ground, whose shadow-free view is known exactly."""

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import dark_things, drawings, light, shapes, standing, traced
from training.shadows.own_samples import OwnSampler
from training.shadows.sample import UNKNOWN, Sample, lay_on, mask_of, over, shadow_label, unshaded
from training.shadows.shapes import blur, log_uniform, waves
from training.shadows.sources import Sources, read
from unshade.ops.arrays import Array
from unshade.ops.filters import scaled, square


class SyntheticSampler(OwnSampler):
    def __init__(self, sources: Sources, rng: Generator) -> None:
        super().__init__(sources.labelled, rng)
        self.sources = sources
        self.outlines = [mask for _, mask in sources.labelled if 12 < mask.mean() < 150]

    def surface(self, side: int) -> Sample:
        """One or two materials, at times with a thing lying on them, which the shadow goes around."""
        rng, lit = self.rng, self._material(side)
        if rng.random() < 0.35:
            lit = over(self._material(side), lit, blur(shapes.outline(rng, side, self.outlines), 0.7))
        elif rng.random() < 0.15:
            tiles = shapes.warp(rng, drawings.checkerboard(rng, side), side, 1)
            lit = over(lit * np.float32(rng.uniform(0.35, 0.8) * rng.normal(1, 0.1, 3)), lit, tiles)
        if (chance := rng.random()) < 0.4:
            lit = dark_things.marked(rng, lit)
        elif chance < 0.6:
            lit = dark_things.heap(rng, lit, self._material(side))
        lit = light.regrade(rng, lit * np.exp(rng.uniform(0, 0.12) * waves(rng, side, 1))[..., None])
        sample = unshaded(lit) if rng.random() < 0.1 else self._cast(lit, log_uniform(rng, 0.5, 9), (0.2, 1.8))
        if rng.random() < 0.25:
            [thing] = self._view([self._any(self.sources.shadowless)], side)
            thing *= np.float32(rng.choice([1, rng.uniform(0.15, 0.6)]))
            lay_on(sample, thing, (waves(rng, side, rng.uniform(3, 7)) > 0.9).astype(np.float32))
        elif rng.random() < 0.15:
            lay_on(sample, *drawings.cable(rng, side))
        return sample

    def soft(self, side: int) -> Sample:
        """The shadow of something far away, or under a wide lamp, which is all penumbra. It may be a mere line."""
        rng = self.rng
        lit = self._ground(side) if rng.random() < 0.5 else light.regrade(rng, self._material(side, 0.3))
        if rng.random() < 0.3:
            lit = over(self._ground(side), lit, blur(shapes.corner(rng, side), 0.7))
        if (chance := rng.random()) < 0.25:
            line = cv2.dilate(drawings.cable(rng, side)[1], square(int(rng.integers(1, 7))))
            # A darker line would teach it to erase sprayed paint.
            cover = shapes.soften(rng, line, rng.uniform(2, 4)) * np.float32(0.7)
        else:
            cover = shapes.distant(rng, side, self.outlines)
        if chance > 0.7:
            cover = np.maximum(cover, blur(shapes.outline(rng, side, self.outlines), rng.uniform(0.6, 3)))
        gain = light.shadow_gain(rng, cover, rng.uniform(0.3, 1.3))
        mask = mask_of(cover / max(cover.max(), 0.5) * 1.3)
        sample = Sample(
            light.shade(rng, lit, gain), mask, gain, has_shadow=1.0 if mask.max() > 0.9 else UNKNOWN, lit=lit
        )
        if rng.random() < 0.3:
            things = standing.Things.under_one_sun(rng, side, self.sources.cutouts)
            lay_on(sample, things.picture, things.shape)
        return sample

    def still_life(self, side: int) -> Sample:
        """Real things in the sun or a flash, some of them black, with shadows that may be thin, and nearly black."""
        rng, horizon = self.rng, self.rng.uniform(0.1, 0.55) * (self.rng.random() < 0.4)
        things = standing.Things.under_one_sun(rng, side, self.sources.cutouts, horizon)
        is_snow, cover = rng.random() < 0.08, things.cover
        if rng.random() < 0.3:
            cover = np.maximum(cover, shapes.soften(rng, shapes.outline(rng, side, self.outlines), rng.uniform(0.5, 2)))
        lit = self._snow(side) if is_snow else self._ground(side)
        if horizon:
            lit, cover[: round(horizon * side)] = self._up_to(horizon, lit), 0
        elif rng.random() < 0.3:
            lit = lit * light.falloff(rng, side)
        depth = rng.uniform(0.3, 1.3) if is_snow or rng.random() < 0.55 else rng.uniform(1.1, 2.5)
        gain = light.shadow_gain(rng, cover, min(depth, 2.2), rng.uniform(0.35, 0.95) if is_snow else None)
        # Close under a thing, the sky is hidden too.
        gain *= 1 + np.float32(rng.uniform(0, 0.9)) * blur(things.shape, rng.uniform(3, 14))[..., None]
        shaded = light.bounced(rng, light.shade(rng, lit, gain), lit, cover, scaled(things.picture, things.shape))
        sample = Sample(shaded, mask_of(cover), gain, lit=lit)
        lay_on(sample, things.picture, things.shape)
        sample.has_shadow = shadow_label(sample.mask)
        return sample

    def backlit(self, side: int) -> Sample:
        """Silhouettes against the sky, which have the shapes of shadows but nothing of the sky's in them."""
        rng = self.rng
        things = standing.Things.under_one_sun(rng, side, self.sources.cutouts, 0.7)
        skyline = rng.uniform(0.75, 1.1) + rng.uniform(0, 0.05) * waves(rng, side, rng.uniform(2, 25))
        shape = np.maximum(things.shape, np.float32(np.linspace(0, 1, side)[:, None] > skyline))
        dark = things.picture * np.float32(rng.uniform(0, 0.2)) + np.float32(rng.uniform(0, 0.08))
        return unshaded(light.regrade(rng, over(dark, drawings.sky(rng, side), blur(shape, 0.7))))

    def road(self, side: int) -> Sample:
        """Asphalt under cloud, whose white lines look like strips of sun."""
        rng, grain = self.rng, self._material(side, 0.6).mean(axis=2, keepdims=True)
        grain, tint = grain / grain.mean(), np.float32(1 + rng.normal(0.03, 0.06) * np.array([-1, 0, 1.2]))
        lines = (np.arange(side) / side + rng.random()) % rng.uniform(0.3, 1.2) < log_uniform(rng, 0.02, 0.3)
        paint = np.outer(np.arange(side) > rng.uniform(-0.5, 0.5) * side, lines)
        worn = np.clip(paint * (1 + np.minimum(waves(rng, side, side / 3) + 1, 0) * rng.uniform(0, 0.6)), 0, 1)
        ground = over(grain**0.5 * rng.uniform(0.6, 0.9) * tint, grain * rng.uniform(0.2, 0.55) * tint, worn)
        ground = blur(np.float32(ground), log_uniform(rng, 0.3, 2.5))
        return unshaded(np.clip(self._up_to(rng.uniform(0, 0.7), ground), 0, 1))

    def aerial(self, side: int) -> Sample:
        """Trees or roofs from above, each with its shadow to one side."""
        rng = self.rng
        grass = self._material(side, 0.4).mean(axis=2, keepdims=True) * np.float32(rng.normal([1.05, 1.2, 0.7], 0.1))
        lit = over(self._material(side, 0.4), grass, blur(shapes.outline(rng, side, self.outlines), 0.7))
        if rng.random() < 0.6:
            [lit] = self._view([self._any(self.sources.aerial)], side, 0.25, 0.8)
            lit = light.regrade(rng, lit * np.float32(rng.uniform(0.3, 0.5) / lit.mean()))
            if rng.random() < 0.4:
                lit, _ = dark_things.pond(rng, lit)
            if rng.random() < 0.4:
                return unshaded(lit) if rng.random() < 0.4 else self._cast(lit, 1, (0.5, 1.4), foliage=1)
        tops, shape = drawings.trees(rng, side) if rng.random() < 0.7 else drawings.roofs(rng, side)
        reach = rng.normal(0, 1, 2)
        reach *= log_uniform(rng, 6, 32) / np.linalg.norm(reach)
        moves = (np.column_stack([np.eye(2), reach * share]) for share in (0.35, 0.7, 1))
        cover = blur(np.max([cv2.warpAffine(shape, move, (side, side)) for move in moves], 0), rng.uniform(0.5, 1.2))
        gain = light.shadow_gain(rng, cover, rng.uniform(0.5, 1.3))
        lit = np.clip(lit * np.float32(rng.uniform(0.9, 1.3)), 0, 1)
        sample = Sample(light.shade(rng, lit, gain), mask_of(cover), gain, lit=lit)
        lay_on(sample, tops, shape)
        return sample

    def scene(self, side: int) -> Sample:
        lit = light.regrade(self.rng, *self._view([self._any(self.sources.shadowless)], side, 0.35, 0.7))
        return self._cast(lit, log_uniform(self.rng, 0.6, 4), (0.4, 1.3))

    def cluttered(self, side: int) -> Sample:
        """Shadows over many things, which end where something stands in the sun. Nothing can be painted over here."""
        rng, sources = self.rng, self.sources
        kind = rng.choice(3, p=[0.55, 0.15, 0.3])
        photo = self._any((sources.orthophotos, sources.aerial, sources.shadowless)[kind])
        [lit] = self._view([photo], side, *((0.7, 1), (0.25, 0.8), (0.5, 1))[kind])
        lit = light.regrade(rng, lit * np.float32(max(rng.uniform(0.35, 0.5) / lit.mean(), 1)), 0.6)
        if (shape := rng.random()) < 0.3:
            cover = (shapes.foliage if shape < 0.18 else shapes.far_foliage)(rng, side)
        elif shape < 0.65:
            real = shapes.warp(rng, self._any(sources.city).mask, side, rng.uniform(0.7, 1.6))
            cover = blur(real.astype(np.float32) / 255, rng.uniform(0.3, 1))
        else:
            cover = shapes.soften(rng, shapes.outline(rng, side, self.outlines, 0.08), log_uniform(rng, 0.5, 3))
        for _ in range(rng.integers(3)):
            cover *= 1 - shapes.thing_in(rng, lit)
        gain = light.shadow_gain(rng, cover, rng.uniform(0.45, 1.3))
        return Sample(light.shade(rng, lit, gain), mask_of(cover), gain, lit=lit, is_complete=kind > 0)

    def dappled(self, side: int) -> Sample:
        """A tree's shadow on a road and a lawn, and on the patches and small things there."""
        rng = self.rng
        lawn = self._material(side, 0.25).mean(axis=2, keepdims=True) * np.float32(rng.normal([0.9, 1.15, 0.45], 0.12))
        road, blue = self._material(side, 0.5), rng.uniform(0, 0.5)
        if rng.random() < 0.6:
            # Drones expose for the trees, so that roads are nearly white, and shade on them deep blue.
            road, blue = self._material(side, 0.25).mean(axis=2, keepdims=True), rng.uniform(0.2, 0.65)
            road = road * np.float32(rng.uniform(0.5, 0.88) / road.mean() * rng.normal([1, 0.98, 1.03], 0.02))
        road = dark_things.marked(rng, road) if rng.random() < 0.3 else road
        lit = np.clip(over(road, lawn, blur(np.float32(waves(rng, side, 2) > rng.uniform(-1, 0.8)), 0.7)), 0, 1)
        if rng.random() < 0.5:
            things = standing.Things.under_one_sun(rng, side, self.sources.cutouts, scale=0.15)
            lit = over(things.picture, lit, things.shape)
        cover = (shapes.far_foliage if rng.random() < 0.7 else shapes.foliage)(rng, side)
        gain = light.shadow_gain(rng, cover, rng.uniform(0.55, 1.4), blue)
        sample = Sample(light.shade(rng, lit, gain), mask_of(cover), gain, lit=lit)
        if rng.random() < 0.35:
            lay_on(sample, *drawings.trees(rng, side))
        return sample

    def staged(self, side: int) -> Sample:
        """A ray-traced scene, often with a shadow from out of view that drapes over all of it, or with water."""
        rng, scene = self.rng, traced.Layers.load(self._any(self.sources.traced))
        size = len(scene.albedo)
        ground, cover, water = self._earth(size), *np.zeros((2, size, size), np.float32)
        if rng.random() < 0.35:
            ground = over(self._earth(size), ground, blur(np.float32(shapes.polygon(rng, size)), 0.7))
        if (chance := rng.random()) < 0.12:
            cover = shapes.foliage(rng, size)
        elif chance < 0.6:
            cover = shapes.soften(rng, shapes.outline(rng, size, self.outlines, 0.05), log_uniform(rng, 0.5, 8))
        if chance > 0.5 and rng.random() < 0.4:
            water = blur(np.float32(waves(rng, size, rng.uniform(1.5, 4)) > rng.uniform(-1.2, 0.8)), 0.8)
        [backdrop] = self._view([self._any(self.sources.shadowless)], size)
        dressing = traced.Dressing(ground, self._ground(size), backdrop, cover, water)
        return traced.sample(rng, scene, dressing, side)

    def _cast(self, lit: Array, softness: float, depths: tuple[float, float], foliage: float = 0.2) -> Sample:
        rng = self.rng
        if rng.random() < foliage:
            cover = blur(shapes.foliage(rng, len(lit)), softness)
        else:
            cover = shapes.soften(rng, shapes.outline(rng, len(lit), self.outlines), softness)
        if rng.random() < 0.15:
            cover = 1 - (1 - cover) * (1 - shapes.distant(rng, len(lit), self.outlines))
        elif rng.random() < 0.04:
            # Nearly all is in shade, and only a corner shows the sun.
            cover = 1 - shapes.soften(rng, shapes.corner(rng, len(lit)), softness)
        gain = light.shadow_gain(rng, cover, (log_uniform(rng, *depths) + rng.uniform(*depths)) / 2)
        return Sample(light.shade(rng, lit, gain), mask_of(cover), gain, has_shadow=float(cover.max() > 0.3), lit=lit)

    def _ground(self, side: int) -> Array:
        rng, ground = self.rng, self._material(side)
        if rng.random() < 0.4:
            paint = np.float32(rng.beta(0.8, 0.8, 3) * 0.7 + 0.15) * (ground / ground.mean(axis=(0, 1))) ** 0.5
            where = (
                blur(np.float32(shapes.polygon(rng, side)), 0.7) if rng.random() < 0.4 else np.ones_like(paint[..., 0])
            )
            ground = over(np.clip(paint, 0, 1), ground, where)
        return light.regrade(rng, dark_things.marked(rng, ground) if rng.random() < 0.25 else ground)

    def _earth(self, side: int) -> Array:
        """Mostly in the muted colours of real ground."""
        if (chance := self.rng.random()) < 0.2:
            return self._view([self._any(self.sources.aerial)], side, 0.3, 0.8)[0]
        ground = self._ground(side) if chance < 0.5 else self._material(side)
        grey = ground.mean(axis=2, keepdims=True)
        return np.asarray(grey + (ground - grey) * np.float32(self.rng.uniform(0.3, 1)))

    def _up_to(self, horizon: float, ground: Array) -> Array:
        """The ground in perspective, with a photo behind it."""
        [backdrop], far = self._view([self._any(self.sources.shadowless)], len(ground)), np.zeros_like(ground[..., 0])
        far[: round(horizon * len(ground))] = 1
        return over(backdrop, standing.receding(self.rng, ground, horizon), blur(far, 1))

    def _snow(self, side: int) -> Array:
        grain = self._material(side, 0.3).mean(axis=2, keepdims=True)
        white = np.float32(self.rng.uniform(0.6, 0.95) * self.rng.normal([0.96, 0.98, 1.02], 0.02))
        return np.clip(grain / grain.mean() * white, 0, 1)

    def _material(self, side: int, contrast: float = 1) -> Array:
        rng = self.rng
        photo = self._any(self.sources.plain_surfaces if rng.random() < 0.7 else self.sources.patterns)
        if rng.random() < 0.45:
            sunny = read(self._any(self.sources.srd)[1])
            # Some of these photos still hold shadows of their own.
            if blur(np.log(sunny[::4, ::4, 1] + np.float32(10)), 2).std() < 0.13:
                photo = sunny
        tiled = shapes.warp(rng, cv2.pyrDown(photo), side, rng.uniform(0.25, 1)) if rng.random() < 0.3 else photo
        [view] = self._view([tiled], side)
        mean = np.float32(cv2.mean(view)[:3])
        contrast *= np.float32(1 if rng.random() < 0.6 else rng.uniform(0.05, 1))
        return np.asarray((mean + (view - mean) * contrast) * np.float32(rng.uniform(0.35, 0.8) / (mean.max() + 0.02)))
