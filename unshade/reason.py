"""Why a photo came out as it did. Nothing here imports an image library."""

from enum import StrEnum


class Reason(StrEnum):
    """Each value is the wording to show."""

    SHADOW_REMOVED = "shadow removed"
    PARTLY_REMOVED = "shadow partly removed"
    """Some shadows were relit, and others left."""
    GLARE_REMOVED = "glare removed"
    """And no shadow was found, or none looked for."""
    LIGHT_EVENED = "light evened out"
    """By a Retinex, with nothing else to remove."""
    NO_SHADOW = "no shadow found"
    NO_GLARE = "no glare found"
    """By a recipe that does not relight."""
    UNSURE = "found but unsure"
    TOO_DARK = "too dark to recover"
    UNSUITABLE = "unsuitable picture"
    """Too small or too plain to judge, or measurements and no photo."""
    WOULD_LOSE = "its file would lose something"
    """There was something to remove, but the file holds what a new one could not, and the loss was not allowed."""
    NOT_ASKED = "no change asked for"
    """The strength is 0, or the recipe has no stage that changes pixels."""
