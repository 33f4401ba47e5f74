"""Settings for the default despecular method."""

from typing import ClassVar

from unshade.settings.base import Method, Share


class Glare(Method, frozen=True, tag="glare"):
    """Highlights found by a small network, and the surface restored under them."""

    weights: ClassVar[str | None] = "glare.onnx"

    certainty: Share = 0.9
    """How sure the network must be of a highlight before anything changes. Lower removes more, and errs more."""
    model: str | None = None
    """An ONNX file from `python -m training.glare`, in place of the shipped one."""
