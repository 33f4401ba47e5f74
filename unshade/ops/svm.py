"""Trained kernel SVMs as plain arrays, and the files that hold them."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from unshade.errors import RecipeError
from unshade.ops.arrays import Array, kernel

_CHUNK = 256
"""Samples whose kernel values are held at once, so that they stay in the cache."""


@dataclass(frozen=True)
class Svm:
    """One machine for each pair of classes, with calibrated outputs. Classes are numbered from 0."""

    kernel: str
    """"rbf" is exp(−γ·Σ(x−y)²), and "chi2" is exp(−γ·Σ(x−y)²/(x+y))."""
    gamma: float
    support: Array
    """vectors×features."""
    weights: Array
    """(vectors+1)×machines: the dual coefficients, then the offsets."""
    calibration: Array
    """(machines+1)×classes: a logistic regression from the machines' margins to the classes, then its offsets."""

    def margins(self, samples: Array) -> Array:
        """samples×machines, for samples×features."""
        margins = np.empty((len(samples), self.weights.shape[1]), np.float32)
        support = self.support.astype(np.float32, copy=False)
        for start in range(0, len(samples), _CHUNK):
            likeness = gram(self.kernel, self.gamma, samples[start : start + _CHUNK], support)
            margins[start : start + _CHUNK] = likeness @ self.weights[:-1] + self.weights[-1]
        return margins

    def probabilities(self, samples: Array) -> Array:
        """samples×classes, each row summing to 1."""
        scores = self.margins(samples) @ self.calibration[:-1] + self.calibration[-1]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict(self, samples: Array) -> Array:
        """The likeliest class of each sample."""
        return np.asarray(self.probabilities(samples).argmax(axis=1))


def gram(name: str, gamma: float, first: Array, second: Array) -> Array:
    """The kernel `name` between each row of `first` and each row of `second`, as float32."""
    first, second = np.ascontiguousarray(first, np.float32), np.ascontiguousarray(second, np.float32)
    distances = chi2_distances(first, second) if name == "chi2" else _squared_distances(first, second)
    distances *= np.float32(-gamma)
    # The floor keeps out denormal numbers, which are slow.
    return np.exp(np.maximum(distances, -40, out=distances), out=distances)


@kernel
def chi2_distances(first: Array, second: Array) -> Array:
    """Σ(x−y)²/(x+y) between each float32 histogram of `first` and each of `second`."""
    distances = np.empty((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for j in range(len(second)):
            total = np.float32(0)
            for k in range(first.shape[1]):
                total += (first[i, k] - second[j, k]) ** 2 / (first[i, k] + second[j, k] + np.float32(1e-12))
            distances[i, j] = total
    return distances


def _squared_distances(first: Array, second: Array) -> Array:
    distances: Array = first @ (-2 * second.T)
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return distances


def save(path: Path, svms: Mapping[str, Svm], arrays: Mapping[str, Array] | None = None) -> None:
    """Write named SVMs, and other arrays that belong with them, as one .npz file."""
    parts: dict[str, Any] = {
        f"{name}.{field.name}": getattr(svm, field.name) for name, svm in svms.items() for field in fields(Svm)
    }
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **parts, **(arrays or {}))


def load(path: Path, svms: Mapping[str, int], arrays: Iterable[str] = ()) -> tuple[dict[str, Svm], dict[str, Array]]:
    """Read back what `save` wrote. `svms` gives each SVM's name and number of features."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            return {name: _read(stored, name, svms[name]) for name in svms}, {name: stored[name] for name in arrays}
    except OSError as error:
        raise RecipeError(f"cannot read the model {path}: {error.strerror}") from error
    except (KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise RecipeError(f"{path} is not a .npz model for this detector: {error.args[0]}") from error


def _read(stored: Mapping[str, Array], name: str, features: int) -> Svm:
    kind, gamma, *arrays = (stored[f"{name}.{field.name}"] for field in fields(Svm))
    support, weights, calibration = (array.astype(np.float32) for array in arrays)
    (vectors, machines), (inputs, _) = weights.shape, calibration.shape
    if str(kind) not in ("rbf", "chi2") or support.shape != (vectors - 1, features) or inputs != machines + 1:
        raise ValueError(f"its SVM {name!r} has the wrong form")
    return Svm(str(kind), float(gamma), support, weights, calibration)
