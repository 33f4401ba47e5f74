"""Bright things that are not glare: print, paint, survey markers, lamps, night skies, seeds, sun flecks, clouds, eyes.

Each of DECOYS takes a SIDE×SIDE×3 picture in linear light, and returns it with the thing drawn on.
"""

import string

import cv2
import numpy as np
from numpy.random import Generator

from training.glare.draws import SIDE, blur, colour, frame, log_uniform, mix, noise
from unshade.ops.arrays import Array


def lettering(rng: Generator, picture: Array) -> Array:
    cover, size = np.zeros((SIDE, SIDE), np.uint8), log_uniform(rng, 0.25, 1.5)
    left, top = rng.integers(-20, 80, 2).tolist()
    for line in range(1, rng.integers(2, 6)):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits + " .,:-"), rng.integers(2, 14)))
        place = left, top + round(30 * size * line)
        cv2.putText(cover, text, place, int(rng.integers(5)), size, 255, int(rng.integers(1, 3)), cv2.LINE_AA)
    slant = np.hstack([np.eye(2) + rng.normal(0, 0.3, (2, 2)) * rng.random(), np.zeros((2, 1))])
    slanted = cv2.warpAffine(cover, slant, (SIDE, SIDE), borderMode=cv2.BORDER_WRAP)
    return mix(picture, _paint(rng), slanted.astype(np.float32) / 255)


def poster(rng: Generator) -> Array:
    """Lettering on flat colours."""
    ground = mix(colour(rng), colour(rng), noise(rng, 90) > 0.5)
    return lettering(rng, lettering(rng, ground) if rng.random() < 0.3 else ground)


def painted_ground(rng: Generator, texture: Array) -> Array:
    """Marks on a court, a lawn or a plastic case. On so smooth and vivid a ground they look most like glare."""
    grain = (texture + 0.02) / cv2.blur(texture + 0.02, (21, 21))
    ground = colour(rng) * grain ** rng.uniform(0.03, 0.6) * np.exp(noise(rng, 90) * rng.uniform(0, 0.25))[..., None]
    return (stripes, stripes, markers, label, lettering)[rng.integers(5)](rng, ground)


def label(rng: Generator, picture: Array) -> Array:
    """A white sticker, blank or printed."""
    x, y = frame(rng, rng.uniform(30, SIDE - 30, 2))
    length = log_uniform(rng, 4, 45)
    cover = np.minimum(length - abs(x), length * rng.uniform(0.25, 0.8) - abs(y)).clip(0, 1)
    ink = lettering(rng, np.zeros_like(picture)) * rng.integers(2)
    return mix(picture, rng.uniform(0.7, 1.3) * (1 - ink), cover)


def clouds(rng: Generator, picture: Array) -> Array:
    """Ragged bright clouds on a sky of any hour."""
    billows = sum(noise(rng, grain) * (grain / 50) ** rng.uniform(0.7, 1.1) for grain in (50, 22, 10, 4))
    sky = mix(colour(rng) * 0.6 + 0.1, colour(rng) * 0.5 + 0.2, (noise(rng, 60) * 0.4 + 0.5).clip(0, 1))
    sky = mix(sky, 0.7 + colour(rng) * 0.4, (np.asarray(billows) * rng.uniform(0.3, 1.5) - rng.random()).clip(0, 1))
    return mix(sky, picture, noise(rng, 120) > 1)


def stripes(rng: Generator, picture: Array) -> Array:
    """Road paint and ruled lines, whole or dashed, and worn."""
    along, across = frame(rng, rng.uniform(20, SIDE - 20, 2))
    across += along**2 * float(rng.normal(0, 0.002))
    width, dash = log_uniform(rng, 0.5, 6), log_uniform(rng, 4, 60)
    cover = (width + 0.5 - abs(across % (width * log_uniform(rng, 4, 100)) - width - 0.5)).clip(0, 1)
    cover *= along % dash < dash * rng.uniform(0.4, 1.5)
    return mix(picture, _paint(rng), cover * (1 - rng.uniform(0, 0.5) * abs(noise(rng, 2))).clip(0))


def markers(rng: Generator, picture: Array) -> Array:
    """Survey targets: chequers, crosses, dots and plain squares, most of them on a dark plate."""
    for _ in range(rng.integers(1, 4)):
        size = log_uniform(rng, 2, 16)
        x, y = (axis / size for axis in frame(rng, rng.uniform(8, SIDE - 8, 2)))
        plate = np.maximum(abs(x), abs(y)) < 1
        figure = [x * y > 0, np.minimum(abs(x), abs(y)) < 0.25, x * x + y * y < 0.4, plate][rng.integers(4)]
        if rng.random() < 0.6:
            picture = mix(picture, 0.02, blur(plate.astype(np.float32), 0.5))
        picture = mix(picture, rng.uniform(0.6, 1.3), blur((plate & figure).astype(np.float32), 0.5))
    return picture


def lamps(rng: Generator, picture: Array) -> Array:
    """Lights with their glow, in a scene that is dim beside them."""
    picture, tint = picture * log_uniform(rng, 0.03, 0.6), 0.4 + colour(rng)
    if rng.random() < 0.4:  # Their own light colours the scene.
        picture = picture.mean(axis=2, keepdims=True) * colour(rng) * 4
    count = round(log_uniform(rng, 1, 16))
    for _ in range(count):
        x, y = frame(rng, rng.uniform(0, SIDE, 2))
        reach = (x * x + y * y * rng.uniform(1, 2)) / log_uniform(rng, 0.7, 10 / count**0.5) ** 2
        glow = np.exp(-(np.minimum(reach, 5) ** 2)) * log_uniform(rng, 1, 10) + log_uniform(rng, 0.05, 1) / (
            count**0.5 + reach
        )
        picture = picture + glow[..., None] * tint
    return picture


