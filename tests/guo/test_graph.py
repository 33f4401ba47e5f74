from itertools import product

import numpy as np
import pytest

from unshade.detect.paired_regions.features import Description, Pairs
from unshade.detect.paired_regions.graph import Graph
from unshade.detect.paired_regions.model import Relation
from unshade.settings.guo import PairedRegions


def graph_of(shadow_scores, edges, touching=True):
    """`edges` are (darker, lighter, relation, score)."""
    darker, lighter, relations, scores = np.array(edges).T
    pairs = Pairs(darker.astype(int), lighter.astype(int), np.full(len(edges), touching), None)
    return Graph(np.array(shadow_scores, float), pairs, relations, scores.astype(float))


def objective(graph, shaded):
    """The paper's equation 1, with α1 = 1 and α2 = 2."""
    y = np.where(shaded, 1, -1)
    steps = y[graph.pairs.darker] - y[graph.pairs.lighter]
    terms = np.choose(graph.relations.astype(int), [steps, -2 * (steps != 0), 0])
    return graph.shadow_scores @ y + graph.pair_scores @ terms


@pytest.mark.parametrize("seed", range(8))
def test_the_cut_is_the_best_of_all_labellings(seed):
    random = np.random.default_rng(seed)
    edges = [(*random.choice(8, 2, replace=False), random.integers(3), random.random()) for _ in range(20)]
    graph = graph_of(random.normal(size=8), edges)
    best = max(objective(graph, labels) for labels in product((False, True), repeat=8))
    assert objective(graph, graph.cut(PairedRegions())) == pytest.approx(best)


def test_only_the_strongest_edges_count():
    graph = graph_of([-1, -1, -1], [(0, 2, Relation.DIFFERENT_LIGHT, 2), (1, 2, Relation.DIFFERENT_LIGHT, 3)])
    found = [graph.cut(PairedRegions(edges=count)).tolist() for count in (0, 1, 2)]
    assert found == [[False, False, False], [False, True, False], [True, True, False]]


def test_regions_apart_are_paired_unless_told_otherwise():
    graph = graph_of([5, -1], [(0, 1, Relation.SAME_LIGHT, 3)], touching=False)
    assert graph.cut(PairedRegions()).tolist() == [True, True]
    assert graph.cut(PairedRegions(adjacent_only=True)).tolist() == [True, False]


def test_a_region_with_no_evidence_is_lit():
    graph = graph_of([5, 5, 5], [(0, 1, Relation.DIFFERENT_LIGHT, 3)])
    assert graph.cut(PairedRegions(single=0)).tolist() == [True, False, False]


def test_a_pair_is_described_from_its_darker_region():
    unlike, like = np.eye(2, dtype=np.float32), np.full((2, 2), 0.5, np.float32)
    centres, rgb = np.array([[0, 0], [30, 40]]), np.array([[196, 196, 196], [46, 96, 96]])
    pairs = Description(np.array([10_000, 625]), np.zeros((2, 2), bool), centres, rgb, unlike, like, like).pairs()
    assert (pairs.darker.tolist(), pairs.lighter.tolist()) == ([1], [0])
    half = np.log(0.5)
    expected = [2, 0, 0, 2 * half, half, half, 2 * half, 0, -0.7 * half, 0.4 * half]
    np.testing.assert_allclose(pairs.features[0], expected, 1e-5)
