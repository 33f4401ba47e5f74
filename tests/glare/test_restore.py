"""The steps after the network, given its answer."""

import numpy as np
import pytest

from unshade.despecular.glare.find import belief
from unshade.despecular.glare.restore import restore

RED, BLUE = (180, 30, 30), (30, 40, 170)
SPOT = np.zeros((48, 48), np.float32)
SPOT[18:30, 18:30] = 1


def plain(colour):
    return np.full((48, 48, 3), colour, np.uint8)


def burn(surface):
    """The surface with a white spot, restored from an estimate that falls short."""
    photo = np.where(SPOT[..., None], np.uint8(255), surface)
    return restore(photo, (photo - surface.astype(np.float32)) * 0.8, SPOT)


def test_unclipped_glare_is_subtracted_and_the_texture_under_it_stays():
    surface = (plain(RED) * np.random.default_rng(0).uniform(0.6, 1, (48, 48, 1))).astype(np.uint8)
    glare = SPOT[..., None].repeat(3, axis=2) * 40
    restored = restore(surface + glare.astype(np.uint8), glare, SPOT)
    assert np.abs(restored.surface - surface).max() < 1
    assert restored.trust.min() > 0.99


def test_a_burnt_spot_is_filled_from_its_own_material_and_not_its_neighbour():
    surface = plain(RED)
    surface[:, 30:] = BLUE
    assert np.abs(burn(surface).surface[18:30, 18:28] - RED).max() <= 5


def test_blue_glare_that_was_taken_for_white_leaves_the_surfaces_own_hue():
    photo = plain(RED) + (SPOT[..., None] * (30, 40, 60)).astype(np.uint8)
    restored = restore(photo, SPOT[..., None].repeat(3, axis=2) * 40, SPOT)
    assert np.ptp(restored.surface[24, 24] / RED) < 0.01


def test_a_spot_within_one_colour_is_trusted():
    assert burn(plain(RED)).trust.min() > 0.99


@pytest.mark.parametrize("ground", [(255, 255, 255), (120, 120, 125), (4, 4, 6)], ids=["white", "grey", "black"])
def test_a_spot_on_no_colour_is_not_trusted(ground):
    assert burn(plain(ground)).trust[24, 24] < 0.1


def test_the_corner_of_something_white_is_not_trusted():
    surface = plain(RED)
    surface[:24] = 250
    photo = np.where(SPOT[..., None], np.uint8(250), surface)
    assert restore(photo, (photo - np.float32(RED)) * SPOT[..., None], SPOT).trust[24, 24] < 0.4


def two_spots(first, second):
    log_odds = np.full((80, 80), -8, np.float32)
    log_odds[10:20, 10:20], log_odds[60:64, 60:64] = first, second
    return belief(log_odds, log_odds, bar=2)[[15, 62], [15, 62]]


def test_a_doubtful_highlight_counts_only_in_a_photo_with_a_sure_one():
    assert two_spots(1.9, 1).tolist() == [0, 0]
    assert two_spots(5, 1).tolist() == [1, 1]
    assert two_spots(5, -3).tolist() == [1, 0]


def test_belief_grows_with_the_evidence_and_never_jumps():
    steps = np.diff([two_spots(first, 1) for first in np.arange(0, 5, 0.02)], axis=0)
    assert 0 <= steps.min() <= steps.max() < 0.1


def test_belief_spreads_over_a_highlight_from_its_surest_part():
    log_odds = np.full((40, 40), -8, np.float32)
    log_odds[10:20, 10:20] = 0
    evidence = np.full_like(log_odds, -8)
    evidence[12, 12] = 5
    assert np.array_equal(belief(log_odds, evidence, bar=2), log_odds == 0)
