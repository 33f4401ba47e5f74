"""A few steps of the shadow networks' training, from samples to a model that the pipeline runs."""

import cv2
import numpy as np
import pytest
import torch

import unshade
from tests.library.pictures import SKY, disc, error, shade, surface
from tests.support import surveys
from training.relight import export, fit, scenes
from training.relight.network import Relighter
from training.shadows import __main__ as detector_training
from training.shadows import light, pairs
from training.shadows.corrected import Corrected
from training.shadows.samples import Sampler
from training.shadows.sources import Sources
from training.traced.models import box
from training.traced.staging import Stage
from training.traced.tracing import Tracer
from unshade import Recipe, models
from unshade.settings.shadows import Learned, Network

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning", "ignore:Constant folding"
)

LIT = surface()
MASK = disc(LIT.shape)
SHADED = shade(LIT, MASK)
BALL = np.dstack([LIT // 4, MASK * np.uint8(255)])


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("pair")
    pair = folder / "shaded.png", folder / "lit.png"
    for path, photo in zip(pair, (SHADED, LIT), strict=True):
        cv2.imwrite(path, photo[..., ::-1])
    tile = Corrected.of(SHADED, sunlit=[[20, 20, 40, 30, 8]])
    kinds = dict.fromkeys(("small", "furniture", "figure", "vehicle", "tree", "building"), (box([0.3, 0.3, 0.6]),))
    Tracer(Stage.of_any_kind(np.random.default_rng(0), kinds)).layers().save(scene := folder / "scene.npz")
    masked = [(SHADED, MASK * np.uint8(255))]
    return Sources(masked, [(SHADED, LIT)], *[[LIT]] * 7, [tile], [tile], [BALL], [pair], [scene])


def test_a_real_shadows_stand_in_gain_is_its_ratio():
    gain, trust = light.edge_ratio(SHADED.astype(np.float32) / 255, MASK)
    assert gain[150, 200] == pytest.approx(-np.log(SKY), abs=0.04)
    assert (trust[150, 200], trust[0, 0]) == (1, 0)


def test_a_pair_gives_its_mask_though_the_exposures_differ():
    shaded, lit = (each.astype(np.float32) / 255 for each in (SHADED, LIT))
    matched = pairs.matched(shaded, lit * np.float32(1.15))
    assert np.abs(matched - lit).mean() < 0.002
    assert np.mean((pairs.shadow_of(shaded, matched, 1)[0] > 0.5) != MASK) < 0.005


def test_corrections_overrule_the_detector():
    assert Corrected.of(SHADED).mask[150, 200] == 255
    assert not Corrected.of(SHADED, dark=[[200, 150]]).mask[MASK].any()
    assert 0 < Corrected.of(SHADED, unlit=[[200, 150]]).mask.max() < 128
    stroked = Corrected.of(SHADED, sunlit=[[190, 150, 210, 150, 4]])
    assert (stroked.mask[150, 200], stroked.known[150, 200]) == (0, 255)
    assert (stroked.mask[157, 200], stroked.known[157, 200]) == (255, 0)


def test_a_hard_tone_curve_keeps_the_gain_true():
    shaded, lit = (each.astype(np.float32) / 255 + 0.01 for each in (SHADED, LIT))
    crushed, gain = light.crushed(np.random.default_rng(0), shaded, np.log(lit / shaded))
    assert gain[MASK].mean() > 1.1 * np.log(lit / shaded)[MASK].mean()
    relit = (crushed + 0.03) * np.exp(gain) - 0.03
    assert relit[MASK].mean() == pytest.approx(crushed[~MASK].mean(), rel=0.1)


def test_every_kind_of_sample_is_seeded_and_agrees_with_its_mask(sources):
    sampler = Sampler(sources, np.random.default_rng(0))
    for kind in sampler.shares:
        sampler.rng = np.random.default_rng(1)
        sample = kind(128)
        sampler.rng = np.random.default_rng(1)
        assert np.array_equal(kind(128).image, sample.image)
        assert sample.image.shape == sample.gain.shape == (*sample.mask.shape, 3) == (128, 128, 3)
        assert (sample.gain.mean(axis=2)[(sample.mask > 0.99) & (sample.trust > 0)] > 0.02).all(), kind.__name__


def test_fine_tuning_writes_a_detector_that_still_finds_the_shadow(tmp_path, monkeypatch):
    for kind, picture in (("input", SHADED[..., ::-1]), ("mask", MASK * np.uint8(255))):
        (tmp_path / kind).mkdir()
        cv2.imwrite(tmp_path / kind / "a.png", picture)
    model = tmp_path / "mine.onnx"
    options = {"--own": tmp_path, "--steps": 2, "--output": model, "--work": tmp_path / "work"}
    monkeypatch.setattr("sys.argv", ["training", *(f"{name}={value}" for name, value in options.items())])
    detector_training.main()
    assert model.read_bytes() != models.locate(Network()).read_bytes()
    photo = surveys.TREE_ON_ROAD.read()
    own, shipped = (unshade.process(photo, recipe).mask for recipe in (Recipe().with_model(model), Recipe()))
    assert (own & shipped).sum() > 0.7 * (own | shipped).sum()


def test_relight_training_resumes_and_writes_a_model_that_the_pipeline_runs(sources, tmp_path):
    pool, state, model = tmp_path / "scenes", tmp_path / "state.pt", tmp_path / "mine.onnx"
    scenes.fill(pool, 4, sources, Network(), seed=0)
    fit.fit(export.restore(models.locate(Learned())), pool, 2, state, rate=0.05, seed=0)
    # Its weights can come only from the checkpoint.
    fit.fit(resumed := Relighter(), pool, 3, state, rate=0.05, seed=0)
    export.export(resumed, model)
    recipes = (Recipe(relight=Learned(model=each)).only(["matte", "relight"]) for each in (str(model), None))
    own, shipped = (unshade.process(SHADED, recipe, mask=MASK).image for recipe in recipes)
    assert error(own, LIT, MASK) < 8
    assert not np.array_equal(own, shipped)
