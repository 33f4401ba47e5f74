"""Applies what a study found to the full-size pixels."""
