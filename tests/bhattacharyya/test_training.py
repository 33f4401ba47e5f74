import cv2
import numpy as np

import unshade
from tests.bhattacharyya.pictures import SHADE, as_photo, glossy, shaded
from training.bhattacharyya import seed_mask, svms
from training.bhattacharyya.__main__ import main
from training.bhattacharyya.labels import Example
from unshade import Recipe, retinex
from unshade.detect.boundaries.sides import REST, SHADOW_LIT, SHADOW_OTHER, SHADOW_SHADOW, segment
from unshade.settings.bhattacharyya import Boundaries, Wavefront


def patchwork(random):
    """Tiles under a shadow with a darker core, and a mask that is wrong for some, as real masks are."""
    values = random.uniform(60, 230, (3, 4, 3)).repeat(40, axis=0).repeat(40, axis=1)
    mask = np.zeros((120, 160), bool)
    mask[20:100, 20:140] = True
    values[mask] *= SHADE
    values[60:100, 20:140] *= 0.7
    return as_photo(values), mask if random.random() < 0.8 else ~mask


def write(folder, pairs):
    for part in ("input", "mask"):
        (folder / part).mkdir(parents=True)
    for number, (photo, mask) in enumerate(pairs):
        cv2.imwrite(str(folder / f"input/{number}.png"), photo[..., ::-1])
        cv2.imwrite(str(folder / f"mask/{number}.png"), mask.astype(np.uint8) * 255)


def test_masks_give_the_four_classes_of_boundary():
    photo, mask = shaded()
    photo[:, 230:] = (40, 90, 220)
    photo[100:140, 130:200] = as_photo(photo[100:140, 130:200] * 0.75)
    example, labels = Example.of(photo, mask), segment(retinex.luminance(photo)).labels
    sand, shadow, core, blue = labels[[120, 80, 120, 120], [90, 160, 160, 240]]
    classes = dict(zip(zip(example.sides.own, example.sides.other, strict=True), example.classes, strict=True))
    pairs = (shadow, sand), (shadow, blue), (core, shadow), (sand, shadow)
    assert [classes[pair] for pair in pairs] == [SHADOW_LIT, SHADOW_OTHER, SHADOW_SHADOW, REST]


def test_the_seed_mask_encloses_the_cluster_and_white_but_no_stray():
    cluster = np.random.default_rng(0).integers((200, 20), (240, 60), (500, 2))
    mask = seed_mask.enclose(np.vstack([cluster, [[40, 200]]]))
    assert mask[[220, 255, 40, 150], [40, 0, 200, 100]].tolist() == [True, True, False, False]


def test_one_command_fits_the_same_usable_weights_twice(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(svms, "GRID", [(4, 4), (64, 64)])
    random = np.random.default_rng(0)
    for folder, count in (("train/sbu", 20), ("train/uiuc", 4), ("dev/sbu", 3)):
        write(tmp_path / folder, [patchwork(random) for _ in range(count)])
    spots = random.random((240, 320)) < 0.05
    write(tmp_path / "train/gloss-endoscopy", [(glossy(), spots & (glossy()[..., 1] > 100))] * 9)
    for name in ("first", "second"):
        main(["--data", str(tmp_path), "--output", str(tmp_path / name), "--boundaries", "600"])
    for weights in (Boundaries.weights, Wavefront.weights):
        with np.load(tmp_path / "first" / weights) as first, np.load(tmp_path / "second" / weights) as second:
            assert all(np.array_equal(first[key], second[key]) for key in first)
    assert "| region SVM |" in capsys.readouterr().out

    photo, _ = patchwork(random)
    recipe = Recipe.preset("bhattacharyya").with_model(tmp_path / "first" / Boundaries.weights)
    found = unshade.process(photo, recipe).mask
    assert found[20:100, 20:140].mean() > found[:20].mean() + 0.3
