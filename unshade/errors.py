"""What can go wrong in the image library. Every message names the cause."""


class UnshadeError(Exception):
    """Base of the library's errors. Trying again does not help with any of them."""


class RecipeError(UnshadeError, ValueError):
    """A recipe, an option or a model file is wrong."""


class PhotoError(UnshadeError, ValueError):
    """One photo, or its mask, cannot be processed."""


class NotAPhotoError(PhotoError):
    """The file is sound, but holds something that must not be relit, such as an animation or elevation data."""
