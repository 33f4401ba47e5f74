"""Pages, under the default and under the `document` preset."""

from functools import cache

import cv2
import numpy as np
import pytest

import unshade
from tests.library.pictures import error, surface
from tests.support import demo, pages
from unshade.reason import Reason
from unshade.relight.learned.pages import printing

FORM, COVERS = pages.form(), pages.covers()
PAPER = np.float32([238, 234, 224])
BARE = cv2.erode((np.abs(FORM - PAPER).max(axis=2) < 10).view(np.uint8), np.ones((9, 9), np.uint8)) > 0


@cache
def relit(shadow, preset="default", ambient=demo.ROOM):
    return unshade.process(pages.photographed(FORM, COVERS[shadow], ambient), preset).image


def colour(image, where):
    return image[where].reshape(-1, 3).mean(axis=0)


def unevenness(image):
    return np.ptp(np.percentile(cv2.blur(image[..., 1], (5, 5))[BARE], (2, 98)))


def small(image):
    return cv2.resize(image, (450, 600), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("shadow", COVERS)
def test_the_preset_makes_paper_white_and_even(shadow):
    page = relit(shadow, "document")
    assert colour(page, BARE).min() > 247
    assert np.ptp(colour(page, BARE)) < 0.1
    assert unevenness(page) <= 1


@pytest.mark.parametrize(
    ("preset", "paper", "limits"),
    [("default", PAPER, (0.8, 0.7, 4, 2.5, 11.4)), ("document", 252, (5.3, 4.7, 6.6, 5.3, 15))],
)
def test_what_is_printed_keeps_its_colour(preset, paper, limits):
    for (thing, where), most in zip(pages.THINGS.items(), limits, strict=True):
        wanted = colour(FORM, where) * paper / PAPER
        assert colour(relit("hand", preset), where) == pytest.approx(wanted, abs=most), thing


@pytest.mark.parametrize("blur", [0.1, 1.5])
def test_a_grey_box_with_print_in_it_stays_grey(blur):
    form, box = FORM.copy(), np.s_[390:600, 70:380]
    form[box] = form[box] * 0.85
    photo = small(pages.photographed(cv2.GaussianBlur(form, (0, 0), blur), COVERS["hand"]))
    inside = np.s_[200:295, 40:185]
    assert colour(unshade.process(photo).image, inside) == pytest.approx(colour(photo, inside), abs=1.85)


def test_the_stripes_of_blinds_go():
    assert unevenness(relit("striped")) <= 8


def test_sharp_stripes_go():
    slats = demo.penumbra((np.indices(BARE.shape)[1] % 150 < 70) * np.uint8(255), 1, 1.5)
    page = unshade.process(small(pages.photographed(FORM, slats, demo.SKY))).image
    umbra = small((BARE & (slats > 0.99)).view(np.uint8)) > 0
    assert np.percentile(page[umbra][:, 1], 10) >= PAPER[1] - 10


ROWS, COLUMNS = np.indices(BARE.shape)
OVER_THINGS = {
    "sharp stripes": (ROWS + 0.3 * COLUMNS) % 110 < 50,
    "stripes in perspective": (ROWS - 500) / (0.82 + COLUMNS / 2500) % 120 < 55,
    "one edge": ROWS < 40 + 0.1 * COLUMNS,
}


@pytest.mark.parametrize(
    ("shadow", "blur", "most"), list(zip(OVER_THINGS, (0.1, 0.1, 1.5), (2.9, 2.9, 2.25), strict=True))
)
def test_a_shadow_across_a_box_goes_and_the_box_stays(shadow, blur, most):
    form = cv2.GaussianBlur(FORM, (0, 0), blur)
    page = unshade.process(pages.photographed(form, demo.penumbra(OVER_THINGS[shadow] * np.uint8(255), 1, 2))).image
    errors = np.abs(cv2.blur(page - form.astype(np.float32), (9, 9)))
    assert [thing for thing, where in pages.THINGS.items() if errors[where].mean() > most] == []


def test_the_pale_parts_of_a_picture_in_a_deep_shadow_are_not_taken_for_paper():
    page, where = relit("hand", ambient=pages.DEEP), pages.THINGS["picture"]
    assert (cv2.blur(page - FORM.astype(np.float32), (9, 9))[where] > 30).mean() < 0.035


def test_the_rows_of_a_table_are_no_stripes():
    table = demo.page()
    rows = (ROWS % 120 < 60) & (abs(ROWS - 600) < 480) & (abs(COLUMNS - 450) < 400)
    table[rows] = table[rows] * 0.75
    page = unshade.process(pages.photographed(table, COVERS["gutter"]), "document").image
    assert np.median(page[rows]) == pytest.approx(0.75 * 250, abs=8)


def test_a_deep_shadow_takes_the_colour_of_the_paper():
    umbra = BARE & (COVERS["hand"] > 0.99)
    off = colour(relit("hand", ambient=pages.DEEP), umbra) - PAPER
    assert np.abs(off).max() < 4
    assert np.ptp(off) < 0.52


def slide():
    return 255 - small(demo.page()) // np.uint8([1, 1, 2])


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (slide, Reason.UNSUITABLE),
        (lambda: small(FORM) // 12, Reason.TOO_DARK),
        (lambda: cv2.convertScaleAbs(small(demo.page()), alpha=1.3), Reason.NO_SHADOW),
    ],
    ids=["light print", "nearly black", "white already"],
)
def test_the_preset_leaves_alone_what_it_cannot_improve(picture, reason):
    result = unshade.process(image := picture(), "document")
    assert result.reason is reason
    assert np.array_equal(result.image, image)


