"""What the glare network is shown, and what its answer means.

By the dichromatic model (Shafer, 1985) the colours inside a highlight lie on a line, from the surface's own colour
towards the lamp's. A pixel's weakest channel says how far along that line it is. So the network gives the `floor`, the
weakest channel of the bare surface, and the line's three `slopes`:

    surface = pixel − slopes × max(0, weakest channel − floor)

Both fields are smooth even where the highlight is speckled, and no pixel at or under the floor changes.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from unshade.errors import RecipeError
from unshade.models.runtime import padded, planar, session, sigmoid, unshuffled
from unshade.ops.arrays import Array
from unshade.ops.filters import scaled

STEEPEST_SLOPE = 1.25
HIGHEST_FLOOR = 2
"""As a multiple of the baseline."""

_ROOTS = np.sqrt(np.arange(256, dtype=np.float32) / 255)


@dataclass
class Answer:
    """The network's view of one h×w×3 uint8 image."""

    padded: Array
    logits: Array
    """8 planes at half size: four for the highlight mask of each 2×2 block, three for the slopes, one for the floor."""
    shape: tuple[int, int]

    @classmethod
    def ask(cls, model: Path, image: Array) -> Self:
        shown, network = padded(image), session(model)
        if [each.name for each in network.get_outputs()] != ["glare"]:
            raise RecipeError(f"{model} is not a glare model: make one with `python -m training.glare`")
        (logits,) = network.run(None, {"photo": network_input(planar(shown))})
        return cls(shown, logits[0], image.shape[:2])

    def peak(self) -> float:
        """The highest log odds of glare anywhere."""
        return float(self.logits[:4].max())

    def log_odds(self) -> Array:
        """h×w float32: of each pixel being glare."""
        return self._cropped(unshuffled(self.logits[:4]))

    def specular(self) -> Array:
        """h×w×3 float32: the levels that glare adds to each pixel, supposing that it lies in a highlight."""
        shares = sigmoid(self.logits[4:])
        # A steeper slope is as likely to take off shading as a lamp's tint, which the surroundings correct anyway.
        slopes = cv2.resize(cv2.merge(list(np.minimum(STEEPEST_SLOPE * shares[:3], 1))), None, fx=2, fy=2)
        floor = cv2.resize(255 * HIGHEST_FLOOR * shares[3] * baseline(self.padded), None, fx=2, fy=2)
        return self._cropped(scaled(slopes, np.maximum(weakest(self.padded) - floor, 0)))

    def _cropped(self, field: Array) -> Array:
        return np.ascontiguousarray(field[: self.shape[0], : self.shape[1]])


def network_input(values: Array) -> Array:
    """Square roots of uint8 values, which give dim photos their share of the range."""
    return cv2.LUT(values.reshape(len(values), -1), _ROOTS).reshape(values.shape)


def weakest(image: Array) -> Array:
    """Each pixel's smallest channel. Several times quicker than `min(axis=2)`."""
    red, green, blue = cv2.split(image)
    return np.asarray(np.minimum(np.minimum(red, green), blue))


def strongest(image: Array) -> Array:
    """Each pixel's largest channel."""
    return np.asarray(np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2]))


def baseline(image: Array) -> Array:
    """The weakest channel of a uint8 image without its small peaks: 0 to 1, at half size."""
    half = cv2.resize(weakest(image), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.blur(cv2.erode(half, np.ones((3, 3), np.uint8)).astype(np.float32) / 255, (3, 3)) + 0.02
