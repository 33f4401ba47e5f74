import numpy as np
import pytest

import unshade
from tests.library.pictures import SKY, disc, error, shade, surface
from training.seams import drafts
from training.shadows import light
from training.shadows.samples import Sampler
from training.shadows.sources import Sources


def test_a_real_shadows_stand_in_gain_is_its_ratio():
    lit = surface()
    mask = disc(lit.shape)
    gain, trust = light.edge_ratio(shade(lit, mask).astype(np.float32) / 255, mask)
    assert gain[150, 200] == pytest.approx(-np.log(SKY), abs=0.04)
    assert (trust[150, 200], trust[0, 0]) == (1, 0)


@pytest.fixture(scope="module")
def sources():
    lit = surface()
    mask = disc(lit.shape)
    shaded, masked = shade(lit, mask), [(shade(lit, mask), mask * np.uint8(255))]
    return Sources(masked, masked, [(shaded, lit)], [lit], [lit], [lit], [lit])


def test_every_kind_of_sample_is_seeded_and_agrees_with_its_mask(sources):
    sampler = Sampler(sources, np.random.default_rng(0))
    for kind in sampler.shares:
        sampler.rng = np.random.default_rng(1)
        sample = kind(128)
        sampler.rng = np.random.default_rng(1)
        assert np.array_equal(kind(128).image, sample.image)
        assert sample.image.shape == sample.gain.shape == (*sample.mask.shape, 3) == (128, 128, 3)
        assert (sample.gain.mean(axis=2)[sample.mask > 0.99] > 0.02).all(), kind.__name__


def test_a_drafts_brightness_shows_the_gain_that_it_lacks(sources):
    maker = drafts.Drafts(sources, np.random.default_rng(0))
    crops = np.stack([crop for _ in range(8) for crop in maker.crops()]).astype(np.float32)
    assert np.abs(crops[:, drafts.INPUTS]).max() <= 1.01
    brightening, lacking = np.diff(crops[:, 0]), np.diff(crops[:, drafts.LACKING].mean(axis=1))
    outline = (np.abs(lacking) > 0.04) & (crops[:, drafts.BAND][:, 0, :, 1:] == 1)
    assert np.mean(brightening[outline] * lacking[outline] < 0) > 0.7


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_training_writes_a_seam_network_that_the_pipeline_can_use(sources, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("onnx")
    from training.seams.__main__ import train

    train(drafts.Drafts(sources, np.random.default_rng(0)), steps=10, output=tmp_path / "new.onnx", first_photos=3)
    lit = surface()
    mask = disc(lit.shape)
    shipped = unshade.process(shade(lit, mask), mask=mask).image
    monkeypatch.setattr("unshade.relight.local_ratio.surfaces.locate", lambda settings: tmp_path / "new.onnx")
    own = unshade.process(shade(lit, mask), mask=mask).image
    assert error(own, lit, mask) < 4
    assert not np.array_equal(own, shipped)
