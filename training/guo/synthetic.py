"""Shadows cast on photographed surfaces, where the materials are known as well as the light."""

import cv2
import numpy as np

from unshade.ops.arrays import Array

SIZE = 640, 428
MATERIALS = 3


def cast(surfaces: list[Array], shapes: list[Array], random: np.random.Generator) -> tuple[Array, Array, Array]:
    """A photo of one to three surfaces under a shadow with one of the `shapes`; its mask; and its materials."""
    materials = np.zeros(SIZE[::-1], np.uint8)
    for number in range(1, random.integers(MATERIALS) + 1):
        materials[_shape(shapes, random) if random.random() < 0.5 else _half_plane(random)] = number
    lit = np.choose(materials[..., None], [_surface(surfaces, random) for _ in range(materials.max() + 1)])
    mask = _shape(shapes, random)
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), np.exp(random.uniform(0, 2.3)))
    # The sky makes most shadows blue, and indoors they keep the lamp's colour.
    ambient = random.uniform(0.3, 0.75) ** (1 + random.uniform(-0.05, 0.3) * np.array([1, 0, -1]))
    lamp = np.array([1.25, 0.9, 0.45]) ** (random.uniform(0, 1) * (random.random() < 0.3))
    photo = lit * lamp * (1 - cover[..., None] * (1 - ambient)) + random.normal(0, 1, lit.shape)
    encoded = cv2.imencode(".jpg", photo.clip(0, 255).astype(np.uint8)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)), cover > 0.5, materials


def _surface(surfaces: list[Array], random: np.random.Generator) -> Array:
    """A surface at a random brightness, contrast and slope of light."""
    surface = surfaces[random.integers(len(surfaces))]
    mean = surface.mean(axis=(0, 1))
    slope = 1 + random.uniform(-0.12, 0.12) * np.linspace(-1, 1, SIZE[0])[:, None]
    return np.asarray(
        (mean + (surface - mean) * random.uniform(0.3, 1)) * slope * random.uniform(80, 200) / mean.mean()
    )


def _shape(shapes: list[Array], random: np.random.Generator) -> Array:
    shape = np.rot90(shapes[random.integers(len(shapes))], int(random.integers(4)))
    return np.asarray(cv2.resize(shape.astype(np.float32), SIZE) > 0.5)


def _half_plane(random: np.random.Generator) -> Array:
    rows, columns = np.indices(SIZE[::-1])
    angle = random.uniform(0, 2 * np.pi)
    return np.asarray(
        (rows - SIZE[1] / 2) * np.sin(angle) + (columns - SIZE[0] / 2) * np.cos(angle) > random.uniform(0, 150)
    )
