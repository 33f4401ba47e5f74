"""unshade evaluate: figures for outputs that have a ground truth."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from unshade.evaluation import Confusion, Figures, PairKind
    from unshade.evaluation.scoring import Folder

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_COUNTS = ("hit", "missed", "false_alarms", "rejected")


@click.command()
@click.argument("outputs", type=_FOLDER)
@click.option("--targets", type=_FOLDER, help="Shadow-free photos. OUTPUTS then holds photos.")
@click.option("--masks", type=_FOLDER, help="True masks. OUTPUTS then holds masks, unless --targets is given too.")
@click.option("--inputs", type=_FOLDER, help="The original photos, for figures relative to doing nothing.")
@click.option(
    "--pairs",
    type=click.Choice(["caster-removed", "light-blocked"]),
    help="Derive the true masks from --inputs and --targets, which are pairs of this kind. OUTPUTS then holds masks.",
)
@click.option(
    "--save-masks",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the masks that --pairs derives, in a new folder.",
)
@click.option("--per-photo", is_flag=True, help="Also give each photo's figures.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(
    outputs: Path,
    targets: Path | None,
    masks: Path | None,
    inputs: Path | None,
    pairs: "PairKind | None",
    save_masks: Path | None,
    per_photo: bool,
    as_json: bool,
) -> None:
    """Score outputs against shadow-free photos or true masks.

    Files pair up by their relative path, whatever their extensions.

    \b
    Examples:
      unshade evaluate clean/ --targets shadow-free/ --inputs photos/
      unshade evaluate found-masks/ --masks true-masks/ --json
      unshade evaluate found-masks/ --inputs photos/ --targets shadow-free/ --pairs caster-removed
    """
    _check_call(targets, masks, inputs, pairs, save_masks)
    from unshade.evaluation.scoring import Folder

    scored = Folder(outputs)
    wanted, marked, sources = (Folder(path) if path else None for path in (targets, masks, inputs))
    truth = wanted or marked
    assert truth is not None
    unscored = truth.unmatched(scored)
    if pairs and sources:
        total, rows = _pooled(_against_pairs(scored, sources, truth, pairs, save_masks))
    elif wanted:
        total, rows = _against_targets(scored, wanted, sources, marked)
    else:
        total, rows = _pooled(_against_masks(scored, truth))
    if unscored:
        click.echo(f"{len(unscored)} of the files in {truth.root} have no output, such as {unscored[0]!r}", err=True)
    summary: dict[str, Any] = {"photos": len(rows), "unscored": len(unscored)} | total
    if as_json:
        each = [{"photo": name} | figures for name, figures in rows.items()]
        click.echo(json.dumps(summary | ({"per_photo": each} if per_photo else {})))
    else:
        click.echo(_as_text(total, rows, per_photo))


def _check_call(
    targets: Path | None, masks: Path | None, inputs: Path | None, pairs: str | None, save: Path | None
) -> None:
    faults = {
        "give --targets DIR or --masks DIR to score against": not targets and not masks,
        "--pairs needs --inputs and --targets, and takes the place of --masks": pairs and (masks or not inputs),
        "--inputs goes with --targets": inputs and not targets,
        "--save-masks goes with --pairs": save and not pairs,
        f"{save} is not empty: name a new folder for --save-masks": save and save.exists() and any(save.iterdir()),
    }
    if message := next((message for message, applies in faults.items() if applies), None):
        raise click.UsageError(message)


def _against_targets(
    outputs: "Folder", targets: "Folder", inputs: "Folder | None", masks: "Folder | None"
) -> "tuple[Figures, dict[str, Figures]]":
    from unshade import evaluation
    from unshade.evaluation import scoring

    # All names are paired first, so that a missing file is found at once.
    files = {
        name: (targets.partner(name), inputs.partner(name) if inputs else None, masks.partner(name) if masks else None)
        for name in outputs.names
    }
    rows = {name: scoring.score_photo(outputs.root / name, *others) for name, others in files.items()}
    return evaluation.average(rows.values()), rows


def _against_masks(outputs: "Folder", masks: "Folder") -> "dict[str, Confusion]":
    from unshade.evaluation.scoring import read_mask, score_mask

    files = {name: masks.partner(name) for name in outputs.names}
    return {name: score_mask(outputs.root / name, read_mask(mask), mask) for name, mask in files.items()}


def _against_pairs(
    outputs: "Folder", inputs: "Folder", others: "Folder", kind: "PairKind", save: Path | None
) -> "dict[str, Confusion]":
    from unshade.evaluation.scoring import derive_mask, score_mask
    from unshade.files import write_whole
    from unshade.photo import masks

    counts = {}
    for name in outputs.names:
        source = inputs.partner(name)
        true = derive_mask(source, others.partner(name), kind)
        counts[name] = score_mask(outputs.root / name, true, source)
        if save:
            write_whole(
                save / f"{source.relative_to(inputs.root)}.png", masks.write(true.view("uint8") * 255, "plain"), source
            )
    return counts


def _pooled(counts: "dict[str, Confusion]") -> "tuple[Figures, dict[str, Figures]]":
    from unshade.evaluation import Confusion

    return Confusion.pooled(counts.values()).figures(), {name: each.figures() for name, each in counts.items()}


def _as_text(total: "Figures", rows: "dict[str, Figures]", per_photo: bool) -> str:
    names = [name for name in total if name not in _COUNTS]
    table = [["", *names]]
    for label, figures in [*(rows.items() if per_photo else ()), (f"{len(rows)} photo{'s' * (len(rows) > 1)}", total)]:
        cells = (f"{figures[name]:.3f}" if name in figures else "-" for name in names)
        table.append([click.format_filename(label), *cells])
    if "hit" not in total:
        return _aligned(table)
    hit, missed, false_alarms, rejected = (f"{total[name]:,}" for name in _COUNTS)
    matrix = [
        ["pixels", "found", "not found"],
        ["in the true mask", hit, missed],
        ["outside it", false_alarms, rejected],
    ]
    return f"{_aligned(table)}\n\n{_aligned(matrix)}"


def _aligned(table: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join("  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in table)
