"""Shadow detection by paired regions (Guo, Dai and Hoiem, 2012, section 2)."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from unshade import models
from unshade.canvas import Canvas
from unshade.detect.paired_regions.features import Description
from unshade.detect.paired_regions.graph import Graph
from unshade.detect.paired_regions.model import Model, Relation
from unshade.ops.arrays import Array
from unshade.ops.regions import Regions
from unshade.settings.guo import PairedRegions
from unshade.stages import Detection
from unshade.working_copy import WorkingCopy

_load = cache(Model.load)


def study(photo: WorkingCopy, settings: PairedRegions) -> Detection:
    model = _load(models.locate(settings))
    image = at_trained_size(photo.image)
    regions = Regions.of(image)
    graph = Graph.of(Description.of(image, regions, model.codebooks), model)
    shaded = graph.cut(settings)
    labels: Array = cv2.resize(regions.labels, photo.image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    found = Detection.of(photo, shaded[labels].astype(np.float32))
    return replace(found, paired_edges=_paired_edges(labels, graph, shaded))


def at_trained_size(image: Array) -> Array:
    """Textons and region sizes mean what they did in training only at up to 640×480 pixels."""
    return WorkingCopy.of(Canvas(image), 640 * 480).image


def _paired_edges(labels: Array, graph: Graph, shaded: Array) -> Array:
    """h×w bool: the shaded pixels that touch a lit region of their own material, where the light's ratio shows."""
    darker, lighter = graph.pairs.darker, graph.pairs.lighter
    paired = np.zeros((len(shaded), len(shaded)), bool)
    paired[darker, lighter] = (graph.relations == Relation.DIFFERENT_LIGHT) & shaded[darker] & ~shaded[lighter]
    around = np.pad(labels, 1, "edge")
    beside = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.asarray(np.any([paired[labels, neighbours] for neighbours in beside], axis=0))
