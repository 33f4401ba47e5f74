"""Settings for the default despecular method."""

from unshade.settings.base import Method


class Glare(Method, frozen=True, tag="glare"):
    """Highlights found by a small network, and the surface restored under them."""
