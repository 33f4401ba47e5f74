import numpy as np
import pytest
from skimage import data

import unshade
from tests.support.glossy import balls
from training.glare import samples
from training.glare.__main__ import train
from training.glare.batches import RENDERED, WITH_GLARE, Batches
from unshade.models import locate
from unshade.settings.glare import Glare


@pytest.fixture(scope="module")
def sources():
    frame = np.dstack([balls(256), balls(256, gloss=0), np.zeros((192, 256), np.uint8)])
    return samples.Sources(
        photos=[data.coffee()], people=[data.astronaut()], textures=[data.chelsea()], endoscopy=[frame]
    )


def test_a_batch_marks_glare_where_the_photo_is_brighter_than_its_surface_and_nowhere_else(sources):
    batch = Batches(np.random.default_rng(0), sources).draw().astype(int)
    rise, mask = (batch[..., :3] - batch[..., 3:6]).max(axis=3), batch[..., 6] > 0
    assert rise[:RENDERED][mask[:RENDERED]].mean() > 30
    assert rise[:RENDERED][~mask[:RENDERED]].mean() < 5
    assert not rise[WITH_GLARE:].any()
    assert not mask[WITH_GLARE:].any()


@pytest.mark.parametrize("draw", [samples.rendered, samples.endoscopic, samples.without_glare])
def test_the_same_seed_draws_the_same_samples(sources, draw):
    def some(seed):
        rng = np.random.default_rng(seed)
        return np.stack([draw(rng, sources) for _ in range(20)])

    assert np.array_equal(some(1), some(1))
    assert not np.array_equal(some(1), some(2))


def test_a_folder_without_the_data_is_refused_by_name(tmp_path):
    with pytest.raises(SystemExit, match="holds no gloss-endoscopy"):
        samples.Sources.load(tmp_path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_further_training_writes_a_model_that_a_recipe_can_use(sources, tmp_path):
    train(sources, steps=2, seed=0, output=tmp_path / "mine.onnx", start=locate(Glare()))
    recipe = unshade.Recipe().replace(despecular=Glare(model=str(tmp_path / "mine.onnx"))).only(["despecular"])
    assert unshade.process(balls(320), recipe).highlights.any()
    assert (tmp_path / "mine.onnx").read_bytes() != locate(Glare()).read_bytes()
