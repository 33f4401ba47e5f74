"""Fits the seed mask and the three SVMs of Bhattacharyya (2004)."""
