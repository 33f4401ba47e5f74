"""What can go wrong in the image library. Every message names the cause."""


class UnshadeError(Exception):
    """Base of the library's errors. Trying again does not help with any of them."""


class RecipeError(UnshadeError, ValueError):
    """A recipe, an option or a model file is wrong."""


class PhotoError(UnshadeError, ValueError):
    """One photo, or its mask, cannot be processed."""


class NotAPhotoError(PhotoError):
    """The file is sound, but holds something that must not be relit, such as an animation or elevation data."""


class DamagedError(PhotoError):
    """The file is empty or cut off, or some of its pixels do not decode."""


class UnsupportedError(PhotoError):
    """The file is sound, but its pixels are stored in a way that cannot be read or written."""


class UnknownFormatError(UnsupportedError):
    """Its first bytes are those of no known format."""


class TooLargeError(PhotoError):
    """The photo is over the pixel limit, or over what the chosen format holds."""


class LossError(PhotoError):
    """The changed photo could not hold all that its file does, and the loss was not allowed."""


class MaskError(PhotoError):
    """The mask that was given is missing or unreadable, or does not fit its photo."""
