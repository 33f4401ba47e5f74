"""The commands that redo the ticked photos of a job."""

import os
import shlex
import subprocess

from unshade.output import OutputOptions
from unshade.recipe import PRESETS, Recipe
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import open_store
from unshade_worker.spec import Spec


def list_name(job: Job) -> str:
    return f"ticked-{job.id}.txt"


def commands(job: Job, spec: Spec) -> dict[str, str]:
    """Commands by what they achieve. They repeat the job's options, so that each fix lands on the same file."""
    recipe, masks = spec.recipe, ["--masks", spec.masks] if spec.masks else []
    base = ["unshade", "run" if job.runner else "submit", *_operands(job, spec), "--only", list_name(job)]
    base += _output_options(spec.options)
    method = [*base, *_recipe_options(spec)]
    # After a restore there is nothing to halve or to guide, so the other fixes start from full strength.
    working = recipe.replace(strength=1, glare_strength=None) if spec.restores else recipe
    if spec.restores:
        ways = {"Clean them": [*method, *masks, *_strengths(spec, working, 1)]}
    else:
        ways = {"Put the originals back": [*method, *masks, *_strengths(spec, recipe, 0)]}
    ways["Go half as far"] = [*method, *masks, *_strengths(spec, working, 0.5)]
    other = "default" if recipe.detect == PRESETS["guo"].detect else "guo"
    ways["Try another method"] = [*base, *masks, "--preset", other]
    if "relight" in recipe.methods and (spec.masks or "detect" in recipe.methods):
        saved = spec.layers["mask"].url if "mask" in spec.layers and spec.options.mask_style == "plain" else None
        folder = spec.masks or saved or _folder_for_masks(job)
        if not (saved or spec.masks):
            ways["Save their masks, to edit"] = [*method, *_strengths(spec, recipe, 1), "--save-masks", folder]
        ways["Use edited masks"] = [*method, *_strengths(spec, working, 1), "--masks", folder]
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


def _operands(job: Job, spec: Spec) -> list[str]:
    for photo, name in spec.renamed.items():
        return [open_store(job.source).locate(photo), open_store(job.dest).locate(name)]
    return [job.source, job.dest]


def _folder_for_masks(job: Job) -> str:
    """One that every worker reaches. It is beside DEST, unless that is inside SOURCE or outside the bucket."""
    inside = open_store(job.dest).locate("unshade-masks")
    is_bucket = job.dest.startswith("s3://") and job.dest.count("/") == 2
    is_nested = open_store(job.source).prefix_of(open_store(job.dest)) is not None
    return inside if is_bucket or is_nested or os.path.ismount(job.dest) else f"{job.dest}-masks"


def _recipe_options(spec: Spec) -> list[str]:
    recipe, preset = spec.recipe, preset_of(spec.recipe)
    if preset is None:
        words = ["--recipe", spec.recipe_file or "YOUR-RECIPE.toml"]
    else:
        words = [] if preset == "default" else ["--preset", preset]
    if recipe.methods.keys() != PRESETS[preset or "default"].methods.keys():
        words += ["--stages", ",".join(recipe.methods)]
    return words + (["--model", model] if (model := _own_model(recipe)) else [])


def _strengths(spec: Spec, recipe: Recipe, share: float) -> list[str]:
    """`share` of the `recipe`'s strengths. A recipe file may hold others, so beside one they are always spelt out."""
    strength, glare = recipe.strength * share, recipe.glare_strength
    words = ["--strength", f"{strength:g}"] if strength != 1 or preset_of(spec.recipe) is None else []
    if spec.recipe.glare_strength is None:
        return words
    return [*words, "--glare-strength", f"{strength if glare is None else glare * share:g}"]


def _output_options(options: OutputOptions) -> list[str]:
    words = []
    for name in ("format", "quality", "strip_metadata", "allow_loss", "max_megapixels"):
        if (value := getattr(options, name)) != getattr(OutputOptions(), name):
            words += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
    return words


def _quoted(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
