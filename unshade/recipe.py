"""What to run: one method, with its settings, for each stage."""

import tomllib
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from unshade.errors import RecipeError
from unshade.recipe_migration import migrated_relight
from unshade.settings.base import Method, Off, Share
from unshade.settings.bhattacharyya import Boundaries, RegionFill, Retinex, Wavefront
from unshade.settings.documents import WhitePaper
from unshade.settings.glare import Glare
from unshade.settings.guo import ClosedForm, PairedRegions, VotedRatio
from unshade.settings.shadows import Guided, Hard, Learned, Network

STAGES = ("despecular", "detect", "matte", "relight")

DespecularSettings = Glare | Wavefront | Retinex
DetectSettings = Network | PairedRegions | Boundaries
MatteSettings = Guided | ClosedForm | Hard
RelightSettings = Learned | WhitePaper | VotedRatio | RegionFill


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A choice of method and settings per stage. Each stage's type is its table of methods."""

    version: Literal[1] = 1
    strength: Share = 1.0
    glare_strength: Share | None = None
    """The despecular stage's own strength. None follows `strength`."""
    working_pixels: Annotated[int, msgspec.Meta(ge=10_000, le=4_000_000)] = 640 * 480
    despecular: Off | DespecularSettings = Glare()
    detect: Off | DetectSettings = Network()
    matte: Off | MatteSettings = Guided()
    relight: Off | RelightSettings = Learned()

    @classmethod
    def preset(cls, name: str) -> "Recipe":
        if not isinstance(name, str) or name not in PRESETS:
            raise RecipeError(f"there is no preset {name!r}: choose from {', '.join(PRESETS)}")
        return PRESETS[name]

    @classmethod
    def from_dict(cls, settings: dict[str, Any]) -> "Recipe":
        """Lay `settings` over the preset that its key `preset` names, or over the default."""
        changes = dict(settings)
        return cls.preset(changes.pop("preset", "default")).replace(**changes)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Recipe":
        """Read a TOML file. A model's path in it is relative to the file."""
        try:
            settings = tomllib.loads(Path(path).read_text("utf-8-sig"))
            for table in settings.values():
                if isinstance(table, dict) and isinstance(table.get("model"), str):
                    table["model"] = str((Path(path).parent / table["model"]).resolve())
            return cls.from_dict(settings)
        except UnicodeDecodeError as error:
            raise RecipeError(f"recipe {path} is not UTF-8 text: save it as UTF-8") from error
        except (OSError, tomllib.TOMLDecodeError, RecipeError) as error:
            raise RecipeError(f"recipe {path}: {error}") from error

    def to_dict(self) -> dict[str, Any]:
        """Every setting as plain values, which `from_dict` reads back."""
        settings: dict[str, Any] = msgspec.to_builtins(self)
        return settings

    def replace(self, /, **changes: Any) -> "Recipe":
        """A validated copy with `changes` laid over it. A stage takes a method, or a dict of settings."""
        merged = self.to_dict()
        for key, value in msgspec.to_builtins(changes).items():
            if key == "relight" and isinstance(value, dict):
                value = migrated_relight(value)
            # Another method starts from its own defaults.
            if key in STAGES and isinstance(value, dict) and value.get("method") in (None, merged[key]["method"]):
                value = merged[key] | value
            merged[key] = value
        try:
            return msgspec.convert(merged, Recipe)
        except msgspec.ValidationError as error:
            raise RecipeError(_explain(error)) from error

    def only(self, stages: Collection[str]) -> "Recipe":
        """A copy with every other stage left out."""
        if unknown := sorted(set(stages) - set(STAGES)):
            raise RecipeError(f"there is no stage {unknown[0]!r}: choose from {', '.join(STAGES)}")
        return self.replace(**{stage: Off() for stage in STAGES if stage not in stages})

    def with_model(self, path: str | PathLike[str]) -> "Recipe":
        """A copy whose detector loads its weights from `path`."""
        if isinstance(self.detect, Off):
            raise RecipeError("a model was given, but the detect stage is left out")
        return self.replace(detect=msgspec.structs.replace(self.detect, model=str(Path(path).resolve())))

    @property
    def methods(self) -> dict[str, Method]:
        """The stages that run, in order, with their methods."""
        return {stage: method for stage in STAGES if not isinstance(method := getattr(self, stage), Off)}

    @property
    def despecular_strength(self) -> float:
        return self.strength if self.glare_strength is None else self.glare_strength

    @property
    def correcting_stages(self) -> tuple[str, ...]:
        """The stages that must run for the corrected photo. The others serve only its layers."""
        if self.strength > 0:
            return STAGES
        return ("despecular",) if self.despecular_strength > 0 else ()

    @property
    def detects_under_masks(self) -> bool:
        """Whether the detector runs though a mask is given. Only the network tells later stages more than a mask."""
        return isinstance(self.detect, Network)

    @property
    def looks_closer(self) -> bool:
        """Whether a method uses more of a large photo than `working_pixels`."""
        return isinstance(self.detect, Network) or isinstance(self.relight, Learned)

    def check(self, *, masks_given: bool) -> None:
        """Refuse a recipe that needs masks which nothing supplies."""
        if {"matte", "relight"} & self.methods.keys() and "detect" not in self.methods and not masks_given:
            raise RecipeError("matte and relight need shadow masks: add the detect stage, or give masks")


def _explain(error: msgspec.ValidationError) -> str:
    message = str(error).replace("`$.", "`")
    for stage in STAGES:
        if message.endswith(f"`{stage}.method`"):
            names = (kind.__struct_config__.tag for kind in get_args(Recipe.__annotations__[stage]))
            message += f": choose from {', '.join(names)}"
    return message


PRESETS = {
    "default": Recipe(),
    "document": Recipe(despecular=Off(), matte=Hard(), relight=WhitePaper()),
    "guo": Recipe(despecular=Off(), detect=PairedRegions(), matte=ClosedForm(), relight=VotedRatio()),
    "bhattacharyya": Recipe(despecular=Wavefront(), detect=Boundaries(), matte=Hard(), relight=RegionFill()),
}
