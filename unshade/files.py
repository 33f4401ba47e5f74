"""A photo file's whole way: decode, study, apply, encode."""

import os
import stat
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np

from unshade import pipeline
from unshade.errors import LossError, RecipeError
from unshade.ops.arrays import Array
from unshade.output import Format, OutputOptions, format_by_name
from unshade.photo import Photo, convert, masks, open_photo
from unshade.photo import check_header as check_header
from unshade.photo.base import naming
from unshade.photo.page import Page
from unshade.photo.screening import is_two_tone, may_be_measurements, refuse_data
from unshade.pipeline import timed
from unshade.reason import Reason
from unshade.recipe import STAGES, Recipe
from unshade.scene import Scene
from unshade.stages import Finding


@dataclass
class Rendered:
    """What became of one file. Of a file with several pages, the figures and layers describe the first."""

    data: bytes | None = field(repr=False)
    """None where there was nothing to fix, so that the source's own bytes are the result."""
    layers: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The PNG files of the layers that the options asked for."""
    width: int = 0
    height: int = 0
    shadow_share: float = 0.0
    highlight_share: float = 0.0
    ratio: list[float] | None = None
    confidence: float | None = None
    reason: Reason = Reason.NOT_ASKED
    timings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was dropped or stored differently, and what the stages had to say."""


def advance(
    data: bytes | None,
    recipe: Recipe,
    options: OutputOptions,
    stages: Collection[str],
    *,
    mask: bytes | None = None,
    carried: bytes | None = None,
) -> bytes:
    """Run `stages`, and return the fields to carry to the next ones. `data` is read only if nothing is `carried`."""
    if carried is not None:
        scenes = _unpack(carried)
    elif data is not None:
        photo = _open(data, options)
        scenes = [_prepare(photo, index, recipe, mask)[1] for index in range(photo.pages)]
    else:
        raise ValueError("advance needs the photo's bytes, or the fields that earlier stages made")
    for scene in scenes:
        _study(scene, recipe, options, stages)
    return msgspec.msgpack.encode([scene.to_bytes() for scene in scenes])


def render(
    data: bytes,
    recipe: Recipe,
    options: OutputOptions,
    stages: Collection[str] = STAGES,
    *,
    mask: bytes | None = None,
    carried: bytes | None = None,
) -> Rendered:
    """Run `stages`, apply what they and the `carried` ones found, and encode the result. `mask` is a file's bytes."""
    photo = _open(data, options)
    scenes = _unpack(carried) if carried is not None else None
    rendered = Rendered(None)
    for index in range(photo.pages):
        page, scene = _resume(photo, index, scenes[index]) if scenes else _prepare(photo, index, recipe, mask)
        _study(scene, recipe, options, stages)
        page.changed = pipeline.finish(page.canvas, scene, recipe)
        if index == 0:
            rendered = _describe(page, scene, recipe, options)
        with timed(scene.timings, "encode"):
            rendered.data = convert.encode(photo, index, page)
        _add_up(rendered, scene)
        del page, scene  # One page at a time is in memory, and none beside the new file.
    with timed(rendered.timings, "encode"):
        try:
            rendered.data = rendered.data or photo.finish()
        except LossError as error:
            rendered.reason = Reason.WOULD_LOSE
            rendered.notes.append(f"left unchanged: {error}")
    rendered.notes += photo.notes if rendered.data is not None else []
    rendered.notes = list(dict.fromkeys(rendered.notes))
    return rendered


def process_file(
    source: str | PathLike[str],
    dest: str | PathLike[str],
    recipe: Recipe | str = "default",
    *,
    options: OutputOptions | None = None,
    mask: str | PathLike[str] | None = None,
) -> Rendered:
    """Process one photo into the file `dest`, which appears whole or not at all.

    `recipe` may be a preset's name. If `dest` has another format's extension, the photo is converted to it.
    """
    source, dest = Path(source), Path(dest)
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.preset(recipe)
    data, mask_data = source.read_bytes(), None if mask is None else Path(mask).read_bytes()
    protect_originals(dest, source, mask)
    with naming(source):
        rendered = render(data, recipe, with_format(options or OutputOptions(), source, dest), mask=mask_data)
    write_whole(dest, data if rendered.data is None else rendered.data, source)
    return rendered


