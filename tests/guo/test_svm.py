import pickle

import numpy as np
import pytest
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.svm import SVC

from training.svm import fit
from unshade.errors import RecipeError
from unshade.ops import svm


def blobs(classes, seed=0):
    labels = np.arange(240) % classes
    noise = np.random.default_rng(seed).random((240, 4))
    return (np.eye(4)[labels] + 0.9 * noise).astype(np.float32), labels


@pytest.fixture(scope="module")
def machine():
    return fit(*blobs(4), kernel="rbf", gamma=0.5, slack=1).svm


@pytest.mark.parametrize("kernel", ["rbf", "chi2"])
def test_margins_are_scikit_learns(kernel):
    (samples, labels), (unseen, _) = blobs(2), blobs(2, seed=1)
    theirs = SVC(C=2, gamma=0.5, kernel="rbf" if kernel == "rbf" else lambda a, b: chi2_kernel(a, b, gamma=0.5))
    ours = fit(samples, labels, kernel=kernel, gamma=0.5, slack=2).svm
    expected = theirs.fit(samples, labels).decision_function(unseen)
    np.testing.assert_allclose(ours.margins(unseen)[:, 0], expected, atol=0.01)


def test_four_classes_are_told_apart(machine):
    unseen, labels = blobs(4, seed=1)
    assert (machine.predict(unseen) == labels).mean() > 0.97
    np.testing.assert_allclose(machine.probabilities(unseen).sum(axis=1), 1, atol=1e-5)


def test_classes_that_cannot_be_told_apart_get_their_shares_as_probabilities():
    samples = np.random.default_rng(0).random((400, 2))
    fitted = fit(samples, (np.arange(400) % 4 == 0).astype(int), kernel="rbf", gamma=50, slack=10)
    assert abs(fitted.svm.probabilities(samples)[:, 1] - 0.25).mean() < 0.06


def test_no_samples_give_no_answers(machine):
    assert machine.predict(np.empty((0, 4))).shape == (0,)


def test_a_saved_model_answers_the_same(machine, tmp_path):
    svm.save(tmp_path / "model.npz", {"four": machine}, {"extra": np.arange(3)})
    svms, arrays = svm.load(tmp_path / "model.npz", {"four": 4}, ["extra"])
    samples, _ = blobs(4)
    np.testing.assert_array_equal(svms["four"].probabilities(samples), machine.probabilities(samples))
    assert arrays["extra"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("fault", ["missing", "empty", "pickle", "cut short", "other names", "other features"])
def test_a_wrong_file_is_refused_by_name(machine, tmp_path, fault):
    path = tmp_path / "wrong.npz"
    svm.save(path, {"other" if fault == "other names" else "four": machine})
    contents = {"empty": b"", "pickle": pickle.dumps(machine), "cut short": path.read_bytes()[:900]}
    path.write_bytes(contents.get(fault, path.read_bytes()))
    if fault == "missing":
        path.unlink()
    with pytest.raises(RecipeError, match=r"wrong\.npz"):
        svm.load(path, {"four": 5 if fault == "other features" else 4})
