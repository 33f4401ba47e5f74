"""A preset's quality, through `unshade run` and `unshade evaluate`: `python -m benchmarks.quality --data DIR`.

DIR/dev has a folder per set, each with input/, and with target/ or mask/ unless its photos need nothing.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from tests.support.commands import unshade

REMOVAL = ("left", "shadow", "ghost", "detail", "made_worse")
SETS = {
    "sbu": ("ber", "accuracy"),
    "uiuc": REMOVAL,
    "documents": REMOVAL,
    "portraits": REMOVAL,
    "clean": ("untouched", "damaged"),
}
BAD_LEFT = 0.9


def score(folder: Path, work: Path, preset: str) -> tuple[dict[str, Any], list[tuple[float, bool]]]:
    """The set's figures, and each photo's confidence with whether its result is bad."""
    ledger = {"UNSHADE_DATABASE_URL": f"sqlite:///{work}/ledger"}
    inputs, outputs, masks = folder / "input", work / folder.name, work / f"{folder.name}-masks"
    unshade("run", inputs, outputs, "--preset", preset, "--format", "png", "--save-masks", masks, env=ledger)
    if (folder / "mask").is_dir():
        return json.loads(unshade("evaluate", masks, "--masks", folder / "mask", "--json").stdout), []
    targets = folder / "target" if (folder / "target").is_dir() else inputs
    figures = json.loads(
        unshade("evaluate", outputs, "--targets", targets, "--inputs", inputs, "--json", "--per-photo").stdout
    )
    rows = map(json.loads, unshade("results", "--as", "jsonl", env=ledger).stdout.splitlines())
    confidence = {row["output"]: row["confidence"] for row in rows}
    return figures, [(confidence[each["photo"]], _is_bad(each)) for each in figures["per_photo"]]


def _is_bad(figures: dict[str, Any]) -> bool:
    return bool(not figures["untouched"] if "untouched" in figures else figures["left"] > BAD_LEFT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--preset", default="default")
    args = parser.parse_args()
    verdicts = []
    print("| Set | Photos | Figures |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        for name, shown in SETS.items():
            figures, own = score(args.data / "dev" / name, Path(work), args.preset)
            verdicts += [each for each in own if each[0] is not None]
            cells = ", ".join(f"{key} {figures[key]:.3f}" for key in shown)
            print(f"| {name} | {figures['photos']} | {cells} |", flush=True)
    bad = [is_bad for _, is_bad in sorted(verdicts)]
    tenth, fifth = (sum(bad[: len(bad) // parts]) for parts in (10, 5))
    print(f"\nOf {len(bad)} results, {sum(bad)} are bad. The least confident tenth holds {tenth}, the fifth {fifth}.")


if __name__ == "__main__":
    main()
