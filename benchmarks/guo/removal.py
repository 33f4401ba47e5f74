"""The paper's Table 4 and Figure 7: removal with and without matting, and with each kind of constraint."""

from pathlib import Path

import unshade
from benchmarks.guo import detection, sets
from training.guo.examples import read
from unshade.evaluation import Confusion, Figures, average, score_photo
from unshade.settings.guo import ClosedForm

GUO = unshade.Recipe.preset("guo")
VARIANTS = {
    "input": GUO.only([]),
    "no matting": GUO.replace(matte={"method": "hard"}),
    "matting": GUO,
    **{f"matting, {kind}": GUO.replace(matte=ClosedForm(constraints=kind)) for kind in ("band", "uniform", "distance")},
}
COLUMNS = {"lab": ".1f", "shadow": ".1f", "lit": ".1f", "left": ".3f", "ghost": ".3f", "detail": ".3f"}


def matting(data: Path) -> None:
    scores: dict[str, list[Figures]] = {}
    for file in sets.files(data, "uiuc"):
        photo, target = read(file.photo), read(file.truth)
        found = unshade.process(photo, GUO.only(["detect"])).mask
        outputs = {name: unshade.process(photo, recipe, mask=found) for name, recipe in VARIANTS.items()}
        outputs["matting, from the true mask"] = unshade.process(photo, GUO, mask=sets.true_mask(file))
        for name, output in outputs.items():
            scores.setdefault(name, []).append(score_photo(output.image, target, photo))
    means = {name: average(each) for name, each in scores.items()}
    rows = ([name, *(format(means[name][column], form) for column, form in COLUMNS.items())] for name in means)
    sets.show(["uiuc", *COLUMNS], rows)


def matte_as_mask(data: Path) -> None:
    """sbu has no shadow-free photos, so there the matte can only be judged as a mask."""
    columns = []
    for name in sets.NAMES:
        counts = []
        for file in sets.files(data, name):
            result, truth = unshade.process(read(file.photo), GUO.only(["detect", "matte"])), sets.true_mask(file)
            counts.append((Confusion.of(result.mask, truth), Confusion.of(result.matte > 0.5, truth)))
        columns.append([detection.cell(Confusion.pooled(each).figures()) for each in zip(*counts, strict=True)])
    sets.show(["Mask", *detection.HEADINGS], map(list, zip(("detected", "matte over a half"), *columns, strict=True)))
