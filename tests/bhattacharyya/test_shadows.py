import cv2
import numpy as np
import pytest

import unshade
from tests.bhattacharyya.pictures import SAND, SHADE, as_photo, shaded, surface
from unshade import Recipe, models
from unshade.detect.boundaries import machines
from unshade.detect.boundaries.sides import REST, SHADOW_LIT, SHADOW_SHADOW, Sides
from unshade.ops.regions import Regions
from unshade.relight import region_fill
from unshade.settings.bhattacharyya import Boundaries

PRESET = Recipe.preset("bhattacharyya")
FILL = PRESET.only(["relight"])
SVMS = machines.load(models.locate(Boundaries()))


def stripes(*colours):
    labels = np.tile(np.repeat(np.arange(len(colours), dtype=np.int32), 20), (20, 1))
    return Regions(labels), np.array(colours, np.float32)[labels]


def test_the_nine_features_are_ratios_chromaticity_and_intensity_clear_of_the_blur():
    regions, values = stripes((0.2, 0.3, 0.4), (0.8, 0.6, 0.5))
    features = Sides.of(regions, cv2.blur(values, (3, 3))).features()
    ratios = np.array([0.25, 0.5, 0.8])
    assert features[0] == pytest.approx([*ratios, *ratios / ratios.sum(), 2 / 9, 3 / 9, 0.3], abs=0.005)
    assert features[1, :3] == pytest.approx([2, 2, 1.25], abs=0.02)


def test_only_sides_that_are_both_dark_and_achromatic_go_to_the_second_svm():
    sides = Sides.of(*stripes((0.1, 0.1, 0.12), (0.6, 0.6, 0.6), (0.4, 0.05, 0.05)))
    dark = sides.is_problem()
    assert sides.own[dark].tolist() == [0]

    class Marked:
        def predict(self, features):
            return np.full(len(features), features.shape[1])

    assert machines.classify(sides, Marked(), Marked()).tolist() == [4, 9, 9, 9]
    assert machines.classify(sides, Marked(), None).tolist() == [9, 9, 9, 9]


def test_the_region_features_match_the_example_in_the_thesis():
    sides = Sides(np.zeros(5, int), np.arange(1, 6), np.array([50, 25, 10, 10, 5]), None, None)
    classes = np.array([SHADOW_LIT, SHADOW_SHADOW, REST, REST, REST])
    assert sides.shadow_shares(classes, 1).tolist() == [[0.75, 0.4]]


def test_the_shipped_svms_know_a_shadow_from_its_lit_side():
    lit = np.array(SAND) / 255
    assert SVMS.boundary.predict(Sides.of(*stripes(lit * SHADE, lit)).features()).tolist() == [SHADOW_LIT, REST]
    none, few, most = machines.shadow_probability(np.array([[0, 0], [0.1, 0.1], [1, 1]]), SVMS.region)
    assert none == 0 < few < 0.5 < most


@pytest.mark.parametrize("stages", [["detect"], ["despecular", "detect"]])
def test_the_detector_finds_a_shadow_with_or_without_a_retinex_before_it(stages):
    photo, mask = shaded()
    result = unshade.process(photo, PRESET.only(stages))
    assert result.mask[mask].mean() > 0.999
    assert result.mask[50:][~mask[50:]].mean() < 0.001
    assert 0.5 < result.confidence < 1


def test_the_detector_serves_another_matte_and_relight():
    photo, _ = shaded()
    recipe = Recipe.preset("guo").replace(detect=Boundaries())
    assert unshade.process(photo, recipe).image[90:150, 120:210].mean(axis=(0, 1)) == pytest.approx(SAND, abs=0.5)


def test_the_fill_works_from_a_given_mask_and_leaves_the_rest_alone():
    photo, mask = shaded()
    result = unshade.process(photo, FILL, mask=mask).image
    assert np.abs(result[mask].astype(int) - SAND).max() <= 1
    far = cv2.dilate(mask.astype(np.uint8), np.ones((11, 11), np.uint8)) == 0
    assert np.array_equal(result[far], photo[far])


def test_a_mask_that_falls_short_of_the_edge_still_gets_the_lit_colour():
    photo, mask = shaded()
    short = cv2.erode(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    assert unshade.process(photo, FILL, mask=short).image[120, 160] == pytest.approx(SAND, abs=1)


def test_a_neighbour_of_another_material_gives_no_colour():
    photo, mask = shaded()
    photo[:, 230:] = (40, 90, 220)
    result = unshade.process(photo, FILL, mask=mask).image
    assert result[120, 160] == pytest.approx(SAND, abs=1)
    assert np.array_equal(result[:, 230:], photo[:, 230:])


def test_an_umbra_is_filled_through_its_penumbra():
    photo, mask = shaded()
    photo[100:140, 130:200] = as_photo(photo[100:140, 130:200] * 0.75)
    assert unshade.process(photo, FILL, mask=mask).image[120, 160] == pytest.approx(SAND, abs=1)


def test_a_shadow_with_no_lit_neighbour_stays():
    photo = as_photo(surface(SAND))
    assert np.array_equal(unshade.process(photo, FILL, mask=np.ones((240, 320), bool)).image, photo)


def test_super_regions_follow_chains_of_neighbours():
    assert region_fill.super_regions(np.array([0, 3]), np.array([3, 4]), 5).tolist() == [0, 1, 2, 0, 0]


def test_the_fill_is_the_mean_of_its_borders_and_its_outline_is_smoothed():
    regions, values = stripes((0.8,), (0.1,), (0.4,))
    neighbours = np.array([[1, 0], [1, 2]])
    hard, _ = region_fill.fill(values, regions, neighbours, 0)
    assert hard[10, 20:40, 0] == pytest.approx(0.6)
    paint, cover = region_fill.fill(values, regions, neighbours, 2)
    row = (cover * paint[..., 0] + (1 - cover) * values[..., 0])[10]
    assert np.abs(np.diff(row)).max() < 0.05
    assert row[[10, 30, 50]] == pytest.approx([0.8, 0.6, 0.4])