def night_sky(rng: Generator, picture: Array) -> Array:
    """Stars, and the moon in any phase, on a sky from black to the colours of dusk."""
    sky = colour(rng) * log_uniform(rng, 0.005, 0.6) * np.exp(noise(rng, 120) * 0.2)[..., None]
    stars = (rng.random((SIDE, SIDE), np.float32) < log_uniform(rng, 1e-4, 1e-2)) * np.exp(noise(rng, 1))
    sky = sky + blur(stars, rng.uniform(0.4, 1.2))[..., None] * log_uniform(rng, 0.2, 4)
    if rng.random() < 0.75:
        radius = log_uniform(rng, 1.5, 25)
        x, y = frame(rng, rng.uniform(20, SIDE - 20, 2))
        disc = (radius - np.hypot(x, y)).clip(0, 1) * (np.hypot(x - radius * rng.uniform(0.5, 5), y) - radius).clip(
            0, 1
        )
        face = log_uniform(rng, 0.3, 3) * np.exp(noise(rng, 2 + radius / 2) * rng.uniform(0, 0.3))
        halo = log_uniform(rng, 0.003, 0.4) / (1 + (x * x + y * y) / (radius * rng.uniform(1, 2)) ** 2)
        sky = sky + (blur(disc * face, rng.uniform(0.3, 1.5)) + halo)[..., None] * (0.75 + 0.25 * colour(rng))
    return mix(sky, picture * log_uniform(rng, 0.03, 0.5), noise(rng, 120) > 1)


def seeds(rng: Generator, picture: Array) -> Array:
    """Strewn pale things, such as seeds and daisies. Unlike glints, they lie every way and cast shadows."""
    cover, size = np.zeros((SIDE, SIDE), np.uint8), log_uniform(rng, 1, 4)
    length = rng.uniform(1, 2.5)
    for x, y in rng.integers(SIDE, size=(round(log_uniform(rng, 3, 80)), 2)).tolist():
        axes = round(size * length * rng.uniform(0.7, 1.2)), round(size * rng.uniform(0.7, 1.2))
        cv2.ellipse(cover, (x, y), axes, rng.uniform(0, 180), 0, 360, 255, -1, cv2.LINE_AA)
    share = cover.astype(np.float32) / 255
    shadows = blur(np.roll(share, rng.integers(-2, 3, 2), (0, 1)), 1) * rng.uniform(0.1, 0.7)
    if rng.random() < 0.5:
        picture = colour(rng) * ((picture + 0.02) / cv2.blur(picture + 0.02, (41, 41))) ** rng.uniform(0.1, 0.5)
    return mix(picture * (1 - shadows[..., None]), pale(rng), share)


def pale(rng: Generator) -> Array:
    """A matt, nearly white material."""
    return np.asarray((0.65 + 0.35 * colour(rng)) * rng.uniform(0.5, 1.1) * np.exp(noise(rng, 5) * 0.15)[..., None])


def sun_flecks(rng: Generator, picture: Array) -> Array:
    gaps = blur((noise(rng, log_uniform(rng, 5, 30)) > rng.uniform(0.8, 1.8)).astype(np.float32), rng.uniform(0.6, 3))
    shade = np.array([0.8, 0.95, 1.2], np.float32) * rng.uniform(0.1, 0.4)
    return mix(picture * shade, picture * rng.uniform(1, 2.5), gaps)


def eye(rng: Generator, picture: Array) -> Array:
    """A person's or an animal's eye, with its catchlights."""
    size = log_uniform(rng, 3, 16)
    x, y = (axis / size for axis in frame(rng, rng.uniform(20, SIDE - 20, 2)))
    radius = np.hypot(x, y)
    iris = colour(rng) * log_uniform(rng, 0.02, 0.3)
    ball = mix(np.full_like(picture, rng.uniform(0.15, 0.6)), iris, ((1 - radius) * size).clip(0, 1))
    ball = mix(ball, 0.004, ((rng.uniform(0.3, 0.7) - radius) * size).clip(0, 1))
    for left, top in rng.uniform(-0.45, 0.45, (rng.integers(1, 3), 2)).tolist():
        spot = (rng.uniform(0.1, 0.3) - np.hypot(x - left, (y - top) * rng.uniform(1, 1.6))) * size + 0.5
        ball = mix(ball, log_uniform(rng, 0.3, 2), spot.clip(0, 1))
    lids = rng.uniform(0.7, 1) * (1 - (x / 2.2) ** 2) - abs(y) if rng.random() < 0.7 else 1 - radius
    lashes = mix(picture, 0.01, (1 + lids * rng.uniform(1.5, 5)).clip(0, 1))
    return mix(lashes, ball, (lids * size).clip(0, 1))


def _paint(rng: Generator) -> Array | float:
    return rng.uniform(0.5, 1.3) if rng.random() < 0.8 else colour(rng)


DECOYS = (
    lettering,
    lettering,
    stripes,
    markers,
    lamps,
    lamps,
    night_sky,
    night_sky,
    seeds,
    seeds,
    sun_flecks,
    clouds,
    eye,
    eye,
)
