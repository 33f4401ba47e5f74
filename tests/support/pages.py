"""Rendered pages, and the shadows that fall on pages."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.support import demo
from unshade.ops.arrays import Array

HEIGHT, WIDTH = 1200, 900
DEEP = (0.035, 0.03, 0.045)
"""What is left of the light where the only lamp is blocked."""
THINGS = {
    "grey box": np.s_[50:170, 520:820],
    "blue box": np.s_[1040:1150, 90:330],
    "highlighter": np.s_[240:275, 85:500],
    "stamp": np.s_[1060:1130, 380:500],
    "picture": np.s_[990:1160, 570:820],
}


def form() -> Array:
    """The rendered page with `THINGS` on it, which must keep their colours."""
    page = demo.page().astype(np.float32)
    for name, tint in (("grey box", 0.8), ("blue box", (0.78, 0.88, 1)), ("highlighter", (1, 0.98, 0.5))):
        page[THINGS[name]] *= tint
    stamp = Image.new("RGB", (120, 70), "white")
    draw = ImageDraw.Draw(stamp)
    draw.rectangle((0, 0, 119, 69), outline=(210, 60, 70), width=7)
    draw.text((60, 35), "PAID", (210, 60, 70), ImageFont.load_default(36), anchor="mm", stroke_width=1)
    page[THINGS["stamp"]] *= np.asarray(stamp) / 255
    page[THINGS["picture"]] *= cv2.resize(demo.shipped("chelsea"), (250, 170), interpolation=cv2.INTER_AREA) / 255
    return page.round().astype(np.uint8)


def covers() -> dict[str, Array]:
    """By kind of shadow, the share of the direct light that it blocks."""
    rows, columns = np.indices((HEIGHT, WIDTH))
    wedge = (rows > 1150 - 0.9 * columns) & (columns > 0.25 * rows)
    slats = (rows + 0.3 * columns) % 110 < 50
    return {
        "hand": demo.phone_in_hand(HEIGHT, WIDTH),
        "hard": demo.penumbra(wedge * np.uint8(255), 1.2, 2),
        "striped": demo.penumbra(slats * np.uint8(255), 3, 5),
        "gutter": np.exp(-((columns / 170) ** 1.5)),
    }


def photographed(page: Array, cover: Array, ambient: tuple[float, ...] = demo.ROOM, seed: int = 0) -> Array:
    """The page in shadow, with a camera's noise and JPEG's losses."""
    noise = np.random.default_rng(seed).standard_normal(page.shape, np.float32)
    noisy = (demo.cast(page, cover, ambient) + 2 * noise).clip(0, 255).round().astype(np.uint8)
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", noisy[..., ::-1])[1], cv2.IMREAD_COLOR)[..., ::-1].copy())
