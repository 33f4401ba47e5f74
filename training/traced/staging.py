"""Where things stand. The camera looks at the origin, where its view is about one unit wide."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from training.shadows.shapes import log_uniform
from training.traced.models import Model, box
from unshade.ops.arrays import Array

_MOST_TRIANGLES = 700_000


@dataclass
class Stage:
    rng: Generator
    models: dict[str, list[Model]]
    metres: float
    """The length of a unit."""
    elevation: float
    """The camera's angle above the ground, in degrees."""
    things: list[tuple[str, Model]] = field(default_factory=list)
    _taken: list[tuple[Array, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._add("ground", box([60, 60, 0.01]), np.array([0, 0, -0.01]), 0, 1)

    @classmethod
    def of_any_kind(cls, rng: Generator, models: dict[str, list[Model]]) -> "Stage":
        arrange, metres, elevations = _KINDS[rng.choice(len(_KINDS), p=[0.3, 0.37, 0.15, 0.18])]
        stage = cls(rng, models, log_uniform(rng, *metres), rng.uniform(*elevations))
        arrange(stage)
        return stage

    def scatter(self, kind: str, count: int, spread: float, turn: float | None = None, behind: float = 0) -> None:
        """Put up to `count` models on free ground. The camera looks along y, so that `behind` is further away."""
        rng = self.rng
        for _ in range(count):
            model = self.models[kind][rng.integers(len(self.models[kind]))]
            scale, place = rng.uniform(0.8, 1.25) / self.metres, rng.uniform(-spread, spread, 2) + np.array([0, behind])
            radius = 0.4 * scale * model.size[:2].max()
            is_free = all(np.linalg.norm(place - other) > radius + room for other, room in self._taken)
            if is_free and sum(len(each.corners) for _, each in self.things) < _MOST_TRIANGLES:
                self._taken.append((place, radius))
                angle = rng.uniform(0, 2 * np.pi) if turn is None else turn + rng.integers(4) * np.pi / 2
                self._add(kind, self._repainted(kind, model), np.array([*place, 0]), angle, scale)

    def wall(self, distance: float, turn: float, height: float, depth: float) -> None:
        place = (distance + depth / 2) * np.array([-np.sin(turn), np.cos(turn), 0])
        self._add("wall", box([30, depth, height]), place, turn, 1)

    def _repainted(self, kind: str, model: Model) -> Model:
        """Many things are black, as tyres, coats and cars are."""
        rng, texels = self.rng, model.texels
        if kind in ("tree", "building"):
            return model._replace(texels=texels * np.float32(log_uniform(rng, 0.35, 1.2)))
        texels = texels[:, rng.permutation(3)] if kind != "figure" and rng.random() < 0.4 else texels
        return model._replace(texels=texels * np.float32(log_uniform(rng, 0.03, 0.3) if rng.random() < 0.3 else 0.85))

    def _add(self, kind: str, model: Model, place: Array, turn: float, scale: float) -> None:
        rotation = np.float32([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
        corners = model.corners @ rotation * np.float32(scale) + np.float32(place)
        self.things.append((kind, model._replace(corners=corners, normals=model.normals @ rotation)))


def _table(stage: Stage) -> None:
    rng = stage.rng
    stage.scatter("small", rng.integers(2, 14), 0.45)
    if rng.random() < 0.5:
        stage.wall(rng.uniform(0.1, 0.6), rng.normal(0, 0.3), log_uniform(rng, 0.1, 2), 0.5)


def _yard(stage: Stage) -> None:
    """People, benches and bicycles, before a wall, steps or trees."""
    rng, turn, distance = stage.rng, stage.rng.normal(0, 0.5), stage.rng.uniform(0, 0.5)
    for kind in ("figure", "furniture", "vehicle", "small"):
        stage.scatter(kind, rng.integers(4 if kind != "vehicle" else 2), 0.45)
    if (chance := rng.random()) < 0.4:
        stage.wall(distance, turn, log_uniform(rng, 0.15, 2), 0.3)
    elif chance < 0.65:
        tread = rng.uniform(0.25, 0.6) / stage.metres
        for step in range(rng.integers(1, 9)):
            stage.wall(distance + step * tread, turn, (step + 1) * 0.16 / stage.metres, 5)
    stage.scatter("tree", rng.integers(5), 1.6, behind=1.6)


def _street(stage: Stage) -> None:
    rng, turn = stage.rng, stage.rng.uniform(0, np.pi)
    stage.scatter("building", rng.integers(6), 1.1, turn, behind=1.4)
    stage.scatter("tree", rng.integers(2, 12), 1, behind=1.1)
    stage.scatter("vehicle", rng.integers(7), 0.6, turn)
    stage.scatter("figure", rng.integers(7), 0.5)
    stage.scatter("furniture", rng.integers(4), 0.5)


def _town(stage: Stage) -> None:
    rng, turn = stage.rng, stage.rng.uniform(0, np.pi)
    stage.scatter("building", rng.integers(9), 0.6, turn)
    stage.scatter("vehicle", rng.integers(25), 0.55, turn)
    stage.scatter("furniture", rng.integers(12), 0.55)
    stage.scatter("tree", rng.integers(20), 0.65)


_KINDS = (
    (_table, (0.35, 1.1), (12, 75)),
    (_yard, (1.8, 6), (8, 60)),
    (_street, (9, 25), (5, 35)),
    (_town, (22, 70), (55, 89)),
)
"""How each kind of scene is arranged, its width in metres, and the camera's elevation."""
