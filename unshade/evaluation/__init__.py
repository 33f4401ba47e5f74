"""Measures results against ground truth."""

from unshade.evaluation.measures import Confusion, Figures, PairKind, average, mask_from_pair, score_photo

__all__ = ["Confusion", "Figures", "PairKind", "average", "mask_from_pair", "score_photo"]
