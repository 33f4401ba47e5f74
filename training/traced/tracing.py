"""Traces a stage into layers of light, which training mixes anew for each sample."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np
from embreex import mesh_construction, rtcore_scene

from training.shadows.shapes import log_uniform
from training.shadows.traced import Layers
from training.traced.models import joined
from training.traced.staging import Stage
from unshade.ops.arrays import Array

SIDE = 448
_FINE = 672
"""The side at which rays are cast, so that edges come out smooth."""
_SKY_RAYS, _PENUMBRA_RAYS = 3, 8
_CLEARANCE = 4e-4


class _Hits(NamedTuple):
    found: Array
    place: Array
    normal: Array
    colour: Array
    thing: Array

    def at(self, index: Array) -> "_Hits":
        return _Hits(*(each[index] for each in self))


class Tracer:
    def __init__(self, stage: Stage) -> None:
        rng, (kinds, models) = stage.rng, zip(*stage.things, strict=True)
        self._stage, self._rng, self._kinds, self._model = stage, rng, np.array(kinds), joined(list(models))
        self._owners = np.repeat(np.arange(len(models)), [len(each.corners) for each in models])
        self._scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._scene, self._model.corners)
        self._sun = _direction(rng.uniform(0, 360), rng.uniform(18, 65))
        self._sun_size = 0.004 if stage.metres > 6 or rng.random() < 0.55 else log_uniform(rng, 0.008, 0.06)

    def layers(self) -> Layers:
        eye, rays = self._camera()
        seen = self._hits(np.broadcast_to(eye, rays.shape), rays)
        kind, place = self._kinds[seen.thing], seen.place
        is_ground, is_wall = (seen.found & (kind == each) for each in ("ground", "wall"))
        # Where the sun's ray through each point meets the ground. Whatever is out of view casts its shadow by that.
        under = place[:, :2] - place[:, 2:] * self._sun[:2] / self._sun[2]
        along = np.stack([_dot(place, np.cross(seen.normal, np.float32([0, 0, 1]))), place[:, 2]], 1)
        shaded, own = self._blocked(seen, kind == "tree")
        coarse = cv2.resize(
            np.arange(_FINE**2, dtype=np.int32).reshape(_FINE, -1), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT
        )
        centres, views = seen.at(coarse.ravel()), rays[coarse.ravel()]
        on_material = np.where(seen.normal[:, 2:] > 0.5, place[:, :2], along)
        return Layers(
            _pixels(seen.colour * (seen.found & ~is_ground & ~is_wall)[:, None]),
            *(_pixels(each) for each in (is_ground, is_wall, ~seen.found, seen.found & (kind == "tree"))),
            *(_pixels(each) for each in (_dot(seen.normal, self._sun).clip(0), shaded, own)),
            *np.split(_denoised(self._ambient(centres), centres), [1, 2], 2),
            *self._mirrored(centres, views),
            *(each[coarse].clip(-30, 30) for each in (on_material, under)),
        )

    def _camera(self) -> tuple[Array, Array]:
        distance, stage = log_uniform(self._rng, 1, 2.2), self._stage
        back, right = _direction(-90, stage.elevation), np.float32([1, 0, 0])
        offsets = ((np.arange(_FINE, dtype=np.float32) + 0.5) / _FINE - 0.5) / np.float32(distance)
        rays = offsets[None, :, None] * right - offsets[:, None, None] * np.cross(back, right) - back
        return np.float32(back * distance + [0, 0, 0.2 * np.cos(np.radians(stage.elevation)) ** 4]), _unit(rays)

    def _hits(self, origins: Array, rays: Array) -> _Hits:
        hits = self._scene.run(np.ascontiguousarray(origins), rays, output=1)
        found, model = hits["primID"] >= 0, self._model
        triangles = np.maximum(hits["primID"], 0)
        weights = np.stack([1 - hits["u"] - hits["v"], hits["u"], hits["v"]], 1)
        weights[~found] = 1 / 3
        normal, uv = (np.einsum("ij,ijk->ik", weights, each[triangles]) for each in (model.normals, model.uv))
        normal = _unit(normal) * np.where(_dot(normal, rays) > 0, np.float32(-1), np.float32(1))[:, None]
        place = origins + rays * np.where(found, hits["tfar"], 0)[:, None] + _CLEARANCE * normal
        return _Hits(found, place, normal, model.colours(triangles, uv), self._owners[triangles])

    def _blocked(self, seen: _Hits, is_tree: Array) -> tuple[Array, Array]:
        """The shares of the sun that other things hide, and that a thing hides from itself."""

        def towards_sun(index: Array | slice) -> Array:
            place = seen.place[index]
            rays = self._sun + self._rng.standard_normal(place.shape, np.float32) * np.float32(self._sun_size)
            triangles = self._scene.run(place, rays)
            is_own = (self._owners[triangles] == seen.thing[index]) | is_tree[index]
            return np.float32(np.stack([~is_own, is_own], 1) & (triangles >= 0)[:, None])

        blocked = towards_sun(np.s_[:])
        nearby = cv2.blur(blocked[:, 0].reshape(_FINE, -1), (5, 5)).ravel()
        penumbra = np.flatnonzero((nearby > 0.01) & (nearby < 0.99))
        rays = _PENUMBRA_RAYS * (3 if self._sun_size > 0.008 else 1)
        blocked[penumbra] = sum(towards_sun(penumbra) for _ in range(rays)) / rays
        return blocked[:, 0], blocked[:, 1]

    def _sunlight(self, hits: _Hits) -> Array:
        cosine = _dot(hits.normal, self._sun).clip(0) * hits.found
        facing = np.flatnonzero(cosine)
        cosine[facing] *= self._scene.run(hits.place[facing], np.tile(self._sun, (len(facing), 1))) < 0
        return cosine

    def _ambient(self, seen: _Hits) -> Array:
        """The share of the sky that is open; and the sunlight that white ground, and that the things, throw back."""
        light = np.zeros((len(seen.found), 5), np.float32)
        for _ in range(_SKY_RAYS):
            rays = _unit(seen.normal + 0.99 * _unit(self._rng.standard_normal(seen.normal.shape, np.float32)))
            is_open = self._scene.run(seen.place, rays) < 0
            hits = self._hits(seen.place[~is_open], rays[~is_open])
            thrown, is_ground = self._sunlight(hits)[:, None] + 0.1, hits.thing[:, None] == 0
            light[:, 0] += is_open
            light[~is_open, 1:] += thrown * np.hstack([is_ground, hits.colour * ~is_ground])
        return light.reshape(SIDE, SIDE, -1) / _SKY_RAYS

    def _mirrored(self, seen: _Hits, views: Array) -> list[Array]:
        """What each point would mirror: things, and the sky; and the share that water or paint reflects there."""
        cosine = -_dot(seen.normal, views)
        hits = self._hits(seen.place, views + 2 * cosine[:, None] * seen.normal)
        things = hits.colour * ((self._sunlight(hits) + 0.12) * hits.found)[:, None]
        parts = things, ~hits.found, 0.03 + 0.97 * (1 - cosine.clip(0, 1)) ** 5
        return [np.float32(each).reshape(SIDE, SIDE, -1) for each in parts]


def _denoised(light: Array, seen: _Hits) -> Array:
    """An à-trous filter (Dammertz et al., 2010) that stays on each surface."""
    normal, place = (each.reshape(SIDE, SIDE, 3) for each in (seen.normal, seen.place))
    guide = np.dstack([normal * 3, (place * normal).sum(axis=2) * 12, place[..., 2] * 20])
    for reach, axis in itertools.product((1, 2, 4, 2), (0, 1)):
        total, weights = light.copy(), np.ones((SIDE, SIDE, 1), np.float32)
        for shift in (-reach, reach):
            index = (np.arange(SIDE) + shift).clip(0, SIDE - 1)
            apart = guide.take(index, axis) - guide
            weight = np.exp(-np.einsum("ijk,ijk->ij", apart, apart))[..., None]
            total += weight * light.take(index, axis)
            weights += weight
        light = total / weights
    return light


def _pixels(values: Array) -> Array:
    return np.atleast_3d(
        cv2.resize(np.float32(values).reshape(_FINE, _FINE, -1), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    )


def _direction(azimuth: float, elevation: float) -> Array:
    turn, rise = np.radians([azimuth, elevation])
    return np.float32([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("...k,...k->...", first, second)


def _unit(vectors: Array) -> Array:
    vectors = vectors.reshape(-1, 3)
    return vectors / (np.sqrt(_dot(vectors, vectors))[:, None] + np.float32(1e-9))
