"""Renders glossy things by the dichromatic model (Shafer, 1985): body colour × shading + lamp colour × lobe.

Scenes are height fields seen from above. Both parts are returned in linear light, as SIDE×SIDE×3 float32.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from training.glare import decoys
from training.glare.draws import SIDE, any_crop, blur, colour, frame, linear, log_uniform, mix, noise
from unshade.despecular.glare.fields import strongest
from unshade.ops.arrays import Array


def still_life(rng: Generator, behind: Array, textures: Sequence[Array], *, plain: bool) -> tuple[Array, Array]:
    """One large object or a heap of small ones, before a picture or a colour. A `plain` one has no decoys."""
    radius = log_uniform(rng, 9, 130)
    if not plain and rng.random() < 0.2:  # Pith between seeds, or a plate between berries.
        radius, behind = log_uniform(rng, 7, 20), decoys.pale(rng)
    height, owner = _heap(rng, radius, most=round(24 * max(1, 20 / radius) ** 1.5))
    cover = blur((owner > 0).astype(np.float32), 0.5)
    normals = _normals(rng, height, owner, radius)
    lamps = [_direction(rng) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    albedo = _albedo(rng, owner, textures)
    if not plain and rng.random() < 0.4:
        albedo = (decoys.lettering, decoys.lettering, decoys.stripes, decoys.seeds)[rng.integers(4)](rng, albedo)
    body = albedo.clip(0, 1) * _shading(rng, normals, lamps, height, radius)[..., None]
    glossy = (rng.random(owner.max() + 1) < 0.9)[owner] * cover * (rng.random() < 0.9)
    gloss = _gloss(rng, normals, lamps) * glossy.astype(np.float32)
    behind = behind * (1 - rng.uniform(0, 0.9) * blur(cover, 3)[..., None])
    return mix(behind, body, cover), gloss[..., None] * _tint(rng)


def backdrop(rng: Generator, photos: Sequence[Array]) -> Array:
    behind = linear(any_crop(rng, photos))
    return blur(behind, rng.uniform(1, 4)) if rng.random() < 0.4 else behind


def skin(rng: Generator) -> tuple[Array, Array]:
    """A cheek or a limb of any complexion, with the broad sheen that a portrait should keep."""
    radius = log_uniform(rng, 35, 130)
    height, owner = _heap(rng, radius)
    normals, lamps = _normals(rng, height, owner, radius), [_direction(rng)]
    albedo = np.array([1, 0.48, 0.32], np.float32) ** rng.uniform(0.7, 1.4) * log_uniform(rng, 0.04, 0.6)
    body = albedo * (_shading(rng, normals, lamps, height, radius) * (owner > 0) + 0.05)[..., None]
    lobe = _lobe((normals @ _halfway(lamps[0])).clip(1e-3, 1), rng.uniform(0.15, 0.4)) * (owner > 0)
    sheen = lobe * log_uniform(rng, 0.05, 0.35) * np.exp(noise(rng, 1.5) * rng.uniform(0.05, 0.2))
    return body, sheen[..., None] * _tint(rng)


def varnished(rng: Generator, photos: Sequence[Array]) -> tuple[Array, Array]:
    """A real photo in which the smooth, vivid regions are taken for rounded objects, and given a gloss."""
    crops = [any_crop(rng, photos, (0.8, 2.5)) for _ in range(6)]
    photo, region = max(((each, _vivid_and_smooth(each)) for each in crops), key=lambda pair: int(pair[1].sum()))
    depth = cv2.distanceTransform(np.pad(region, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    radius = max(float(depth.max()), 4)
    height = blur(np.sqrt(depth * (2 * radius - depth)), 1 + radius / 8)
    gloss = _gloss(rng, _normals(rng, height, np.ones_like(region), radius), [_direction(rng)])
    return linear(photo), (gloss * (depth / 3 - 0.5).clip(0, 1))[..., None] * _tint(rng)


def _vivid_and_smooth(photo: Array) -> Array:
    soft = blur(photo, 1)
    hsv = cv2.cvtColor(soft, cv2.COLOR_RGB2HSV)
    edges = strongest(cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    sky = (hsv[..., 0] > 90) & (hsv[..., 0] < 125)
    region = (hsv[..., 1] > 120) & (hsv[..., 2] > 60) & (edges < 14) & ~sky
    return cv2.medianBlur(region.astype(np.uint8), 5)


def _heap(rng: Generator, radius: float, most: int = 24) -> tuple[Array, Array]:
    """The height of the topmost object, and its number (0 for none)."""
    count = int(np.clip((SIDE / radius) ** 2 * log_uniform(rng, 0.1, 0.7), 1, most))
    length = rng.choice([1, 1, 1.3, 1.6, 2.5, 4, 6]).item()
    squareness = rng.choice([2, 2, 2, 3, 4]).item()
    warp = [noise(rng, radius * rng.uniform(0.7, 1.5)) * rng.uniform(0, 0.12) for _ in range(2)]
    height, owner = np.zeros((SIDE, SIDE), np.float32), np.zeros((SIDE, SIDE), np.uint8)
    for number in range(1, count + 1):
        x, y = frame(rng, rng.uniform(10, SIDE - 10, 2))
        size = radius * rng.uniform(0.7, 1.2)
        inside = 1 - abs(x / (size * length) + warp[0]) ** squareness - (y / size + warp[1]) ** 2
        top = size * (np.sqrt(inside.clip(0)) + rng.uniform(0, 0.7))
        above = (inside > 0) & (top > height)
        height[above], owner[above] = top[above], number
    return height, owner


def _normals(rng: Generator, height: Array, owner: Array, radius: float) -> Array:
    """Unit normals, with dents and a fine grain that break highlights up."""
    for grain, steepest in (
        (radius * rng.uniform(0.2, 0.7), 0.2),
        (rng.uniform(3, 8), 0.1),
        (rng.uniform(1.3, 3), 0.1),
    ):
        if rng.random() < 0.6:
            height = height + noise(rng, grain) * grain * steepest * log_uniform(rng, 0.1, 1)
    down, right = np.gradient(height)
    normals = np.dstack([-right, -down, np.ones_like(height)])
    # Where one object hides another, the slope between their pixels belongs to neither.
    normals[cv2.morphologyEx(owner, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0, 2] = 0.3
    return np.asarray(normals / np.sqrt(np.einsum("...i,...i", normals, normals))[..., None])


def _albedo(rng: Generator, owner: Array, textures: Sequence[Array]) -> Array:
    palette = np.array([colour(rng) for _ in range(owner.max() + 1)])
    if rng.random() < 0.5:
        palette = palette[0] * np.exp(rng.normal(0, 0.25, palette.shape)).astype(np.float32)
    albedo = palette[owner]
    if rng.random() < 0.4:
        albedo = mix(albedo, colour(rng), (noise(rng, log_uniform(rng, 15, 80)) * 0.5).clip(0, 1))
    if rng.random() < 0.6:
        texture = linear(any_crop(rng, textures)) + 0.02
        albedo = albedo * (texture / cv2.blur(texture, (41, 41))) ** rng.uniform(0.1, 0.7)
    for _ in range(rng.choice([0, 0, 0, 1, 2, 3, 5, 7])):
        field = noise(rng, log_uniform(rng, 10, 50)) - rng.uniform(0.3, 1.2)
        painted = field > 0 if rng.random() < 0.6 else abs(field) < 0.15
        albedo = mix(albedo, colour(rng) if rng.random() < 0.7 else rng.uniform(0.4, 0.9), painted)
    return np.asarray(albedo)


def _shading(rng: Generator, normals: Array, lamps: list[Array], height: Array, radius: float) -> Array:
    direct = np.mean([(normals @ lamp).clip(0) for lamp in lamps], axis=0)
    ambient = rng.uniform(0, 0.8) ** 2
    reach = 2 * round(radius / 2) + 1
    occlusion = np.exp(-(cv2.blur(height, (reach, reach)) - height).clip(0) / radius * rng.uniform(1, 6))
    return np.asarray((ambient + (1 - ambient) * direct) * occlusion)


def _gloss(rng: Generator, normals: Array, lamps: list[Array]) -> Array:
    """The strength of the mirrored light: GGX lobes of small lamps, or the soft image of a window."""
    total = np.zeros((SIDE, SIDE), np.float32)
    roughness, window = log_uniform(rng, 0.04, 0.3), rng.random() < 0.35
    for lamp in lamps:
        half = _halfway(lamp)
        facing = (normals @ half).clip(1e-3, 1)
        if window:
            across = np.cross(half, rng.normal(size=3)).astype(np.float32)
            across /= np.linalg.norm(across)
            x, y = (abs(normals @ axis) / rng.uniform(0.05, 0.3) for axis in (across, np.cross(half, across)))
            lobe = 1 / (1 + (x**4 + y**4) ** rng.uniform(0.8, 3)) * log_uniform(rng, 0.1, 1.8)
        else:
            lobe = _lobe(facing, roughness) * log_uniform(rng, 0.2, 2.5) * (0.1 / roughness) ** 0.8
        if rng.random() < 0.3:  # A rough base under a clear coat.
            lobe = lobe + _lobe(facing, rng.uniform(0.3, 0.6)) * log_uniform(rng, 0.01, 0.06)
        total += lobe * (facing * 3 - 1.2).clip(0, 1)
    if rng.random() < 0.5:
        total *= np.exp(noise(rng, log_uniform(rng, 1.2, 6)) * rng.uniform(0, 0.4))
    return total


def _lobe(facing: Array, roughness: float) -> Array:
    return np.asarray(1 / (1 + (1 / facing**2 - 1) / roughness**2) ** 2)


def _halfway(lamp: Array) -> Array:
    """The normal that mirrors `lamp` into the camera."""
    half = lamp + np.array([0, 0, 1], np.float32)
    return np.asarray(half / np.linalg.norm(half))


def _direction(rng: Generator) -> Array:
    direction = np.array([*rng.normal(0, 0.55, 2), 1], np.float32)
    return np.asarray(direction / np.linalg.norm(direction))


def _tint(rng: Generator) -> Array:
    """A lamp's colour after white balance: nearly white, and often the blue of the sky."""
    blueness = rng.normal(0.02, 0.1) if rng.random() < 0.85 else rng.uniform(0.1, 0.45)
    return np.asarray(np.exp(blueness * np.array([-1, 0, 1]) + rng.normal(0, 0.03, 3)), np.float32)
