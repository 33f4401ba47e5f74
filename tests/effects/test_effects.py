from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.photo.samples import FROM_MASKS, MAKER_NOTE, camera_exif, opened, saved, shaded, shadow_mask
from unshade import PhotoError, effects, process
from unshade_orchestrator.cli import main

SHADOW = shadow_mask()


@pytest.fixture(scope="module")
def result():
    return process(shaded(), FROM_MASKS, mask=SHADOW)


def test_shafts_are_where_the_shadow_is_not(result):
    assert np.array_equal(effects.shafts(result), ~SHADOW)


def test_shade_brings_the_lit_part_down_to_the_shadow(result):
    photo = effects.shade(shaded(), result)
    assert np.array_equal(photo[SHADOW], shaded()[SHADOW])
    assert photo[~SHADOW].mean(axis=0) == pytest.approx(photo[SHADOW].mean(axis=0), rel=0.05)


@pytest.mark.parametrize("onto", [np.full((96, 128, 3), 200, np.uint8), np.full((96, 128), 40_000, np.uint16)])
def test_a_carried_shadow_darkens_as_much_as_it_did_at_home(result, onto):
    photo = effects.carry(result, onto)
    assert (photo.shape, photo.dtype) == (onto.shape, onto.dtype)
    assert np.array_equal(photo[~SHADOW], onto[~SHADOW])
    assert photo[SHADOW].mean() == pytest.approx(onto.mean() / 2, rel=0.05)


def test_a_carried_shadow_keeps_its_shape_on_a_wider_photo(result):
    rows, columns = np.nonzero(effects.carry(result, np.full((128, 256), 200, np.uint8)) < 150)
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == (96, 96)


def test_a_photo_without_shadow_gives_no_effect():
    result = process(shaded(), FROM_MASKS, mask=SHADOW & False)
    for effect in (
        effects.shafts,
        lambda result: effects.shade(shaded(), result),
        lambda result: effects.carry(result, shaded()),
    ):
        with pytest.raises(PhotoError, match="no shadow was found"):
            effect(result)


@pytest.fixture
def effect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photo.jpg").write_bytes(saved(shaded(), "JPEG", quality=95, exif=camera_exif(6)))
    Path("wall.png").write_bytes(saved(np.full((128, 96, 3), 200, np.uint8), "PNG"))
    Path("mask.png").write_bytes(saved(SHADOW, "PNG"))
    return lambda words: CliRunner().invoke(main, ["effect", *words.split(), "--preset", "guo", "--mask", "mask.png"])


def picture(name):
    return np.asarray(opened(Path(name).read_bytes()).convert("L"))


def test_the_commands_write_their_pictures_the_right_way_up(effect):
    for words in ("shafts photo.jpg light.png", "shade photo.jpg shade.jpg", "carry photo.jpg wall.png carried.tif"):
        assert effect(words).exit_code == 0
    upright = np.rot90(SHADOW, -1)
    assert np.mean((picture("light.png") < 128) == upright) > 0.98
    assert np.mean((picture("carried.tif") < 150) == upright) > 0.98
    assert picture("shade.jpg")[~SHADOW].mean() < 0.6 * picture("photo.jpg")[~SHADOW].mean()
    assert MAKER_NOTE in Path("shade.jpg").read_bytes()


def test_an_existing_file_is_replaced_only_on_request_and_an_original_never(effect):
    original = Path("photo.jpg").read_bytes()
    assert "--overwrite" in effect("shade photo.jpg wall.png").stderr
    assert effect("shade photo.jpg wall.png --overwrite").exit_code == 0
    assert "never overwritten" in effect("shade photo.jpg photo.jpg --overwrite").stderr
    assert Path("photo.jpg").read_bytes() == original
