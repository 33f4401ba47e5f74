import numpy as np
import pytest

from tests.library.pictures import SKY, disc, shade, surface
from training.shadows import light
from training.shadows.samples import Sampler
from training.shadows.sources import Sources


def test_a_real_shadows_stand_in_gain_is_its_ratio():
    lit = surface()
    mask = disc(lit.shape)
    gain, trust = light.edge_ratio(shade(lit, mask).astype(np.float32) / 255, mask)
    assert gain[150, 200] == pytest.approx(-np.log(SKY), abs=0.04)
    assert (trust[150, 200], trust[0, 0]) == (1, 0)


def test_every_kind_of_sample_is_seeded_and_agrees_with_its_mask():
    lit = surface()
    mask = disc(lit.shape)
    shaded, masked = shade(lit, mask), [(shade(lit, mask), mask * np.uint8(255))]
    sources = Sources(masked, masked, [(shaded, lit)], [lit], [lit], [lit], [lit])
    sampler = Sampler(sources, np.random.default_rng(0))
    for kind in sampler.shares:
        sampler.rng = np.random.default_rng(1)
        sample = kind(128)
        sampler.rng = np.random.default_rng(1)
        assert np.array_equal(kind(128).image, sample.image)
        assert sample.image.shape == sample.gain.shape == (*sample.mask.shape, 3) == (128, 128, 3)
        assert (sample.gain.mean(axis=2)[sample.mask > 0.99] > 0.02).all(), kind.__name__
