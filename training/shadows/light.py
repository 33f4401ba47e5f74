"""How shadows and cameras change a picture. Images are float32 sRGB, 0 to 1; a gain is the log of lit over shaded."""

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows.shapes import blur, log_uniform, waves
from unshade.ops.arrays import Array


def shadow_gain(rng: Generator, cover: Array, depth: float, blue: float | None = None) -> Array:
    """The gain under a `cover` of 0 to 1, for a shadow whose umbra needs about `depth`."""
    side = len(cover)
    # Skylight is bluer than the sun; indoors the light that is left may be any colour.
    if blue is None:
        blue = rng.exponential(0.2) % 0.9 if rng.random() < 0.6 else rng.normal(0, 0.07)
    tint = 1 + np.array([0.7, 0.1, -1]) * blue + rng.normal(0, 0.02, 3)
    # Less of the sky is seen from deep inside a shadow.
    occluded = blur(cover, side * rng.uniform(0.03, 0.1))
    varying = np.exp(rng.uniform(0, 0.15) * waves(rng, side, rng.uniform(1, 3))) * (
        1 + rng.uniform(0, 0.5) * (occluded - 0.6)
    )
    gamma = rng.uniform(1.2, 2.4)
    blocked = 1 - np.exp(cv2.merge([varying * np.float32(-gamma * depth * each) for each in tint]))
    gain = np.log(np.maximum(1 - cv2.merge([cover] * 3) * blocked, 1e-4)) * np.float32(-1 / gamma)
    return gain + cv2.merge([occluded * np.float32(depth * max(0, rng.uniform(-0.06, 0.1)))] * 3)


def shade(rng: Generator, lit: Array, gain: Array) -> Array:
    """Darken by `gain`, with the flatter relief and the veil that real shadows have."""
    inside = np.minimum(gain * np.float32(1 / max(gain.max(), 0.1)), 1)
    local = blur(lit, rng.uniform(2, 8))
    flattened = lit + (local - lit) * inside * np.float32(np.clip(rng.uniform(-0.3, 0.55), -0.1, 1))
    curve = (lit.mean() - flattened) * inside * np.float32(rng.uniform(-0.15, 0.25))
    return np.asarray((flattened + curve) * np.exp(-gain))


def bounced(rng: Generator, shaded: Array, lit: Array, cover: Array, things: Array) -> Array:
    """With the colour that sunlit `things` (black elsewhere) throw into the shadows beside them."""
    thrown = blur(things * things, rng.uniform(6, 30)) * np.float32(rng.uniform(0, 0.6))
    return np.sqrt(np.maximum(shaded, 0) ** 2 + lit * lit * thrown * cover[..., None])


def falloff(rng: Generator, side: int) -> Array:
    """The light of a lamp or a flash, which fades away from its spot."""
    offsets = np.indices((side, side), np.float32) / side - np.float32(rng.uniform(0.3, 0.9, (2, 1, 1)))
    return np.exp(np.float32(-rng.uniform(0.3, 2.5)) * np.square(offsets).sum(axis=0))[..., None]


def crushed(rng: Generator, image: Array, gain: Array) -> tuple[Array, Array]:
    """The image and its gain under a hard tone curve, in which shadows are all but black."""
    power, black = np.float32(rng.uniform(1.2, 1.9)), np.float32(rng.uniform(0, 0.05))
    exposure = np.float32(max(image.mean(), 0.05) ** ((1 - power) * rng.uniform(0.3, 0.8)))
    shaded, lit = (
        np.clip(np.maximum(each, 0) ** power * exposure - black, 0, 1) for each in (image, image * np.exp(gain))
    )
    return shaded, np.log((lit + 0.03) / (shaded + 0.03))


def regrade(rng: Generator, image: Array, amount: float = 1) -> Array:
    """Another exposure, white balance and saturation."""
    saturation = 1 + amount * rng.uniform(-0.4, 0.25)
    warmth = rng.normal(0, 0.05) if rng.random() < 0.85 else rng.uniform(0.1, 0.45)
    balance = np.exp(amount * (rng.uniform(-0.3, 0.15) + warmth * np.array([0.6, 0, -1.4]) + rng.normal(0, 0.02, 3)))
    matrix = np.diag(balance) @ (saturation * np.eye(3) + (1 - saturation) / 3)
    return np.clip(cv2.transform(image, matrix), 0, 1)


def photograph(rng: Generator, image: Array) -> Array:
    """To uint8, with a camera's sharpening, noise and compression."""
    return record(rng, sharpen(image, rng.uniform(-0.8, 0.8), 1) if rng.random() < 0.4 else image)


def sharpen(image: Array, amount: float, sigma: float) -> Array:
    return cv2.addWeighted(image, 1 + amount, blur(image, sigma), -amount, 0)


def record(rng: Generator, image: Array) -> Array:
    """To uint8, with noise and compression."""
    if rng.random() < 0.6:
        noise = rng.standard_normal(image.shape[:2], np.float32) * np.float32(log_uniform(rng, 0.001, 0.012))
        image = image + cv2.merge([noise] * 3)
    pixels = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    if rng.random() < 0.5:
        encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 97))])[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return pixels


def edge_ratio(image: Array, mask: Array) -> tuple[Array, Array]:
    """A stand-in for the gain of real shadows, read across their edges, and a weight for how far to trust it."""
    shadow = (mask > 0.5).astype(np.uint8)
    inner = cv2.erode(shadow, np.ones((7, 7), np.uint8))
    outer = cv2.erode(1 - shadow, np.ones((7, 7), np.uint8))
    logs = np.log(image + 0.01)

    def mean_of(side: Array) -> tuple[Array, Array]:
        share = cv2.blur(side.astype(np.float32), (17, 17))
        return cv2.blur(logs * side[..., None], (17, 17)), share

    (dark, dark_share), (bright, bright_share) = mean_of(inner), mean_of(outer)
    edge = (shadow > cv2.erode(shadow, None)) & (dark_share > 0.05) & (bright_share > 0.05)
    steps = bright[edge] / bright_share[edge, None] - dark[edge] / dark_share[edge, None]
    _, labels = cv2.connectedComponents(shadow)
    owners = labels[edge]
    ratios, trust = np.zeros((labels.max() + 1, 3), np.float32), np.zeros(labels.max() + 1, np.float32)
    for label in np.flatnonzero(np.bincount(owners) > 25):
        own = steps[owners == label]
        ratios[label] = np.median(own, axis=0)
        agreeing = np.abs(own - ratios[label]).max(axis=1) < 0.08 + 0.15 * ratios[label].mean()
        trust[label] = np.clip(2.5 * agreeing.mean() - 0.75, 0, 1) * (ratios[label].min() > 0.03)
    return ratios[labels], trust[labels] * inner