def write_whole(path: Path, data: bytes, source: Path | None = None) -> None:
    """Write through a temporary file, so that an interruption leaves no part of a file under its name.

    The file gets the dates of the `source` that it shows, and is no more open than that, or than what it replaces.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".unshade-{uuid.uuid4().hex}.tmp")
    try:
        temporary.touch()
        made = temporary.stat()
        mode = stat.S_IMODE(made.st_mode)
        for model in filter(None, (source, path if path.exists() else None)):
            mode &= _open_to(model, made.st_gid)
        if mode != stat.S_IMODE(made.st_mode):
            temporary.unlink()  # Whoever opened it while it was empty could read on.
            temporary.touch(mode, exist_ok=False)
        temporary.write_bytes(data)
        if source is not None:
            with suppress(PermissionError):  # Some shares let nobody set dates.
                os.utime(temporary, ns=(made.st_atime_ns, source.stat().st_mtime_ns))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _open_to(model: Path, group: int) -> int:
    """The permissions that give a file of `group` no reader whom `model`, or a folder on the way to it, keeps out."""
    found = model.stat()
    others, members = found.st_mode & 0o7, found.st_mode >> (3 if found.st_gid == group else 0) & 0o7
    for folder in map(Path.stat, model.resolve().parents):
        others *= bool(folder.st_mode & stat.S_IXOTH)
        members *= bool(folder.st_mode & (stat.S_IXGRP if folder.st_gid == group else stat.S_IXOTH))
    return stat.S_IRWXU | members << 3 | others


def protect_originals(dest: Path, *originals: str | PathLike[str] | None) -> None:
    real = dest.resolve()  # A path may lead through folders that only writing would make.
    if real.exists() and any(real.samefile(original) for original in originals if original is not None):
        raise RecipeError(f"{dest} is an original, which is never overwritten: name another file")


def with_format(options: OutputOptions, source: Path, dest: Path) -> OutputOptions:
    """The options, converting where the extension of `dest` asks for it."""
    wanted = format_by_name(dest.name)
    if options.format != "same" or wanted in (None, format_by_name(source.name)):
        return options
    if wanted not in get_args(Format):
        raise RecipeError(f"cannot convert to {dest.suffix}: name a .jpg, .png, .tif or .webp file")
    return msgspec.structs.replace(options, format=wanted)


def _open(data: bytes, options: OutputOptions) -> Photo:
    photo = open_photo(data, options)
    refuse_data(photo.metadata)
    if photo.converting and photo.pages > 1:
        photo.notes.append(f"only the first page was converted: {options.format} holds one")
        photo.pages = 1
    return photo


def _prepare(photo: Photo, index: int, recipe: Recipe, mask: bytes | None) -> tuple[Page, Scene]:
    """Decode a page and make its working copy. A mask belongs to the first page."""
    timings: dict[str, float] = {}
    with timed(timings, "decode"):
        page = photo.read(index)
        given = masks.read(mask, page.canvas) if mask is not None and index == 0 else None
        unguided = mask is not None and given is None and "detect" not in recipe.methods
        scene = pipeline.prepare(page.canvas, recipe.only(()) if unguided else recipe, given)
    scene.timings |= timings
    if unguided:
        scene.left_alone = Finding(note="later pages were left alone: a mask is for the first")
    elif may_be_measurements(page):
        scene.left_alone = Finding(note="left alone: looks like 16-bit elevation or temperature data")
    elif is_two_tone(page):
        scene.left_alone = Finding()
    return page, scene


def _resume(photo: Photo, index: int, scene: Scene) -> tuple[Page, Scene]:
    with timed(scene.timings, "decode"):
        return photo.read(index), scene


def _study(scene: Scene, recipe: Recipe, options: OutputOptions, stages: Collection[str]) -> None:
    pipeline.study(scene, recipe, stages if options.layers else set(stages) & set(recipe.correcting_stages))


def _describe(page: Page, scene: Scene, recipe: Recipe, options: OutputOptions) -> Rendered:
    height, width = page.samples.shape[:2]
    layers: dict[str, bytes] = {
        name: masks.write(pipeline.layer(page.canvas, scene, name), options.style_of(name)) for name in options.layers
    }
    first = Rendered(None, layers, width, height, _share(scene.mask), _share(scene.highlights))
    return replace(first, ratio=scene.ratio, confidence=scene.confidence, reason=pipeline.reason(scene, recipe))


def _share(small: Array | None) -> float:
    return 0.0 if small is None else int(np.count_nonzero(small)) / small.size


def _add_up(rendered: Rendered, scene: Scene) -> None:
    for step, seconds in scene.timings.items():
        rendered.timings[step] = rendered.timings.get(step, 0.0) + seconds
    if scene.note:
        rendered.notes.append(scene.note)


def _unpack(carried: bytes) -> list[Scene]:
    return [Scene.from_bytes(each) for each in msgspec.msgpack.decode(carried, type=list[bytes])]
