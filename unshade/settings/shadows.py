"""Settings for the default shadow methods."""

from typing import Annotated

import msgspec

from unshade.settings.base import Method


class Network(Method, frozen=True, tag="network"):
    """Detection by a neural network."""

    weights = "shadows.onnx"
    model: str | None = None
    pixels: Annotated[int, msgspec.Meta(ge=10_000, le=4_000_000)] = 480 * 320
    """The size at which edges are drawn."""
    patches: Annotated[int, msgspec.Meta(ge=64, le=4096)] = 384
    """How many patches the transformer cuts the photo into."""
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.25
    """The probability above which a pixel is shadow."""


class Hard(Method, frozen=True, tag="hard"):
    """The mask itself as the matte."""


class LocalRatio(Method, frozen=True, tag="local-ratio"):
    """A light ratio that varies across each shadow, where lit pixels of the same material support it."""
