"""Training samples. Each is SIDE×SIDE×7 uint8: the photo, the photo without its glare, and the mask of the glare."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from training.glare import decoys, render
from training.glare.draws import SIDE, any_crop, blur, linear, log_uniform
from unshade.despecular.glare.fields import strongest
from unshade.ops.arrays import Array


@dataclass
class Sources:
    photos: list[Array]
    people: list[Array]
    textures: list[Array]
    endoscopy: list[Array]

    @classmethod
    def load(cls, data: Path) -> Self:
        # Both lists are model-labelled. Photos that show real gloss are no examples of its absence.
        glossy, people = (Path(__file__).with_name(name).read_text().split() for name in ("glossy.txt", "people.txt"))

        def read(*patterns: str, but: Sequence[str] = glossy) -> list[Array]:
            paths = sorted(path for pattern in patterns for path in data.glob(pattern))
            if not paths:
                raise SystemExit(f"{data} holds no {' or '.join(patterns)}")
            return [_read(path) for path in paths if not any(map(path.match, but))]

        frames, masks = read("gloss-endoscopy/input/*"), read("gloss-endoscopy/mask/*")
        return cls(
            photos=read(
                "unlabelled/*/*",
                "unlabelled/cid22/*",
                "sbu/input/*",
                "uiuc/input/*",
                "aerial/city/*00.*",
                but=glossy + people,
            ),
            people=read(*people, *people[1:] * 3),
            textures=read("surfaces/*/*"),
            endoscopy=[_inpainted(frame, mask[..., 0]) for frame, mask in zip(frames, masks, strict=True)],
        )


def rendered(rng: Generator, sources: Sources) -> Array:
    if rng.random() < 0.15:
        body, gloss = render.varnished(rng, sources.photos)
        matt, photo = _photograph(rng, body, gloss, studio=False, softness=0.3)
    else:
        studio = rng.random() < 0.55
        dark = rng.random() < (0.85 if studio else 0.2)
        behind = np.full(3, log_uniform(rng, 0.0002, 0.01)) if dark else render.backdrop(rng, sources.photos)
        body, gloss = render.still_life(rng, behind, sources.textures, plain=studio and dark)
        matt, photo = _photograph(rng, body, gloss, studio=studio, softness=log_uniform(rng, 0.4, 1.2))
    rise = strongest(cv2.subtract(photo, matt))
    mask = rise > 8 + 0.08 * strongest(photo) + 0.1 * cv2.dilate(rise, np.ones((9, 9), np.uint8))
    photo, matt = _saved(rng, photo, matt)
    return np.dstack([photo, np.where(rise[..., None] > 1, matt, photo), mask.astype(np.uint8) * 255])


def endoscopic(rng: Generator, sources: Sources) -> Array:
    """Real highlights with people's masks. Some get other colours, so that the lesson is not about pink."""
    sample = any_crop(rng, sources.endoscopy, (1, 1) if rng.random() < 0.6 else (1, 1.6))
    order = rng.permutation(3) if rng.random() < 0.25 else np.arange(3)
    return sample[..., [*order, *(order + 3), 6]]


def without_glare(rng: Generator, sources: Sources) -> Array:
    kind = rng.choice([_everyday, _decoy, _person, _skin], p=[0.47, 0.41, 0.1, 0.02])  # type: ignore[arg-type]
    photo = kind(rng, sources)
    if rng.random() < 0.03:
        photo = photo[..., [1, 1, 1]]
    return _unchanged(photo)


def misleading(rng: Generator, pieces: Sequence[Array]) -> Array:
    """One of the `pieces` that misled a network, varied so that it is not learnt by heart."""
    photo = any_crop(rng, pieces, (0.7, 1.3))
    return _unchanged(photo if rng.random() < 0.4 else _toned(rng, photo, log_uniform(rng, 0.8, 1.4)))


def _unchanged(photo: Array) -> Array:
    return np.dstack([photo, photo, np.zeros((SIDE, SIDE), np.uint8)])


def _everyday(rng: Generator, sources: Sources) -> Array:
    photo = any_crop(rng, sources.photos if rng.random() < 0.87 else sources.textures, (0.6, 2))
    if rng.random() < 0.6:
        return photo
    photo = _toned(rng, photo, log_uniform(rng, 0.7, 1.7))
    return photo[..., rng.permutation(3)] if rng.random() < 0.3 else photo


