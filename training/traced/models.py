"""Textured 3D models, standing on the origin with z up, in metres."""

import configparser
import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh

from unshade.ops.arrays import Array

_TEXTURE_SIDE = 256
_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)
_TREES = ("tree", "bush", "hedge", "acacia", "bamboo", "ficus", "beech", "cypress", "maple", "poplar", "pine")
_BUILDINGS = ("apartment", "house", "store", "office", "station", "food", "salon", "school", "shop")
_VEHICLES = ("ambulance", "bus", "truck", "hatchback", "pickup", "prius", "suv")


class Model(NamedTuple):
    """The first four have a row for each triangle."""

    corners: Array
    normals: Array
    uv: Array
    textures: Array
    """Where the triangle's square texture starts in `texels`, and its side. A flat colour has a side of 1."""
    texels: Array
    """Linear RGB."""

    @property
    def size(self) -> Array:
        return np.ptp(self.corners.reshape(-1, 3), axis=0)

    def colours(self, triangles: Array, uv: Array) -> Array:
        start, side = self.textures[triangles].T
        column, row = ((uv % 1).T * side).astype(int) % side
        return self.texels[start + row * side + column]


def joined(models: list[Model]) -> Model:
    starts = np.cumsum([0] + [len(each.texels) for each in models])
    shifts = np.outer(starts, [1, 0])
    moved = (each._replace(textures=each.textures + shift) for each, shift in zip(models, shifts, strict=False))
    return Model(*(np.concatenate(parts) for parts in zip(*moved, strict=True)))


def box(size: Array) -> Model:
    return _standing(_of_mesh(trimesh.creation.box(size)))


def read(assets: Path, furniture: Path) -> dict[str, list[Model]]:
    """By kind: small, furniture, figure, vehicle, tree or building."""
    kinds = defaultdict(list)
    for path in sorted(assets.glob("ycb/*/textured.obj")):
        kinds["small"].append(_standing(_of_scene(trimesh.load_scene(path))))
    for kind, model in (*_gazebo(assets / "gazebo"), *_sweet_home(furniture)):
        kinds[kind].append(model)
    return kinds


def _gazebo(folder: Path) -> Iterator[tuple[str, Model]]:
    """Its files differ in their units, so each gets a likely length."""
    for path in sorted(folder.glob("*/meshes/*")):
        name = path.parents[1].name
        if path.suffix == ".dae" and any(word in name for word in _BUILDINGS):
            kind, length = "building", 16
        elif path.suffix == ".obj" and any(word in name for word in _VEHICLES):
            kind, length = "vehicle", 5
        else:
            continue
        textures = {each.name: each.read_bytes() for each in path.parents[1].rglob("*.*")}
        model = _standing(_of_scene(trimesh.load_scene(path, resolver=_ByName(textures))))
        yield kind, model._replace(corners=model.corners * (length / model.size.max()))


def _sweet_home(folder: Path) -> Iterator[tuple[str, Model]]:
    for path in sorted(folder.glob("*.sh3f")):
        archive = zipfile.ZipFile(path)
        catalogue = configparser.ConfigParser(allow_no_value=True, strict=False, interpolation=None)
        catalogue.read_string("[all]\n" + archive.read("PluginFurnitureCatalog.properties").decode("latin-1"))
        entries = defaultdict(dict)
        for key, value in catalogue["all"].items():
            field, _, number = key.partition("#")
            entries[number][field] = value
        for entry in entries.values():
            if kind := _kind(entry):
                yield kind, _furniture(archive, entry)


def _kind(entry: dict[str, str]) -> str | None:
    category, height = entry.get("category"), float(entry.get("height", 0))
    if height < 8 or "modelrotation" in entry or category in ("Doors and windows", "Lights"):
        return None
    if category == "Exterior" and any(word in entry["name"].lower() for word in _TREES):
        return "tree"
    return {"Characters": "figure", "Vehicles": "vehicle"}.get(category, "furniture" if height > 40 else "small")


def _furniture(archive: zipfile.ZipFile, entry: dict[str, str]) -> Model:
    path = Path(entry["model"][1:])
    files = {Path(name).name: archive.read(name) for name in archive.namelist() if name.startswith(f"{path.parent}/")}
    model = _of_scene(trimesh.load_scene(io.BytesIO(files[path.name]), "obj", _ByName(files)))
    size = np.float32([entry[side] for side in ("width", "depth", "height")]) / 100
    model = _standing(model._replace(corners=model.corners @ _Y_UP.T, normals=model.normals @ _Y_UP.T))
    return model._replace(corners=model.corners * (size / model.size))


class _ByName(trimesh.resolvers.ZipResolver):
    """The models name their textures by paths that only their own programs know."""

    def get(self, name: str) -> bytes:
        return self.archive[Path(name).name]


def _of_scene(scene: trimesh.Scene) -> Model:
    return joined([_of_mesh(mesh) for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces)])


def _of_mesh(mesh: trimesh.Trimesh) -> Model:
    material, uv = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
    picture = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    if picture is None or uv is None:
        side, uv = 1, np.zeros((len(mesh.vertices), 2))
        texels = np.array([material.main_color[:3] if material else (150, 150, 150)])
    else:
        side = _TEXTURE_SIDE
        texels = np.asarray(picture.convert("RGB").resize((side, side)))[::-1].reshape(-1, 3)
    smooth, flat = mesh.vertex_normals[mesh.faces], mesh.face_normals[:, None]
    # A corner that is shared across a crease would round it.
    normals = np.where((smooth * flat).sum(axis=2, keepdims=True) > 0.85, smooth, flat)
    parts = (np.float32(each) for each in (mesh.triangles, normals, uv[mesh.faces]))
    return Model(*parts, np.tile([0, side], (len(mesh.faces), 1)), np.float32(texels / 255) ** 2.2)


def _standing(model: Model) -> Model:
    least = model.corners.min(axis=(0, 1))
    return model._replace(corners=model.corners - least - model.size * np.float32([0.5, 0.5, 0]))
