"""Trains the network of the default despecular method."""
