"""Relights shadows on ordinary surfaces, by the ratio that their edges vote for."""

import cv2
import numpy as np

from unshade.models import locate
from unshade.ops.arrays import Array
from unshade.ops.filters import grow, pieces, ramp, spread, square
from unshade.relight.local_ratio import election, seam
from unshade.relight.local_ratio.draft import Draft
from unshade.relight.local_ratio.pairs import Pairs
from unshade.relight.local_ratio.relit import Relit
from unshade.settings.shadows import LocalRatio

_FEWEST_PAIRS = 10
_FLECKS = 20
"""How far into a shadow flecks of sun are looked for."""
_BLACK = 8
"""A shadow whose brightest channel is under this level holds nothing to bring back."""


def relight(draft: Draft, settings: LocalRatio) -> Relit:
    """The draft's gain, with its faults along the edges mended."""
    gain = draft.gain()
    seam.mend(gain, draft, locate(settings))
    for plane, ratio in zip(gain, draft.ratio, strict=True):
        np.minimum(np.maximum(plane, -0.05), draft.enlarged(1.2 * ratio + 0.05), out=plane)
    _spare_lit_gaps(gain, draft)
    return Relit(cv2.merge(list(gain)), draft.evidence, draft.black_offset)


def vote(image: Array, matte: Array, predicted_log_gain: Array | None, settings: LocalRatio) -> Draft | None:
    pairs = Pairs.find(image, matte)
    if len(pairs.places) < _FEWEST_PAIRS:
        return None
    count, labels = pieces(matte > 0.01)
    shadows, grid = labels[tuple(pairs.places.T)], election.Grid.of(pairs.places, *matte.shape)
    votes, weights, winners, black_offset = _poll(pairs, shadows, settings.highest_gain)
    ratio, support = election.ratio_field(grid, votes, weights, winners)
    kept = _worth_relighting(pairs, votes, grid.at_places(ratio), support, shadows, count, settings.support)
    if not kept.any():
        return None
    support *= kept[shadows]
    if predicted_log_gain is not None:
        ratio *= _deepening(predicted_log_gain, matte, grid, pairs, support)[..., None]
    one_material = grid.spread((support * election.agreement(votes, winners, 2.5))[:, None], 1, 1, enough=0.001)
    cover = matte if kept[1:].all() else matte * kept[labels]
    colours = np.add(cv2.split(image), np.float32(black_offset + 1), dtype=np.float32)
    return Draft(
        colours,
        cover,
        np.stack(cv2.split(ratio)),
        ramp(one_material[..., 0], 0.3, 0.6),
        float(support.mean()),
        black_offset,
    )


def _poll(pairs: Pairs, shadows: Array, highest_gain: float) -> tuple[Array, Array, Array, float]:
    """The votes, their weights, the winner in each one's shadow, and the black offset under which they were cast."""
    votes = pairs.votes(0)
    weights = ramp(pairs.contrast, 0.3, 0.8) * (votes.min(axis=1) > -0.15) * (votes.mean(axis=1) > 0.04)
    winners = election.winners(votes, weights, shadows)
    if black_offset := _black_offset(pairs, weights * election.agreement(votes, winners, 1.5), highest_gain):
        votes = pairs.votes(black_offset)
        winners = election.winners(votes, weights, shadows)
    return votes, weights, winners, black_offset


def _deepening(predicted_log_gain: Array, matte: Array, grid: election.Grid, pairs: Pairs, support: Array) -> Array:
    """Per cell: how much deeper the network takes the shadow to be than where its ratio was measured."""
    depth, umbra = (
        cv2.resize(each, grid.shape[::-1], interpolation=cv2.INTER_AREA) for each in (predicted_log_gain, matte)
    )
    depth = spread(np.maximum(depth, 0.05), ramp(umbra, 0.9, 1) + np.float32(1e-6), finest=1, enough=0.05)
    inner = election.Grid.of(pairs.inner, *matte.shape)
    measured = grid.spread(inner.at_places(depth[..., None]), support + 1e-9, 2)[..., 0]
    return np.clip(depth / measured, 1, 1.5)


def _black_offset(pairs: Pairs, support: Array, highest_gain: float) -> float:
    """The level to add to both sides so that their ratio is at most `highest_gain`, above which noise would show."""
    needed = (pairs.lit - highest_gain * pairs.shaded).max(axis=1) / (highest_gain - 1)
    return max(0.0, float(np.percentile(needed, 85, weights=support + 1e-9, method="inverted_cdf")))


def _spare_lit_gaps(gain: Array, draft: Draft) -> None:
    """Near its edge, let nothing in a shadow come out brighter than all that is lit nearby: it was a fleck of sun."""
    brightness, lit = draft.colours.sum(axis=0), draft.cover < 0.1
    brightest = cv2.dilate(brightness * lit, square(2 * _FLECKS + 1))
    rises = np.expm1(gain, out=gain)
    rise = np.einsum("cyx,cyx->yx", draft.colours, rises)
    excess = np.clip(1 - (brightest - brightness) / np.maximum(rise, 1e-3), 0, 1)
    rises *= 1 - excess * cv2.blur(grow(lit, _FLECKS - 4).astype(np.float32), (9, 9))
    np.log1p(rises, out=gain)


def _worth_relighting(
    pairs: Pairs, votes: Array, ratio: Array, support: Array, shadows: Array, count: int, least_support: float
) -> Array:
    """Per shadow: enough of its edge agrees on a ratio, that ratio weakens the edge, and it is not black."""

    def total(values: Array) -> Array:
        return np.bincount(shadows, values, count)

    supported = total(support - least_support) > _FEWEST_PAIRS / 2
    weakened = total((np.abs(votes - ratio) - np.abs(votes)).sum(axis=1) * pairs.contrast) < 0
    visible = total(support * (pairs.shaded.max(axis=1) - _BLACK)) > 0
    return np.asarray(supported & weakened & visible)
