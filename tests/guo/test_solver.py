import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import spsolve
from skimage import data

from unshade.matte.solver import solve


def laplacian(image, epsilon):
    """Levin, Lischinski and Weiss's equation 12, written out."""
    height, width = image.shape[:2]
    index = np.arange(height * width).reshape(height, width)
    windows = np.lib.stride_tricks.sliding_window_view(index, (3, 3)).reshape(-1, 9)
    colours = image.reshape(-1, 3)[windows] / 255
    colours -= colours.mean(axis=1, keepdims=True)
    inverse = np.linalg.inv(colours.mT @ colours / 9 + epsilon / 9 * np.eye(3))
    values = np.eye(9) - (1 + colours @ inverse @ colours.mT) / 9
    places = np.repeat(windows, 9, axis=1).ravel(), np.tile(windows, 9).ravel()
    return scipy.sparse.csr_array((values.ravel(), places))


def exact(image, target, weight, epsilon):
    weight = np.minimum(weight, 1e9).ravel()
    system = laplacian(image, epsilon) + scipy.sparse.diags_array(weight)
    return spsolve(system.tocsc(), weight * target.ravel()).reshape(target.shape).clip(0, 1)


def problem(kind, shape=(61, 83)):
    rows, columns = np.indices(shape)
    outside = np.hypot(rows - 20, columns - 60) - 27
    image = data.coffee()[100 : 100 + shape[0], 200 : 200 + shape[1]] * np.interp(outside, [-3, 3], [0.4, 1])[..., None]
    weights = {
        "sparse": 0.01 * ((rows % 16 == 0) & (abs(outside) > 5)),
        "band": np.where(abs(outside) < 7, 0, np.inf),
        "mixed": np.where(abs(outside) < 7, 0.1 * (columns % 9 == 0), np.inf),
        "firm": np.where(abs(outside) < 7, 0.05, np.inf),
        "stiff": 100.0 * (abs(outside) > 7),
    }
    return image.astype(np.uint8), (outside < 0).astype(np.float32), weights[kind]


@pytest.mark.parametrize("epsilon", [1e-7, 1e-3])
@pytest.mark.parametrize("kind", ["sparse", "band", "mixed", "firm", "stiff"])
def test_the_matte_is_a_direct_solvers(kind, epsilon):
    error = abs(solve(*problem(kind), epsilon=epsilon, tolerance=1e-6) - exact(*problem(kind), epsilon))
    assert error.max() < 1.1e-4


@pytest.mark.parametrize("kind", ["sparse", "band"])
def test_forty_steps_at_the_default_tolerance_come_close(kind):
    assert abs(solve(*problem(kind), most_steps=40) - exact(*problem(kind), 1e-7)).mean() < 0.00084


@pytest.mark.parametrize(("colours", "most"), [("grey", 0.00037), ("flat", 0.0029), ("two tones", 0.0029)])
def test_colours_that_span_no_volume_are_solved_too(colours, most):
    image, target, weight = problem("sparse")
    plane = {"grey": image[..., 0], "flat": 0 * target + 255, "two tones": 255 - 200 * target}[colours]
    image = np.dstack([plane] * 3).astype(np.uint8)
    assert abs(solve(image, target, weight) - exact(image, target, weight, 1e-7)).mean() < most


@pytest.mark.parametrize("shape", [(3, 3), (4, 9), (17, 6), (18, 32)])
def test_unknown_pixels_may_lie_anywhere_in_any_size(shape):
    random = np.random.default_rng(0)
    image, target = random.integers(0, 256, (*shape, 3), np.uint8), random.random(shape)
    weight = np.where(random.random(shape) < 0.1, 0, np.inf)
    weight[0, 0] = weight[-1, -1] = 0
    assert abs(solve(image, target, weight, tolerance=1e-6) - exact(image, target, weight, 1e-7)).max() < 1e-6


def test_fixed_pixels_keep_their_targets_whatever_the_guess():
    image, target, weight = problem("band")
    matte = solve(image, target, weight, guess=np.full(target.shape, 0.5))
    np.testing.assert_array_equal(matte[weight > 0], target[weight > 0])


def test_a_good_guess_saves_steps():
    wanted = exact(*problem("band"), 1e-7)
    guessed, plain = (abs(solve(*problem("band"), guess=guess, most_steps=2) - wanted) for guess in (wanted, None))
    assert guessed.mean() < plain.mean() / 49


@pytest.mark.parametrize("weight", [0, np.inf])
def test_with_no_constraint_or_no_unknown_the_target_comes_back(weight):
    image, target, _ = problem("band")
    np.testing.assert_array_equal(solve(image, target, np.full(target.shape, weight)), target)
