"""The ray-traced scenes that the networks learn from."""

import io
import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from training.shadows import traced
from training.traced import models
from training.traced.staging import Stage
from training.traced.tracing import SIDE, Tracer

GREY = np.full((SIDE, SIDE, 3), 0.6, np.float32)
NONE = np.zeros((SIDE, SIDE), np.float32)


@pytest.fixture(scope="module")
def scene():
    """A post on bare ground, from above."""
    stage = Stage(np.random.default_rng(0), {"small": [models.box([1, 1, 2])]}, metres=10, elevation=89)
    stage.scatter("small", 1, spread=0)
    return Tracer(stage).layers()


def lit(scene, cover=NONE, water=NONE):
    return traced.sample(np.random.default_rng(0), scene, traced.Dressing(GREY, GREY, GREY, cover, water), SIDE)


def test_a_post_casts_a_shadow_that_the_target_lacks(scene):
    sample = lit(scene)
    shadow = sample.mask > 0.9
    sunny = np.median(sample.image)
    assert 0.005 < shadow.mean() < 0.1
    assert np.median(sample.image[shadow]) < 0.8 * sunny
    assert np.median(sample.lit[shadow]) == pytest.approx(sunny, rel=0.05)
    assert sample.mask[SIDE // 2, SIDE // 2] == 0
    assert np.mean((sample.image == sample.lit).all(axis=2)) > 0.9


def test_a_shadow_from_out_of_view_falls_on_the_post_too(scene):
    sample, middle = lit(scene, cover=NONE + 1), np.s_[SIDE // 2, SIDE // 2]
    assert sample.mask[middle] == 1
    assert sample.lit[middle] == pytest.approx(lit(scene).lit[middle])


def test_water_is_dark_and_is_no_shadow(scene):
    pond = NONE.copy()
    pond[:60] = 1
    sample = lit(scene, water=pond)
    assert sample.image[-20:].mean() < 0.7 * sample.image[:20].mean()
    assert not sample.mask[-20:].any()


def test_furniture_stands_upright_at_its_catalogued_size_with_its_texture(tmp_path):
    mesh = trimesh.creation.cone(radius=1, height=1).apply_transform(
        trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0])
    )
    mesh.visual = trimesh.visual.TextureVisuals(
        np.zeros((len(mesh.vertices), 2)), image=Image.new("RGB", (2, 2), "red")
    )
    text, files = trimesh.exchange.obj.export_obj(mesh, return_texture=True)
    fields = {"name": "Pine", "category": "Exterior", "model": "/a/a.obj", "width": 200, "depth": 100, "height": 500}
    with zipfile.ZipFile(library := io.BytesIO(), "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", "\n".join(f"{k}#1={v}" for k, v in fields.items()))
        for name, content in (files | {"a.obj": text}).items():
            archive.writestr(f"a/{name}", content)
    (tmp_path / "plants.sh3f").write_bytes(library.getvalue())
    [tree] = models.read(tmp_path, tmp_path)["tree"]
    corners = tree.corners.reshape(-1, 3)
    assert tree.size == pytest.approx([2, 1, 5])
    assert corners[corners[:, 2].argmax()] == pytest.approx([0, 0, 5], abs=1e-3)
    assert tree.colours(np.array([0]), np.zeros((1, 2))).tolist() == [[1, 0, 0]]
