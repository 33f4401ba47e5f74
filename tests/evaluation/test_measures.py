import numpy as np
import pytest
from skimage import color, metrics

from tests.photo.samples import shaded, shadow_mask
from unshade.evaluation import Confusion, average, mask_from_pair, score_photo

SOURCE, SHADOW = shaded(), shadow_mask()
TARGET = np.where(SHADOW[..., None], SOURCE * 2, SOURCE)


def test_lab_psnr_and_ssim_agree_with_scikit_image():
    error = np.abs(color.rgb2lab(SOURCE) - color.rgb2lab(TARGET)).sum(axis=2)
    figures = score_photo(SOURCE, TARGET, shadow=SHADOW)
    similarity = metrics.structural_similarity(
        SOURCE, TARGET, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert figures["ssim"] == pytest.approx(similarity, abs=1e-4)
    assert figures["psnr"] == pytest.approx(metrics.peak_signal_noise_ratio(TARGET, SOURCE))
    assert [figures[name] for name in ("lab", "shadow", "lit")] == pytest.approx(
        [error.mean(), error[SHADOW].mean(), 0], rel=0.01
    )


@pytest.mark.parametrize(("output", "share"), [(SOURCE, 1), (TARGET, 0), (SOURCE // 2 + TARGET // 2, 0.5)])
def test_left_and_ghost_are_the_share_of_the_shadow_that_remains(output, share):
    figures = score_photo(output, TARGET, SOURCE)
    assert [figures["left"], figures["ghost"]] == pytest.approx([share, share], abs=0.1)
    assert not figures["made_worse"]


def test_a_flat_dark_output_is_worse_and_has_lost_its_detail():
    figures = score_photo(np.full_like(SOURCE, 60), TARGET, SOURCE)
    assert (figures["made_worse"], figures["psnr_gain"] < 0, figures["detail"]) == (True, True, 0)


@pytest.mark.parametrize(("rows", "untouched", "damaged"), [(0, True, False), (2, False, False), (10, False, True)])
def test_a_photo_that_needed_nothing_is_scored_by_the_harm_done(rows, untouched, damaged):
    output = TARGET.copy()
    output[:rows] //= 2
    figures = score_photo(output, TARGET, TARGET)
    assert (figures["untouched"], figures["damaged"], "left" in figures) == (untouched, damaged, False)


@pytest.mark.parametrize("size", [(1, 1), (1, 30), (20, 20)])
def test_figures_that_a_flat_or_tiny_photo_cannot_give_are_left_out(size):
    dark, bright = np.full((*size, 3), 50, np.uint8), np.full((*size, 3), 100, np.uint8)
    figures = score_photo(dark, bright, dark)
    assert np.isfinite(list(figures.values())).all()
    assert not {"ghost", "detail", "lit"} & figures.keys()


def test_a_mean_is_over_the_photos_that_have_the_figure():
    assert average([{"a": 1, "b": 5}, {"a": 2}]) == {"a": 1.5, "b": 5}


def test_rates_come_from_pooled_counts():
    first = Confusion.of(np.array([1, 1, 0, 1, 0], bool), np.array([1, 1, 1, 0, 0], bool))
    empty = Confusion.of(np.zeros(5, bool), np.zeros(5, bool))
    figures = Confusion.pooled([first, empty]).figures()
    assert first == (2, 1, 1, 1)
    assert [figures[name] for name in ("ber", "accuracy", "dice")] == pytest.approx([50 * (1 / 3 + 1 / 7), 0.8, 2 / 3])
    assert "ber" not in empty.figures()


@pytest.mark.parametrize(("kind", "other"), [("caster-removed", TARGET), ("light-blocked", TARGET // 2)])
def test_both_kinds_of_pair_give_the_shadows_mask(kind, other):
    assert Confusion.of(mask_from_pair(SOURCE, other, kind), SHADOW).figures()["dice"] > 0.97


def test_a_caster_that_was_in_view_is_no_shadow():
    source = SOURCE.copy()
    source[:, 100:], other = 250, np.where(np.arange(128)[:, None] < 100, TARGET, 20).astype(np.uint8)
    assert Confusion.of(mask_from_pair(source, other, "caster-removed"), SHADOW).figures()["dice"] > 0.95


def test_a_pair_that_differs_nowhere_is_all_lit_or_all_shaded():
    assert not mask_from_pair(TARGET, TARGET, "caster-removed").any()
    assert mask_from_pair(TARGET, TARGET, "light-blocked").all()
    assert not mask_from_pair(TARGET, TARGET // 2, "light-blocked").any()
