"""The paper's Table 2: what each feature gives, as the accuracy where both kinds of error are equally likely."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics import confusion_matrix, roc_curve

from benchmarks.guo.sets import NAMES, Trial, show
from training import svm
from training.guo import fitting, labels
from training.guo.examples import Example
from training.guo.labels import Samples
from unshade.detect.paired_regions.features import PAIR_COLUMNS, SINGLE_COLUMNS
from unshade.detect.paired_regions.model import Model, Relation
from unshade.ops.arrays import Array

_SAMPLES = 3000


def single(training: list[Example], trials: dict[str, list[Trial]]) -> None:
    seen, unseen = _draw(training, trials, labels.regions)
    rows = []
    for feature, columns in (SINGLE_COLUMNS | {"both": range(seen.features.shape[1])}).items():
        answers = _answers(fitting.fit_single, seen, unseen, columns)
        rows.append([feature, *(_at_equal_error(classes == 1, odds[:, 1]) for classes, odds in answers)])
    show(["Single-region feature", *NAMES], rows)


def pairwise(training: list[Example], trials: dict[str, list[Trial]]) -> None:
    seen, unseen = _draw(training, trials, labels.pairs)
    every = range(seen.features.shape[1])

    def cells(columns: Sequence[int]) -> list[str]:
        answers = _answers(fitting.fit_pair, seen, unseen, columns)
        return [" / ".join(task(*answer) for answer in answers) for task in (_material, _light)]

    rows = [
        [feature, *cells(columns), *cells([column for column in every if column not in columns])]
        for feature, columns in PAIR_COLUMNS.items()
    ]
    headings = ["Material, alone", "Light, alone", "Material, without", "Light, without"]
    show(["Pairwise feature (sbu / uiuc)", *headings], [*rows, ["all", *cells(every), "", ""]])


def relations(model: Model, trials: dict[str, list[Trial]]) -> None:
    samples = labels.draw([trial.example for name in NAMES for trial in trials[name]], labels.pairs, _SAMPLES, seed=0)
    shares = confusion_matrix(samples.classes, model.pair.predict(samples.features), normalize="true")
    names = [relation.name.lower().replace("_", " ") for relation in Relation]
    show(["Labelled, taken for", *names], ([name, *map("{:.2f}".format, shares[i])] for i, name in enumerate(names)))


def _draw(
    training: list[Example], trials: dict[str, list[Trial]], label: labels.Labeller
) -> tuple[Samples, list[Samples]]:
    sets = training, *([trial.example for trial in trials[name]] for name in NAMES)
    seen, *unseen = (labels.draw(examples, label, _SAMPLES, seed=0) for examples in sets)
    return seen, unseen


def _answers(
    fit: Callable[[Samples], svm.Fitted], seen: Samples, unseen: list[Samples], columns: Sequence[int]
) -> list[tuple[Array, Array]]:
    """Each unseen set's classes, and its probabilities from an SVM that sees only `columns`."""
    machine = fit(seen._replace(features=seen.features[:, columns])).svm
    return [(each.classes, machine.probabilities(each.features[:, columns])) for each in unseen]


def _material(classes: Array, probabilities: Array) -> str:
    return _at_equal_error(classes == Relation.DIFFERENT_MATERIAL, probabilities[:, Relation.DIFFERENT_MATERIAL])


def _light(classes: Array, probabilities: Array) -> str:
    one_material = classes != Relation.DIFFERENT_MATERIAL
    odds = probabilities[:, Relation.SAME_LIGHT] / probabilities[:, Relation.DIFFERENT_LIGHT]
    return _at_equal_error(classes[one_material] == Relation.SAME_LIGHT, odds[one_material])


def _at_equal_error(truths: Array, scores: Array) -> str:
    false_alarms, hits, _ = roc_curve(truths, scores, drop_intermediate=False)
    return f"{np.minimum(hits, 1 - false_alarms).max():.2f}"
