import cv2
import numpy as np
import pytest
from scipy.io import savemat
from skimage.metrics import variation_of_information
from sklearn.metrics import rand_score

from benchmarks import applications
from benchmarks.applications import faces, segmentation, skin


def test_the_segmentation_measures_agree_with_their_references():
    labels, truth = np.random.default_rng(0).integers(0, (5, 3), (100, 100, 2)).transpose(2, 0, 1)
    _, rand, variation = segmentation.agreement(labels, truth)
    assert rand == pytest.approx(rand_score(truth.ravel(), labels.ravel()), abs=1e-3)
    assert variation == pytest.approx(variation_of_information(truth, labels).sum())
    assert segmentation.agreement(np.array([[0, 1, 1, 1]]), np.array([[0, 0, 0, 0]]))[0] == 0.75


def test_the_locus_holds_light_and_dark_skin_but_not_grass_sky_or_magenta():
    colours = np.array([[(235, 190, 165), (95, 60, 45), (60, 160, 50), (40, 110, 230), (220, 30, 200)]], np.uint8)
    assert skin.in_locus(colours).tolist() == [[True, True, False, False, False]]


def test_local_nmf_finds_the_parts_that_the_data_is_made_of():
    parts = np.eye(4).repeat(10, axis=0)
    data = parts @ np.random.default_rng(1).random((4, 60)) ** 3 * 255 + 1
    shares = parts.T @ faces.local_nmf(data.astype(np.float32), 4)
    assert (shares.max(axis=1) > 0.9).all()


def test_the_benchmark_prints_a_row_for_a_chosen_treatment(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(faces, "BASES", 6)
    photo, left = np.full((60, 80, 3), (50, 160, 60), np.uint8), np.tile(np.arange(80) < 40, (60, 1)).astype(np.uint8)
    photo[:, :40] = (165, 190, 235)
    files = {"segmentation/input/a.png": photo, "skin/input/a.png": photo, "skin/mask/a.png": left * 255}
    for person in range(3):
        face = np.random.default_rng(person).integers(0, 255, (8, 8)).astype(np.uint8)
        files |= {f"faces/{person}/{person}_P00A+{angle:03}E+00.png": face for angle in (0, 5, 35, 70)}
    for name, image in files.items():
        (path := tmp_path / "applications" / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), image)
    (truth := tmp_path / "applications/segmentation/truth").mkdir()
    savemat(truth / "a.mat", {"groundTruth": np.array([[{"Segmentation": left + 1}]], object)})

    applications.main(["--data", str(tmp_path), "--treatments", "gamma"])
    assert [row for row in capsys.readouterr().out.splitlines() if "gamma" in row] == [
        "| gamma | 1.000 | 1.000 | 0.00 | 2 | 8 |",
        "| gamma | 100.0% | 0.0% | 1.000 |",
        "| gamma | 100.0% | 100.0% |",
    ]
