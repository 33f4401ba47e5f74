"""Repeat the ablations of Guo, Dai and Hoiem (2012): python -m benchmarks.guo --data DIR

DIR holds train/sbu, train/uiuc and dev/sbu, each with input/ and mask/, and dev/uiuc with input/ and target/.
"""

import argparse
from pathlib import Path

from benchmarks.guo import detection, features, removal, sets
from training.guo import examples
from unshade import models
from unshade.detect.paired_regions.model import Model
from unshade.settings.guo import PairedRegions


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES), help="default: all")
    options = parser.parse_args(arguments)
    for name in options.tables:
        TABLES[name](options.data)


def _shipped(data: Path) -> None:
    model, trials = _load(data)
    detection.parts(model, trials)
    features.relations(model, trials)


def _refitted(data: Path) -> None:
    model, trials = _load(data)
    files = {name: examples.labelled_in(data / "train" / name) for name in sets.NAMES}
    training = {name: list(examples.photographed(files[name], model.codebooks)) for name in sets.NAMES}
    detection.across_sets(training, trials, model.codebooks)
    features.single(training["sbu"] + training["uiuc"], trials)
    features.pairwise(training["sbu"] + training["uiuc"], trials)


def _load(data: Path) -> tuple[Model, dict[str, list[sets.Trial]]]:
    model = Model.load(models.locate(PairedRegions()))
    return model, {name: sets.trials(data, name, model.codebooks) for name in sets.NAMES}


TABLES = {"graph": _shipped, "training": _refitted, "removal": removal.matting, "mattes": removal.matte_as_mask}


if __name__ == "__main__":
    main()
