"""Settings for the default shadow methods."""

from unshade.settings.base import Method


class Network(Method, frozen=True, tag="network"):
    """Detection by a neural network."""

    model: str | None = None


class Hard(Method, frozen=True, tag="hard"):
    """The mask itself as the matte."""


class LocalRatio(Method, frozen=True, tag="local-ratio"):
    """A light ratio that varies across each shadow, where lit pixels of the same material support it."""
