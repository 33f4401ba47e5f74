"""What the user asked of `run` or `submit`, and the recipe that follows from it."""

import hashlib
import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unshade import models
from unshade.output import Format, Layer, MaskStyle, OutputOptions
from unshade.recipe import STAGES, Recipe
from unshade_orchestrator.errors import WrongCallError
from unshade_worker.settings import FUSED


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command line's options, by their names."""

    sources: tuple[str, ...]
    dest: str
    dest_is_sure: bool = False
    """It was not just the last of the arguments, which a glob may have given."""
    preset: str | None = None
    recipe: str | Recipe | None = None
    stages: str | None = None
    strength: float | None = None
    glare_strength: float | None = None
    model: str | None = None
    masks: str | None = None
    save_masks: str | None = None
    save_mattes: str | None = None
    save_highlights: str | None = None
    mask_style: MaskStyle = "plain"
    format: Format = "same"
    quality: int | None = None
    strip_metadata: bool = False
    allow_loss: bool = False
    max_megapixels: float = 250
    copy_others: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    only: str | None = None
    sample: int | None = None
    redo: bool = False
    overwrite: bool = False
    time_limit: float = 300
    watch: bool = False
    for_cluster: bool = False
    staged: bool = False
    priority: int = 0

    @property
    def layer_folders(self) -> dict[Layer, str]:
        folders: dict[Layer, str | None] = {
            "mask": self.save_masks,
            "matte": self.save_mattes,
            "highlights": self.save_highlights,
        }
        return {layer: folder for layer, folder in folders.items() if folder is not None}

    @property
    def has_choices(self) -> bool:
        """Whether anything was asked of the photos themselves, beyond their format."""
        recipe = self.preset, self.recipe, self.stages, self.strength, self.glare_strength, self.model
        given = any(choice is not None for choice in (*recipe, self.masks, self.quality))
        return given or self.strip_metadata or self.allow_loss

    def output_options(self) -> OutputOptions:
        return OutputOptions(
            format=self.format,
            quality=self.quality,
            strip_metadata=self.strip_metadata,
            allow_loss=self.allow_loss,
            max_megapixels=self.max_megapixels,
            layers=tuple(self.layer_folders),
            mask_style=self.mask_style,
        )

    def resolve_recipe(self) -> Recipe:
        if self.preset is not None and self.recipe is not None:
            raise WrongCallError('give --preset or --recipe, not both: a recipe file can start with preset = "NAME"')
        recipe = Recipe.load(self.recipe) if isinstance(self.recipe, str) else self.recipe
        recipe = recipe or Recipe.preset(self.preset or "default")
        if self.stages is not None:
            recipe = recipe.only([stage.strip() for stage in self.stages.split(",")])
        if self.strength is not None:
            recipe = recipe.replace(strength=self.strength)
        if self.glare_strength is not None:
            recipe = recipe.replace(glare_strength=self.glare_strength)
        if self.model is not None:
            recipe = recipe.with_model(self.model)
        recipe.check(masks_given=self.masks is not None)
        return recipe

    def queues(self, recipe: Recipe) -> tuple[str, ...]:
        """The queues that a photo passes. A stage with nothing to do gets no task."""
        if not self.staged:
            return (FUSED,)
        replaced = "detect" if self.masks and not recipe.detects_under_masks else None
        return tuple(stage for stage in recipe.methods if stage != replaced) or STAGES[-1:]

    def signature(self, recipe: Recipe) -> str:
        """A hash of the choices that shape the photos: the preset by its name, and how the rest departs from it."""
        preset = self.preset or "default"
        if isinstance(self.recipe, str):
            preset = tomllib.loads(Path(self.recipe).read_text("utf-8-sig")).get("preset", preset)
        changes = _departures(recipe.to_dict(), Recipe.preset(preset).to_dict())
        own = [stage for stage in recipe.methods if has_own_model(recipe, stage)]
        for stage, digest in models.versions(recipe.only(own)).items():
            changes[stage]["model"] = digest
        choices = preset, changes, self.format, self.quality, self.strip_metadata, self.masks is not None
        later = ["allow loss"] if self.allow_loss else []  # an option that is left out changes no earlier signature
        return hashlib.sha256(json.dumps([*choices, *later], sort_keys=True).encode()).hexdigest()[:12]


def has_own_model(recipe: Recipe, stage: str) -> bool:
    return bool(getattr(recipe.methods[stage], "model", None))


def _departures(settings: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _departures(value, base[key]) if isinstance(value, dict) and key in base else value
        for key, value in settings.items()
        if value != base.get(key)
    }
