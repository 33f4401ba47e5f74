"""Photos with rendered shadows, whose shadow-free versions are known.

The surfaces are CC0 pictures in scikit-image's wheel: `coffee` by Rachel Michetti, `chelsea` by Stefan van der Walt,
`brick` and `gravel` from CC0Textures, and the silhouette `horse` by Andreas Preuss. The colours of the two textures,
the page and all added shadows are rendered here.
"""

import textwrap
from importlib.resources import files

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unshade.ops.arrays import Array

# The share of the light that is left in the umbra. Under the sun it comes from the sky, so it is blue.
SKY = (0.17, 0.21, 0.28)
ROOM = (0.30, 0.29, 0.28)

PAGE = """\
A surface in the open receives two kinds of light. One comes straight from the sun. The other comes from the sky and \
from everything else around it. Where an object blocks the first, the second remains, and we call that place a shadow.

The sun is a disc and not a point, so the edge of a shadow is soft. It grows softer with the distance from the object, \
by about one centimetre for each metre. A fence post therefore has a sharp shadow at its foot and a blurred one at \
its tip.

A shadow takes light away, but it leaves the surface as it was. The grain of a table and the letters on a page are \
still there, only darker. If we know what share of the light is missing at each point, we can give it back.

This is the shadow that most of us meet when we photograph a page: that of the phone, and of the hand that holds it."""


def samples() -> dict[str, tuple[Array, Array]]:
    """By file name, each photo and the same photo without its added shadow, as uint8 RGB."""
    cat = shipped("chelsea")
    scenes = {
        "wall.jpg": (brick_wall(), horse_and_pole, SKY),
        "path.jpg": (gravel_path(), walker, SKY),
        "coffee.jpg": (shipped("coffee"), window_bar, ROOM),
        "page.jpg": (page(), phone_in_hand, ROOM),
    }
    shaded = {
        name: (cast(lit, caster(*lit.shape[:2]), ambient), lit) for name, (lit, caster, ambient) in scenes.items()
    }
    return shaded | {"nothing-to-fix.jpg": (cat, cat)}


def shipped(name: str) -> Array:
    """Read from the wheel itself, since `skimage.data` would download a picture that it lacks."""
    with (files("skimage") / "data" / f"{name}.png").open("rb") as file:
        return np.asarray(Image.open(file))


def cast(lit: Array, cover: Array, ambient: tuple[float, ...]) -> Array:
    """Block the share `cover` (H×W) of the direct light. Light adds up in linear values, not in sRGB's."""
    light = 1 - cover[..., None] * (1 - np.array(ambient))
    return np.asarray((lit * light ** (1 / 2.2)).round().astype(np.uint8))


def penumbra(outline: Array, near: float, far: float) -> Array:
    """A uint8 outline as cover. Its blur grows from the bottom row to the top, as the caster gets farther away."""
    sigmas = np.linspace(far, near, 5)
    places = np.linspace(0, len(sigmas) - 1, len(outline))[:, None]
    blurred = (cv2.GaussianBlur(outline / np.float32(255), (0, 0), sigma) for sigma in sigmas)
    return np.asarray(sum(np.maximum(0, 1 - abs(places - index)) * each for index, each in enumerate(blurred)))


def strokes(height: int, width: int, *limbs: tuple[float, ...]) -> Array:
    """An outline of round-ended lines, each x1, y1, x2, y2 and thickness in shares of the width."""
    outline = np.zeros((height, width), np.uint8)
    for limb in limbs:
        x1, y1, x2, y2, thickness = (round(value * width) for value in limb)
        cv2.line(outline, (x1, y1), (x2, y2), (255,), thickness, cv2.LINE_AA)
    return outline


