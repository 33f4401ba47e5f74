"""Trains the learned relight."""
