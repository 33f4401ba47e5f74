"""Where trained weights are, and which version of them a recipe uses."""

import hashlib
from pathlib import Path

from unshade.errors import RecipeError
from unshade.recipe import Recipe
from unshade.settings.base import Method


def locate(method: Method) -> Path:
    """The file of weights that `method` loads: the user's own, or the shipped one."""
    return Path(getattr(method, "model", None) or Path(__file__).with_name(str(method.weights)))


def versions(recipe: Recipe) -> dict[str, str]:
    """A hash of the weights of each stage that has any."""
    return {stage: _digest(locate(method)) for stage, method in recipe.methods.items() if method.weights}


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise RecipeError(f"cannot read the model {path}: {error.strerror}") from error
