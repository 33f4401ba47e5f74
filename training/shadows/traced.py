"""Lights a ray-traced scene anew for each sample: its ground, its sun and sky, its water, and a shadow from outside."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows.sample import Sample, mask_of, over, shadow_label
from training.shadows.shapes import blur, log_uniform, waves
from unshade.ops.arrays import Array
from unshade.ops.filters import ramp

_GAMMA = 2.2


class Layers(NamedTuple):
    """Each is S×S×C, in linear light."""

    albedo: Array
    """Of the things. The next four say how much of a pixel is something else, or foliage."""
    ground: Array
    wall: Array
    backdrop: Array
    foliage: Array
    cosine: Array
    """Of the angle to the sun."""
    shaded: Array
    """The share of the sun that other things hide."""
    own: Array
    """The share that a thing hides from itself."""
    sky: Array
    from_ground: Array
    from_things: Array
    mirrored: Array
    mirrored_sky: Array
    fresnel: Array
    on_material: Array
    under_sun: Array
    """These two are places in a picture that spans −½ to ½: on the ground or wall, and as the sun sees it."""

    @classmethod
    def load(cls, path: Path) -> "Layers":
        return cls(**{name: each.astype(np.float32) for name, each in np.load(path).items()})

    def save(self, path: Path) -> None:
        with path.with_suffix(".part").open("wb") as file:
            np.savez(file, **{name: each.astype(np.float16) for name, each in self._asdict().items()})
        path.with_suffix(".part").replace(path)


class Dressing(NamedTuple):
    """Square pictures, 0 to 1."""

    ground: Array
    wall: Array
    backdrop: Array
    cover: Array
    """The shadow of something out of view."""
    water: Array


def sample(rng: Generator, scene: Layers, dressing: Dressing, side: int) -> Sample:
    """Shadows that others cast go. A thing's unlit side stays, and so does the dark right under it."""
    is_near = ramp(np.abs(scene.under_sun[..., 1:]), 1.6, 1.2)
    cover = _mapped(dressing.cover, scene.under_sun) * is_near * (1 - scene.foliage)
    water = _mapped(dressing.water, scene.on_material) * scene.ground
    blocked = 1 - (1 - scene.shaded) * (1 - cover)
    removed = blocked * ramp(scene.sky, 0.08, 0.3)
    ambient, direct = _light(rng, scene, dressing, water)
    shaded, lit = _developed(rng, ambient + direct * (1 - blocked), ambient + direct * (1 - blocked + removed))
    shaded, lit = (over(dressing.backdrop, each, scene.backdrop[..., 0]) for each in (shaded, lit))
    sunlit = ramp(scene.cosine, 0.03, 0.2) * (1 - scene.own)
    gain = np.log((lit + 0.01) / (shaded + 0.01))
    mask = mask_of(blocked * sunlit * (1 - scene.backdrop))[..., 0] * ramp(gain.mean(axis=2), 0.03, 0.12)
    # Whether a pale thing's unlit side is a shadow is a matter of taste. A dark thing's, or a tree's, is none.
    is_pale = np.maximum(scene.wall, ramp(scene.albedo.mean(axis=2, keepdims=True), 0.04, 0.12) * (1 - scene.foliage))
    known = 1 - np.maximum(0.9 * (1 - sunlit) * is_pale, blocked * water)[..., 0]
    flip = rng.choice([1, -1])
    shaded, lit, mask, gain, known = (
        cv2.resize(each[:, ::flip], (side, side)) for each in (shaded, lit, mask, gain, known)
    )
    return Sample(shaded, mask, gain, has_shadow=shadow_label(mask), lit=lit, known=known)


def _light(rng: Generator, scene: Layers, dressing: Dressing, water: Array) -> tuple[Array, Array]:
    """What each pixel shows without the sun, and what the sun adds."""
    blue = rng.exponential(0.3) % 1 if rng.random() < 0.65 else rng.normal(0, 0.12)
    sky = np.float32(log_uniform(rng, 0.03, 0.55) * np.exp(blue * np.array([-1, -0.1, 1.1]) + rng.normal(0, 0.03, 3)))
    ground, wall = (_mapped(each**_GAMMA, scene.on_material) for each in (dressing.ground, dressing.wall))
    albedo = scene.albedo + 0.006 + scene.ground * ground + scene.wall * wall
    # Part of a surface's texture is the sun's own modelling of it, which shade lacks.
    grey = albedo.mean(axis=2)
    relief = (grey / blur(grey, rng.uniform(2, 6)))[..., None] ** np.float32(rng.uniform(0, 0.45))
    relief = 1 + (relief - 1) * (scene.ground + scene.wall)
    deep = np.float32(log_uniform(rng, 0.004, 0.08) * np.exp(rng.normal([-0.3, 0, -0.2], 0.25)))
    albedo += water * (deep - albedo) * np.float32(1 if rng.random() < 0.8 else rng.uniform(0.5, 0.8))
    thrown = scene.from_ground * np.float32(cv2.mean(dressing.ground)[:3]) ** _GAMMA + scene.from_things
    mirrored = scene.mirrored + scene.mirrored_sky * (sky + 0.1) * np.float32(rng.uniform(1, 2.5))
    gloss = (1 - scene.ground - scene.wall - scene.foliage) * np.float32(rng.uniform(0, 0.6))
    sheen = scene.fresnel * (gloss * mirrored + water * _rippled(rng, mirrored))
    ambient = albedo / (relief + 1e-3) * (sky * (scene.sky + 0.05) + thrown * np.float32(rng.uniform(0.3, 1))) + sheen
    return ambient, albedo * scene.cosine * (1 - scene.own) * (1 - water * np.float32(rng.uniform(0, 0.8)))


def _rippled(rng: Generator, mirrored: Array) -> Array:
    side = len(mirrored)
    ripples = cv2.resize(rng.standard_normal((rng.integers(60, 300), rng.integers(8, 60), 2), np.float32), (side, side))
    rows, columns = np.indices((side, side), np.float32) + np.moveaxis(ripples, 2, 0) * log_uniform(rng, 0.3, 6)
    moved = cv2.remap(mirrored, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return moved * np.exp(rng.uniform(0, 0.25) * ripples[..., :1] + 0.1 * waves(rng, side, 3)[..., None])


def _developed(rng: Generator, shaded: Array, lit: Array) -> list[Array]:
    """Both at one exposure, through a tone curve with a shoulder."""
    exposure = np.float32(log_uniform(rng, 0.35, 1.25) / (np.percentile(lit[::8, ::8].max(axis=2), 85) + 1e-3))
    exposed = (np.maximum(each, 0) * exposure for each in (shaded, lit))
    return [(each / np.sqrt(1 + each * each)) ** np.float32(1 / _GAMMA) for each in exposed]


def _mapped(picture: Array, places: Array) -> Array:
    """`picture`, mirrored on all sides, as it is seen at `places`. Far away it fades to its blur, and then its mean."""
    places = (places + 0.5) * np.float32(len(picture))
    footprint = np.abs(cv2.Sobel(places[..., 1], -1, 0, 1, scale=1 / 8))[..., None]
    sharp, soft = (
        np.atleast_3d(cv2.remap(each, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))
        for each in (picture, blur(picture, 2))
    )
    near = sharp + (soft - sharp) * ramp(footprint, 2, 6)
    return near + (picture.mean(axis=(0, 1)) - near) * ramp(footprint, 10, 40) * (picture.ndim == 3)
