import cv2
import numpy as np
import pytest
from skimage import data

import unshade
from training.guo import labels, synthetic
from training.guo.__main__ import main
from training.guo.examples import Example
from unshade.detect.paired_regions.features import Description
from unshade.detect.paired_regions.model import Relation

SURFACES = [
    (cv2.resize(texture, synthetic.SIZE)[..., None] * 0.3 + colour).astype(np.uint8)
    for texture, colour in (
        (data.gravel(), (140, 120, 90)),
        (data.grass(), (60, 130, 50)),
        (data.brick(), (150, 70, 60)),
    )
]
SHAPES = [np.hypot(*(np.indices((40, 40)) - centre)) < 12 for centre in (14, 24)]


def scene(seed):
    photo, mask, _ = synthetic.cast(SURFACES, SHAPES, np.random.default_rng(seed))
    return photo[::4, ::4], mask[::4, ::4]


def write_set(folder, count):
    for seed in range(count):
        photo, mask = scene(seed)
        for kind, image in (("input", photo[..., ::-1]), ("mask", mask * np.uint8(255))):
            (folder / kind).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / kind / f"{seed}.png"), image)


def test_training_repeats_and_its_model_finds_unseen_shadows(tmp_path):
    write_set(tmp_path, 20)
    (tmp_path / "surfaces/polyhaven").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "surfaces/polyhaven/gravel.png"), SURFACES[0])
    for name in ("first", "second"):
        main(["--data", str(tmp_path), "--synthetic", "2", "--output", str(tmp_path / name)])
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    recipe = unshade.Recipe.preset("guo").only(["detect"]).with_model(tmp_path / "first")
    found, true = np.array(
        [(unshade.process(photo, recipe).mask, mask) for photo, mask in map(scene, range(50, 58))]
    ).swapaxes(0, 1)
    assert found[true].mean() - found[~true].mean() > 0.57


@pytest.mark.parametrize(
    ("removed", "message"),
    [("input/*", "holds no photos"), ("mask/1.png", "nothing for 1.png"), ("none", "add photos")],
)
def test_a_set_that_cannot_be_trained_on_is_refused_with_the_cause(tmp_path, removed, message):
    write_set(tmp_path, 2)
    for path in tmp_path.glob(removed):
        path.unlink()
    with pytest.raises(SystemExit, match=message):
        main(["--data", str(tmp_path), "--output", str(tmp_path / "model.npz")])


@pytest.mark.parametrize(
    ("shade", "grey", "touching", "expected"),
    [
        ((1, 0), 50, True, Relation.DIFFERENT_LIGHT),
        ((1, 0), 50, False, labels.UNKNOWN),
        ((0, 1), 50, True, Relation.DIFFERENT_MATERIAL),
        ((0, 0), 50, True, Relation.DIFFERENT_MATERIAL),
        ((1, 1), 95, False, Relation.SAME_LIGHT),
        ((0.5, 0), 50, True, labels.UNKNOWN),
    ],
)
def test_a_pair_of_unlike_textures_is_labelled_from_the_mask(shade, grey, touching, expected):
    unlike, rgb = np.eye(2, dtype=np.float32), np.array([[grey] * 3, [100] * 3])
    description = Description(np.array([300, 300]), np.full((2, 2), touching), np.eye(2), rgb, unlike, unlike, unlike)
    assert labels.relations(Example(description, np.array(shade), None), description.pairs()).tolist() == [expected]
