"""The paper's Tables 1 and 3: parts of the graph, and training on one set to try on the other."""

from itertools import product

import numpy as np

from benchmarks.guo.sets import NAMES, Trial, show
from training.guo import fitting
from training.guo.examples import Example
from unshade.detect.paired_regions.graph import Graph
from unshade.detect.paired_regions.model import Model
from unshade.evaluation import Confusion, Figures
from unshade.ops.arrays import Array
from unshade.settings.guo import PairedRegions

FULL, SINGLE = PairedRegions(), PairedRegions(edges=0)
PARTS = {
    "single-region": SINGLE,
    "pairwise": PairedRegions(single=0),
    "both, adjacent only": PairedRegions(adjacent_only=True),
    "full": FULL,
}
HEADINGS = [f"{name}: accuracy / BER / recall" for name in NAMES]


def parts(model: Model, trials: dict[str, list[Trial]]) -> None:
    columns = [_cells(model, trials[name], list(PARTS.values())) for name in NAMES]
    show(["Model", *HEADINGS], map(list, zip(PARTS, *columns, strict=True)))


def across_sets(training: dict[str, list[Example]], trials: dict[str, list[Trial]], codebooks: Array) -> None:
    models = {name: fitting.fit(training[name], codebooks, seed=0) for name in NAMES}
    rows = []
    for single, pair in product(NAMES, ("none", *NAMES)):
        model = Model(codebooks, models[single].single, models.get(pair, models[single]).pair)
        settings = SINGLE if pair == "none" else FULL
        rows.append([single, pair, *(_cells(model, trials[name], [settings])[0] for name in NAMES)])
    show(["Single-region SVM from", "Pairwise SVM from", *HEADINGS], rows)


def cell(figures: Figures) -> str:
    return "{accuracy:.3f} / {ber:.1f} / {recall:.2f}".format_map(figures)


def _cells(model: Model, trials: list[Trial], variants: list[PairedRegions]) -> list[str]:
    graphs = [(trial, Graph.of(trial.example.description, model)) for trial in trials]
    pooled = (Confusion.pooled(_count(trial, graph.cut(each)) for trial, graph in graphs) for each in variants)
    return [cell(counts.figures()) for counts in pooled]


def _count(trial: Trial, found: Array) -> Confusion:
    areas = trial.example.description.areas
    shaded, lit = np.array([trial.example.shade, 1 - trial.example.shade]) * areas * trial.pixels / areas.sum()
    return Confusion(*(round(pixels[side].sum()) for pixels in (shaded, lit) for side in (found, ~found)))