@pytest.mark.parametrize("shape", [(16, 16), (17, 301), (200, 150)])
def test_the_preset_takes_a_blank_grey_sheet_of_any_shape(shape):
    page = unshade.process(np.full(shape, 180 * 257, np.uint16), "document").image
    assert (page.shape, page.dtype) == (shape, np.uint16)
    assert page.min() > 247 * 257


def test_the_preset_works_from_a_mask_alone():
    recipe = unshade.Recipe.preset("document").only(["relight"])
    photo, mask = small(pages.photographed(FORM, COVERS["hand"])), small(COVERS["hand"]) > 0.5
    assert np.median(unshade.process(photo, recipe, mask=mask).image[mask]) >= 247


def test_only_text_makes_a_page_of_a_photo():
    assert printing.fills(small(FORM))
    photos = surface(), demo.gravel_path(), demo.brick_wall(), demo.shipped("coffee"), demo.shipped("astronaut")
    assert not any(printing.fills(small(each)) for each in photos)


def test_an_evenly_lit_page_keeps_every_pixel():
    page = demo.page()
    assert np.array_equal(unshade.process(page).image, page)


def test_the_faintest_print_on_a_page_survives():
    lit = demo.page()
    height, width = lit.shape[:2]
    pencil = np.zeros((height, width), bool)
    pencil[:, width // 2 : width // 2 + 2] = True
    lit[pencil] = lit[pencil] * 0.94
    result = unshade.process(demo.cast(lit, demo.phone_in_hand(height, width), demo.ROOM)).image

    def contrast(image):
        return np.median(image[np.roll(pencil, 5, 1)].astype(int) - image[pencil])

    assert contrast(result) >= contrast(lit) - 1 > 0


def test_the_desk_around_a_page_is_not_taken_for_paper():
    desk = surface(640, 640, colour=(95, 90, 85))
    desk[110:530, 170:470] = cv2.resize(
        demo.cast(demo.page(), COVERS["hand"], demo.ROOM), (300, 420), interpolation=cv2.INTER_AREA
    )
    assert error(unshade.process(desk).image[:60], desk[:60]) < 0.2
