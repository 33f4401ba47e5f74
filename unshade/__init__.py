"""Remove cast shadows and glare from photos.

Names load on first use, so that importing a recipe or an error does not load the image libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unshade.errors import PhotoError, RecipeError, UnshadeError
    from unshade.files import process_file
    from unshade.pipeline import Result, process
    from unshade.reason import Reason
    from unshade.recipe import Recipe

__all__ = ["PhotoError", "Reason", "Recipe", "RecipeError", "Result", "UnshadeError", "process", "process_file"]

_HOMES = {
    "PhotoError": "errors",
    "Reason": "reason",
    "Recipe": "recipe",
    "RecipeError": "errors",
    "Result": "pipeline",
    "UnshadeError": "errors",
    "process": "pipeline",
    "process_file": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unshade' has no attribute {name!r}")
    return getattr(import_module(f"unshade.{_HOMES[name]}"), name)
