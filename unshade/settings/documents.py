"""Settings for the `document` preset."""

from unshade.settings.base import Method


class WhitePaper(Method, frozen=True, tag="white-paper"):
    """Takes the photo for a page, and makes its paper white."""
