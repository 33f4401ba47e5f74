import numpy as np
import pytest
import torch
from skimage import data

import unshade
from tests.support.glossy import balls
from training import quantise, unet
from training.glare import samples
from training.glare.__main__ import GlareNet, losses, train
from training.glare.batches import RENDERED, WITH_GLARE, Batches
from training.glare.false_alarms import false_alarms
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
    train(sources, steps=3, seed=0, output=tmp_path / "mine.onnx", start=locate(Glare()))
    recipe = unshade.Recipe().replace(despecular=Glare(model=str(tmp_path / "mine.onnx"))).only(["despecular"])
    assert unshade.process(balls(320), recipe).highlights.any()
    before, after = (quantise.weights(model)["head.bias"] for model in (locate(Glare()), tmp_path / "mine.onnx"))
    assert 0 < np.abs(after - before).max() < 0.01


def test_a_new_network_learns_from_a_batch(sources):
    torch.manual_seed(0)
    network, batch = GlareNet(), Batches(np.random.default_rng(0), sources).draw()[: WITH_GLARE + 1]
    learner, errors = unet.Learner(network, steps=1000), []
    for _ in range(4):
        found, restored = losses(network, batch)
        errors.append(found.mean() + restored)
        learner.step(errors[-1])
    assert errors[-1] < errors[0]


def test_false_alarms_are_the_pieces_of_photos_in_which_the_network_sees_glare():
    assert not list(false_alarms(locate(Glare()), [balls(320, gloss=0)]))
    pieces = list(false_alarms(locate(Glare()), [balls(640)]))
    assert len(pieces) == 3
    assert all(piece.min(axis=2).max() > 240 for piece in pieces)
