"""Trains the paired-regions detector."""
