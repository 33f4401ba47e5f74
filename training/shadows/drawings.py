"""Rendered pages, graphics and things, as RGB squares."""

import string

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from training.shadows.shapes import log_uniform, warp, waves
from unshade.ops.arrays import Array

PAGE = 768
LETTERS = list("eeeettaaooiinnsshhrdlcum" + string.ascii_lowercase + "TAIS12,." + " " * 11)
_SKIES = np.array(
    [[[0.3, 0.5, 0.85], [0.4, 0.35, 0.45], [0.8, 0.8, 0.82]], [[0.75, 0.85, 0.95], [1, 0.6, 0.2], [1, 0.9, 0.7]]]
)
"""Colours overhead, and at the horizon."""


def page(rng: Generator, pictures: list[Array]) -> Array:
    """White paper with columns of text, tinted boxes, rules and pictures."""
    sheet = Image.new("RGB", (PAGE, PAGE), "white")
    draw = ImageDraw.Draw(sheet)
    margin, columns = int(rng.integers(10, 110)), int(rng.choice([1, 1, 2, 2, 3]))
    width, size = (PAGE - 2 * margin) // columns - 14, log_uniform(rng, 8, 24)
    for left in range(margin, PAGE - margin - width, width + 14):
        top = int(rng.integers(5, 90))
        while top < PAGE - 60:
            box = (left, top, left + width, top + int(rng.integers(40, 230)))
            kind = rng.choice(["text", "picture", "tinted", "table", "blank"], p=[0.52, 0.2, 0.12, 0.06, 0.1])
            if kind == "picture":
                _paste_pictures(rng, sheet, box, pictures[rng.integers(len(pictures))])
            elif kind == "tinted":
                draw.rectangle(
                    box, tuple(int(v) for v in rng.integers(90, 235) + rng.integers(-50, 50, 3) * rng.integers(2))
                )
            elif kind == "table":
                for y in range(box[1], box[3], round(size * 2)):
                    draw.rectangle((left, y, box[2], y + round(size * 2)), outline="black")
            if kind in ("text", "tinted", "table"):
                _write(rng, sheet, box, size * rng.choice([1, 1, 1, 1, 2]))
            top = box[3] + int(rng.integers(5, 25))
    return np.rot90(np.asarray(sheet), rng.choice([0, 0, 0, 1, 2, 3])).copy()