def horse_and_pole(height: int, width: int) -> Array:
    horse = ~shipped("horse")[..., 0]
    scale = 0.78 * height / len(horse)
    slanted = np.array([[1.1 * scale, -0.22 * scale, 0.17 * width], [0, scale, 0.27 * height]])
    pole = strokes(height, width, (0.84, 0.8, 0.97, -0.05, 0.035))
    return penumbra(np.maximum(cv2.warpAffine(horse, slanted, (width, height)), pole), 1.5, 3.5)


def walker(height: int, width: int) -> Array:
    head = (0.60, 0.115, 0.595, 0.135, 0.085), (0.59, 0.15, 0.575, 0.21, 0.045)
    trunk = (0.555, 0.26, 0.49, 0.44, 0.15), (0.50, 0.225, 0.63, 0.25, 0.06)
    arms = (0.49, 0.23, 0.39, 0.32, 0.05), (0.39, 0.32, 0.34, 0.44, 0.042), (0.64, 0.26, 0.65, 0.39, 0.05)
    forearm = (0.65, 0.39, 0.62, 0.51, 0.042)
    legs = (0.45, 0.45, 0.36, 0.62, 0.085), (0.36, 0.62, 0.27, 0.8, 0.07), (0.52, 0.47, 0.46, 0.8, 0.085)
    return penumbra(strokes(height, width, *head, *trunk, *arms, forearm, *legs), 1.2, 4)


def window_bar(height: int, width: int) -> Array:
    """It falls on the table alone, which is flat."""
    return penumbra(strokes(height, width, (0.84, -0.1, 0.93, 0.8, 0.11), (0.9, 0.36, 1.1, 0.31, 0.08)), 2.5, 4)


def phone_in_hand(height: int, width: int) -> Array:
    outline = strokes(height, width, (0.86, 1.08, 1.05, 1.45, 0.3), (0.72, 1.1, 0.55, 0.98, 0.09))
    phone = cv2.boxPoints(((0.7 * width, 0.78 * width), (0.3 * width, 0.52 * width), -24))
    cv2.fillConvexPoly(outline, phone.astype(np.int32), (255,), cv2.LINE_AA)
    return penumbra(outline, 11, 7)


def coloured(grey: Array, colours: dict[int, tuple[int, int, int]], seed: int) -> Array:
    """A 4:3 crop of a grey texture, its levels mapped to `colours`, with a material's slow changes of hue."""
    crop = cv2.resize(grey[:384], (1024, 768), interpolation=cv2.INTER_CUBIC)
    rgb = np.dstack([np.interp(crop, list(colours), channel) for channel in zip(*colours.values(), strict=True)])
    random = np.random.default_rng(seed)
    patches = cv2.resize(random.normal(1, 0.007, (24, 32, 3)), (1024, 768), interpolation=cv2.INTER_CUBIC)
    return np.asarray((rgb * patches + random.normal(0, 3, (768, 1024, 1))).clip(0, 255).astype(np.uint8))


def brick_wall() -> Array:
    return coloured(np.rot90(shipped("brick")), {60: (120, 62, 44), 105: (198, 116, 84), 175: (226, 212, 190)}, seed=1)


def gravel_path() -> Array:
    return coloured(shipped("gravel"), {0: (70, 60, 48), 130: (182, 168, 146), 235: (240, 232, 215)}, seed=2)


def page() -> Array:
    sheet = Image.new("RGB", (900, 1200), (238, 234, 224))
    draw, ink = ImageDraw.Draw(sheet), (38, 38, 44)
    draw.text((90, 90), "Light and shadow", ink, ImageFont.load_default(50))
    body = "\n\n".join(textwrap.fill(paragraph, 60) for paragraph in PAGE.split("\n\n"))
    draw.multiline_text((90, 200), body, ink, ImageFont.load_default(26), spacing=17)
    grain = np.random.default_rng(3).normal(0, 2, (1200, 900, 1))
    return np.asarray((cv2.GaussianBlur(np.asarray(sheet), (0, 0), 0.6) + grain).clip(0, 255).astype(np.uint8))
