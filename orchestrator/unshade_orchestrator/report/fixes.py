"""The commands that redo the ticked photos of a job."""

import os
import shlex
import subprocess

from unshade.output import OutputOptions
from unshade.recipe import PRESETS, Recipe
from unshade_storage.ledger.jobs import Job
from unshade_worker.spec import Spec


def list_name(job: Job) -> str:
    return f"ticked-{job.id}.txt"


def commands(job: Job, spec: Spec) -> dict[str, str]:
    """Commands by what they achieve. They repeat the job's options, so that each fix lands on the same file."""
    base = ["unshade", "run" if job.runner else "submit", job.source, job.dest, "--only", list_name(job)]
    base += _output_options(spec.options)
    recipe, masks = _recipe_options(spec.recipe), ["--masks", spec.masks] if spec.masks else []
    same = [*base, *recipe, *masks]
    other = "default" if spec.recipe.detect == PRESETS["guo"].detect else "guo"
    saved = spec.layers["mask"].url if "mask" in spec.layers and spec.options.mask_style == "plain" else None
    strength = ["--strength", f"{spec.recipe.strength:g}"] if spec.recipe.strength != 1 else []
    glare = spec.recipe.glare_strength
    strength += [] if glare is None else ["--glare-strength", f"{glare:g}"]
    half = ["--strength", f"{(spec.recipe.strength or 1) / 2:g}"]
    half += [] if glare is None else ["--glare-strength", f"{glare / 2:g}"]
    ways = {
        "Put the originals back": [*same, "--strength", "0"],
        "Go half as far": [*same, *half],
        "Try another method": [*base, *masks, "--preset", other],
    }
    if not (saved or spec.masks):
        ways["Save their masks, to edit"] = [*same, *strength, "--save-masks", "masks"]
    ways["Use edited masks"] = [*base, *recipe, *strength, "--masks", spec.masks or saved or "masks"]
    return {purpose: _quoted(words) for purpose, words in ways.items()}


def preset_of(recipe: Recipe) -> str | None:
    """The preset that `recipe` comes from by its strengths, `--stages` and `--model` alone."""
    for name, preset in PRESETS.items():
        made = preset.only(recipe.methods).replace(strength=recipe.strength, glare_strength=recipe.glare_strength)
        if (made.with_model(model) if (model := _own_model(recipe)) else made) == recipe:
            return name
    return None


def _own_model(recipe: Recipe) -> str | None:
    return getattr(recipe.detect, "model", None)


def _recipe_options(recipe: Recipe) -> list[str]:
    preset = preset_of(recipe)
    if preset is None:
        return ["--recipe", "YOUR-RECIPE.toml"]
    words = [] if preset == "default" else ["--preset", preset]
    words += [] if recipe.methods.keys() == PRESETS[preset].methods.keys() else ["--stages", ",".join(recipe.methods)]
    return words + (["--model", model] if (model := _own_model(recipe)) else [])


def _output_options(options: OutputOptions) -> list[str]:
    words = []
    for name in ("format", "quality", "strip_metadata", "allow_loss", "max_megapixels"):
        if (value := getattr(options, name)) != getattr(OutputOptions(), name):
            words += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
    return words


def _quoted(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
