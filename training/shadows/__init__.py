"""Trains the default shadow network."""
