"""Face recognition across lighting, by local non-negative matrix factorisation and the nearest neighbour (§5.4).

The faces come aligned and cropped. They are treated at their own size, then shrunk and cut to an ellipse.
"""

import re
from pathlib import Path

import cv2
import numpy as np

from benchmarks.applications.treatments import Treatment, read
from unshade.ops.arrays import Array

COLUMNS = ("random half known", "only frontal light known")
SIZE = (62, 71)
"""Puts the eyes of Extended Yale B's crops about 35 pixels apart, as in the thesis."""
BASES = 81
ITERATIONS = 1000
"""After a few hundred the bases are not yet local, and the treatments rank differently."""
FRONTAL = 12
"""Degrees between the light and the camera."""


def measure(folder: Path, treat: Treatment) -> list[str]:
    paths = sorted(folder.glob("*/*A[+-]*E[+-]*"))
    faces = np.stack([_normalise(treat(read(path, cv2.IMREAD_GRAYSCALE))) for path in paths])
    people = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    frontal = np.array([_light_angle(path.name) <= FRONTAL for path in paths])
    return [f"{recognise(faces, people, known):.1%}" for known in (_random_half(people), frontal)]


def recognise(faces: Array, people: Array, known: Array) -> float:
    """The share of the `faces` (one a row) outside `known` whose nearest known face is the same person's."""
    points = faces @ np.linalg.pinv(local_nmf(faces[known].T, BASES)).T
    distances = np.square(points[known]).sum(axis=1) - 2 * points[~known] @ points[known].T
    return float(np.mean(people[known][distances.argmin(axis=1)] == people[~known]))


def local_nmf(data: Array, count: int) -> Array:
    """pixels×count bases for pixels×faces `data`, by the multiplicative updates of Li, Hou, Zhang and Cheng (2001)."""
    random, data = np.random.default_rng(0), np.ascontiguousarray(data)
    bases = random.random((len(data), count), np.float32)
    weights = random.random((count, data.shape[1]), np.float32)
    for _ in range(ITERATIONS):
        weights = np.sqrt(weights * (bases.T @ (data / (bases @ weights))))
        bases *= (data / (bases @ weights)) @ weights.T
        # The floor keeps the quotients defined, and keeps out denormal numbers, which are slow.
        bases = np.maximum(bases / bases.sum(axis=0), 1e-12)
    return bases


def _normalise(face: Array) -> Array:
    """The pixels inside the ellipse, from 1 to 256 so that no face is all zeros."""
    y, x = np.ogrid[-1 : 1 : SIZE[1] * 1j, -1 : 1 : SIZE[0] * 1j]
    return np.asarray(cv2.resize(face, SIZE, interpolation=cv2.INTER_AREA)[x**2 + y**2 <= 1] + np.float32(1))


def _random_half(people: Array) -> Array:
    random, known = np.random.default_rng(0), np.zeros(len(people), bool)
    for person in np.unique(people):
        own = random.permutation(np.flatnonzero(people == person))
        known[own[: len(own) // 2]] = True
    return known


def _light_angle(name: str) -> float:
    """From a name such as yaleB01_P00A+035E-20, which gives the light's azimuth and elevation."""
    azimuth, elevation = np.radians([int(angle) for angle in re.findall(r"[AE]([+-]\d+)", name)])
    return float(np.degrees(np.arccos(np.cos(azimuth) * np.cos(elevation))))
