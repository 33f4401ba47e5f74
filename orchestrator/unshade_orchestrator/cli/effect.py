"""unshade effect: other uses of a photo's shadow matte and light ratio."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from unshade.ops.arrays import Array
    from unshade.pipeline import Result

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_allow_loss = click.option("--allow-loss", is_flag=True, help="Go on if something in the file cannot be carried over.")


def _with_output(command: Callable[..., None]) -> Callable[..., None]:
    """The last argument, and the options that all effects share."""
    for parameter in (
        click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists."),
        click.option("--mask", type=_FILE, help="PHOTO's shadows in white, in the detector's place."),
        click.option("--preset", default="default", show_default=True, help="The recipe that finds the shadows."),
        click.argument("output", type=click.Path(dir_okay=False, path_type=Path)),
    ):
        command = parameter(command)
    return command


@click.group()
def effect() -> None:
    """Find shafts of light, put a scene in shade, or carry a shadow over.

    \b
    Example:
      unshade effect shade street.jpg overcast.jpg
    """


@effect.command()
@click.argument("photo", type=_FILE)
@_with_output
def shafts(photo: Path, output: Path, preset: str, mask: Path | None, overwrite: bool) -> None:
    """Write a soft mask of the direct light in PHOTO, as a PNG.

    \b
    Example:
      unshade effect shafts room.jpg shafts.png
    """
    if output.suffix.lower() != ".png":
        raise click.UsageError("the mask is a PNG file: give OUTPUT the extension .png")
    _check_output(output, overwrite, photo, mask)
    from unshade import effects, files
    from unshade.photo import masks

    light = effects.shafts(_studied(photo, preset, mask))
    files.write_whole(output, masks.write((light * 255).round().astype("uint8"), "plain"), photo)


@effect.command()
@click.argument("photo", type=_FILE)
@_with_output
@_allow_loss
def shade(photo: Path, output: Path, preset: str, mask: Path | None, overwrite: bool, allow_loss: bool) -> None:
    """Put all of PHOTO in shade, by taking its direct light away.

    \b
    Example:
      unshade effect shade street.jpg overcast.jpg
    """
    _check_output(output, overwrite, photo, mask)
    from unshade import effects

    result = _studied(photo, preset, mask)
    _repaint(photo, output, allow_loss, lambda pixels: effects.shade(pixels, result))


@effect.command()
@click.argument("photo", type=_FILE)
@click.argument("onto", type=_FILE)
@_with_output
@_allow_loss
def carry(
    photo: Path, onto: Path, output: Path, preset: str, mask: Path | None, overwrite: bool, allow_loss: bool
) -> None:
    """Cast the shadow in PHOTO onto the photo ONTO.

    \b
    Example:
      unshade effect carry street.jpg wall.jpg shaded-wall.jpg
    """
    _check_output(output, overwrite, photo, onto, mask)
    from unshade import effects

    result = _studied(photo, preset, mask)
    _repaint(onto, output, allow_loss, lambda pixels: effects.carry(result, pixels))


def _check_output(output: Path, overwrite: bool, *originals: Path | None) -> None:
    from unshade.files import protect_originals

    protect_originals(output, *originals)
    if output.exists() and not overwrite:
        raise click.UsageError(f"{output} exists: name another file, or add --overwrite")


def _studied(photo: Path, preset: str, mask: Path | None) -> "Result":
    from unshade import Recipe, process
    from unshade.photo import masks, open_photo, shown
    from unshade.photo.base import naming

    recipe = Recipe.preset(preset).only(["detect", "matte", "relight"]).replace(strength=0)
    with naming(photo):
        page = open_photo(photo.read_bytes()).read(0)
        given = page.canvas.upright(masks.read(mask.read_bytes(), page.canvas)) if mask else None
        return process(shown(page), recipe, mask=given)


def _repaint(source: Path, output: Path, allow_loss: bool, change: "Callable[[Array], Array]") -> None:
    """Write the first page of `source` with its upright pixels changed, and its metadata kept."""
    from unshade import files
    from unshade.output import OutputOptions
    from unshade.photo import convert, open_photo
    from unshade.photo.base import naming

    with naming(source):
        photo = open_photo(source.read_bytes(), files.with_format(OutputOptions(allow_loss=allow_loss), source, output))
        page = photo.read(0)
    canvas, page.changed = page.canvas, True
    changed = canvas.stored(change(canvas.upright(canvas.pixels)))
    where = ... if canvas.valid is None else canvas.valid
    canvas.pixels[where] = changed[where]
    data = convert.encode(photo, 0, page) or photo.finish()
    assert data is not None
    files.write_whole(output, data, source)
    for note in photo.notes:
        click.echo(note, err=True)
