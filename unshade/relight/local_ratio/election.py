"""From the pairs' votes to a ratio for every place."""

from dataclasses import dataclass

import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import spread

CELL = 4
"""The side, in pixels, of a cell in the fields that votes are spread over."""
_CANDIDATES = 60
_STIFFNESS = 0.004
"""The density of votes at which a place's own count as much as those further off."""


def agreement(votes: Array, ratio: Array, slack: float = 1) -> Array:
    """0 to 1 per vote. Another material changes the colour of a vote, and so colour may stray less than brightness."""
    red, green, blue = (votes[..., channel] - ratio[..., channel] for channel in range(3))
    brightness = (red + green + blue) / 3
    colour = np.maximum(np.maximum(np.abs(red - brightness), np.abs(green - brightness)), np.abs(blue - brightness))
    depth = np.maximum((ratio[..., 0] + ratio[..., 1] + ratio[..., 2]) / 3, 0.05)
    distance = (brightness / (0.05 + 0.25 * depth)) ** 2 + (colour / (0.07 * (0.5 + depth))) ** 2
    return np.asarray(np.exp(-0.5 * distance / slack**2))


def winners(votes: Array, weights: Array, shadows: Array) -> Array:
    """n×3: for each vote, the vote that most others of its shadow agree with. `shadows` numbers each vote's shadow."""
    overall = _winner(votes, weights)
    # Shadows in one photo mostly share their light, so a vote like the overall winner counts for more.
    weights = weights * (1 + agreement(votes, overall, 1.5))
    result = np.tile(overall, (len(votes), 1))
    for shadow in np.flatnonzero(np.bincount(shadows) >= 30):
        own = shadows == shadow
        result[own] = _winner(votes[own], weights[own])
    return result


def _winner(votes: Array, weights: Array) -> Array:
    step = len(votes) // _CANDIDATES + 1
    votes, weights = votes[::step], weights[::step]
    return np.asarray(votes[(agreement(votes, votes[:, None]) @ weights * np.sqrt(weights)).argmax()])


@dataclass
class Grid:
    """Spreads values from places on the edges over the whole photo, in cells."""

    shape: tuple[int, int]
    cells: Array

    @classmethod
    def of(cls, places: Array, height: int, width: int) -> "Grid":
        shape = height // CELL, width // CELL
        return cls(shape, np.ravel_multi_index(tuple((places * shape // (height, width)).T), shape))

    def spread(self, values: Array, weights: Array | float, finest: int, enough: float = _STIFFNESS) -> Array:
        def total(amounts: Array) -> Array:
            return (
                np.bincount(self.cells, amounts, self.shape[0] * self.shape[1]).reshape(self.shape).astype(np.float32)
            )

        weight = total(np.broadcast_to(weights, len(values))) + np.float32(1e-12)
        means = np.dstack([total(column * weights) / weight for column in values.T])
        return spread(means, weight / CELL**2, finest=finest, enough=enough)

    def at_places(self, field: Array) -> Array:
        return field.reshape(-1, field.shape[2])[self.cells]


def ratio_field(grid: Grid, votes: Array, weights: Array, start: Array) -> tuple[Array, Array]:
    """Let the ratio drift from `start` along each edge, ever more locally. Also gives each vote's agreement."""
    ratio = start
    for finest, slack in ((4, 1.4), (3, 1)):
        support = weights * agreement(votes, ratio, slack)
        field = grid.spread(votes, support + 1e-9, finest)
        ratio = grid.at_places(field)
    return np.maximum(field, 0), support
