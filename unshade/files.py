"""A photo file's whole way: decode, study, apply, encode."""

import os
import shutil
import stat
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import msgspec
import numpy as np

from unshade import packing, pipeline
from unshade.errors import LossError, RecipeError
from unshade.footprint import predict_memory as predict_memory
from unshade.mosaic import is_mosaic
from unshade.mosaic.source import OVERVIEWS, Source, find_sidecars, opener_of, sidecar_name
from unshade.ops.arrays import Array
from unshade.output import Format, OutputOptions, format_by_name, page_name
from unshade.pages import describe, screen, study
from unshade.photo import Photo, convert, masks, open_photo
from unshade.photo import check_header as check_header
from unshade.photo.base import naming
from unshade.photo.page import Page
from unshade.photo.screening import refuse_data
from unshade.pipeline import timed
from unshade.reason import Reason
from unshade.recipe import STAGES, Recipe
from unshade.rendered import Rendered as Rendered
from unshade.scene import Scene
from unshade.stages import Finding
from unshade.workspace import Workspace, stays_on_disk

if TYPE_CHECKING:
    from unshade.mosaic.assembly import Assembled

Masks = Mapping[str, bytes]
"""The mask files of the pages after the first, by their labels."""

_MOST_PAGES_CARRIED = 8


@dataclass
class _Carried:
    """What passes between stages. A long document's scenes would fill memory, so its last stage does all the work."""

    scenes: tuple[Scene, ...] = ()
    mask: bytes | None = None
    later_masks: Masks = field(default_factory=dict)


def advance(
    data: bytes | Path | None,
    recipe: Recipe,
    options: OutputOptions,
    stages: Collection[str],
    *,
    mask: bytes | None = None,
    later_masks: Masks | None = None,
    carried: Sequence[bytes] = (),
) -> bytes:
    """Run `stages`, and return the piece to add to those `carried`. `data` is read only if there are none yet."""
    given, earlier = _given(mask, later_masks, carried)
    if not carried:
        if data is None:
            raise ValueError("advance needs the photo's bytes, or what earlier stages made")
        photo = _open(data, options)
        if 0 < photo.pages <= _MOST_PAGES_CARRIED:
            given = _Carried(tuple(_prepare(photo, index, recipe, given)[1] for index in range(photo.pages)))
    for scene in given.scenes:
        study(scene, recipe, options, stages)
    return packing.pack(given, earlier)


def carrying(scenes: Sequence[Scene]) -> list[bytes]:
    """What hands these scenes, one for each page, to a later stage."""
    return [packing.pack(_Carried(tuple(scenes)))]


def carried_scenes(carried: Sequence[bytes]) -> tuple[Scene, ...]:
    """The scenes in the pieces that `advance` returned. A long document has none."""
    return _given(None, None, carried)[0].scenes


def render(
    data: bytes | Path,
    recipe: Recipe,
    options: OutputOptions,
    stages: Collection[str] = STAGES,
    *,
    mask: bytes | None = None,
    later_masks: Masks | None = None,
    carried: Sequence[bytes] = (),
    between_pages: Callable[[], object] = lambda: None,
    large_output: Path | None = None,
) -> Rendered:
    """Run `stages`, apply what they and the `carried` ones found, and encode the result. `mask` is a file's bytes.

    If `large_output` is given, a PDF is written there, and the result's `data` is empty.
    """
    source = Source(opener_of(data), mask=None if mask is None else opener_of(mask))
    if not carried and is_mosaic(source, options):
        with _assembled(source, recipe, options) as made:
            made.rendered.data = made.picture.read_bytes() if made.picture else None
        return made.rendered
    photo, given, rendered = _open(data, options), _given(mask, later_masks, carried)[0], Rendered(None)
    photo.large_output = large_output
    for index in range(photo.pages):
        page, scene = _prepare(photo, index, recipe, given)
        study(scene, recipe, options, STAGES if carried and not given.scenes else stages)
        page.changed = pipeline.finish(page.canvas, scene, recipe)
        rendered.pages.append(describe(photo.label(index), page, scene, recipe))
        rendered.pages[-1].layers = _layers(page, scene, options)
        with timed(scene.timings, "encode"):
            rendered.data = convert.encode(photo, index, page)
        rendered.add(scene.timings, scene.note)
        del page, scene  # One page at a time is in memory, and none beside the new file.
        if photo.pages > 1:
            between_pages()
    if rendered.pages:
        rendered.sum_up()
    else:
        nothing = np.zeros((1, 1), np.uint8)
        rendered.layers = {name: masks.write(nothing, options.style_of(name)) for name in options.layers}
    with timed(rendered.timings, "encode"):
        try:
            rendered.data = rendered.data or photo.finish()
            rendered.file = large_output if rendered.data == b"" else None
        except LossError as error:
            rendered.reason = Reason.WOULD_LOSE
            rendered.notes.append(f"left unchanged: {error}")
    rendered.notes += photo.remarks + (photo.notes if rendered.data is not None else [])
    rendered.notes = list(dict.fromkeys(rendered.notes))
    return rendered