def _decoy(rng: Generator, sources: Sources) -> Array:
    if rng.random() < 0.5:
        light = decoys.painted_ground(rng, linear(any_crop(rng, sources.textures)))
    elif rng.random() < 0.2:
        light = decoys.poster(rng)
    else:
        ground = any_crop(rng, sources.photos if rng.random() < 0.7 else sources.textures, (0.6, 2))
        light = decoys.DECOYS[rng.integers(len(decoys.DECOYS))](rng, linear(ground))
    return _saved(rng, _bytes(blur(light, rng.uniform(0.3, 0.9)).clip(0) ** (1 / 2.2)))[0]


def _person(rng: Generator, sources: Sources) -> Array:
    """Steep curves stand in for darker skin, on which the same sheen stands out more."""
    return _toned(rng, any_crop(rng, sources.people, (0.8, 2.5)), log_uniform(rng, 0.8, 2.2))


def _skin(rng: Generator, _: Sources) -> Array:
    return _saved(rng, _photograph(rng, *render.skin(rng), studio=False, softness=0.5)[1])[0]


def _toned(rng: Generator, photo: Array, power: float) -> Array:
    """`photo` under another tone curve, and more or less vivid."""
    toned = cv2.LUT(photo, _bytes(np.linspace(0, 1, 256) ** power * rng.uniform(0.65, 1.2)))
    return cv2.transform(toned, _saturation(rng.uniform(0.8, 1.4) / power**0.5))


def _saturation(factor: float) -> Array:
    return factor * np.eye(3) + (1 - factor) / 3


def _photograph(rng: Generator, body: Array, gloss: Array, *, studio: bool, softness: float) -> list[Array]:
    """The scene without and with its gloss, through one camera. A studio's is dim, and may store linear light."""
    exposure = log_uniform(rng, 0.2, 1) / float(body.max() + 0.1) if studio else log_uniform(rng, 0.6, 2)
    gamma = rng.choice([1, 1, 1, 1.5, 2.2]).item() if studio else 2.2
    shoulder, contrast = (0, 0) if studio else (rng.uniform(0, 0.5), rng.uniform(0, 0.9))
    vividness, sharpening = (1, 0) if studio else (rng.uniform(0.95, 1.25), max(0, rng.uniform(-0.6, 0.9)))
    grain = rng.standard_normal((SIDE, SIDE, 3), np.float32) * log_uniform(rng, 0.001, 0.008)
    grain = grain * 0.6 + rng.uniform(0, 0.03) if studio else grain
    pictures = []
    for light in (body, body + blur(gloss, 0.5)):
        light = blur(light, softness).clip(1e-6) * exposure
        value = (light * (1 + shoulder / 2) / (1 + shoulder * light)).clip(0, 1) ** (1 / gamma)
        value = cv2.transform(value + contrast * value * (1 - value) * (2 * value - 1), _saturation(vividness))
        pictures.append(_bytes(value + sharpening * (value - blur(value, 1)) + grain))
    return pictures


def _saved(rng: Generator, *pictures: Array) -> list[Array]:
    """Most photos have been through JPEG, which smears their colour into the highlights."""
    if rng.random() < 0.35:
        return list(pictures)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))]
    files = [cv2.imencode(".jpg", picture[..., ::-1], quality)[1] for picture in pictures]
    return [np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB)) for file in files]


def _inpainted(frame: Array, mask: Array) -> Array:
    """Nobody photographed the tissue without its glare, so a fill from around the mask stands in."""
    hole = cv2.dilate((mask > 127).astype(np.uint8), np.ones((3, 3), np.uint8))
    return np.dstack([frame, np.minimum(cv2.inpaint(frame, hole, 3, cv2.INPAINT_NS), frame), mask])


def _read(path: Path) -> Array:
    photo = np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))
    scale = (640 * 480 / (photo.shape[0] * photo.shape[1])) ** 0.5
    return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else photo


def _bytes(value: Array) -> Array:
    return np.asarray((value * 255 + 0.5).clip(0, 255), np.uint8)
