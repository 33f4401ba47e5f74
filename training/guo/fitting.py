"""Fits the textons and the two SVMs."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans

from training import svm
from training.guo import labels
from training.guo.examples import Example, Labelled, read
from unshade.detect.paired_regions import at_trained_size, textons
from unshade.detect.paired_regions.model import Model, Relation
from unshade.ops.arrays import Array
from unshade.ops.svm import chi2_distances

SAMPLES = 8000
_PAIR_SIGMA = 0.5


def fit_codebooks(files: list[Labelled], seed: int) -> Array:
    """k-means on 1,000 pixels from each of up to 100 photos."""
    random = np.random.default_rng(seed)
    found = (textons.responses(at_trained_size(read(files[i].photo))) for i in random.permutation(len(files))[:100])
    pixels = np.hstack([random.choice(each.reshape(2, -1, textons.FILTERS), 1000, axis=1) for each in found])
    return np.stack(
        [KMeans(textons.COUNT, max_iter=30, random_state=seed).fit(kind).cluster_centers_ for kind in pixels]
    )


def fit_single(samples: labels.Samples) -> svm.Fitted:
    """The kernel's width is half the mean distance between samples."""
    _require(samples, ["lit regions", "shaded regions"])
    some = np.ascontiguousarray(samples.features[:: len(samples.features) // 500 + 1])
    gamma = 2 / float(chi2_distances(some, some).mean())
    features, classes, weights, photos = samples
    return svm.fit(features, classes, kernel="chi2", gamma=gamma, slack=1, weights=weights, groups=photos)


def fit_pair(samples: labels.Samples) -> svm.Fitted:
    _require(samples, [f"pairs of {relation.name.lower().replace('_', ' ')}" for relation in Relation])
    features, classes, weights, photos = samples
    gamma = 1 / (2 * _PAIR_SIGMA**2)
    return svm.fit(features, classes, kernel="rbf", gamma=gamma, slack=1, weights=weights, groups=photos)


def fit(examples: list[Example], codebooks: Array, seed: int) -> Model:
    single = fit_single(labels.draw(examples, labels.regions, SAMPLES, seed)).svm
    pair = fit_pair(labels.draw(examples, labels.pairs, SAMPLES, seed)).svm
    # Histograms need no more digits, and they are most of the file.
    return Model(codebooks, replace(single, support=single.support.astype(np.float16)), pair)


def _require(samples: labels.Samples, names: list[str]) -> None:
    for number, name in enumerate(names):
        if len(set(samples.photos[samples.classes == number])) < 3:
            raise SystemExit(f"fewer than three photos have {name}: add photos, and check that shadow is white")
