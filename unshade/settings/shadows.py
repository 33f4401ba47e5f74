"""Settings for the default shadow methods."""

from typing import Annotated

import msgspec

from unshade.settings.base import Method, Share


class Network(Method, frozen=True, tag="network"):
    """Detection by a neural network."""

    weights = "shadows.onnx"
    model: str | None = None
    pixels: Annotated[int, msgspec.Meta(ge=10_000, le=4_000_000)] = 480 * 360
    """The size at which edges are drawn."""
    patches: Annotated[int, msgspec.Meta(ge=64, le=4096)] = 300
    """How many patches the transformer cuts the photo into."""
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.3
    """The probability above which a pixel is shadow."""


class Guided(Method, frozen=True, tag="guided"):
    """Closed-form matting in the penumbra alone, guided by the network's prediction."""

    band: Annotated[int, msgspec.Meta(ge=1, le=200)] = 6
    """Without the network: how far the penumbra may reach to each side of the mask's edge, in working pixels."""


class Hard(Method, frozen=True, tag="hard"):
    """The mask itself as the matte."""


class Learned(Method, frozen=True, tag="learned"):
    """Relighting by a neural network."""

    weights = "relight.onnx"
    model: str | None = None
    certainty: Share = 0.997
    """How sure the detector must be that the photo has a cast shadow, for a full correction. Pages need less."""
