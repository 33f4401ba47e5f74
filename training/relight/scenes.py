"""A pool of scenes on disk: photos with and without their shadows, and what the stages before relight make of them.

The detector costs more than a training step does, so it sees each scene once, and training many crops of it.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import light
from training.shadows.sample import Sample
from training.shadows.samples import Sampler
from training.shadows.shapes import blur, log_uniform
from training.shadows.sources import Sources
from unshade.detect import network
from unshade.matte import guided
from unshade.ops.arrays import Array
from unshade.ops.scaling import resized
from unshade.relight.learned import cues_of, hue_of
from unshade.settings.shadows import Guided, Network
from unshade.stages import Detection
from unshade.working_copy import WorkingCopy

SIDE, HUE_SIDE = 448, 56
HUE_LEVELS = 127
CUE_LEVELS = np.float32([255, 255, 100])


class Example(NamedTuple):
    """All are uint8."""

    shaded: Array
    lit: Array
    cues: Array
    """At half size, times `CUE_LEVELS`."""
    trust: Array
    """At half size: how far `lit` is right in its broad colours, and in its detail."""
    hue: Array
    """At `HUE_SIDE`: plus 1, times `HUE_LEVELS`."""

    @classmethod
    def load(cls, path: Path) -> "Example":
        half = SIDE // 2
        shapes = (SIDE, SIDE, 3), (SIDE, SIDE, 3), (half, half, 3), (half, half, 2), (HUE_SIDE, HUE_SIDE, 2)
        parts = np.split(np.fromfile(path, np.uint8), np.cumsum(np.prod(shapes[:-1], axis=1)))
        return cls(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))

    def save(self, path: Path) -> None:
        path.with_suffix(".part").write_bytes(b"".join(each.tobytes() for each in self))
        path.with_suffix(".part").replace(path)


def fill(folder: Path, count: int, sources: Sources, detector: Network, seed: int) -> None:
    """Make those of `count` scenes that the folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    sampler = Sampler(sources, np.random.default_rng(seed))
    sampler.shares = {
        sampler.pair: 0.28,
        sampler.staged: 0.22,
        sampler.soft: 0.06,
        sampler.cluttered: 0.06,
        sampler.still_life: 0.08,
        sampler.unlit: 0.01,
        sampler.dappled: 0.08,
        sampler.surface: 0.05,
        sampler.aerial: 0.01,
        sampler.town: 0.02,
        sampler.labelled: 0.03,
        sampler.everyday: 0.02,
        sampler.portrait: 0.03,
        sampler.face: 0.03,
        sampler.page: 0.01,
        sampler.shadowless: 0.01,
    }
    for index in range(count):
        if not (path := folder / f"{index}.scene").exists():
            sampler.rng = np.random.default_rng([seed, index])
            _example(sampler.rng, sampler.scene_of_any_kind(SIDE), detector).save(path)


def _example(rng: Generator, sample: Sample, detector: Network) -> Example:
    is_real_pair = sample.is_real_pair
    if sample.lit is None:
        shaded, lit, trust = _from_edges(rng, sample)
    else:
        shaded, lit, trust = sample.image, sample.lit, np.ones((SIDE, SIDE, 2), np.float32)
        if is_real_pair and rng.random() < 0.6:
            shaded, lit = (_bytes(each) for each in (shaded, lit))
        else:
            shaded, lit = _photographed(rng, _deepened(rng, sample) if is_real_pair else _hazy(rng, sample), lit)
    drawn = rng.random() < 0.1 and not sample.is_page
    cues, hue = _cues(shaded, detector, sample.mask > rng.uniform(0.1, 0.9) if drawn else None)
    if not sample.is_complete and not sample.is_portrait:
        # A shadow that is in both photos of a pair must not teach that shadows stay.
        cues *= _around(sample.mask, 14 if is_real_pair else 6)[..., None]
    if not sample.is_page:
        # What the detector has missed, the relight is not to look for.
        missed = _around(sample.mask, 6) * (1 - _around(cues[..., 0], 20))
        trust *= 1 - missed[..., None]
    halves = (cv2.resize(each, None, fx=0.5, fy=0.5) for each in (cues * CUE_LEVELS, trust * 255))
    hue = (resized(hue, (HUE_SIDE, HUE_SIDE)) + 1) * HUE_LEVELS
    return Example(shaded, lit, *(cv2.convertScaleAbs(np.maximum(each, 0)) for each in (*halves, hue)))


def _cues(image: Array, detector: Network, drawn: Array | None) -> tuple[Array, Array]:
    photo = WorkingCopy(image, None)
    detection = network.study(photo, detector) if drawn is None else Detection.of(photo, drawn.astype(np.float32))
    return cues_of(detection, guided.study(photo, detection, Guided())), hue_of(detection)


def _from_edges(rng: Generator, sample: Sample) -> tuple[Array, Array, Array]:
    """A photo with a mask alone: nothing changes outside it, and inside, its edge may tell the broad colours."""
    outside = 1 - cv2.dilate(sample.mask, np.ones((9, 9), np.uint8))
    shaded = light.photograph(rng, sample.image)
    lit = _bytes((shaded / np.float32(255) + 0.01) * np.exp(sample.gain) - 0.01)
    outside *= sample.known
    return shaded, lit, np.dstack([np.maximum(outside, sample.trust * sample.mask), outside]).astype(np.float32)


def _deepened(rng: Generator, sample: Sample) -> Array:
    """A real shadow under a darker or bluer sky."""
    tint = np.array([0.6, 0.1, -0.7]) * rng.uniform(-0.15, 0.5)
    return sample.image * np.exp(-blur(sample.gain, 0.8) * np.float32(rng.uniform(-0.15, 0.8) + tint))


def _hazy(rng: Generator, sample: Sample) -> Array:
    """Shade with the sky's sheen, or the air's, lying over it."""
    if rng.random() < 0.6:
        return sample.image
    sheen = np.float32(rng.uniform(0, 0.07) * np.array([rng.uniform(0.3, 1), 1, rng.uniform(1, 1.9)]))
    return sample.image + sheen * (1 - np.exp(-sample.gain))


def _photographed(rng: Generator, shaded: Array, lit: Array) -> tuple[Array, Array]:
    """Both through one camera: the same tone curve, sharpening, noise and compression."""
    black, contrast, vivid = rng.uniform(-0.04, 0.05), rng.uniform(-0.1, 0.45), log_uniform(rng, 0.9, 1.45)
    saturation = np.eye(3) * vivid + (1 - vivid) / 3 if rng.random() < 0.96 else np.full((3, 3), 1 / 3)
    seed, quality = rng.integers(1 << 32), int(rng.integers(45, 90)) if rng.random() < 0.35 else None

    def through(image: Array) -> Array:
        image = np.clip((cv2.transform(image, saturation) - np.float32(black)) / np.float32(1 - black), 0, 1)
        image += np.float32(contrast) * image * (1 - image) * (2 * image - 0.8)
        pixels = light.photograph(np.random.default_rng(seed), image)
        if quality is None:
            return pixels
        return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)

    return through(shaded), through(lit)


def _around(share: Array, radius: int) -> Array:
    grown = cv2.dilate((share > 0.3).astype(np.float32), np.ones((2 * radius + 1,) * 2, np.uint8))
    return cv2.blur(grown, (radius, radius))


def _bytes(image: Array) -> Array:
    return cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
