"""What a person does to a photo, step by step. The ledger stores these, so their fields may only be added to."""

import hashlib
from typing import Annotated, Literal

import msgspec

from unshade.recipe import Recipe
from unshade.settings.base import Share


class Stroke(msgspec.Struct, frozen=True, tag="stroke"):
    mark: Literal["shadow", "leave"]
    points: Annotated[tuple[tuple[Share, Share], ...], msgspec.Meta(min_length=1, max_length=10_000)]
    """Across and down the upright photo, as shares of its sides."""
    radius: Share = 0
    """As a share of the longer side. 0 is a click, which takes the whole region around the first point."""


class Strength(msgspec.Struct, frozen=True, tag="strength"):
    value: Share


Edit = Stroke | Strength
Edits = tuple[Edit, ...]


def strokes_of(edits: Edits) -> tuple[Stroke, ...]:
    return tuple(edit for edit in edits if isinstance(edit, Stroke))


def recipe_after(edits: Edits, recipe: Recipe) -> Recipe:
    """A stroke after a strength of 0 brings the correction back, or it would show nothing."""
    chosen = recipe
    for edit in edits:
        if isinstance(edit, Strength):
            glare = recipe.glare_strength if edit.value else None
            chosen = msgspec.structs.replace(recipe, strength=edit.value, glare_strength=glare)
        elif not chosen.strength:
            chosen = msgspec.structs.replace(recipe, strength=recipe.strength or 1.0)
    return chosen


def digest(edits: Edits) -> str:
    return hashlib.sha256(msgspec.json.encode(edits)).hexdigest()[:12]
