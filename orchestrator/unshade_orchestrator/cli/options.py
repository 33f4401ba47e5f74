"""The arguments and options that `run` and `submit` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

_ABOVE_ZERO = click.FloatRange(0, 1e9, min_open=True)
_SHARED = [
    click.argument("sources", nargs=-1, required=True, metavar="SOURCE... DEST"),
    click.option("--dest", metavar="DEST", help="Name DEST here, so that every argument is a SOURCE."),
    click.option("--preset", metavar="NAME", help="A named recipe: default, document, guo or bhattacharyya."),
    click.option("--recipe", metavar="FILE.toml", help="Methods and settings of your own."),
    click.option("--stages", metavar="LIST", help="Run only these of despecular,detect,matte,relight."),
    click.option(
        "--strength", type=click.FloatRange(0, 1), metavar="0..1", help="How far to correct; 0 is not at all."
    ),
    click.option(
        "--glare-strength",
        type=click.FloatRange(0, 1),
        metavar="0..1",
        help="The same for glare alone [as --strength].",
    ),
    click.option("--model", metavar="FILE", help="Your own weights for the shadow detector."),
    click.option("--masks", metavar="DIR", help="Take shadow masks (white is shadow) from here instead of detecting."),
    click.option("--save-masks", metavar="DIR", help="Also write where shadow was detected."),
    click.option("--save-mattes", metavar="DIR", help="Also write the soft mattes."),
    click.option("--save-highlights", metavar="DIR", help="Also write where glare was detected."),
    click.option(
        "--mask-style",
        type=click.Choice(["plain", "colmap", "odm"]),
        default="plain",
        help="Name and invert saved masks as COLMAP or OpenDroneMap read them.",
    ),
    click.option(
        "--format",
        type=click.Choice(["same", "jpeg", "png", "tiff", "webp"], case_sensitive=False),
        default="same",
        help="Convert, and swap the extension. Also develops RAW files.",
    ),
    click.option("--quality", type=click.IntRange(1, 100), metavar="N", help="For lossy formats; else a JPEG's own."),
    click.option("--strip-metadata", is_flag=True, help="Remove all metadata but what display needs."),
    click.option(
        "--allow-loss", is_flag=True, help="Change a photo even if something in its file cannot be carried over."
    ),
    click.option("--copy-others", is_flag=True, help="Copy other files and failed photos, so that DEST is complete."),
    click.option("--include", metavar="GLOB", multiple=True, help="Take only matching files. Repeatable."),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out matching files. Repeatable."),
    click.option("--only", metavar="LIST", help="Just the relative paths in this file, S3 object, or - for stdin."),
    click.option("--sample", type=click.IntRange(1), metavar="N", help="Try N photos spread over the source."),
    click.option("--watch", is_flag=True, help="Keep taking new and changed photos, until Ctrl-C."),
    click.option(
        "--watch-every",
        type=click.FloatRange(0.1, 86400),
        default=5,
        metavar="SECONDS",
        help="Between looks at SOURCE. A file must be the same in two [5].",
    ),
    click.option("--redo", is_flag=True, help="Make outputs again even if they are up to date, or fixes."),
    click.option(
        "--overwrite", is_flag=True, help="Replace files in DEST that are unknown, edited or of another photo."
    ),
    click.option("--max-megapixels", type=_ABOVE_ZERO, default=250, metavar="N", help="Refuse larger photos [250]."),
    click.option("--time-limit", type=click.IntRange(1), default=300, metavar="SECONDS", help="For one photo [300]."),
    click.option(
        "--dry-run", is_flag=True, help="Say what would be done, estimate its time and size, and write nothing."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON."),
]


def with_dest(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with DEST taken from the end of the arguments unless --dest gave it."""
    if options["dest"] is not None:
        return options | {"dest_is_sure": True}
    *sources, dest = options["sources"]
    if not sources:
        raise click.UsageError("DEST is missing: add the folder for the cleaned photos. Originals are never changed.")
    return options | {"sources": tuple(sources), "dest": dest}


def check_watch(options: dict[str, Any], dry_run: bool) -> None:
    source = click.get_current_context().get_parameter_source("watch_every")
    if not options["watch"] and source != click.core.ParameterSource.DEFAULT:
        raise click.UsageError("--watch-every needs --watch")
    others = {"--only": options["only"] is not None, "--sample": options["sample"], "--dry-run": dry_run}
    if options["watch"] and (name := next(filter(others.get, others), None)):
        raise click.UsageError(f"--watch takes every photo as it comes, so it does not go with {name}")


def job_options(command: _Command) -> _Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command
