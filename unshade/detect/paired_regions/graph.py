"""The relational graph of regions, and the cut that labels them (section 2.3)."""

from dataclasses import dataclass
from typing import Self

import maxflow
import numpy as np

from unshade.detect.paired_regions.features import Description, Pairs
from unshade.detect.paired_regions.model import Model, Relation
from unshade.ops.arrays import Array
from unshade.settings.guo import PairedRegions


@dataclass
class Graph:
    """The classifiers' verdicts on one photo. A score is calibrated log-odds times an area."""

    shadow_scores: Array
    pairs: Pairs
    relations: Array
    pair_scores: Array

    @classmethod
    def of(cls, description: Description, model: Model) -> Self:
        areas, pairs = description.areas, description.pairs()
        shadow = model.single.probabilities(description.singles())[:, 1]
        relations = model.pair.probabilities(pairs.features)
        pair_scores = _log_odds(relations.max(axis=1)) * np.sqrt(areas[pairs.darker] * areas[pairs.lighter])
        return cls(_log_odds(shadow) * areas, pairs, relations.argmax(axis=1), pair_scores)

    def cut(self, settings: PairedRegions) -> Array:
        """Whether each region is in shadow (y = 1, else −1), for the greatest

        Σ cᵢ·yᵢ + α1·Σ cᵢⱼ·(yᵢ − yⱼ) over pairs in different light − α2·Σ cᵢⱼ·[yᵢ ≠ yⱼ] over pairs in the same light.
        """
        different, same = self._edges(settings)
        # Different light ties no two labels together, so it folds into the regions' own terms.
        gains = settings.single * self.shadow_scores
        np.add.at(gains, self.pairs.darker[different], settings.different * self.pair_scores[different])
        np.add.at(gains, self.pairs.lighter[different], -settings.different * self.pair_scores[different])
        network = maxflow.GraphFloat()
        nodes = network.add_nodes(len(gains))
        network.add_grid_tedges(nodes, -gains, gains)
        for pair in same:
            cost = settings.same * self.pair_scores[pair]
            network.add_edge(self.pairs.darker[pair], self.pairs.lighter[pair], cost, cost)
        network.maxflow()
        return np.asarray(network.get_grid_segments(nodes))

    def _edges(self, settings: PairedRegions) -> tuple[Array, Array]:
        """The strongest pairs of one material: those in different light, and those in the same."""
        eligible = (self.relations != Relation.DIFFERENT_MATERIAL) & (self.pair_scores > 0)
        if settings.adjacent_only:
            eligible &= self.pairs.touching
        ranked = np.argsort(-self.pair_scores, kind="stable")
        strongest = ranked[eligible[ranked]][: settings.edges]
        same = self.relations[strongest] == Relation.SAME_LIGHT
        return strongest[~same], strongest[same]


def _log_odds(probabilities: Array) -> Array:
    clipped = probabilities.astype(np.float64).clip(1e-3, 1 - 1e-3)
    return np.asarray(np.log(clipped / (1 - clipped)))