def later_pages(data: bytes | Path, options: OutputOptions) -> list[str]:
    """The labels of the pages after the first, by which their masks are named."""
    photo = _open(data, options)
    return [photo.label(index) for index in range(1, photo.pages)]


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
    A map's sidecars, such as its world file, go beside `dest`.
    """
    source, dest = Path(source), Path(dest)
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.preset(recipe)
    options = with_format(options or OutputOptions(), source, dest)
    sidecars = find_sidecars(str(source), lambda name: Path(name) if Path(name).is_file() else None, options)
    beside = {ending: Path(sidecar_name(str(dest), ending)) for ending in sidecars}
    beside = {ending: path for ending, path in beside.items() if path.resolve() != sidecars[ending].resolve()}
    for path in (dest, *beside.values()):
        protect_originals(path, source, mask, *sidecars.values())
    openers = {ending: opener_of(path) for ending, path in sidecars.items()}
    files = Source(opener_of(source), openers, None if mask is None else opener_of(Path(mask)))
    with naming(source), ExitStack() as stack:
        new: bytes | Path
        if is_mosaic(files, options):
            made = stack.enter_context(_assembled(files, recipe, options))
            rendered, new, overviews = made.rendered, made.picture or source, made.overviews
            rendered.data = b"" if made.picture else None
        else:
            large = stack.enter_context(closing(Workspace())).result if stays_on_disk(source.name) else None
            first, later = (None, None) if mask is None else _read_masks(Path(mask), later_pages(source, options))
            rendered = render(source, recipe, options, mask=first, later_masks=later, large_output=large)
            new, overviews = rendered.content or source, None
            rendered.file = None  # It goes with its folder.
        for ending, path in beside.items():
            stale = ending == OVERVIEWS and rendered.data is not None
            if content := overviews if stale else sidecars[ending]:
                write_whole(path, content, sidecars[ending])
        write_whole(dest, new, source)
    return rendered


@contextmanager
def _assembled(source: Source, recipe: Recipe, options: OutputOptions) -> Iterator["Assembled"]:
    from unshade.mosaic.assembly import assemble  # GDAL takes memory and time to load, and photos do not need it.
    from unshade.mosaic.raster import open_mosaic

    with closing(Workspace()) as workspace:
        with open_mosaic(source, options) as mosaic:
            made = assemble(mosaic, recipe, options, workspace.folder)
        made.rendered.layers = {name: path.read_bytes() for name, path in made.layers.items()}
        yield made


def _read_masks(first: Path, labels: list[str]) -> tuple[bytes, Masks]:
    paths = {label: first.with_name(page_name(first.name, label)) for label in labels}
    return first.read_bytes(), {label: path.read_bytes() for label, path in paths.items() if path.exists()}


def write_whole(path: Path, data: bytes | Path, source: Path | None = None) -> None:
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
        if isinstance(data, Path):
            shutil.copyfile(data, temporary)
        else:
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
    if format_by_name(source.name) == "pdf" and wanted not in (None, "pdf"):
        raise RecipeError(f"a PDF stays a PDF, and cannot be converted to {dest.suffix}: name a .pdf file")
    if options.format != "same" or wanted in (None, format_by_name(source.name)):
        return options
    if wanted not in get_args(Format):
        raise RecipeError(f"cannot convert to {dest.suffix}: name a .jpg, .png, .tif or .webp file")
    return msgspec.structs.replace(options, format=wanted)


def _open(data: bytes | Path, options: OutputOptions) -> Photo:
    photo = open_photo(data, options)
    refuse_data(photo.metadata)
    if photo.converting and photo.pages > 1:
        photo.notes.append(f"only the first page was converted: {options.format} holds one")
        photo.pages = 1
    return photo


def _given(mask: bytes | None, later_masks: Masks | None, carried: Sequence[bytes]) -> tuple[_Carried, list[Array]]:
    """With the arrays that have travelled already."""
    if not carried:
        return _Carried((), mask, dict(later_masks or {})), []
    given, arrays = packing.unpack(carried)
    if not isinstance(given, _Carried):
        raise ValueError("the bytes are not what a stage hands on")
    return given, arrays


def _prepare(photo: Photo, index: int, recipe: Recipe, given: _Carried) -> tuple[Page, Scene]:
    """Decode a page, and make its working copy unless an earlier stage has."""
    if given.scenes:
        scene = given.scenes[index]
        with timed(scene.timings, "decode"):
            return photo.read(index), scene
    timings: dict[str, float] = {}
    with timed(timings, "decode"):
        page = photo.read(index)
        file = given.later_masks.get(photo.label(index)) if index else given.mask
        with naming(f"page {photo.label(index)}") if index else nullcontext():
            mask = None if file is None else masks.read(file, page.canvas)
        unguided = given.mask is not None and mask is None and "detect" not in recipe.methods
        scene = pipeline.prepare(page.canvas, recipe.only(()) if unguided else recipe, mask)
    scene.timings |= timings
    if unguided:
        scene.left_alone = Finding(note="a page without a mask of its own was left alone")
    else:
        screen(page, scene)
    return page, scene


def _layers(page: Page, scene: Scene, options: OutputOptions) -> dict[str, bytes]:
    return {
        name: masks.write(pipeline.layer(page.canvas, scene, name), options.style_of(name)) for name in options.layers
    }
