"""Seeded commands that rebuild the shipped models."""