def graphic(rng: Generator, side: int) -> Array:
    """Flat or graded colours in a checkerboard or in shapes: dark areas that are no shadows."""
    grey = rng.random() < 0.4

    def colour() -> list[int]:
        return [int(v) for v in np.broadcast_to(rng.integers(0, 256, 1 if grey else 3), 3)]

    if rng.random() < 0.25:
        board = np.array([colour(), colour()], np.uint8)[checkerboard(rng, side).astype(int)]
        return warp(rng, board, side, 1) if rng.random() < 0.5 else board
    corners = np.array([[colour(), colour()]] if rng.random() < 0.3 else [[colour()]], np.uint8)
    canvas = cv2.resize(corners, (side, side)) if rng.random() < 0.6 else np.full((side, side, 3), 255, np.uint8)
    for _ in range(rng.integers(1, 12)):
        (x, y), (a, b) = rng.integers(0, side, 2).tolist(), rng.integers(8, side // 2, 2).tolist()
        kind = rng.integers(4)
        if kind == 0:
            cv2.rectangle(canvas, (x - a, y - b), (x + a, y + b), colour(), -1)
        elif kind == 1:
            cv2.ellipse(canvas, (x, y), (a, b), rng.uniform(0, 180), 0, 360, colour(), -1, cv2.LINE_AA)
        elif kind == 2:
            cv2.fillPoly(canvas, [rng.integers(0, side, (4, 2), np.int32)], colour(), cv2.LINE_AA)
        else:
            cv2.putText(canvas, "".join(rng.choice(LETTERS, 6)), (x - a, y), 0, a / 40, colour(), 1 + b // 20)
    return canvas


def checkerboard(rng: Generator, side: int) -> Array:
    return np.asarray((np.indices((side, side)) * rng.integers(2, 12) // side).sum(axis=0) % 2, np.float32)


def cable(rng: Generator, side: int) -> tuple[Array, Array]:
    """A dark cord with a sheen, and where it lies."""
    course = cv2.resize(rng.uniform(0, side, (rng.integers(3, 7), 2)), (2, 80), interpolation=cv2.INTER_CUBIC)
    shape = cv2.polylines(
        np.zeros((side, side), np.float32), [course.astype(np.int32)], False, 1, int(rng.integers(2, 7))
    )
    sheen = np.maximum(shape - np.roll(shape, 1, 0), 0) * np.maximum(waves(rng, side, 20), 0) * rng.uniform(0.05, 0.4)
    return sheen[..., None] + np.float32(rng.uniform(0.03, 0.2) * rng.normal(1, 0.15, 3)), shape


def sky(rng: Generator, side: int) -> Array:
    """From blue or dusky overhead to pale or fiery low down, with streaks of cloud."""
    high, low = (np.float32(each[rng.integers(3)] * rng.normal(1, 0.08, 3)) for each in _SKIES)
    down = np.linspace(0, 1, side, dtype=np.float32)[:, None, None] ** np.float32(log_uniform(rng, 0.6, 2))
    puffs = sum(waves(rng, side, cells) * 4 / cells for cells in (4, 9, 20, 45))
    clouds = np.maximum(cv2.resize(puffs[:, : side // rng.integers(1, 5)], (side, side)), 0)[..., None]
    return np.clip((high + (low - high) * down) * (1 + np.float32(rng.normal(0, 0.15)) * clouds), 0, 1)


def trees(rng: Generator, side: int) -> tuple[Array, Array]:
    """Foliage from above, and where it stands."""
    size = log_uniform(rng, 3, 24)
    crowns = (
        waves(rng, side, size) + rng.uniform(0, 1.5) * waves(rng, side, 2) + 0.5 * waves(rng, side, rng.uniform(30, 90))
    )
    leaves = 0.25 * waves(rng, side, size * 3) + 0.25 * waves(rng, side, side / 3) + 0.1 * waves(rng, side, size)
    green = rng.uniform(0.3, 0.6) * rng.normal([0.75, 1, 0.55], 0.08)
    shape = crowns > np.percentile(crowns[::4, ::4], rng.uniform(15, 97))
    return np.exp(leaves)[..., None] * np.float32(green), shape.astype(np.float32)


def roofs(rng: Generator, side: int) -> tuple[Array, Array]:
    """Houses or cars from above, and where they stand."""
    tops, size = np.zeros((side, side, 4), np.float32), log_uniform(rng, 5, 40)
    for _ in range(rng.integers(2, 25)):
        box = cv2.boxPoints((rng.uniform(0, side, 2), size * rng.uniform([0.6, 1], [1, 2]), rng.uniform(0, 180)))
        cv2.fillConvexPoly(tops, box.astype(np.int32), [*(rng.uniform(0.1, 0.9) * rng.normal(1, 0.15, 3)), 1])
    return tops[..., :3] * np.exp(0.08 * waves(rng, side, side / 5))[..., None], tops[..., 3].copy()


def _paste_pictures(rng: Generator, sheet: Image.Image, box: tuple[int, int, int, int], photo: Array) -> None:
    across = int(rng.choice([1, 1, 2, 4]))
    step = (box[2] - box[0]) // across
    picture = Image.fromarray(photo).resize((step - 5, box[3] - box[1])).convert(rng.choice(["RGB", "L"]))
    for index in range(across):
        sheet.paste(picture, (box[0] + index * step, box[1]))


def _write(rng: Generator, sheet: Image.Image, box: tuple[int, int, int, int], size: float) -> None:
    text = Image.new("L", (box[2] - box[0], box[3] - box[1]))
    draw, font = ImageDraw.Draw(text), ImageFont.load_default(round(size))
    for y in np.arange(0, text.height - size, size * rng.uniform(1.05, 1.6)):
        draw.text((0, y), "".join(rng.choice(LETTERS, round(2.3 * text.width / size))), 255, font)
    sheet.paste((int(rng.choice([0, 0, 0, 40, 150])),) * 3, box[:2], text)
